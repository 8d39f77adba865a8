//! Scale to zero, and back.

use jiff::Timestamp;

use super::demand::sample;
use crate::api::record::{Reason, ReasonKind};
use crate::plan::Snapshot;
use crate::plan::bounds::{Bound, Contributors};
use crate::policy::Policy;
use crate::policy::metric::Metric;
use crate::policy::time::after;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Turn {
    Sleep,
    Wake,
}

/// Whether to cross zero now. Waking adds the floor to wake to.
pub fn decide(
    policy: &Policy,
    snapshot: &Snapshot,
    idle_since: &mut Option<Timestamp>,
    wanted: &mut Contributors,
    now: Timestamp,
) -> Option<Turn> {
    let was_idle_since = idle_since.take();
    let settings = policy.scale_to_zero?;
    let deciding = || policy.metrics.iter().filter(|metric| metric.exists_without_pods());
    let is_busy = |metric: &Metric| sample(metric, snapshot).map(|sample| sample.total > metric.activation).ok();
    let needs_pods =
        |floor: &&Bound| floor.replicas > 0 && !matches!(floor.reason.kind, ReasonKind::Bounds | ReasonKind::Metric);
    let floor =
        wanted.floors.iter().filter(needs_pods).max_by_key(|floor| floor.replicas).map(|floor| floor.reason.clone());

    if snapshot.target.replicas == 0 {
        let busy = deciding().find(|metric| is_busy(metric) == Some(true)).filter(|_| !wanted.holds_up());
        let reason = match (floor, busy) {
            (Some(Reason { kind: ReasonKind::Schedule, name }), _) => Reason { kind: ReasonKind::Wake, name },
            (Some(floor), _) => floor,
            (None, busy) => ReasonKind::Wake.named(&busy?.name),
        };
        wanted.floors.push(Bound::new(settings.activation_replicas, reason, "scaleToZero.activationReplicas"));
        return Some(Turn::Wake);
    }
    if !deciding().all(|metric| is_busy(metric) == Some(false)) || (settings.outside_schedules && floor.is_some()) {
        return None;
    }
    let due = after(*idle_since.insert(was_idle_since.unwrap_or(now)), settings.idle_seconds);
    if due > now {
        wanted.expect(due, || "the gateway goes to zero, if it is still idle".into());
    }
    // The finalizer is what wakes the gateway if the policy is deleted.
    (due <= now && floor.is_none() && !wanted.holds_down() && snapshot.has_finalizer).then_some(Turn::Sleep)
}
