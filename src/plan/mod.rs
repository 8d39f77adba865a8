//! The decision: a policy, what is in the cluster and the time go in; an envelope, objects and findings come out.
//!
//! Nothing here has a client, a clock or a file, so the operator and the offline verbs cannot disagree.

mod additions;
pub mod autoscaler;
mod budget;
pub mod contributors;
pub mod envelope;
mod finding;
pub mod limits;
pub mod pace;
mod ranks;
mod review;
mod shutdown;
pub mod template;
#[cfg(test)]
mod tests;
mod write;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use self::contributors::Contributors;
use self::envelope::{Descent, Envelope};
pub use self::finding::{Code, Finding, Severity};
use self::write::Child;
pub use self::write::Write;
use crate::api::autoscaler::Autoscaler;
use crate::api::budget::Budget;
use crate::api::config_map::ConfigMap;
use crate::api::meta::Meta;
use crate::api::pod::Pod;
use crate::api::status::OwnerNotes;
use crate::api::workload::Workload;
use crate::policy::Policy;

static NO_ZONES: BTreeMap<String, String> = BTreeMap::new();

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
    pub notes: OwnerNotes,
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

/// What one plan passes to the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    descent: Descent,
}

#[derive(Debug, PartialEq)]
pub struct Plan {
    pub contributors: Contributors,
    pub envelope: Envelope,
    /// All that the policy makes, whether or not it is there already. The target is given as a patch.
    pub objects: Vec<Value>,
    /// In order.
    pub writes: Vec<Write>,
    pub findings: Vec<Finding>,
    pub notes: OwnerNotes,
    /// None while the envelope is not in force.
    pub memory: Option<Memory>,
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
            notes: OwnerNotes::default(),
            past: Past::Settled,
        }
    }
}

pub fn needs_pods(policy: &Policy, notes: &OwnerNotes) -> bool {
    !policy.quotas.is_empty() || needs_zones(policy) || notes.pods_ranked == Some(true)
}

pub fn needs_zones(policy: &Policy) -> bool {
    policy.spread.is_some_and(|spread| spread.balances_scale_in)
}

pub fn plan(policy: &Policy, snapshot: &Snapshot, now: Timestamp) -> Plan {
    let target = snapshot.target;
    let claim = autoscaler::claim(policy, snapshot);
    let in_force = claim.is_ok() && !policy.observes_only;
    let mut memory = match snapshot.past {
        Past::Known(memory) if in_force => memory.clone(),
        Past::Unknown if in_force => {
            let ours = claim.as_ref().ok().copied().flatten().filter(|hpa| hpa.meta.belongs_to(&policy.name));
            Memory { descent: Descent::resume(target.replicas, ours, &policy.behavior.down, now) }
        }
        _ => Memory::default(),
    };
    let contributors = Contributors::gather(policy, snapshot, now);
    let envelope = memory.descent.advance(&contributors, &policy.behavior.down, target.replicas, now);
    let mut plan = Plan {
        contributors,
        envelope,
        objects: Vec::new(),
        writes: Vec::new(),
        findings: Vec::new(),
        notes: snapshot.notes.clone(),
        memory: in_force.then_some(memory),
    };
    plan.review(policy, snapshot);

    match &claim {
        Ok(live) => autoscaler::add(&mut plan, policy, snapshot, *live),
        Err(conflict) => plan.findings.push(conflict.clone()),
    }
    // The HPA would get there too, but only at its next sync.
    if (1..plan.envelope.floor.replicas).contains(&target.replicas) {
        plan.writes.push(Write::Scale { from: target.replicas, to: plan.envelope.floor.replicas });
    }
    budget::add(&mut plan, policy, snapshot);
    limits::add(&mut plan, policy, snapshot);
    template::add(&mut plan, policy, snapshot);
    ranks::add(&mut plan, policy, snapshot);

    if policy.observes_only {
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

    fn add_child(&mut self, child: &Child, policy: &Policy, snapshot: &Snapshot, live: Option<(&Meta, bool)>) {
        let manifest = child.manifest(policy, snapshot);
        self.writes.extend(child.write(policy, &manifest, live));
        self.objects.push(manifest);
    }

    fn review(&mut self, policy: &Policy, snapshot: &Snapshot) {
        let target = snapshot.target;
        self.notes.replicas_deployed_by =
            review::replicas_deployer(target, snapshot.notes.replicas_deployed_by.as_ref());
        self.findings.extend(review::floors_above_ceiling(policy, &self.contributors, target));
        self.findings.extend(review::exceeded_quotas(policy, snapshot));
        self.findings.extend(review::at_zero(target));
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
