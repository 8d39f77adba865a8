//! Turns the outcome of a reconcile into a status. The same outcome gives the same status, so rest means no writes.

use jiff::Timestamp;
use rust_decimal::Decimal;

use crate::api::autoscaler::Autoscaler;
use crate::api::decision::{Advice, Hold, Obstacles};
use crate::api::pod::Pod;
use crate::api::record::RecordSpec;
use crate::api::status::{Condition, PolicyStatus};
use crate::audit::history_line;
use crate::plan::contributors::count;
use crate::plan::{Code, Finding, Plan, Severity};
use crate::policy::Policy;
use crate::policy::quota::Supply;
use crate::policy::time::{after, whole_seconds};

pub const HISTORY_LENGTH: usize = 20;

pub struct Outcome<'a> {
    pub generation: i64,
    pub observes_only: bool,
    pub replicas: Option<u32>,
    pub plan: Option<&'a Plan>,
    /// The policy's own.
    pub hpa: Option<&'a Autoscaler>,
    /// The plan's and the operator's own.
    pub findings: Vec<Finding>,
    /// A request that keeps failing.
    pub failure: Option<String>,
}

impl Outcome<'_> {
    /// A policy that has a rival has no envelope to show.
    fn shown_plan(&self) -> Option<&Plan> {
        self.plan.filter(|plan| plan.in_force || self.observes_only)
    }

    fn stall(&self) -> Option<&Finding> {
        // A rival is what a policy that only observes is there to look at.
        let stalls = |code: Code| code.stalls() && (!self.observes_only || code == Code::InvalidSpec);
        self.findings.iter().find(|finding| stalls(finding.code))
    }
}

/// Brings `status` up to date, and gives the Events that the change deserves.
pub fn report(status: &mut PolicyStatus, mut outcome: Outcome, now: Timestamp) -> Vec<Event> {
    let before = status.clone();
    status.replicas = outcome.replicas;
    outcome.findings.sort_by_key(|finding| finding.code);
    set_envelope(status, outcome.shown_plan());
    status.obstacles = Some(obstacles(&outcome)).filter(|found| *found != Obstacles::default()).map(Box::new);
    set_stabilization(status, outcome.hpa, now);
    let events = news(&before, status, &outcome.findings);
    conclude(status, outcome, now);
    events
}

pub fn add_history(status: &mut PolicyStatus, record: &RecordSpec) {
    status.history.insert(0, history_line(record));
    status.history.truncate(HISTORY_LENGTH);
}

fn set_envelope(status: &mut PolicyStatus, plan: Option<&Plan>) {
    let envelope = plan.map(|plan| &plan.envelope);
    status.min_replicas = envelope.map(|envelope| envelope.floor.replicas);
    status.max_replicas = envelope.map(|envelope| envelope.ceiling.replicas);
    status.floor = envelope.map(|envelope| envelope.floor.to_string());
    status.ceiling = envelope.map(|envelope| envelope.ceiling.to_string());
    status.holds = holds(plan).map(ToString::to_string).collect();
}

fn holds(plan: Option<&Plan>) -> impl Iterator<Item = &Hold> {
    plan.into_iter().flat_map(|plan| plan.contributors.holds.iter().chain(&plan.contributors.warnings))
}

fn obstacles(outcome: &Outcome) -> Obstacles {
    let advice = |finding: Finding| Advice { message: printable(&finding.message), fix: printable(&finding.fix) };
    let demand = || outcome.plan.iter().map(|plan| &plan.demand);
    Obstacles {
        stall: outcome.stall().cloned().map(advice),
        holds: holds(outcome.shown_plan()).cloned().collect(),
        unknown_metrics: demand().flat_map(|demand| demand.unknown_metrics()).map(advice).collect(),
        partial_metrics: demand().flat_map(|demand| demand.partial_metrics()).map(advice).collect(),
    }
}

/// Text from the cluster must not reach a terminal as control codes.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// The HPA does not say when its window began, so this is counted from when it first said that it was waiting.
fn set_stabilization(status: &mut PolicyStatus, hpa: Option<&Autoscaler>, now: Timestamp) {
    let window = hpa.and_then(|hpa| match hpa.reason("AbleToScale") {
        "ScaleUpStabilized" => Some(hpa.window_seconds(true)),
        "ScaleDownStabilized" if hpa.status.current_replicas > hpa.spec.min_replicas => Some(hpa.window_seconds(false)),
        _ => None,
    });
    status.stabilized_until = window.map(|window| {
        let latest = whole_seconds(after(now, window));
        status.stabilized_until.map_or(latest, |until| until.min(latest))
    });
}

fn conclude(status: &mut PolicyStatus, outcome: Outcome, now: Timestamp) {
    let missing = outcome.findings.iter().find(|finding| finding.code == Code::TargetNotFound);
    let state = match (outcome.stall(), missing, outcome.failure.clone()) {
        (Some(finding), ..) => (Some("Stalled"), finding.code.to_string(), finding.message.clone()),
        (_, Some(finding), _) => (Some("Reconciling"), finding.code.to_string(), finding.message.clone()),
        (.., Some(failure)) => (Some("Reconciling"), "RequestFailed".into(), failure),
        _ if outcome.observes_only => (None, "Observing".into(), "the policy is valid, and changes nothing".into()),
        _ => (None, "Enforced".into(), "the HPA holds the floor and the ceiling".into()),
    };
    status.conditions = conditions(&status.conditions, state, outcome.generation, now);
    status.observed_generation = outcome.generation;
    status.findings = outcome.findings.iter().map(|finding| printable(&finding.to_string())).collect();
    status.finding_codes = outcome.findings.iter().map(|finding| finding.code.to_string()).collect();
    status.finding_codes.dedup();
}

/// Ready, and the abnormal condition if there is one, with a reason and a message.
pub fn conditions(
    old: &[Condition],
    state: (Option<&str>, String, String),
    generation: i64,
    now: Timestamp,
) -> Vec<Condition> {
    let (abnormal, reason, message) = state;
    let condition = |kind: &str, holds: bool| {
        let value = if holds { "True" } else { "False" };
        let unchanged = old.iter().find(|old| old.kind == kind && old.status == value);
        Condition {
            kind: kind.into(),
            status: value.into(),
            reason: reason.clone(),
            message: printable(&message),
            observed_generation: generation,
            last_transition_time: unchanged.map_or(whole_seconds(now), |old| old.last_transition_time),
        }
    };
    [condition("Ready", abnormal.is_none())].into_iter().chain(abnormal.map(|kind| condition(kind, true))).collect()
}

/// What has changed between two statuses that deserves an Event.
fn news(old: &PolicyStatus, new: &PolicyStatus, findings: &[Finding]) -> Vec<Event> {
    let mut parts = Vec::new();
    let bounds = [
        ("floor", old.min_replicas, new.min_replicas, &new.floor),
        ("ceiling", old.max_replicas, new.max_replicas, &new.ceiling),
    ];
    for (name, before, after, text) in bounds {
        if let Some(text) = text.as_ref().filter(|_| before != after) {
            parts.push(format!("{name} {}{text}", before.map(|before| format!("{before} -> ")).unwrap_or_default()));
        }
    }
    parts.extend(new.holds.iter().filter(|hold| !old.holds.contains(hold)).map(|hold| format!("holding {hold}")));
    parts.extend(
        old.holds.iter().filter(|hold| !new.holds.contains(hold)).map(|hold| format!("no longer holding {hold}")),
    );
    let envelope = (!parts.is_empty()).then(|| Event::normal("EnvelopeChanged", parts.join("; ")));
    // The next write of the status may remove an unreadable field, and with it the finding.
    let is_grave = |code: Code| code.severity() == Severity::Error || code == Code::StateUnreadable;
    let is_new =
        |finding: &&Finding| is_grave(finding.code) && !old.findings.contains(&printable(&finding.to_string()));
    let errors = findings.iter().filter(is_new).map(|f| Event {
        warning: true,
        reason: f.code.to_string(),
        message: f.message.clone(),
    });
    envelope.into_iter().chain(errors).collect()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

impl Event {
    pub fn normal(reason: &str, message: String) -> Self {
        Self { warning: false, reason: reason.into(), message }
    }
}

/// What a policy's last plan knew, and its status does not show.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub holds_up: bool,
    pub holds_down: bool,
    /// The name, what is used, and what is available, of each inline quota.
    pub quotas: Vec<(String, Decimal, Decimal)>,
    /// The proposal of each metric that the operator reads.
    pub proposals: Vec<(String, u32)>,
}

impl Usage {
    pub fn of(policy: &Policy, plan: &Plan, pods: &[Pod]) -> Self {
        let pods = count(pods, |pod| !pod.finished).into();
        let inline = policy.quotas.iter().filter(|quota| matches!(quota.supply, Supply::Own(_)));
        Self {
            holds_up: plan.envelope.holds_up,
            holds_down: plan.envelope.holds_down,
            quotas: inline
                .map(|quota| (quota.name.clone(), quota.per_replica.saturating_mul(pods), quota.available()))
                .collect(),
            proposals: plan
                .demand
                .readings
                .iter()
                .filter_map(|reading| Some((reading.name.clone(), reading.proposal?)))
                .collect(),
        }
    }
}
