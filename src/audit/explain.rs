//! Answers "why is it not scaling?" from what the cluster shows.

use jiff::Timestamp;
use serde::Serialize;

use super::readings::{readings, winner};
use crate::api::autoscaler::Autoscaler;
use crate::api::record::{MetricReading, Reason, ReasonKind};
use crate::api::status::PolicyStatus;
use crate::api::workload::Workload;
use crate::plan::envelope::Reasons;
use crate::plan::objects::autoscaler::unreadable;
use crate::policy::amount::parse;
use crate::policy::time::seconds_between;

pub struct Situation<'a> {
    pub generation: i64,
    pub status: &'a PolicyStatus,
    pub observes_only: bool,
    pub scales_to_zero: bool,
    pub target: Option<&'a Workload>,
    pub hpa: Option<&'a Autoscaler>,
    pub troubles: &'a Troubles,
}

/// What pods and Events say.
#[derive(Default)]
pub struct Troubles {
    /// Why pods cannot be created.
    pub creation_error: Option<String>,
    /// Each Pending pod's reason.
    pub pending: Vec<String>,
    /// Pods that run, and are not Ready.
    pub unready: Vec<String>,
    /// The metrics API's own words.
    pub metric_error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Answer {
    /// Stable, for scripts.
    pub code: &'static str,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

fn answer(code: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Answer {
    Answer { code, message: message.into(), fix: Some(fix.into()).filter(|fix| !fix.is_empty()) }
}

/// Everything that holds the count where it is, the most fundamental first.
pub fn answers(situation: &Situation, now: Timestamp) -> Vec<Answer> {
    let mut answers = about_policy(situation);
    let Some(target) = situation.target else {
        answers.push(answer("TargetNotFound", "the target does not exist", "create it, in the policy's namespace"));
        return answers;
    };
    if target.replicas == 0 && situation.scales_to_zero {
        answers.extend(unknown_to_operator(situation.status));
        answers.push(answer("Idle", format!("{target} is idle, and waits at 0 replicas for demand or a schedule"), ""));
        return answers;
    }
    if target.replicas == 0 {
        let message = format!("{target} is at 0 replicas, where an HPA does nothing");
        answers.push(answer("TargetAtZero", message, "scale it to 1 or more by hand"));
        return answers;
    }
    answers.extend(about_pods(situation.troubles, target));
    let verdict = situation.hpa.and_then(|hpa| about_autoscaler(hpa, target, situation.status, now));
    // What stops growth comes before what only stops shrinking.
    let wants_more = |hpa: &Autoscaler| {
        Reasons::of(hpa).is_some_and(|reasons| wants_above_floor(&reasons))
            || hpa.reason("ScalingActive") == "ValidMetricFound"
                && ["TooManyReplicas", "ScaleUpLimit"].contains(&hpa.reason("ScalingLimited"))
    };
    let (first, last) = if situation.hpa.is_some_and(wants_more) { (verdict, None) } else { (None, verdict) };
    answers.extend(first);
    answers.extend(unknown_to_operator(situation.status).chain(silent_pods(situation.status)));
    let holds = situation.status.holds.iter().filter(|hold| !hold.ends_with("is unknown"));
    answers.extend(
        holds.map(|hold| {
            answer("Held", format!("a hold stops {hold}"), "wait for it to end, or use gatescale override")
        }),
    );
    answers.extend(situation.hpa.and_then(|hpa| missing_metric(hpa, situation.troubles)));
    answers.extend(last);
    answers
}

fn about_policy(situation: &Situation) -> Vec<Answer> {
    let Situation { generation, status, .. } = situation;
    let mut answers = Vec::new();
    if status.observed_generation != *generation {
        answers.push(answer(
            "NotSeenByOperator",
            format!("the operator has not seen generation {generation} of the policy, so the rest may be out of date"),
            "check that the operator runs and watches this namespace, and read its log",
        ));
    }
    if let Some(stalled) = status.condition("Stalled") {
        answers.push(match stalled.reason.as_str() {
            "InvalidSpec" => {
                answer("StalledSpec", format!("the spec is invalid: {}", stalled.message), "correct that field")
            }
            _ => {
                let finding = status.findings.iter().find(|finding| finding.contains(&stalled.message));
                let fix = finding.and_then(|finding| finding.split_once(". Fix: ")).map_or("", |(_, fix)| fix);
                answer("RivalAutoscaler", &stalled.message, fix)
            }
        });
    }
    if let Some(failing) = status.condition("Reconciling").filter(|condition| condition.reason == "RequestFailed") {
        answers.push(answer("RequestFailed", &failing.message, "check the operator's permissions, and read its log"));
    }
    if situation.observes_only {
        answers.push(answer("ObserveOnly", "the policy only observes", "set spec.mode: Enforce"));
    }
    answers
}

fn about_pods(troubles: &Troubles, target: &Workload) -> Vec<Answer> {
    let of = |count: usize| format!("{count} of {} pods", target.replicas);
    let refused = troubles.creation_error.iter().map(|error| {
        answer(
            "PodsRefused",
            format!("pods cannot be created: {error}"),
            "raise the ResourceQuota, or mend what else is named",
        )
    });
    let pending = troubles.pending.first().map(|reason| {
        let message = format!("{} are Pending: {reason}", of(troubles.pending.len()));
        answer("PodsPending", message, "add nodes, or mend what keeps the pods from starting")
    });
    let unready = troubles.unready.first().map(|pod| {
        let message = format!("{} are running but not Ready", of(troubles.unready.len()));
        answer("PodsNotReady", message, format!("kubectl describe pod {pod} shows the failing probe"))
    });
    refused.chain(pending).chain(unready).collect()
}

/// The finding's message and fix.
fn unknown_to_operator(status: &PolicyStatus) -> impl Iterator<Item = Answer> {
    let findings = status
        .findings
        .iter()
        .filter_map(|finding| finding.strip_prefix("Warning MetricUnavailable: ")?.rsplit_once(". Fix: "));
    findings
        .filter(|(message, _)| message.starts_with("metric "))
        .map(|(message, fix)| answer("MetricMissing", message, fix))
}

fn silent_pods(status: &PolicyStatus) -> impl Iterator<Item = Answer> {
    let findings = status
        .findings
        .iter()
        .filter_map(|finding| finding.strip_prefix("Warning PodsSilent: ")?.rsplit_once(". Fix: "));
    findings.map(|(message, fix)| answer("PodsSilent", message, fix))
}

fn missing_metric(hpa: &Autoscaler, troubles: &Troubles) -> Option<Answer> {
    Reasons::of(hpa).is_none_or(|reasons| !reasons.metrics.is_empty()).then_some(())?;
    let (what, error) = unreadable(hpa)?;
    let error = error.or(troubles.metric_error.as_ref());
    let message = format!(
        "the HPA cannot read {what}, which stops scale-down: {}",
        error.map_or("no error was kept", String::as_str)
    );
    Some(answer("MetricMissing", message, "mend the metrics adapter, or remove the metric from the policy"))
}

fn about_autoscaler(hpa: &Autoscaler, target: &Workload, status: &PolicyStatus, now: Timestamp) -> Option<Answer> {
    if let Some(reasons) = Reasons::of(hpa).filter(|reasons| reasons.metrics.is_empty() || wants_above_floor(reasons)) {
        return about_floor(&reasons, status);
    }
    if hpa.status.conditions.is_empty() {
        return Some(answer(
            "AutoscalerStarting",
            "the HPA has not run yet",
            "wait for its first sync, 15 s by default",
        ));
    }
    if let Some(failure) = hpa.condition("AbleToScale").filter(|condition| condition.status == "False") {
        return Some(answer("AutoscalerFailing", &failure.message, "mend what refuses the HPA's request"));
    }
    if hpa.status.current_metrics.is_empty() && hpa.reason("ScalingActive") != "AmbiguousSelector" {
        return Some(answer(
            "Scaling",
            "the HPA has just moved to a bound, and reads its metrics at its next sync",
            "",
        ));
    }
    let readings = readings(hpa, &target.status);
    let winner = winner(hpa, &readings)?;
    let wish = format!("metric {} wants {}", winner.name, winner.proposal?);
    let reasons = Reasons::of(hpa);
    let (floor, ceiling) = (status.floor.as_deref().unwrap_or_default(), status.ceiling.as_deref().unwrap_or_default());
    let is_held =
        |direction: &str| status.holds.iter().any(|hold| hold.starts_with(direction) || hold.starts_with("both"));
    let rate = |direction: &str| {
        answer(
            "RateLimited",
            format!("{wish}, but the rate limit allows no more yet"),
            format!("wait, or loosen spec.behavior.{direction}"),
        )
    };
    Some(match (hpa.reason("AbleToScale"), hpa.reason("ScalingLimited")) {
        (_, "TooManyReplicas") => at_ceiling(&wish, ceiling, reasons.as_ref().map(|reasons| &reasons.ceiling)),
        (_, "ScaleUpLimit") if !is_held("scale-up") => rate("scaleUp"),
        (_, "ScaleDownLimit") if !is_held("scale-down") => rate("scaleDown"),
        (_, "ScaleUpLimit" | "ScaleDownLimit") => return None,
        (able @ ("ScaleUpStabilized" | "ScaleDownStabilized"), limited)
            if limited != "TooFewReplicas" && !rests_on_floor(hpa, able) =>
        {
            let upwards = able == "ScaleUpStabilized";
            let window = hpa.window_seconds(upwards);
            let left = status.stabilized_until.map_or(window, |until| seconds_between(now, until));
            answer(
                "Stabilizing",
                format!("{wish}, but the stabilization window of {window} s has at most {left} s left"),
                format!(
                    "wait, or shorten spec.behavior.{}.stabilizationWindowSeconds",
                    if upwards { "scaleUp" } else { "scaleDown" }
                ),
            )
        }
        (_, "TooFewReplicas") | ("ScaleDownStabilized", _) => {
            match reasons.is_some_and(|reasons| reasons.floor_is_easing) {
                true => answer(
                    "FloorComingDown",
                    format!("{wish}, but the floor is {floor}"),
                    "wait, or loosen spec.behavior.scaleDown",
                ),
                false => answer("AtFloor", format!("{wish}, but the floor is {floor}"), ""),
            }
        }
        ("SucceededRescale", _) => {
            answer("Scaling", format!("the HPA has just scaled to {}", hpa.status.desired_replicas), "")
        }
        _ => at_rest(winner, target.replicas),
    })
}

/// A metric that the operator reads asks for more than it was given.
fn wants_above_floor(reasons: &Reasons) -> bool {
    reasons.floor.kind.follows_load() && reasons.floor_limited_by.is_some() && !reasons.floor_is_easing
}

/// Where the operator reads the metrics, the floor is the decision.
fn about_floor(reasons: &Reasons, status: &PolicyStatus) -> Option<Answer> {
    let (floor, ceiling) = (status.floor.as_deref().unwrap_or_default(), status.ceiling.as_deref().unwrap_or_default());
    let wish = format!("{} wants more", reasons.floor);
    Some(match &reasons.floor_limited_by {
        _ if !status.holds.is_empty() && !wants_above_floor(reasons) => return None,
        _ if reasons.floor_is_easing => {
            answer("FloorComingDown", format!("the count is {floor}"), "wait, or loosen spec.behavior.scaleDown")
        }
        Some(limit @ Reason { kind: ReasonKind::RateLimit | ReasonKind::Stabilization, .. }) => {
            let code = if limit.kind == ReasonKind::RateLimit { "RateLimited" } else { "Stabilizing" };
            answer(code, format!("{wish}, but is limited by {limit}"), "wait, or loosen spec.behavior.scaleUp")
        }
        Some(limit) => at_ceiling(&wish, ceiling, Some(limit)),
        None if silent_pods(status).next().is_some() => return None,
        None if reasons.floor.kind == ReasonKind::Metric => {
            answer("Steady", format!("the count is what the load needs: {floor}"), "")
        }
        None => answer("AtFloor", format!("no metric wants more than the floor, {floor}"), ""),
    })
}

/// The window's end would change nothing.
fn rests_on_floor(hpa: &Autoscaler, able_to_scale: &str) -> bool {
    able_to_scale == "ScaleDownStabilized"
        && hpa.status.current_replicas <= hpa.spec.min_replicas
        && !Reasons::of(hpa).is_some_and(|reasons| reasons.floor_is_easing)
}

fn at_ceiling(wish: &str, ceiling: &str, reason: Option<&Reason>) -> Answer {
    let message = format!("{wish}, but the ceiling is {ceiling}");
    match reason {
        Some(quota @ Reason { kind: ReasonKind::Quota, .. }) => answer(
            "QuotaReached",
            message,
            format!("give the downstream more room and raise {quota}, or use less for each pod"),
        ),
        Some(other @ Reason { kind: ReasonKind::Schedule | ReasonKind::Override, .. }) => {
            answer("MaximumReached", message, format!("raise the maximum of {other}"))
        }
        _ => answer("MaximumReached", message, "raise spec.bounds.maxReplicas"),
    }
}

fn at_rest(winner: &MetricReading, replicas: u32) -> Answer {
    let value = winner.value.as_deref().unwrap_or_default();
    let reading = format!("metric {} is at {value} per replica, and its target is {}", winner.name, winner.target);
    let number = |text: &str| parse(text.trim_end_matches('%'));
    match number(value).zip(number(&winner.target)) {
        Some((value, target)) if crate::plan::envelope::pace::within_tolerance(value, target, 1) => answer(
            "WithinTolerance",
            format!("{reading}: within the 10% tolerance"),
            "none needed; a lower target gives more replicas",
        ),
        _ => answer("Steady", format!("{reading}: {replicas} replicas are what it needs"), ""),
    }
}
