//! One gateway's explanation, for a terminal.

use jiff::Timestamp;

use super::explanation::{Contributor, Explanation, Metric};
use super::live::PodReading;
use crate::cli::output;
use crate::policy::time::seconds_between;

pub fn text(explanation: &Explanation, now: Timestamp) -> String {
    let Explanation { policy, target, .. } = explanation;
    let line = |label: &str, text: &str| format!("{label:<10}{}\n", output::printable(text));
    let parts = [
        explanation.deployment.as_ref().map(|deployment| format!(", Deployment {deployment}")),
        explanation.replicas.map(|replicas| format!(", {replicas} replicas")),
        explanation.ready_replicas.map(|ready| format!(", {ready} Ready")),
    ];
    let counts: String = parts.into_iter().flatten().collect();
    let mut head = line("Policy:", &format!("{policy} ({target}{counts})"));
    for (index, answer) in explanation.answers.iter().enumerate() {
        head += &line(if index == 0 { "Why:" } else { "Also:" }, &answer.message);
        head.extend(answer.fix.iter().map(|fix| line("  Fix:", fix)));
    }
    let next = explanation
        .next_change
        .as_ref()
        .map_or("nothing is scheduled".into(), |next| format!("{} {}", next.time, next.what));
    let bounds = [("Floor:", &explanation.floor), ("Ceiling:", &explanation.ceiling), ("Next:", &Some(next))];
    let bounds = bounds.map(|(label, text)| line(label, text.as_deref().unwrap_or("none"))).concat();

    let mut sections = vec![head, bounds];
    if !explanation.contributors.is_empty() {
        let row = |c: &Contributor| {
            vec![c.part.into(), c.replicas.to_string(), if c.wins { "yes" } else { "" }.into(), c.detail.clone()]
        };
        sections.push(output::table(
            &["PART", "REPLICAS", "WINS", "CONTRIBUTOR"],
            explanation.contributors.iter().map(row),
        ));
    }
    if !explanation.metrics.is_empty() {
        let row = |Metric { reading: m, as_of, source }: &Metric| {
            let wants = m.proposal.map_or("-".into(), |proposal| proposal.to_string());
            vec![
                m.name.clone(),
                m.value.clone().unwrap_or("unknown".into()),
                m.target.clone(),
                wants,
                as_of.map_or("its last sync".into(), |time| format!("{} s", seconds_between(time, now))),
                source.to_string(),
            ]
        };
        sections.push(output::table(
            &["METRIC", "PER-REPLICA", "TARGET", "WANTS", "AGE", "FROM"],
            explanation.metrics.iter().map(row),
        ));
    }
    if !explanation.guardrails.is_empty() {
        let rows = explanation.guardrails.iter().map(|(name, value)| vec![name.clone(), value.clone()]);
        sections.push(output::table(&["GUARDRAIL", "VALUE"], rows));
    }
    if !explanation.pods.is_empty() {
        let row = |reading: &PodReading| {
            let value = reading
                .value
                .clone()
                .unwrap_or_else(|| format!("unknown: {}", reading.error.as_deref().unwrap_or_default()));
            vec![reading.pod.clone(), if reading.ready { "yes" } else { "no" }.into(), reading.metric.clone(), value]
        };
        sections.push(output::table(&["POD", "READY", "METRIC", "NOW"], explanation.pods.iter().map(row)));
    }
    if !explanation.findings.is_empty() {
        sections.push(explanation.findings.iter().map(|finding| output::printable(finding) + "\n").collect());
    }
    sections.join("\n")
}
