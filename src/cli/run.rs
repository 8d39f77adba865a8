use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::{Outcome, connection, duration};
use crate::operator::{self, Retention, Settings};
use crate::signals::{self, prometheus::Server};

#[derive(clap::Args)]
pub struct Args {
    /// Remove ScalingRecords older than this
    #[arg(long, default_value = "90d", value_parser = duration, value_name = "DURATION")]
    record_max_age: Duration,
    /// Keep at most this many ScalingRecords for each policy
    #[arg(long, default_value_t = 2000, value_name = "COUNT")]
    record_max_count: usize,
    /// How often to look for ScalingRecords to remove
    #[arg(long, default_value = "1h", value_parser = duration, value_name = "DURATION")]
    record_prune_interval: Duration,
    /// A Prometheus server that policies may name. May be repeated. Policies use `default` unless they name another
    #[arg(long, value_parser = named, value_name = "NAME=URL")]
    prometheus: Vec<Named>,
    /// A file that holds a bearer token for that server
    #[arg(long, value_parser = named, value_name = "NAME=FILE")]
    prometheus_token_file: Vec<Named>,
    /// The certificates that its own is signed by, in PEM [default: the system's]
    #[arg(long, value_parser = named, value_name = "NAME=FILE")]
    prometheus_ca_file: Vec<Named>,
    /// The only namespaces that may use it, with commas between [default: all]
    #[arg(long, value_parser = named, value_name = "NAME=LIST")]
    prometheus_namespaces: Vec<Named>,
    /// How often to scrape each pod
    #[arg(long, default_value = "1s", value_parser = duration, value_name = "DURATION")]
    scrape_interval: Duration,
    /// How often to ask Prometheus and the metrics APIs
    #[arg(long, default_value = "2s", value_parser = duration, value_name = "DURATION")]
    query_interval: Duration,
    /// Do not watch DownstreamQuotas, which needs a ClusterRole
    #[arg(long)]
    no_shared_quotas: bool,
    /// Act only while holding the Lease `gatescale`, so that several replicas can run
    #[arg(long)]
    leader_elect: bool,
    /// The Lease's namespace [default: the pod's own, or the context's]
    #[arg(long, requires = "leader_elect", value_parser = connection::name, value_name = "NAMESPACE")]
    lease_namespace: Option<String>,
    /// Serve /healthz, /readyz and /metrics, at an address such as [::]:8080
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<std::net::SocketAddr>,
    /// error, warn, info or debug
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: Level,
}

type Named = (String, String);

fn named(text: &str) -> Result<Named, String> {
    let parts = text.split_once('=').filter(|(name, value)| !name.is_empty() && !value.is_empty());
    parts.map(|(name, value)| (name.into(), value.into())).ok_or("use NAME=VALUE".into())
}

fn servers(args: &Args) -> Outcome<BTreeMap<String, Server>> {
    let details = [&args.prometheus_token_file, &args.prometheus_ca_file, &args.prometheus_namespaces];
    // A misspelt name must not leave a server open to every namespace.
    if let Some((name, _)) =
        details.into_iter().flatten().find(|(name, _)| !args.prometheus.iter().any(|(known, _)| known == name))
    {
        return Err(format!("a --prometheus-* flag names {name}, but there is no --prometheus {name}=URL").into());
    }
    let mut servers = BTreeMap::new();
    for (name, url) in &args.prometheus {
        let [token_file, ca_file, lists] =
            details.map(|flag| flag.iter().filter(|(key, _)| key == name).map(|(_, value)| value).collect::<Vec<_>>());
        let namespaces =
            lists.iter().flat_map(|list| list.split(',')).map(|namespace| namespace.trim().into()).collect();
        let server = Server::new(url, token_file.last().map(Into::into), ca_file.last().map(Path::new), namespaces);
        servers.insert(name.clone(), server.map_err(|cause| format!("--prometheus {name}: {cause}"))?);
    }
    Ok(servers)
}

pub async fn run(args: Args, flags: &connection::Flags) -> Outcome {
    let format =
        tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).log_internal_errors(false);
    // Libraries log failures that we report ourselves, with the policy's name.
    tracing_subscriber::registry()
        .with(format)
        .with(Targets::new().with_target("gatescale", args.log_level))
        .try_init()?;
    let retention = Retention {
        max_age: args.record_max_age,
        max_count: args.record_max_count,
        interval: args.record_prune_interval,
    };
    let signals = signals::Settings {
        servers: servers(&args)?,
        scrape_interval: args.scrape_interval,
        query_interval: args.query_interval,
    };
    let cluster = flags.connect().await?.cluster;
    let lease_namespace =
        args.leader_elect.then(|| args.lease_namespace.unwrap_or_else(|| cluster.client().default_namespace().into()));
    operator::run(
        cluster,
        Settings {
            namespaces: flags.namespace.clone(),
            retention,
            signals,
            shares_quotas: !args.no_shared_quotas,
            lease_namespace,
            listen: args.listen,
        },
    )
    .await?;
    Ok(ExitCode::SUCCESS)
}
