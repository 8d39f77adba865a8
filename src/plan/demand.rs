//! Metrics as contributors: a floor from those that the operator reads, and a hold and a fallback for unknown ones.

use jiff::Timestamp;
use rust_decimal::Decimal;

use super::contributors::{Bound, Contributors, Hold};
use super::pace::{Steps, Wishes};
use super::sample::Sample;
use super::{Code, Finding, Snapshot};
use crate::api::autoscaler::Autoscaler;
use crate::api::record::{MetricReading, Reason, ReasonKind};
use crate::policy::Policy;
use crate::policy::amount::display;
use crate::policy::behavior::Rules;
use crate::policy::metric::{Metric, Target};
use crate::policy::probe::SignalId;
use crate::policy::time::{after, whole_seconds};

/// The way up. The way down is the floor's own descent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ascent {
    proposals: Wishes,
    steps: Steps,
    /// The count at the last plan, and the floor that metrics set then.
    last: Option<(u32, u32)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Demand {
    /// Of the metrics that the operator scales on.
    pub readings: Vec<MetricReading>,
    /// The largest proposal, and whose it is.
    pub top: Option<(u32, Reason)>,
    /// Each unknown metric that the operator reads, with the cause.
    unknown: Vec<(String, String)>,
}

pub fn sample(metric: &Metric, snapshot: &Snapshot) -> Result<Sample, String> {
    let reading = snapshot.readings.get(&SignalId::Metric(metric.name.clone())).cloned();
    let sample = reading.unwrap_or_else(|| Err("it has not been read yet".into()))?;
    if sample.total < Decimal::ZERO { Err("its value is negative".into()) } else { Ok(sample) }
}

impl Demand {
    pub fn read(policy: &Policy, snapshot: &Snapshot) -> Self {
        let (replicas, mut demand) = (snapshot.target.replicas, Self::default());
        // At zero the HPA reads nothing, and there are no pods to ask.
        let matters = |metric: &&Metric| match replicas {
            0 => policy.scale_to_zero.is_some() && metric.exists_without_pods(),
            _ => metric.is_read_by_operator(),
        };
        for metric in policy.metrics.iter().filter(matters) {
            let Target::PerReplica(target) = metric.target else { continue };
            let sample =
                sample(metric, snapshot).map_err(|cause| demand.unknown.push((metric.name.clone(), cause))).ok();
            let proposal = sample.map(|sample| sample.proposal(target, replicas));
            if let Some(proposal) =
                proposal.filter(|proposal| demand.top.as_ref().is_none_or(|(top, _)| proposal > top))
            {
                demand.top = Some((proposal, ReasonKind::Metric.named(&metric.name)));
            }
            let value = sample.map(|sample| display(sample.per_replica(replicas)));
            demand.readings.push(MetricReading { name: metric.name.clone(), value, target: display(target), proposal });
        }
        demand
    }

    /// An unknown metric holds scale-down and lets the others scale up. The HPA does the same for its own.
    pub fn add_unknown(&self, wanted: &mut Contributors, findings: &mut Vec<Finding>) {
        for (name, cause) in &self.unknown {
            wanted.holds.push(Hold { up: false, down: true, detail: format!("metric {name} is unknown") });
            let message = format!("metric {name} is unknown, so nothing scales down: {cause}");
            findings.push(Code::MetricUnavailable.finding(message, "mend its source, or remove it from the policy"));
        }
    }

    pub fn add_fallback(
        &self,
        policy: &Policy,
        hpa: Option<&Autoscaler>,
        since: &mut Option<Timestamp>,
        wanted: &mut Contributors,
        now: Timestamp,
    ) {
        let Some(fallback) = policy.fallback else { return *since = None };
        let hpa_is_blind =
            match hpa.filter(|hpa| !policy.is_pinned() && hpa.reason("ScalingActive") != "ScalingDisabled") {
                // A jump to a bound leaves no metrics in its status, and says nothing of them.
                Some(hpa) if hpa.status.current_metrics.is_empty() => since.is_some(),
                Some(hpa) => hpa.status.current_metrics.iter().any(|metric| metric.source().is_none()),
                None => false,
            };
        *since = (hpa_is_blind || !self.unknown.is_empty()).then(|| since.unwrap_or(whole_seconds(now)));
        let Some(since) = *since else { return };
        match after(since, fallback.after_seconds) {
            due if due > now => wanted.expect(due, || "the fallback takes effect".into()),
            _ => wanted.floors.push(Bound::new(
                fallback.replicas,
                ReasonKind::Fallback.unnamed(),
                format!("fallback: a metric is unknown since {since}"),
            )),
        }
    }
}

impl Ascent {
    /// The floor that `demand` sets, with the HPA's rules for going up.
    pub fn floor(
        &mut self,
        demand: &Demand,
        rules: &Rules,
        replicas: u32,
        held: bool,
        now: Timestamp,
    ) -> Option<Bound> {
        let (proposal, reason) = demand.top.clone().filter(|_| replicas > 0)?;
        let (before, last_floor) = self.last.unwrap_or((replicas, 0));
        // A jump to another floor does not use up the rate that a burst may need next.
        if replicas <= before.max(last_floor) {
            self.steps.record(now, before, replicas, rules.longest_period());
        }
        if self.last.is_none() {
            self.proposals.record(now, replicas, rules.window_seconds);
        }
        let stabilized = self.proposals.within(rules.window_seconds, now).fold(proposal, u32::min).max(replicas);
        self.proposals.record(now, proposal, rules.window_seconds);
        let allowed = self.steps.highest(rules, replicas, now);

        let (count, limit) = match proposal {
            _ if proposal <= replicas || held => (proposal.min(replicas), None),
            _ if allowed < stabilized => (allowed, Some(ReasonKind::RateLimit)),
            _ if stabilized < proposal => (stabilized, Some(ReasonKind::Stabilization)),
            _ => (proposal, None),
        };
        self.last = Some((replicas, count));
        Some(Bound {
            limited_by: limit.map(ReasonKind::unnamed),
            ..Bound::new(count, reason.clone(), reason.to_string())
        })
    }
}
