//! Readings of this moment: the operator's, and those of our own look at each pod.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::Serialize;

use super::gather::Gathered;
use crate::api::live::{AllLive, LIVE_PATH, Live};
use crate::api::pod::Pod;
use crate::api::record::MetricReading;
use crate::cli::connection::{self, Connection};
use crate::load::Sample;
use crate::operator::leader;
use crate::policy::Policy;
use crate::policy::amount::display;
use crate::policy::metric::{Metric, Target};
use crate::policy::probe::Scrape;
use crate::policy::time::after;
use crate::signals::page;
use crate::signals::visit::{PATIENCE, Visitor, directly};

const OPERATOR_PORT: u16 = 8080;
/// Twice what a follower waits.
const LEASE_PATIENCE_SECONDS: u32 = 30;
const MOST_PODS: usize = 100;
const PODS_AT_ONCE: usize = 50;

#[derive(clap::Args)]
pub struct Flags {
    /// Where the operator runs, whose leader is asked for its readings
    #[arg(long, default_value = "gatescale-system", value_parser = connection::name, value_name = "NAMESPACE")]
    operator_namespace: String,
    /// The address of its --listen, in place of the way through the API server
    #[arg(long, value_name = "HOST:PORT")]
    operator: Option<String>,
}

pub enum Operator {
    Reads(AllLive),
    /// Its Lease was last renewed then.
    Down(Timestamp),
    /// With the cause.
    Unreachable(String),
}

#[derive(Serialize)]
pub struct PodReading {
    pub pod: String,
    pub ready: bool,
    pub metric: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// What the pods say, if there is a metric to scrape.
#[derive(Default)]
pub struct Look {
    pub pods: Vec<PodReading>,
    pub sums: Live,
}

impl Flags {
    pub async fn ask(&self, connection: &Connection, policy: Option<&str>) -> Operator {
        let path = policy.map_or(LIVE_PATH.into(), |key| format!("{LIVE_PATH}?policy={key}"));
        let page = match &self.operator {
            Some(address) => directly(&format!("http://{address}{path}"), PATIENCE).await,
            None => match leader::current(&connection.cluster, &self.operator_namespace).await {
                Ok(Some((_, Some(renewed)))) if after(renewed, LEASE_PATIENCE_SECONDS) < Timestamp::now() => {
                    return Operator::Down(renewed);
                }
                Ok(Some((name, _))) if connection::name(&name).is_ok() => {
                    let pod = Pod { name, ..Pod::default() };
                    connection.visitor().page(&self.operator_namespace, &pod, OPERATOR_PORT, &path).await
                }
                Ok(_) => Err(format!("none leads in namespace {}", self.operator_namespace)),
                Err(error) => Err(error.to_string()),
            },
        };
        let readings = page.and_then(|page| serde_json::from_str(&page).map_err(|error| error.to_string()));
        readings.map_or_else(Operator::Unreachable, Operator::Reads)
    }
}

impl Operator {
    pub fn reading_of(&self, key: &str) -> Option<&Live> {
        if let Self::Reads(all) = self { all.get(key) } else { None }
    }
}

/// A rate takes two pages. A cached one changes only so often, which is waited for only if it `may_wait`.
async fn value(
    visitor: &Visitor,
    namespace: &str,
    pod: &Pod,
    scrape: &Scrape,
    may_wait: bool,
) -> Result<Decimal, String> {
    let read = async || page::total(scrape, &visitor.page(namespace, pod, scrape.port, &scrape.path).await?);
    let (began, mut value) = (Instant::now(), read().await?);
    if scrape.is_counter && scrape.cache_seconds > 0 && !may_wait {
        return Err(format!("its page is cached for {} s; --watch waits for a rate", scrape.cache_seconds));
    }
    if scrape.is_counter {
        let gap = Duration::from_secs(scrape.cache_seconds.max(1).into()).max(began.elapsed());
        tokio::time::sleep_until((began + gap).into()).await;
        value = (read().await? - value) / gap.as_secs_f64();
    }
    let sensible = Decimal::try_from(value).ok().filter(|_| (0.0..scrape.absurd_above).contains(&value));
    sensible.map(|value| value.round_dp(1)).ok_or(format!("it reports {value:e}, which no load can be"))
}

pub async fn look(connection: &Connection, gathered: &Gathered, policy: &Policy, may_wait: bool) -> Look {
    let Some(target) = &gathered.target else { return Look::default() };
    let (visitor, namespace) = (&connection.visitor(), &target.meta.namespace);
    let pods = Vec::from_iter(gathered.pods.iter().filter(|pod| pod.is_active() && pod.ip.is_some()).take(MOST_PODS));
    let of_metric = async |metric: &Metric| {
        let (scrape, Target::PerReplica(each)) = (metric.scrape()?, metric.target) else { return None };
        let values = stream::iter(&pods).map(|pod| value(visitor, namespace, pod, scrape, may_wait));
        let values: Vec<_> = values.buffered(PODS_AT_ONCE).collect().await;
        let known = Vec::from_iter(
            pods.iter().zip(&values).filter(|(pod, _)| pod.ready).filter_map(|(_, value)| value.clone().ok()),
        );
        let mean = known.iter().copied().fold(Decimal::ZERO, Decimal::saturating_add).checked_div(known.len().into());
        let total = mean.map(|mean| Sample::whole(mean.saturating_mul(target.status.ready_replicas.into())));
        let proposal = total.map(|total| total.proposal(each, target.replicas));
        let sum = MetricReading {
            name: metric.name.clone(),
            value: mean.map(|mean| display(mean.round_dp(1))),
            target: display(each),
            proposal,
        };
        let row = |(pod, value): (&&Pod, Result<Decimal, String>)| PodReading {
            pod: pod.name.clone(),
            ready: pod.ready,
            metric: metric.name.clone(),
            value: value.as_ref().ok().map(|value| display(*value)),
            error: value.err(),
        };
        Some((sum, Vec::from_iter(pods.iter().zip(values).map(row))))
    };
    let (metrics, rows): (Vec<_>, Vec<_>) =
        futures::future::join_all(policy.metrics.iter().map(of_metric)).await.into_iter().flatten().unzip();
    let sums = Live { time: Timestamp::now(), ready: target.status.ready_replicas, metrics, guardrails: Vec::new() };
    Look { pods: rows.into_iter().flatten().collect(), sums }
}
