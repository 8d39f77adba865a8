//! The operator's own Prometheus metrics. Their names are a promise; `docs/operating.md` lists them.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::world::World;
use crate::plan::shares::Claim;

type Gauges = Family<Vec<(&'static str, String)>, Gauge<f64, AtomicU64>>;

pub struct Metrics {
    reconciles: Counter,
    errors: Counter,
    durations: Histogram,
    pub watch_errors: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let durations = Histogram::new([0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0]);
        Self { reconciles: Counter::default(), errors: Counter::default(), durations, watch_errors: Counter::default() }
    }
}

impl Metrics {
    pub fn count_reconcile(&self, took: Duration, failed: bool) {
        self.reconciles.inc();
        self.errors.inc_by(failed.into());
        self.durations.observe(took.as_secs_f64());
    }

    /// Gauges are made anew from the cache each time, so a deleted policy leaves no series behind.
    pub fn page(&self, world: &World, leads: bool) -> Result<String, std::fmt::Error> {
        let mut registry = Registry::with_prefix("gatescale");
        registry.register("reconciles", "Reconciles of policies", self.reconciles.clone());
        registry.register("reconcile_errors", "Reconciles with a request that failed", self.errors.clone());
        registry.register("reconcile_duration_seconds", "How long reconciles take", self.durations.clone());
        registry.register("watch_errors", "Watches that failed", self.watch_errors.clone());
        let leader = Gauge::<i64>::default();
        leader.set(leads.into());
        registry.register("leader", "1 in the replica that acts", leader);
        let mut gauges = |name: &str, help: &str| {
            let family = Gauges::default();
            registry.register(name, help, family.clone());
            move |labels: &[&[(&'static str, &str)]], value: Option<Decimal>| {
                let labels = labels.concat().into_iter().map(|(name, value)| (name, value.to_string())).collect();
                value.and_then(|value| value.to_f64()).map(|value| family.get_or_create(&labels).set(value));
            }
        };
        let replicas = gauges("policy_replicas", "The target's replica count");
        let floor = gauges("policy_floor_replicas", "The floor in force");
        let ceiling = gauges("policy_ceiling_replicas", "The ceiling in force");
        let ready = gauges("policy_ready", "1 if the policy is Ready");
        let hold = gauges("policy_hold", "1 while metrics cannot move the count in a direction");
        let finding = gauges("policy_finding", "1 for each finding code that a policy has");
        let proposal =
            gauges("policy_metric_proposal_replicas", "The count that a metric which the operator reads asks for");
        let used = gauges("policy_quota_used", "What the target's pods use of a quota");
        let available = gauges("policy_quota_available", "A quota's limit, less what is reserved");
        let shared_used = gauges("shared_quota_used", "What all members use of a DownstreamQuota");
        let shared_available = gauges("shared_quota_available", "A DownstreamQuota's limit, less what is reserved");

        let flag = |is_set: bool| Some(Decimal::from(u8::from(is_set)));
        for (policy, usage) in world.usages() {
            let (status, of) =
                (&policy.status, &[("namespace", policy.meta.namespace.as_str()), ("policy", &policy.meta.name)]);
            replicas(&[of], status.replicas.map(Into::into));
            floor(&[of], status.min_replicas.map(Into::into));
            ceiling(&[of], status.max_replicas.map(Into::into));
            ready(&[of], flag(status.condition("Ready").is_some_and(|ready| ready.status == "True")));
            hold(&[of, &[("direction", "up")]], flag(usage.holds_up));
            hold(&[of, &[("direction", "down")]], flag(usage.holds_down));
            let codes = status.finding_codes.iter().filter(|code| code.chars().all(|c| c.is_ascii_alphanumeric()));
            codes.for_each(|code| finding(&[of, &[("code", code)]], flag(true)));
            usage
                .proposals
                .iter()
                .for_each(|(metric, count)| proposal(&[of, &[("metric", metric)]], Some((*count).into())));
            for (quota, in_use, limit) in &usage.quotas {
                used(&[of, &[("quota", quota)]], Some(*in_use));
                available(&[of, &[("quota", quota)]], Some(*limit));
            }
        }
        for (name, object) in &world.ledger.quotas {
            shared_used(&[&[("quota", name)]], Some(Claim::total_in_use(world.ledger.claims(name))));
            shared_available(&[&[("quota", name)]], object.valid.as_ref().map(|(quota, _)| quota.available));
        }
        let mut page = String::new();
        prometheus_client::encoding::text::encode(&mut page, &registry)?;
        Ok(page)
    }
}
