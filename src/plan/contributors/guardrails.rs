//! Guardrails as holds. In-flight requests rise when a database slows, and more replicas would only slow it more.

use jiff::Timestamp;

use super::shedding::{self, Signal};
use crate::api::decision::{Hold, HoldKind};
use crate::api::signal::Direction;
use crate::api::stored::Shed;
use crate::load::Unknown;
use crate::plan::bounds::Contributors;
use crate::plan::memory::{Since, Timers};
use crate::plan::{Code, Finding, Snapshot};
use crate::policy::guardrail::{Cut, Guardrail};
use crate::policy::probe::SignalId;
use crate::policy::time::{after, whole_seconds};

pub fn add(
    guardrails: &[Guardrail],
    snapshot: &Snapshot,
    timers: &mut Timers,
    turning: &mut Since,
    wanted: &mut Contributors,
    now: Timestamp,
) -> Vec<Finding> {
    let (mut was_tripped, mut was_shed) = (std::mem::take(&mut timers.tripped), std::mem::take(&mut timers.shedding));
    let (mut was_turning, mut findings) = (std::mem::take(turning), Vec::new());
    for rail @ Guardrail { name, threshold, for_seconds, direction, max_hold_seconds, .. } in guardrails {
        let reading = snapshot.readings.get(&SignalId::Guardrail(name.clone()));
        if let Some(Err(Unknown { cause, .. })) = reading {
            let message = format!("guardrail {name} has no data, so it does not stop scale-up: {cause}");
            findings.push(Code::GuardrailHasNoData.finding(message, "mend its source"));
        }
        let level = reading.and_then(|reading| reading.as_ref().ok()).and_then(|sample| sample.level());
        let is_breached = level.is_some_and(|level| threshold.is_breached_by(level));
        let mut since = was_tripped.remove(name);
        // Its first rate is on its way, as after a restart, and until then it is taken to be as it was.
        let is_pending = level.is_none() && reading.is_some_and(Result::is_ok);
        if !is_pending && is_breached != since.is_some() {
            let began = was_turning.remove(name).unwrap_or(now);
            if after(began, *for_seconds) <= now {
                since = since.xor(Some(whole_seconds(now)));
            } else {
                turning.insert(name.clone(), began);
                // We scale within a second, which is before any guardrail could trip.
                if since.is_none() && *direction != Direction::ScaleDown {
                    let detail = format!("guardrail {name} is {threshold}, and trips if that lasts {for_seconds} s");
                    wanted.warnings.push(Hold {
                        kind: HoldKind::Guardrail,
                        name: name.clone(),
                        up: true,
                        down: false,
                        detail,
                    });
                }
            }
        }
        // It stays tripped when its time is up, so that the same breach does not trip it again.
        timers.tripped.extend(since.map(|since| (name.clone(), since)));
        let may_hold = |since: &Timestamp| max_hold_seconds.is_none_or(|most| after(*since, most) > now);
        let (holds_since, shed) = (since.filter(may_hold), was_shed.remove(name));
        let is_time_up = since != holds_since || shed.is_some_and(|shed| !may_hold(&shed.began));
        let signal = match holds_since {
            _ if is_time_up => Signal::Sound,
            Some(_) if is_breached => Signal::Tripped,
            None if !is_breached && !is_pending => Signal::Sound,
            _ => Signal::Doubtful,
        };
        let shed = rail.cut.and_then(|cut| Some((shedding::advance(shed, cut, signal, now)?, cut)));
        if let Some((shed, cut)) = shed {
            timers.shedding.insert(name.clone(), shed);
            findings.extend(add_cut(name, shed, cut, wanted, now));
        }
        let detail = match (holds_since, shed) {
            (Some(since), _) => format!("guardrail {name} is {threshold}, since {since}"),
            // Refused requests count as load, and new replicas would undo the cut. The first one would not.
            (None, Some(_)) if !is_time_up && snapshot.target.replicas > 0 => {
                format!("guardrail {name} has cleared, and its limits are coming back")
            }
            _ => continue,
        };
        let up = *direction != Direction::ScaleDown && (level.is_some() || is_pending);
        let down = *direction != Direction::ScaleUp;
        wanted.holds.extend((up || down).then_some(Hold {
            kind: HoldKind::Guardrail,
            name: name.clone(),
            up,
            down,
            detail,
        }));
    }
    findings
}

fn add_cut(name: &str, shed: Shed, cut: Cut, wanted: &mut Contributors, now: Timestamp) -> Option<Finding> {
    let (percent, next) = (shedding::percent(shed, cut), shedding::next_step(shed, cut));
    if next > now {
        wanted.expect(next, || format!("the limits of guardrail {name} take their next step, if it is sound"));
    }
    (percent < 100).then(|| {
        wanted.cuts.push((name.into(), percent));
        Code::Shedding.finding(
            format!("guardrail {name} has cut the published limits to {percent}% of the capacity"),
            "relieve the downstream, and they come back by themselves; to end it now, remove shedToPercent",
        )
    })
}
