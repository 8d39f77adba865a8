pub mod gather;

use jiff::Timestamp;
use serde::Serialize;

use self::gather::Gathered;
use super::{Outcome, connection, output};
use crate::api::record::{MetricReading, Reason, ReasonKind};
use crate::audit::explain::{Answer, Situation, answers};
use crate::audit::readings::readings;
use crate::plan::Snapshot;
use crate::plan::contributors::{Bound, Contributors};
use crate::plan::envelope::Reasons;
use crate::policy::intervention::{OVERRIDE_ANNOTATION, Override};
use crate::policy::{Binding, Policy};

#[derive(clap::Args)]
pub struct Args {
    /// The policy
    #[arg(value_parser = connection::name)]
    name: String,
    #[arg(short, long, default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Yaml,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation {
    policy: String,
    target: String,
    /// For a Gateway.
    #[serde(skip_serializing_if = "Option::is_none")]
    deployment: Option<String>,
    replicas: Option<u32>,
    ready_replicas: Option<u32>,
    answers: Vec<Answer>,
    floor: Option<String>,
    ceiling: Option<String>,
    contributors: Vec<Contributor>,
    metrics: Vec<Metric>,
    next_change: Option<NextChange>,
    findings: Vec<String>,
}

#[derive(Serialize)]
struct Contributor {
    part: &'static str,
    replicas: u32,
    reason: Reason,
    wins: bool,
    detail: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Metric {
    #[serde(flatten)]
    reading: MetricReading,
    /// What the operator reads is kept out of the status, so it is known only as of the last change.
    #[serde(skip_serializing_if = "Option::is_none")]
    as_of: Option<Timestamp>,
}

#[derive(Serialize)]
struct NextChange {
    time: Timestamp,
    what: String,
}

pub async fn run(args: Args, flags: &connection::Flags) -> Outcome {
    let explanation = explain(&gather::gather(&flags.connect().await?, &args.name).await?, Timestamp::now());
    output::print(&match args.output {
        Format::Text => text(&explanation),
        Format::Json => output::json(&explanation)?,
        Format::Yaml => output::yaml(&[explanation])?,
    })
}

fn explain(gathered: &Gathered, now: Timestamp) -> Explanation {
    let Gathered { object, target, hpa, pods, troubles, allowances, last_record } = gathered;
    let person = object.meta.annotation(OVERRIDE_ANNOTATION).map(Override::parse);
    let (status, target, hpa) = (&object.status, target.as_ref(), hpa.as_ref());
    let spec = status.stored.spec.as_ref().unwrap_or(&object.spec);
    let in_force = Policy::parse(&object.meta.name, spec, &Binding::default()).ok();
    let wanted = in_force.as_ref().zip(target).map(|(policy, target)| {
        Contributors::gather(policy, &Snapshot { pods, allowances, person, ..Snapshot::of(target) }, now)
    });
    let mut wanted = wanted.unwrap_or_default();
    // Only the operator knows the floors that come from readings. The one in force is on the HPA.
    let reasons = hpa.and_then(Reasons::of);
    let from_readings = reasons.as_ref().filter(|reasons| {
        reasons.floor.kind.follows_load() || matches!(reasons.floor.kind, ReasonKind::Fallback | ReasonKind::Wake)
    });
    let floor =
        from_readings.zip(status.min_replicas).map(|(reasons, count)| Bound::plain(count, reasons.floor.clone()));
    wanted.floors.extend(floor);
    let is_pinned = reasons.is_some_and(|reasons| reasons.metrics.is_empty());
    let live =
        hpa.filter(|_| !is_pinned).zip(target).map(|(hpa, target)| readings(hpa, &target.status)).unwrap_or_default();
    let mut metrics: Vec<Metric> = live.into_iter().map(|reading| Metric { reading, as_of: None }).collect();
    for own in in_force.iter().flat_map(|policy| &policy.metrics).filter(|metric| metric.is_read_by_operator()) {
        let recorded = last_record
            .as_ref()
            .and_then(|record| Some((record.metrics.iter().find(|m| m.name == own.name)?.clone(), record.time)));
        metrics.extend(recorded.map(|(reading, time)| Metric { reading, as_of: Some(time) }));
    }
    let part = |part, bounds: &[Bound], winner: Bound| -> Vec<Contributor> {
        let entry = |bound: &Bound| Contributor {
            part,
            replicas: bound.replicas,
            reason: bound.reason.clone(),
            wins: *bound == winner,
            detail: bound.detail.clone(),
        };
        bounds.iter().map(entry).collect()
    };
    let mut contributors = part("floor", &wanted.floors, wanted.floor());
    contributors.extend(part("ceiling", &wanted.ceilings, wanted.ceiling()));
    Explanation {
        policy: format!("{}/{}", object.meta.namespace, object.meta.name),
        target: format!("{} {}", object.target_kind, object.target_name),
        deployment: status.deployment.clone(),
        replicas: target.map(|target| target.replicas).or(status.replicas.filter(|_| troubles.out_of_sight.is_some())),
        ready_replicas: target.map(|target| target.status.ready_replicas),
        answers: answers(
            &Situation { generation: object.meta.generation, status, policy: in_force.as_ref(), target, hpa, troubles },
            now,
        ),
        floor: status.floor.clone(),
        ceiling: status.ceiling.clone(),
        contributors,
        metrics,
        next_change: wanted.next_change.map(|(time, what)| NextChange { time, what }),
        findings: status.findings.clone(),
    }
}

fn text(explanation: &Explanation) -> String {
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
        let row = |Metric { reading: m, as_of }: &Metric| {
            let wants = m.proposal.map_or("-".into(), |proposal| proposal.to_string());
            vec![
                m.name.clone(),
                m.value.clone().unwrap_or("unknown".into()),
                m.target.clone(),
                wants,
                as_of.map_or("now".into(), |time| time.to_string()),
            ]
        };
        sections.push(output::table(
            &["METRIC", "PER-REPLICA", "TARGET", "WANTS", "AS-OF"],
            explanation.metrics.iter().map(row),
        ));
    }
    if !explanation.findings.is_empty() {
        sections.push(explanation.findings.iter().map(|finding| output::printable(finding) + "\n").collect());
    }
    sections.join("\n")
}
