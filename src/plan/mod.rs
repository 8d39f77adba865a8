//! The decision: a policy, what is in the cluster and the time go in; an envelope, objects and findings come out.
//!
//! Nothing here has a client, a clock or a file, so the operator and the offline verbs cannot disagree.

mod bounds;
pub mod contributors;
mod decision;
pub mod envelope;
mod finding;
pub mod findings;
pub mod objects;
pub mod shares;
#[cfg(test)]
mod tests;
mod write;

use std::collections::BTreeMap;

use jiff::Timestamp;

use self::contributors::Contributors;
use self::contributors::demand::Demand;
pub use self::decision::{Decision, Memory, Timers, decide};
use self::envelope::Envelope;
pub use self::finding::{Code, Finding, Object, Severity};
use self::findings::review;
pub use self::findings::state::unreadable_state;
use self::objects::{autoscaler, budget, limits, ranks, template};
use self::shares::Allowance;
use self::write::Product;
pub use self::write::Write;
use crate::api::autoscaler::Autoscaler;
use crate::api::budget::Budget;
use crate::api::config_map::ConfigMap;
use crate::api::pod::Pod;
use crate::api::status::OwnerNotes;
use crate::api::workload::Workload;
use crate::load::Readings;
use crate::policy::Policy;
use crate::policy::intervention::Override;
use crate::policy::probe::Probe;

static NO_ZONES: BTreeMap<String, String> = BTreeMap::new();
static NO_READINGS: Readings = BTreeMap::new();
static NO_ALLOWANCES: BTreeMap<String, Allowance> = BTreeMap::new();

#[derive(Clone)]
pub struct Snapshot<'a> {
    pub target: &'a Workload,
    /// None for a policy in a file.
    pub policy_uid: Option<&'a str>,
    /// An older policy with the same target.
    pub senior_policy: Option<&'a str>,
    /// At least those that scale the target, and any that has the policy's name.
    pub autoscalers: &'a [&'a Autoscaler],
    /// At least those that cover the target, and any that has the policy's name or label.
    pub budgets: &'a [&'a Budget],
    pub limits: Option<&'a ConfigMap>,
    /// The target's pods, if `needs_pods`.
    pub pods: &'a [Pod],
    /// By node.
    pub zones: &'a BTreeMap<String, String>,
    pub readings: &'a Readings,
    /// By `DownstreamQuota`.
    pub allowances: &'a BTreeMap<String, Allowance>,
    /// The policy's override, or what is wrong with it.
    pub person: Option<Result<Override, String>>,
    pub has_finalizer: bool,
    pub notes: OwnerNotes,
    pub timers: Timers,
    pub past: Past<'a>,
}

#[derive(Clone, Copy)]
pub enum Past<'a> {
    /// Plan as if every step had been taken.
    Settled,
    /// Start from what is running.
    Unknown,
    Known(&'a Memory),
}

#[derive(Debug, PartialEq)]
pub struct Plan {
    pub contributors: Contributors,
    pub envelope: Envelope,
    /// False if the policy only observes, or has a rival.
    pub in_force: bool,
    /// All that the policy makes, whether or not it is there already. The target is given as a patch.
    pub objects: Vec<Product>,
    /// In order.
    pub writes: Vec<Write>,
    pub findings: Vec<Finding>,
    pub notes: OwnerNotes,
    pub timers: Timers,
    pub demand: Demand,
    pub memory: Memory,
}

impl<'a> Snapshot<'a> {
    /// A target alone, with its envelope settled.
    pub fn of(target: &'a Workload) -> Self {
        Self {
            target,
            policy_uid: None,
            senior_policy: None,
            autoscalers: &[],
            budgets: &[],
            limits: None,
            pods: &[],
            zones: &NO_ZONES,
            readings: &NO_READINGS,
            allowances: &NO_ALLOWANCES,
            person: None,
            has_finalizer: true,
            timers: Timers::default(),
            notes: OwnerNotes::default(),
            past: Past::Settled,
        }
    }
}

pub fn needs_pods(policy: &Policy, notes: &OwnerNotes) -> bool {
    let scrapes = policy.probes().iter().any(|(_, probe)| matches!(probe, Probe::Scrape(_)));
    scrapes || contributors::limits::count_pods(policy) || needs_zones(policy) || notes.pods_ranked == Some(true)
}

pub fn needs_zones(policy: &Policy) -> bool {
    policy.spread.is_some_and(|spread| spread.balances_scale_in)
}

pub fn plan(policy: &Policy, snapshot: &Snapshot, now: Timestamp) -> Plan {
    let claim = autoscaler::claim(policy, snapshot);
    let in_force = claim.is_ok() && !policy.observes_only;
    let ours = claim.as_ref().ok().and_then(|claim| claim.live).filter(|hpa| hpa.meta.belongs_to(&policy.name));
    let Decision { contributors, envelope, demand, scale, findings, timers, memory } =
        decide(policy, snapshot, ours, in_force, now);
    let notes = snapshot.notes.clone();
    let mut plan = Plan {
        contributors,
        envelope,
        in_force,
        objects: Vec::new(),
        writes: Vec::new(),
        findings,
        notes,
        timers,
        demand,
        memory,
    };
    plan.review(policy, snapshot, now);

    match &claim {
        Ok(claim) => autoscaler::add(&mut plan, policy, snapshot, claim),
        Err(conflict) => plan.findings.push(conflict.clone()),
    }
    plan.writes.extend(scale);
    budget::add(&mut plan, policy, snapshot);
    limits::add(&mut plan, policy, snapshot);
    template::add(&mut plan, policy, snapshot);
    ranks::add(&mut plan, policy, snapshot);

    if policy.observes_only && claim.is_ok() {
        plan.only_observe();
    } else if !in_force {
        plan.writes.clear();
    }
    plan.findings.sort_by_key(|finding| finding.code);
    plan
}

impl Plan {
    /// When the clock alone would change this plan.
    pub fn next_wake(&self) -> Option<Timestamp> {
        self.contributors.next_change.iter().map(|(time, _)| *time).chain(self.envelope.next_step).min()
    }

    fn review(&mut self, policy: &Policy, snapshot: &Snapshot, now: Timestamp) {
        let (target, limits) = (snapshot.target, contributors::limits::all(policy, snapshot));
        self.notes.replicas_deployed_by =
            review::replicas_deployer(target, snapshot.notes.replicas_deployed_by.as_ref());
        self.findings.extend(review::floors_above_ceiling(policy, &self.contributors, &limits));
        self.findings.extend(review::exceeded_limits(&limits, snapshot));
        self.findings.extend(review::at_zero(policy, target));
        self.findings.extend(review::risks(policy));
        self.findings.extend(review::person(snapshot, now));
        self.findings.extend(review::controller(policy.profile, target));
        self.findings.extend(review::replicas_in_git(
            policy.profile,
            target,
            self.notes.replicas_deployed_by.as_deref(),
        ));
        if let Some(gateway) = policy.gateway(target) {
            self.findings.extend(review::untested(policy, gateway));
            self.findings.extend(review::container(policy.profile, gateway));
        }
    }

    fn only_observe(&mut self) {
        let is_rank = |write: &Write| matches!(write, Write::Merge { kind: crate::api::kind::Kind::Pod, .. });
        let ranks = self.writes.iter().any(is_rank).then(|| "set pod deletion costs".to_string());
        let mut steps: Vec<String> =
            self.writes.drain(..).filter(|write| !is_rank(write)).map(|write| write.to_string()).collect();
        steps.extend(ranks);
        steps.dedup();
        if !steps.is_empty() {
            self.findings.push(
                Code::WouldChange.finding(format!("Enforce would {}", steps.join("; ")), "set spec.mode: Enforce"),
            );
        }
    }
}
