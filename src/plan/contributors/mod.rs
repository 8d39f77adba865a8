//! What each part of a policy asks of the envelope.

pub mod demand;
pub mod guardrails;
mod sample;
pub mod zero;

use std::cmp::Reverse;

use jiff::Timestamp;

use crate::api::pod::Pod;
use crate::api::record::{Reason, ReasonKind};
use crate::api::workload::Workload;
use crate::plan::Snapshot;
use crate::plan::shares::Allowance;
use crate::policy::Policy;
use crate::policy::fit::max_surge;
use crate::policy::intervention::Override;
use crate::policy::quota::{Quota, Supply};
use crate::policy::schedule::Schedule;

/// A floor or a ceiling, with its reason.
#[derive(Clone, Debug, PartialEq)]
pub struct Bound {
    pub replicas: u32,
    pub reason: Reason,
    /// What keeps it from the count that its reason asks for.
    pub limited_by: Option<Reason>,
    /// The reason, for people.
    pub detail: String,
    /// How soon a ceiling comes down.
    pub urgency: Urgency,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    AfterWindow,
    /// Someone is waiting for it: a person on call, or another member of a quota.
    InSteps,
    AtOnce,
}

impl Bound {
    pub fn new(replicas: u32, reason: Reason, detail: impl Into<String>) -> Self {
        Self { replicas, reason, limited_by: None, detail: detail.into(), urgency: Urgency::AfterWindow }
    }
}

impl std::fmt::Display for Bound {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.replicas, self.detail)
    }
}

/// Stops metrics from moving the count.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub up: bool,
    pub down: bool,
    pub detail: String,
}

impl std::fmt::Display for Hold {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let direction = match (self.up, self.down) {
            (true, true) => "both directions",
            (true, false) => "scale-up",
            _ => "scale-down",
        };
        write!(f, "{direction}: {}", self.detail)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contributors {
    pub floors: Vec<Bound>,
    pub ceilings: Vec<Bound>,
    pub holds: Vec<Hold>,
    pub is_overridden: bool,
    /// Guardrails that are breached, and have yet to trip. They hold only the metrics that the operator reads.
    pub warnings: Vec<Hold>,
    /// The next time at which the clock alone changes these, and what happens then.
    pub next_change: Option<(Timestamp, String)>,
}

impl Contributors {
    pub fn gather(policy: &Policy, snapshot: &Snapshot, now: Timestamp) -> Self {
        let mut all = Self::default();
        all.floors.push(Bound::new(
            policy.bounds.min.max(1),
            ReasonKind::Bounds.named("minReplicas"),
            "bounds.minReplicas",
        ));
        all.ceilings.push(Bound::new(policy.bounds.max, ReasonKind::Bounds.named("maxReplicas"), "bounds.maxReplicas"));
        all.floors.extend(policy.warm_floor.map(|warm| Bound::new(warm, ReasonKind::Warm.unnamed(), "warm capacity")));
        for schedule in &policy.schedules {
            all.add_schedule(schedule, policy.capacity.startup_seconds, now);
        }
        if let Some(Ok(person)) = &snapshot.person
            && person.until > now
        {
            all.add_override(person);
        }
        let own = policy.quotas.iter().filter(|quota| matches!(quota.supply, Supply::Own(_)));
        all.ceilings.extend(own.map(|quota| quota_ceiling(quota, policy.bounds.min, snapshot)));
        // A share is never more than the other ceilings allow. One that only equals them limits nothing.
        let most = all.ceiling().replicas;
        let shares = policy
            .shared_quotas()
            .filter_map(|(quota, name)| Some(shared_ceiling(quota, snapshot.allowances.get(name)?)));
        all.ceilings.extend(shares.filter(|share| share.replicas < most));
        all
    }

    /// Each side that it gives replaces the policy's. The other side only gives way to it.
    fn add_override(&mut self, person: &Override) {
        let reason = ReasonKind::Override.named(&person.reason);
        let urgency = if person.at_once { Urgency::AtOnce } else { Urgency::InSteps };
        let bound = |replicas| Bound {
            urgency,
            ..Bound::new(replicas, reason.clone(), format!("override until {}: {}", person.until, person.reason))
        };
        if let Some(least) = person.min_replicas {
            self.floors = vec![bound(least)];
        }
        if let Some(most) = person.max_replicas.or(person.min_replicas.filter(|least| *least > self.ceiling().replicas))
        {
            self.ceilings = vec![bound(most)];
        }
        self.holds.clear();
        self.is_overridden = true;
        self.expect(person.until, || "the override ends".into());
    }

    fn add_schedule(&mut self, schedule: &Schedule, startup_seconds: u32, now: Timestamp) {
        let reason = ReasonKind::Schedule.named(&schedule.name);
        let lead = if schedule.floor.is_some() { startup_seconds } else { 0 };
        let (Some(early), Some(window)) = (schedule.window(now, lead), schedule.window(now, 0)) else { return };
        let detail = || format!("{reason} until {}", window.closes);
        if early.is_open(now) {
            self.floors.extend(schedule.floor.map(|floor| Bound::new(floor, reason.clone(), detail())));
        }
        if window.is_open(now) {
            self.ceilings.extend(schedule.ceiling.map(|ceiling| Bound::new(ceiling, reason.clone(), detail())));
            self.holds.extend(schedule.holds_scale_down.then(|| Hold { up: false, down: true, detail: detail() }));
        }
        self.expect(window.next_edge(now), || {
            format!("{reason} {}", if window.is_open(now) { "closes" } else { "opens" })
        });
        // The next window's floor may open before this one closes.
        let upcoming = if early.is_open(now) { schedule.window(window.closes, lead) } else { Some(early) };
        if let Some(upcoming) = upcoming.filter(|upcoming| upcoming.opens > now && lead > 0) {
            self.expect(upcoming.opens, || format!("the floor of {reason} opens, {lead} s early"));
        }
    }

    pub fn expect(&mut self, time: Timestamp, what: impl FnOnce() -> String) {
        if self.next_change.as_ref().is_none_or(|(next, _)| time < *next) {
            self.next_change = Some((time, what()));
        }
    }

    /// The highest floor. Of equals, the more particular one, which comes later.
    pub fn floor(&self) -> Bound {
        self.floors.iter().max_by_key(|floor| floor.replicas).cloned().unwrap_or_else(|| unbounded(1))
    }

    pub fn ceiling(&self) -> Bound {
        self.ceilings.iter().rev().min_by_key(|ceiling| ceiling.replicas).cloned().unwrap_or_else(|| unbounded(1))
    }

    /// The ceiling to come down to next. A lower one that may wait must not delay one that is urgent.
    pub fn pressing_ceiling(&self, standing: u32, replicas: u32) -> Bound {
        let unmet = self.ceilings.iter().rev().filter(|c| c.replicas <= standing && c.replicas < replicas);
        unmet.min_by_key(|c| (Reverse(c.urgency), c.replicas)).cloned().unwrap_or_else(|| self.ceiling())
    }

    pub fn holds_up(&self) -> bool {
        self.holds.iter().any(|hold| hold.up)
    }

    pub fn holds_down(&self) -> bool {
        self.holds.iter().any(|hold| hold.down)
    }
}

fn unbounded(replicas: u32) -> Bound {
    Bound::new(replicas, ReasonKind::Bounds.unnamed(), "bounds")
}

/// Pods that use a downstream but are not part of the replica count: those that drain, and a rollout's surge.
pub fn extra_pods(pods: &[Pod], target: &Workload) -> u32 {
    let replicas = target.replicas;
    if target.kind.traits().numbers_pods {
        // It makes no pod while its namesake drains.
        return count(pods, |pod| !pod.finished).saturating_sub(replicas);
    }
    let draining = count(pods, |pod| pod.terminating && !pod.finished);
    draining.saturating_add(count(pods, Pod::is_active).saturating_sub(replicas))
}

pub fn count(pods: &[Pod], matches: impl Fn(&Pod) -> bool) -> u32 {
    u32::try_from(pods.iter().filter(|pod| matches(pod)).count()).unwrap_or(u32::MAX)
}

fn shared_ceiling(quota: &Quota, allowance: &Allowance) -> Bound {
    let reason = ReasonKind::Quota.named(&quota.name);
    let detail = format!("{reason}: {}", allowance.detail);
    Bound { urgency: Urgency::InSteps, ..Bound::new(allowance.replicas.max(1), reason, detail) }
}

fn quota_ceiling(quota: &Quota, least: u32, snapshot: &Snapshot) -> Bound {
    let (target, reason) = (snapshot.target, ReasonKind::Quota.named(&quota.name));
    // The owner can raise `maxSurge` under a valid policy. That stalls it, and must not shrink the gateway.
    let settled = quota.ceiling(max_surge(target)).max(least).max(1);
    // A StatefulSet grows into the names of the pods that drain.
    let extra = if target.kind.traits().numbers_pods { 0 } else { extra_pods(snapshot.pods, target) };
    // Pods that drain stop growth, but are no reason to remove more.
    let room = quota.pods().saturating_sub(extra).max(target.replicas).max(1);
    let detail = format!("{reason}: {}", quota.working(max_surge(target)));
    if room < settled {
        Bound::new(room, reason, format!("{detail}; pods that are leaving still use some"))
    } else {
        Bound::new(settled, reason, detail)
    }
}
