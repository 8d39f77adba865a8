//! Scale to zero, and back.

use jiff::Timestamp;

use super::demand::sample;
use crate::api::record::{Reason, ReasonKind};
use crate::load::Basis;
use crate::plan::bounds::{Bound, Contributors};
use crate::plan::holding::Arrangement;
use crate::plan::memory::Slumber;
use crate::plan::{Code, Finding, Snapshot};
use crate::policy::metric::Metric;
use crate::policy::time::after;
use crate::policy::{Drain, Policy, ScaleToZero};

/// Holders take up a new or changed policy well within this time.
const HOLDER_PATIENCE_SECONDS: u32 = 3;
/// A target's status may count pods as Ready for this long after they were told to go.
const STALE_STATUS_SECONDS: u32 = 2;
/// From a pod's being Ready to its first pages.
const FIRST_PAGE_SECONDS: u32 = 5;

#[derive(Clone, Debug, PartialEq)]
pub enum Turn {
    Sleep,
    /// With what to add to the cause.
    Wake(String),
}

#[derive(Default)]
pub struct Crossing {
    pub turn: Option<Turn>,
    /// The Service is to lead to the holders.
    pub diverts: bool,
    /// Why connections cannot be held.
    pub unheld: Option<Finding>,
}

struct Moment<'a> {
    policy: &'a Policy,
    settings: &'a ScaleToZero,
    snapshot: &'a Snapshot<'a>,
    arrangement: Option<&'a Arrangement>,
    /// The highest floor that needs pods whatever the load.
    floor: Option<Reason>,
    now: Timestamp,
}

impl Slumber {
    /// Whether its first pods are still on their way, so that scraped metrics are unknown and nothing is wrong.
    pub fn is_waking(&mut self, snapshot: &Snapshot, now: Timestamp) -> bool {
        if let Some((_, until)) = self.waking.as_mut().filter(|_| snapshot.has_ready_pod()) {
            *until = after(now, FIRST_PAGE_SECONDS).min(*until);
        }
        self.waking.take_if(|(_, until)| *until <= now || snapshot.target.replicas == 0);
        self.waking.is_some()
    }

    /// Whether to cross zero now. Waking adds the floor to wake to.
    pub fn decide(
        &mut self,
        policy: &Policy,
        snapshot: &Snapshot,
        arrangement: Option<&Arrangement>,
        wanted: &mut Contributors,
        now: Timestamp,
    ) -> Crossing {
        let Some(settings) = &policy.scale_to_zero else {
            *self = Self::default();
            return Crossing::default();
        };
        let needs_pods = |floor: &&Bound| {
            floor.replicas > 0 && !matches!(floor.reason.kind, ReasonKind::Bounds | ReasonKind::Metric)
        };
        let floor = wanted.floors.iter().filter(needs_pods).max_by_key(|floor| floor.replicas);
        let moment = Moment { policy, settings, snapshot, arrangement, floor: floor.map(|f| f.reason.clone()), now };
        let unheld = self.lasting_lack(&moment, wanted);
        let activation = |reason| Bound::new(settings.activation_replicas, reason, "scaleToZero.activationReplicas");

        let turn = if snapshot.target.replicas == 0 {
            (self.idle_since, self.diverted_since) = (None, None);
            moment.reason_to_wake(unheld.is_some(), wanted.holds_up()).map(|(reason, remark)| {
                self.waking = arrangement.map(|_| (reason.clone(), Timestamp::MAX));
                wanted.floors.push(activation(reason));
                Turn::Wake(remark)
            })
        } else {
            if let Some((reason, until)) = &self.waking {
                wanted.floors.push(activation(reason.clone()));
                wanted.recheck(Some(*until).filter(|until| *until < Timestamp::MAX));
            }
            self.may_sleep(&moment, wanted).then_some(Turn::Sleep)
        };
        let doubted_until = self.slept_at.map(|time| after(time, STALE_STATUS_SECONDS)).filter(|until| *until > now);
        wanted.recheck(doubted_until.filter(|_| arrangement.is_some()));
        let lacks_pods = snapshot.target.replicas == 0 || !snapshot.has_ready_pod() || doubted_until.is_some();
        let diverts = match unheld.as_ref().map(|finding| finding.code) {
            None => lacks_pods || moment.is_due(self.idle_since, wanted),
            // Holders that cannot be seen may still be at work.
            Some(code) => lacks_pods && code == Code::NoHolder,
        };
        Crossing { turn, diverts: diverts && arrangement.is_some(), unheld }
    }

    fn lasting_lack(&mut self, Moment { arrangement, now, .. }: &Moment, wanted: &mut Contributors) -> Option<Finding> {
        let lack = arrangement.and_then(|arrangement| arrangement.slices.as_ref().err());
        self.unheld_since = lack.map(|_| self.unheld_since.unwrap_or(*now));
        let patience = if lack?.code == Code::NoHolder { HOLDER_PATIENCE_SECONDS } else { 0 };
        let due = after(self.unheld_since?, patience);
        wanted.recheck((due > *now).then_some(due));
        lack.filter(|_| due <= *now).cloned()
    }

    fn may_sleep(&mut self, moment: &Moment, wanted: &mut Contributors) -> bool {
        let Moment { policy, settings, arrangement, now, .. } = *moment;
        let diverted_since = self.diverted_since.take();
        self.idle_since = moment.is_idle().then(|| self.idle_since.unwrap_or(now));
        let mut due = self.idle_since.map(|since| after(since, settings.idle_seconds));
        let mut may_sleep = moment.is_due(self.idle_since, wanted);
        if let Some(arrangement) = arrangement.filter(|_| may_sleep) {
            // Load balancers take as long to learn of the holders as to forget a pod.
            let lead = policy.drain.unwrap_or(Drain::DEFAULT).deregistration_seconds;
            let is_diverted = arrangement.is_in_place && arrangement.slices.is_ok();
            self.diverted_since = is_diverted.then(|| diverted_since.unwrap_or(now));
            due = self.diverted_since.map(|since| after(since, lead));
            may_sleep = due.is_some_and(|due| due <= now);
        }
        if let Some(due) = due.filter(|due| *due > now) {
            wanted.expect(due, || "the gateway goes to zero, if it is still idle".into());
        }
        self.slept_at = may_sleep.then_some(now).or(self.slept_at);
        may_sleep
    }
}

impl Moment<'_> {
    fn deciding(&self) -> impl Iterator<Item = &Metric> {
        self.policy.metrics.iter().filter(|metric| self.settings.is_decided_by(metric))
    }

    /// None while that is unknown.
    fn is_busy(&self, metric: &Metric) -> Option<bool> {
        let sample = sample(metric, self.snapshot).ok().filter(|sample| sample.basis != Basis::Pending)?;
        Some(sample.total > metric.activation)
    }

    fn is_idle(&self) -> bool {
        self.deciding().all(|metric| self.is_busy(metric) == Some(false))
            && self.arrangement.is_none_or(|arrangement| arrangement.waiting == 0)
            && !(self.settings.outside_schedules && self.floor.is_some())
    }

    /// The finalizer is what wakes the gateway if the policy is deleted.
    fn is_due(&self, idle_since: Option<Timestamp>, wanted: &Contributors) -> bool {
        idle_since.is_some_and(|since| after(since, self.settings.idle_seconds) <= self.now)
            && self.floor.is_none()
            && !wanted.holds_down()
            && self.snapshot.has_finalizer
    }

    fn reason_to_wake(&self, is_unheld: bool, is_held: bool) -> Option<(Reason, String)> {
        let plain = |reason| Some((reason, String::new()));
        let busy = self.deciding().find(|metric| metric.exists_without_pods() && self.is_busy(metric) == Some(true));
        match (self.floor.clone(), self.arrangement, busy) {
            (Some(Reason { kind: ReasonKind::Schedule, name }), ..) => plain(Reason { kind: ReasonKind::Wake, name }),
            (Some(floor), ..) => plain(floor),
            _ if is_unheld => plain(ReasonKind::Wake.named("the lack of a holder")),
            _ if is_held => None,
            (_, Some(Arrangement { waiting: waiting @ 1.., first_client, .. }), _) => {
                let remark = first_client.map(|client| format!(": {waiting} waiting, the first from {client}"));
                Some((ReasonKind::Wake.named("held connections"), remark.unwrap_or_default()))
            }
            (.., busy) => plain(ReasonKind::Wake.named(&busy?.name)),
        }
    }
}
