//! A study, in words and figures.

use std::ops::Range;

use jiff::Timestamp;

use super::changes;
use crate::cli::durations::span;
use crate::cli::output::table;
use crate::cli::replays::percent;
use crate::policy::time::seconds_between;
use crate::tune::{Contender, Excess, Refusal, Study, Verdict};

pub const HEADER: [&str; 4] = ["POLICY", "REPLICA-HOURS", "OVERLOAD", "OVERLOAD WHERE FITTED"];

pub fn refusal(refusal: &Refusal, budget: f64) -> String {
    match *refusal {
        Refusal::TooLittleTraffic { known_seconds, least_seconds } => format!(
            "too little traffic to judge: {} is known where at least {} is needed, since the first 60% is fitted and \
             the rest is the test",
            span(known_seconds),
            span(least_seconds)
        ),
        Refusal::NoDemand => "too little traffic to judge: the demand is 0 in all of the part to fit on".into(),
        Refusal::OutOfReach(Excess { overload, need, ceiling }) => format!(
            "no policy within the quotas, maxReplicas and the schedules' ceilings meets an overload of {}: at the worst \
             time they allow {ceiling} replicas, the load needs {}, and the least overload is {}",
            percent(budget),
            need.ceil(),
            percent(overload)
        ),
    }
}

/// Each with its name.
pub fn contenders(study: &Study) -> Vec<(String, Contender)> {
    let choice = if study.verdict == Verdict::Better { "Tuned" } else { "Best found" };
    let hpa = study.hpa.map(|(hpa, target)| (format!("An HPA at {target}%"), hpa));
    [("Today".into(), study.today), (choice.into(), study.choice)].into_iter().chain(hpa).collect()
}

pub fn heading(study: &Study) -> String {
    let part = |part: &Range<Timestamp>| format!("{} from {}", span(seconds_between(part.start, part.end)), part.start);
    format!("Fitted on {}, and judged on the later {}", part(&study.fitted), part(&study.later))
}

pub fn figures(study: &Study) -> Vec<Vec<String>> {
    let hours = f64::from(seconds_between(study.later.start, study.later.end)) / 3600.0;
    let row = |(name, Contender { fitted, later })| {
        vec![name, format!("{:.1}", later.pods * hours), percent(later.overload), percent(fitted.overload)]
    };
    contenders(study).into_iter().map(row).collect()
}

pub fn conclusions(study: &Study, budget: f64) -> Vec<String> {
    let against = |other: Contender, name: &str| match 100.0 * (1.0 - study.choice.later.pods / other.later.pods) {
        saving @ 0.0.. => format!("{saving:.0}% fewer replica-hours than {name}"),
        saving if saving.is_finite() => format!("{:.0}% more replica-hours than {name}", -saving),
        _ => format!("more replica-hours than {name}"),
    };
    let hpa = study.hpa.map(|(hpa, _)| format!(", and {}", against(hpa, "an HPA whose target alone is tuned")));
    let (kept, verdict) = match study.verdict {
        Verdict::Better => {
            let today = against(study.today, "today's");
            (study.choice, format!("On the later traffic, the tuned policy takes {today}{}.", hpa.unwrap_or_default()))
        }
        Verdict::NoSaving => (study.today, "Nothing better was found, so the policy is unchanged.".into()),
        Verdict::LessSafe => {
            let why = "the best fit overloads more than it, and more than the budget";
            (study.today, format!("Nothing better was found, so the policy is unchanged: {why}."))
        }
    };
    let misses = |contender: Contender| contender.fitted.overload.max(contender.later.overload) > budget;
    let limit = percent(budget);
    let remarks = [
        (study.verdict == Verdict::Better && misses(study.today))
            .then(|| format!("Today's policy misses the budget of {limit}.")),
        study
            .dropped_schedules
            .then(|| "Schedules paid on the fitted days but not on the later ones, so none is proposed.".into()),
        (kept.later.overload > budget).then(|| {
            let why = " It has rises that the fitted part lacks: tune on more traffic, or with a lower --overload.";
            let why = if kept.fitted.overload > budget { "" } else { why };
            format!(
                "warning: the budget of {limit} does not hold on the later traffic, where overload is {}.{why}",
                percent(kept.later.overload)
            )
        }),
        (kept.fitted.overload > budget).then(|| {
            format!(
                "warning: the budget of {limit} does not hold on the fitted traffic, where overload is {}.",
                percent(kept.fitted.overload)
            )
        }),
    ];
    [verdict].into_iter().chain(remarks.into_iter().flatten()).collect()
}

pub fn text(study: &Study, budget: f64, changes: &[Vec<String>]) -> String {
    let changes = (!changes.is_empty()).then(|| table(&changes::HEADER, changes.to_vec()));
    let figures = format!("{}:\n{}", heading(study), table(&HEADER, figures(study)));
    let parts = [String::new()].into_iter().chain(changes).chain([figures, conclusions(study, budget).join("\n")]);
    parts.collect::<Vec<_>>().join("\n")
}
