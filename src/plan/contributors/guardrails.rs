//! Guardrails as holds. In-flight requests rise when a database slows, and more replicas would only slow it more.

use jiff::Timestamp;

use crate::api::decision::{Hold, HoldKind};
use crate::api::signal::Direction;
use crate::load::{Readings, Unknown};
use crate::plan::bounds::Contributors;
use crate::plan::memory::Since;
use crate::plan::{Code, Finding};
use crate::policy::guardrail::Guardrail;
use crate::policy::probe::SignalId;
use crate::policy::time::{after, whole_seconds};

pub fn add(
    guardrails: &[Guardrail],
    readings: &Readings,
    tripped: &mut Since,
    turning: &mut Since,
    wanted: &mut Contributors,
    now: Timestamp,
) -> Vec<Finding> {
    let (mut was_tripped, mut was_turning, mut findings) =
        (std::mem::take(tripped), std::mem::take(turning), Vec::new());
    for Guardrail { name, threshold, for_seconds, direction, max_hold_seconds, .. } in guardrails {
        let reading = readings.get(&SignalId::Guardrail(name.clone()));
        if let Some(Err(Unknown { cause, .. })) = reading {
            let message = format!("guardrail {name} has no data, so it does not stop scale-up: {cause}");
            findings.push(Code::GuardrailHasNoData.finding(message, "mend its source"));
        }
        let level = reading.and_then(|reading| reading.as_ref().ok()).and_then(|sample| sample.level());
        let mut since = was_tripped.remove(name);
        // Its first rate is on its way, as after a restart, and until then it is taken to be as it was.
        let is_pending = level.is_none() && reading.is_some_and(Result::is_ok);
        if !is_pending && level.is_some_and(|level| threshold.is_breached_by(level)) != since.is_some() {
            let began = was_turning.remove(name).unwrap_or(now);
            if after(began, *for_seconds) <= now {
                since = since.xor(Some(whole_seconds(now)));
            } else {
                turning.insert(name.clone(), began);
                // We scale within a second, which is before any guardrail could trip.
                if since.is_none() && *direction != Direction::ScaleDown {
                    let detail = format!("guardrail {name} is {threshold}, and trips if that lasts {for_seconds} s");
                    wanted.warnings.push(Hold { kind: HoldKind::Guardrail, up: true, down: false, detail });
                }
            }
        }
        let Some(since) = since else { continue };
        // It stays tripped when its time is up, so that the same breach does not trip it again.
        tripped.insert(name.clone(), since);
        let up = *direction != Direction::ScaleDown && (level.is_some() || is_pending);
        let down = *direction != Direction::ScaleUp;
        if (up || down) && max_hold_seconds.is_none_or(|most| after(since, most) > now) {
            let detail = format!("guardrail {name} is {threshold}, since {since}");
            wanted.holds.push(Hold { kind: HoldKind::Guardrail, up, down, detail });
        }
    }
    findings
}
