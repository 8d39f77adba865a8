//! The verb `override`.

use std::time::Duration;

use jiff::Timestamp;
use kube::api::Patch;
use serde_json::json;

use super::explain::gather;
use super::{Outcome, connection, duration, output};
use crate::api::kind::Kind;
use crate::policy::intervention::{LONGEST_DAYS, OVERRIDE_ANNOTATION, Override};
use crate::policy::time::whole_seconds;

const LONGEST: Duration = Duration::from_hours(LONGEST_DAYS as u64 * 24);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true).args(["replicas", "min", "max", "clear"]))]
pub struct Args {
    /// The policy
    #[arg(value_parser = connection::name)]
    name: String,
    /// Pin the count
    #[arg(long, conflicts_with_all = ["min", "max"], value_name = "COUNT")]
    replicas: Option<u32>,
    /// Replace the floor
    #[arg(long, value_name = "COUNT")]
    min: Option<u32>,
    /// Replace the ceiling. Quotas still bind
    #[arg(long, value_name = "COUNT")]
    max: Option<u32>,
    /// How long it lasts, such as 30m or 2h; at most 30d
    #[arg(long = "for", value_parser = duration, required_unless_present = "clear", value_name = "DURATION")]
    lasts: Option<Duration>,
    /// Why. It goes into the trail
    #[arg(long, required_unless_present = "clear", value_name = "TEXT")]
    reason: Option<String>,
    /// Remove replicas in one step, not in those of behavior.scaleDown
    #[arg(long)]
    at_once: bool,
    /// End the override now
    #[arg(long, conflicts_with_all = ["replicas", "min", "max", "lasts", "reason", "at_once"])]
    clear: bool,
}

pub async fn run(args: Args, flags: &connection::Flags) -> Outcome {
    let person = match args.lasts {
        Some(lasts) if lasts > LONGEST => return Err("--for must be at most 30d; for longer, change the policy".into()),
        Some(lasts) => Some(Override {
            min_replicas: args.replicas.or(args.min),
            max_replicas: args.replicas.or(args.max),
            until: whole_seconds(Timestamp::now().checked_add(lasts)?),
            reason: args.reason.unwrap_or_default(),
            at_once: args.at_once,
        }),
        None => None,
    };
    let person =
        person.map(Override::checked).transpose().map_err(|cause| format!("the override is not valid: {cause}"))?;
    let connection = flags.connect().await?;
    let object = gather::policy(&connection, &args.name).await?;
    let patch = json!({"metadata": {"annotations": {OVERRIDE_ANNOTATION: person.as_ref().map(|person| json!(person).to_string())}}});
    let policies = connection.cluster.objects(Kind::Policy, &connection.namespace);
    policies.patch(&args.name, Patch::Merge(&patch)).await.map_err(|error| connection.explain(error))?;
    if person.is_some() && (object.observes_only || object.status.min_replicas.is_none()) {
        output::warn(&format!(
            "warning: the policy is not in force, so neither is this; see gatescale explain {}",
            args.name
        ));
    }
    output::print(&match person {
        Some(person) => format!("{}/{} is overridden until {}\n", connection.namespace, args.name, person.until),
        None => format!("{}/{} has no override now\n", connection.namespace, args.name),
    })
}
