//! Traffic straight from a Prometheus server.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;

use super::subject::Subject;
use crate::cli::durations::positive_seconds;
use crate::cli::output;
use crate::formats::table::key;
use crate::formats::traffic::{Reader, Traffic, Use};
use crate::policy::metric::{Metric, Source};
use crate::policy::probe::{Probe, Scrape};
use crate::policy::profile::Match;
use crate::policy::schedule::instant;
use crate::signals::prometheus::{Access, Credentials, Server};

const MOST_POINTS: u32 = 2_000_000;

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Read the traffic from this Prometheus server
    #[arg(long, value_name = "URL")]
    prometheus: Option<String>,
    /// How far back to read
    #[arg(long, default_value = "30d", value_parser = positive_seconds, value_name = "DURATION", requires = "prometheus")]
    since: u32,
    /// The end of that time, such as 2027-01-04T12:00:00Z [default: now]
    #[arg(long, value_parser = instant, value_name = "TIME", requires = "prometheus")]
    until: Option<Timestamp>,
    /// The time between points
    #[arg(long, default_value = "1m", value_parser = positive_seconds, value_name = "DURATION", requires = "prometheus")]
    step: u32,
    /// The query for a total, in place of the one that follows from the policy. May be repeated
    #[arg(long, value_name = "[NAME=]PROMQL", requires = "prometheus")]
    query: Vec<String>,
    /// A file with a bearer token for the server
    #[arg(long, value_name = "FILE", requires = "prometheus", conflicts_with = "prometheus_user")]
    prometheus_token_file: Option<PathBuf>,
    /// A user for basic authentication
    #[arg(long, value_name = "USER", requires = "prometheus_password_file")]
    prometheus_user: Option<String>,
    /// A file with that user's password
    #[arg(long, value_name = "FILE", requires = "prometheus_user")]
    prometheus_password_file: Option<PathBuf>,
    /// Sent as X-Scope-OrgID
    #[arg(long, value_name = "TENANT", requires = "prometheus")]
    prometheus_tenant: Option<http::HeaderValue>,
    /// The certificates to trust for the server
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    prometheus_ca_file: Option<PathBuf>,
}

/// PromQL's strings are Go's, which JSON's escapes are a part of.
fn literal(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// It takes the pods to be scraped with a label `namespace`, as the usual set-ups do.
fn total_of(scrape: &Scrape, namespace: &str, step: u32) -> String {
    let name = format!("__name__={}", literal(&scrape.series));
    let place = (!namespace.is_empty()).then(|| format!("namespace={}", literal(namespace)));
    let labels = scrape.labels.iter().map(|(label, wanted)| format!("{label}{}", matcher(wanted)));
    let series = format!("{{{}}}", [name].into_iter().chain(place).chain(labels).collect::<Vec<_>>().join(","));
    if scrape.is_counter { format!("sum(rate({series}[{}s]))", step.max(60)) } else { format!("sum({series})") }
}

fn matcher(wanted: &Match) -> String {
    let any_of = |values: &[String]| values.iter().map(|value| regex_lite::escape(value)).collect::<Vec<_>>().join("|");
    match wanted {
        Match::Is(value) => format!("={}", literal(value)),
        Match::NoneOf(values) => format!("!~{}", literal(&any_of(values))),
        Match::StartsWith(start) => format!("=~{}", literal(&format!("{}.*", regex_lite::escape(start)))),
    }
}

impl Flags {
    /// Adds each total and level that `traffic` still lacks, as far as there is a query for it.
    pub fn read(&self, subjects: &[Subject], reader: &Reader, traffic: &mut Traffic) -> Result<(), String> {
        let Some(url) = &self.prometheus else { return Ok(()) };
        if self.since / self.step > MOST_POINTS {
            return Err(format!("--since and --step give more than the limit of {MOST_POINTS} points"));
        }
        let queries = self.queries(subjects, reader, traffic)?;
        let failed = |cause: String| format!("--prometheus: {cause}");
        let server = Server::new(url, self.prometheus_ca_file.as_deref(), self.access()).map_err(failed)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| error.to_string())?;
        let (until, step) = (self.until.unwrap_or_else(Timestamp::now).as_second(), i64::from(self.step));
        // On a grid, so that two runs read the same points.
        let [first, last] = [until - i64::from(self.since), until].map(|second| second.div_euclid(step) * step);
        for (name, query) in queries {
            output::warn(&format!("reading {name}: {query}"));
            let points = runtime.block_on(server.history(&query, first..=last, self.step));
            let points = points.map_err(|cause| failed(format!("{name}: {cause}")))?;
            if !points.is_empty() {
                reader.add_points(traffic, "--prometheus", &name, &points)?;
            } else if reader.wanted.get(&key(&name)) != Some(&Use::Level) {
                return Err(failed(format!("{name}: the query found no series; give one with --query {name}=PROMQL")));
            }
        }
        Ok(())
    }

    fn access(&self) -> Access {
        let basic = self.prometheus_user.clone().zip(self.prometheus_password_file.clone());
        let basic = basic.map(|(user, password_file)| Credentials::Basic { user, password_file });
        let bearer = self.prometheus_token_file.clone().map(|token_file| Credentials::Bearer { token_file });
        Access { credentials: bearer.or(basic), tenant: self.prometheus_tenant.clone(), namespaces: Vec::new() }
    }

    /// By the name of their column.
    fn queries(&self, all: &[Subject], reader: &Reader, known: &Traffic) -> Result<BTreeMap<String, String>, String> {
        let mut queries = BTreeMap::new();
        for flag in &self.query {
            let is_operator =
                |(before, rest): &(&str, &str)| rest.starts_with('=') || before.contains(['{', '(', '<', '>', '!']);
            let named = flag.split_once('=').filter(|halves| !is_operator(halves));
            let (name, query) = named.or(reader.default_name.map(|name| (name, flag.as_str()))).ok_or_else(|| {
                "--query: say which metric, dimension or guardrail it is for, as in NAME=PROMQL".to_string()
            })?;
            reader.check_name(name).map_err(|problem| format!("--query: {problem}"))?;
            if queries.insert(name.to_string(), query.to_string()).is_some() {
                return Err(format!("--query: two are for {name}; write each as NAME=PROMQL"));
            }
        }
        // The others are compared on the same traffic.
        let Some(subject) = all.first() else { return Ok(queries) };
        let is_there = |name: &str, queries: &BTreeMap<String, String>| {
            known.get(name).is_some() || queries.keys().any(|other| key(other) == key(name))
        };
        for metric in &subject.policy.metrics {
            if !super::columns::names(metric).any(|name| is_there(name, &queries)) {
                let name = metric.dimension.as_ref().unwrap_or(&metric.name);
                queries.insert(name.clone(), self.query_of(metric, &subject.namespace)?);
            }
        }
        for rail in &subject.policy.guardrails {
            if let (Probe::Prometheus { query, .. }, false) = (&rail.probe, is_there(&rail.name, &queries)) {
                queries.insert(rail.name.clone(), query.clone());
            }
        }
        Ok(queries)
    }

    fn query_of(&self, metric: &Metric, namespace: &str) -> Result<String, String> {
        match &metric.source {
            Source::Own(Probe::Prometheus { query, .. }) => Ok(query.clone()),
            Source::Own(Probe::Scrape(scrape)) => {
                if namespace.is_empty() {
                    output::warn(
                        "warning: the policy has no namespace, so all of them are summed; pass -n, or --query",
                    );
                }
                Ok(total_of(scrape, namespace, self.step))
            }
            _ => Err(format!(
                "metric {0} has no query; give its total with --query {0}=PROMQL, or pass --without {0}",
                metric.name
            )),
        }
    }
}
