//! The envelope in force. The HPA jumps to a changed bound, so bounds that fall are lowered here, in steps.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::pace::{Steps, Wishes};
use crate::api::autoscaler::Autoscaler;
use crate::api::record::{Reason, ReasonKind};
use crate::plan::contributors::{Bound, Contributors, Urgency};
use crate::policy::behavior::Rules;
use crate::policy::time::{after, whole_seconds};

const NOISE_SECONDS: u32 = 30;
pub const ENVELOPE_ANNOTATION: &str = "gatescale.dev/envelope";

#[derive(Clone, Debug, PartialEq)]
pub struct Envelope {
    pub floor: Bound,
    pub ceiling: Bound,
    /// The floor's reason has ended, and it is on its way down.
    pub floor_is_easing: bool,
    /// Why the floor last fell, and what limited that. A pinned HPA follows it down.
    pub last_fall: Option<(Reason, Option<Reason>)>,
    pub holds_up: bool,
    pub holds_down: bool,
    /// When a bound takes its next step.
    pub next_step: Option<Timestamp>,
}

/// The envelope's reasons. They are kept on the HPA, so that each of its decisions can be read with them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reasons {
    pub floor: Reason,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub floor_limited_by: Option<Reason>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub floor_is_easing: bool,
    pub ceiling: Reason,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ceiling_limited_by: Option<Reason>,
    /// The policy's names for the HPA's metrics, in their order.
    /// Empty if it is pinned.
    pub metrics: Vec<String>,
}

impl Reasons {
    pub fn new(envelope: &Envelope, metrics: Vec<String>) -> Self {
        let Envelope { floor, ceiling, last_fall, .. } = envelope;
        let (ceiling, ceiling_limited_by) = match metrics.is_empty() {
            true => last_fall.clone().unwrap_or((floor.reason.clone(), None)),
            false => (ceiling.reason.clone(), ceiling.limited_by.clone()),
        };
        Self {
            floor: envelope.floor.reason.clone(),
            floor_limited_by: envelope.floor.limited_by.clone(),
            floor_is_easing: envelope.floor_is_easing,
            ceiling,
            ceiling_limited_by,
            metrics,
        }
    }

    /// None for an HPA that is not ours.
    pub fn of(autoscaler: &Autoscaler) -> Option<Self> {
        serde_json::from_str(autoscaler.meta.annotation(ENVELOPE_ANNOTATION)?).ok()
    }
}

/// Where the bounds stood. The default knows of no past, and so gives the settled envelope.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Descent {
    floor: Option<(u32, Reason)>,
    wanted_floor: u32,
    wanted_floors: Wishes,
    floor_steps: Steps,
    last_fall: Option<(Reason, Option<Reason>)>,
    ceiling: Option<u32>,
    /// Since when the count has been above the ceiling that is wanted.
    excess_since: Option<Timestamp>,
    replicas: u32,
    removals: Steps,
}

impl Descent {
    /// Starts from the live count, as a new policy and a restarted operator must. What was forgotten is taken to
    /// have just happened, so a window or a period can only last longer.
    pub fn resume(replicas: u32, ours: Option<&Autoscaler>, is_pinned: bool, rules: &Rules, now: Timestamp) -> Self {
        let reasons = ours.and_then(Reasons::of).filter(|reasons| !is_pinned || reasons.metrics.is_empty());
        let held_by = |hpa: &Autoscaler| if is_pinned { hpa.spec.max_replicas } else { hpa.spec.min_replicas };
        let floor = ours.map_or(replicas, held_by).min(replicas);
        let last_fall =
            reasons.clone().filter(|reasons| reasons.metrics.is_empty()).map(|r| (r.ceiling, r.ceiling_limited_by));
        let reason = reasons.map_or(ReasonKind::RateLimit.unnamed(), |reasons| reasons.floor);
        let start = after(now, rules.longest_period().saturating_sub(rules.window_seconds));
        let mut wanted_floors = Wishes::default();
        wanted_floors.record(start, floor, 0);
        Self {
            floor: Some((floor, reason)),
            wanted_floors,
            ceiling: Some(ours.map_or(replicas, |hpa| hpa.spec.max_replicas)),
            excess_since: Some(start),
            last_fall,
            replicas,
            ..Self::default()
        }
    }

    /// Nothing follows a ceiling that is not in force, so its steps would never end.
    pub fn forget_ceiling(&mut self) {
        self.ceiling = None;
    }

    /// `metric` is the largest of those that the operator reads.
    pub fn advance(
        &mut self,
        wanted: &Contributors,
        metric: Option<&Reason>,
        rules: &Rules,
        replicas: u32,
        now: Timestamp,
    ) -> Envelope {
        self.removals.record(now, self.replicas, replicas.min(self.replicas), rules.longest_period());
        self.replicas = replicas;

        let (mut floor, lowest_ceiling) = (wanted.floor(), wanted.ceiling());
        if floor.replicas > lowest_ceiling.replicas {
            floor.detail = format!("{}; limited by {}", floor.detail, lowest_ceiling.reason);
            floor.replicas = lowest_ceiling.replicas;
            floor.limited_by = Some(lowest_ceiling.reason.clone());
        }
        let (before, wanted_reason) = (self.floor.clone(), floor.reason.clone());
        let wanted_floor = floor.replicas;
        let (ceiling, ceiling_step) = self.lower_ceiling(wanted, rules, now);
        let (floor, floor_step) = self.lower_floor(floor, ceiling.replicas, wanted.holds_down(), rules, now);
        let floor_is_easing = floor.replicas > wanted_floor && floor.limited_by.is_some();
        match before {
            Some((standing, _)) if floor.replicas == standing => {}
            Some((standing, _)) if standing > ceiling.replicas && floor.replicas == ceiling.replicas => {
                self.last_fall = Some((ceiling.reason.clone(), ceiling.limited_by.clone()));
            }
            Some((standing, ended)) if floor.replicas < standing => {
                let was_load =
                    ended.kind.follows_load() || matches!(ended.kind, ReasonKind::RateLimit | ReasonKind::Wake);
                let limit = if floor.replicas > wanted_floor {
                    let is_stabilized =
                        self.wanted_floors.within(rules.window_seconds, now).any(|wish| wish >= floor.replicas);
                    Some(if is_stabilized { ReasonKind::Stabilization } else { ReasonKind::RateLimit }.unnamed())
                } else {
                    let is_load =
                        |bound: &Bound| bound.reason.kind == ReasonKind::Metric && bound.replicas >= floor.replicas;
                    Some(wanted_reason).filter(|_| !wanted.floors.iter().any(is_load))
                };
                self.last_fall = Some((metric.filter(|_| was_load).cloned().unwrap_or(ended), limit));
            }
            _ => self.last_fall = None,
        }
        Envelope {
            floor_is_easing,
            floor,
            last_fall: self.last_fall.clone(),
            ceiling,
            holds_up: wanted.holds_up(),
            holds_down: wanted.holds_down(),
            next_step: floor_step.into_iter().chain(ceiling_step).min(),
        }
    }

    fn lower_ceiling(&mut self, all: &Contributors, rules: &Rules, now: Timestamp) -> (Bound, Option<Timestamp>) {
        let standing = self.ceiling.unwrap_or_default().min(self.replicas);
        let wanted = all.pressing_ceiling(standing, self.replicas);
        if standing <= wanted.replicas || wanted.urgency == Urgency::AtOnce {
            (self.ceiling, self.excess_since) = (Some(wanted.replicas), None);
            return (wanted, None);
        }
        let excess_since = *self.excess_since.get_or_insert(now);
        let window_ends =
            if wanted.urgency == Urgency::AfterWindow { after(excess_since, rules.window_seconds) } else { now };
        let allowed = if now < window_ends { standing } else { self.removals.lowest(rules, self.replicas, now) };
        let replicas = allowed.clamp(wanted.replicas, standing);
        self.ceiling = Some(replicas);
        if replicas == wanted.replicas {
            return (wanted, None);
        }
        // While the HPA has yet to follow the last step, its move is what wakes the operator.
        let next = self.removals.next_fall(rules, replicas, window_ends.max(now)).filter(|next| *next > now);
        let detail = format!("coming down to {}{}; {}", wanted.replicas, next_step(next), wanted.detail);
        (Bound { replicas, limited_by: Some(ReasonKind::RateLimit.unnamed()), detail, ..wanted }, next)
    }

    fn lower_floor(
        &mut self,
        wanted: Bound,
        ceiling: u32,
        held: bool,
        rules: &Rules,
        now: Timestamp,
    ) -> (Bound, Option<Timestamp>) {
        // It was wanted until this moment.
        self.wanted_floors.record(now, self.wanted_floor, rules.window_seconds);
        let (standing, ended) = self.floor.take().unwrap_or((0, wanted.reason.clone()));
        self.wanted_floor = if held { wanted.replicas.max(standing) } else { wanted.replicas };

        let stabilized = self.wanted_floors.within(rules.window_seconds, now).fold(self.wanted_floor, u32::max);
        let eased = stabilized.max(self.floor_steps.lowest(rules, standing, now)).min(standing).min(ceiling);
        let replicas = eased.max(wanted.replicas);
        self.floor_steps.record(now, standing, replicas.min(standing), rules.longest_period());
        let window_ends = self.wanted_floors.lapse(replicas, rules.window_seconds).map_or(now, |lapse| lapse.max(now));
        // Noise must not cause writes: a metric's floor keeps its reason until the load has been lower for a while.
        let calm_seconds = NOISE_SECONDS.min(rules.window_seconds / 2);
        let is_noise = if replicas == wanted.replicas {
            wanted.reason.kind == ReasonKind::Metric && wanted.limited_by.is_none()
        } else {
            !held && after(window_ends, calm_seconds) > after(now, rules.window_seconds) && window_ends > now
        };
        if replicas == standing && ended.kind == ReasonKind::Metric && is_noise {
            self.floor = Some((replicas, ended.clone()));
            return (Bound::new(replicas, ended.clone(), ended.to_string()), None);
        }
        if replicas == wanted.replicas {
            self.floor = Some((replicas, wanted.reason.clone()));
            return (wanted, None);
        }
        self.floor = Some((replicas, ended.clone()));
        let next = self.floor_steps.next_fall(rules, replicas, window_ends).filter(|next| !held && *next > now);
        let origin = if ended.kind == ReasonKind::RateLimit { "the running count".into() } else { ended.to_string() };
        let motion = if held { "held on its way" } else { "coming down" };
        // A metric's wish changes with every reading.
        let follows_load = wanted.reason.kind.follows_load() || ended.kind.follows_load();
        let goal = if follows_load { String::new() } else { format!(" to {}", wanted.replicas) };
        let detail = format!("{motion} from {origin}{goal}{}", next_step(next));
        (Bound { limited_by: Some(ReasonKind::RateLimit.unnamed()), ..Bound::new(replicas, ended, detail) }, next)
    }
}

fn next_step(time: Option<Timestamp>) -> String {
    time.map(|time| format!(", next step at {}", whole_seconds(time))).unwrap_or_default()
}
