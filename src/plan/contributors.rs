//! What each part of a policy asks of the envelope.

use jiff::Timestamp;

use super::Snapshot;
use crate::api::pod::Pod;
use crate::api::record::{Reason, ReasonKind};
use crate::api::spec::TargetKind;
use crate::policy::Policy;
use crate::policy::fit::max_surge;
use crate::policy::quota::Quota;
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
}

impl Bound {
    pub fn new(replicas: u32, reason: Reason, detail: impl Into<String>) -> Self {
        Self { replicas, reason, limited_by: None, detail: detail.into() }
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
    /// The next time at which the clock alone changes these, and what happens then.
    pub next_change: Option<(Timestamp, String)>,
}

impl Contributors {
    pub fn gather(policy: &Policy, snapshot: &Snapshot, now: Timestamp) -> Self {
        let mut all = Self::default();
        all.floors.push(Bound::new(policy.bounds.min, ReasonKind::Bounds.named("minReplicas"), "bounds.minReplicas"));
        all.ceilings.push(Bound::new(policy.bounds.max, ReasonKind::Bounds.named("maxReplicas"), "bounds.maxReplicas"));
        all.floors.extend(policy.warm_floor.map(|warm| Bound::new(warm, ReasonKind::Warm.unnamed(), "warm capacity")));
        for schedule in &policy.schedules {
            all.add_schedule(schedule, policy.capacity.startup_seconds, now);
        }
        for quota in &policy.quotas {
            all.ceilings.push(quota_ceiling(quota, policy.bounds.min, snapshot));
        }
        all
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
pub fn extra_pods(pods: &[Pod], replicas: u32) -> u32 {
    let draining = count(pods, |pod| pod.terminating && !pod.finished);
    draining.saturating_add(count(pods, Pod::is_active).saturating_sub(replicas))
}

pub fn count(pods: &[Pod], matches: impl Fn(&Pod) -> bool) -> u32 {
    u32::try_from(pods.iter().filter(|pod| matches(pod)).count()).unwrap_or(u32::MAX)
}

fn quota_ceiling(quota: &Quota, least: u32, snapshot: &Snapshot) -> Bound {
    let (target, reason) = (snapshot.target, ReasonKind::Quota.named(&quota.name));
    // The owner can raise `maxSurge` under a valid policy. That stalls it, and must not shrink the gateway.
    let settled = quota.ceiling(max_surge(target)).max(least).max(1);
    // A StatefulSet makes no pod while its namesake drains.
    let extra = if target.kind == TargetKind::StatefulSet { 0 } else { extra_pods(snapshot.pods, target.replicas) };
    // Pods that drain stop growth, but are no reason to remove more.
    let room = quota.pods().saturating_sub(extra).max(target.replicas).max(1);
    let detail = format!("{reason}: {}", quota.working(max_surge(target)));
    if room < settled {
        Bound::new(room, reason, format!("{detail}; pods that are leaving still use some"))
    } else {
        Bound::new(settled, reason, detail)
    }
}
