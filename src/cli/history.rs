use clap::ValueEnum;
use jiff::Timestamp;
use kube::api::ListParams;
use serde::{Deserialize, Serialize};

use super::connection::{self, Connection};
use super::{Outcome, duration, output};
use crate::api::POLICY_LABEL;
use crate::api::kind::Kind;
use crate::api::record::{Reason, RecordSpec};
use crate::policy::schedule::instant;

#[derive(clap::Args)]
pub struct Args {
    /// The policy, which may have been deleted [default: all]
    #[arg(value_parser = connection::name)]
    name: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only changes since then: a duration such as 2h or 7d, or a time such as 2027-01-04T09:00:00Z
    #[arg(long, value_parser = since, value_name = "WHEN")]
    since: Option<Timestamp>,
    /// Only changes with this cause. May be repeated
    #[arg(long, ignore_case = true, value_delimiter = ',', value_parser = CAUSES)]
    cause: Vec<String>,
    #[arg(short, long, default_value = "table")]
    output: Format,
}

const CAUSES: [&str; 11] =
    ["Metric", "Bounds", "Warm", "Schedule", "Quota", "Fallback", "Override", "Idle", "Wake", "External", "Unknown"];

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    Yaml,
    Csv,
}

/// A record's spec, with where it is kept.
#[derive(Serialize)]
pub struct Entry {
    namespace: String,
    record: String,
    #[serde(flatten)]
    pub spec: RecordSpec,
}

fn since(text: &str) -> Result<Timestamp, String> {
    let ago = duration(text).map(|ago| Timestamp::now().checked_sub(ago).unwrap_or(Timestamp::MIN));
    ago.or_else(|_| instant(text))
        .map_err(|_| "use a duration such as 2h or 7d, or a time such as 2027-01-04T09:00:00Z".into())
}

pub async fn run(args: Args, flags: &connection::Flags) -> Outcome {
    let connection = flags.connect().await?;
    let namespace = if args.all_namespaces { "" } else { &connection.namespace };
    let mut entries = fetch(&connection, namespace, args.name.as_deref()).await?;
    if let Some(name) = args.name.as_ref().filter(|_| entries.is_empty() && !args.all_namespaces)
        && connection.cluster.objects(Kind::Policy, namespace).get(name).await.is_ok_and(|policy| policy.is_none())
    {
        return Err(format!("namespace {namespace} has no GatewayScalingPolicy {name}, and no records of one").into());
    }
    let has_cause = |entry: &Entry| args.cause.iter().any(|cause| cause.eq_ignore_ascii_case(&kind(&entry.spec.cause)));
    entries.retain(|entry| {
        args.since.is_none_or(|since| entry.spec.time >= since) && (args.cause.is_empty() || has_cause(entry))
    });
    output::print(&match args.output {
        Format::Table if entries.is_empty() => {
            output::warn("No changes found.");
            String::new()
        }
        Format::Table => table(&entries, args.name.is_none() || args.all_namespaces),
        Format::Json => output::json(&entries)?,
        Format::Yaml => output::yaml(&[&entries])?,
        Format::Csv => csv(&entries)?,
    })
}

/// Oldest first.
pub async fn fetch(connection: &Connection, namespace: &str, policy: Option<&str>) -> Outcome<Vec<Entry>> {
    #[derive(Deserialize)]
    struct Record {
        metadata: Metadata,
        spec: serde_json::Value,
    }
    #[derive(Deserialize)]
    struct Metadata {
        namespace: String,
        name: String,
    }
    let mut entries = Vec::new();
    let add = |Record { metadata, spec }| match serde_json::from_value(spec) {
        Ok(spec) => entries.push(Entry { namespace: metadata.namespace, record: metadata.name, spec }),
        Err(error) => output::warn(&format!("warning: cannot read ScalingRecord {}: {error}", metadata.name)),
    };
    let filter =
        ListParams::default().labels(&policy.map_or(POLICY_LABEL.into(), |name| format!("{POLICY_LABEL}={name}")));
    connection
        .cluster
        .objects(Kind::Record, namespace)
        .for_each(filter, add)
        .await
        .map_err(|error| connection.explain(error))?;
    entries.sort_by(|a, b| (a.spec.time, &a.record).cmp(&(b.spec.time, &b.record)));
    Ok(entries)
}

fn kind(reason: &Reason) -> String {
    format!("{:?}", reason.kind)
}

fn table(entries: &[Entry], names_policy: bool) -> String {
    let header = ["POLICY", "TIME", "FROM", "TO", "CAUSE", "CHANGED-BY", "REVISION", "DETAIL"];
    let skipped = usize::from(!names_policy);
    let rows = entries.iter().map(|Entry { namespace, spec, .. }| {
        let or_dash = |text: &Option<String>| text.clone().unwrap_or("-".into());
        let cells = [
            format!("{namespace}/{}", spec.policy.name),
            spec.time.to_string(),
            spec.from.to_string(),
            spec.to.to_string(),
            kind(&spec.cause),
            or_dash(&spec.policy.changed_by),
            or_dash(&spec.policy.revision),
            spec.message.clone(),
        ];
        cells.into_iter().skip(skipped).collect()
    });
    output::table(header.get(skipped..).unwrap_or_default(), rows)
}

fn csv(entries: &[Entry]) -> Outcome<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record("time,namespace,policy,from,to,cause,causeName,limitedBy,limitedByName,evidence,generation,changedBy,revision,message".split(','))?;
    for Entry { namespace, spec, .. } in entries {
        let cells = [
            spec.time.to_string(),
            namespace.clone(),
            spec.policy.name.clone(),
            spec.from.to_string(),
            spec.to.to_string(),
            kind(&spec.cause),
            spec.cause.name.clone().unwrap_or_default(),
            spec.limited_by.as_ref().map(kind).unwrap_or_default(),
            spec.limited_by.as_ref().and_then(|limit| limit.name.clone()).unwrap_or_default(),
            format!("{:?}", spec.evidence),
            spec.policy.generation.to_string(),
            spec.policy.changed_by.clone().unwrap_or_default(),
            spec.policy.revision.clone().unwrap_or_default(),
            spec.message.clone(),
        ];
        writer.write_record(cells.iter().map(|cell| as_text(cell)))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A spreadsheet runs a cell that starts like a formula.
fn as_text(cell: &str) -> String {
    let cell = output::printable(cell);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}
