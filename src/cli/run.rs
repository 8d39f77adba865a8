use std::process::ExitCode;
use std::time::Duration;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::{Outcome, connection, duration};
use crate::operator::{self, Retention, Settings};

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
    /// error, warn, info or debug
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: Level,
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
    let cluster = flags.connect().await?.cluster;
    operator::run(cluster, Settings { namespaces: flags.namespace.clone(), retention }).await?;
    Ok(ExitCode::SUCCESS)
}
