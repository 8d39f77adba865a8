//! The verb `tune`: the policy goes to standard output, and what it changes and saves to standard error.

mod account;
mod changes;
mod page;

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::Value;

use super::replays::subject::Subject;
use super::replays::{Inputs, html, share};
use super::{Outcome, connection, output};
use crate::migrate::order::Readable;
use crate::sim::Setup;
use crate::tune::{Refusal, Task, Verdict, capacity, tune};

/// What the cluster wrote into a policy that was saved from it.
const BOOKKEEPING: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "finalizers"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The share of demand that may be above capacity
    #[arg(long, default_value = "0.1%", value_parser = budget, value_name = "SHARE")]
    overload: f64,
    /// Also write a page with cost against overload, which needs no network
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

fn budget(text: &str) -> Result<f64, String> {
    match share(text)? {
        0.01.. if !text.contains('%') => Err("may be a share or a percentage; write it with %".into()),
        share => Ok(share),
    }
}

pub fn run(args: &Args, flags: &connection::Flags) -> Outcome {
    let (inputs, budget) = (&args.inputs, args.overload);
    let mut subjects = [inputs.subject(flags)?];
    let traffic = inputs.traffic(&mut subjects)?;
    let [subject @ Subject { policy, document, .. }] = &subjects;
    if policy.metrics.is_empty() {
        return Err(format!("policy {} has no metric, and so no target to tune", policy.name).into());
    }
    let (mut setup, mut notes) = subject.bind(&traffic, None)?;
    inputs.frame(&mut [&mut setup])?;
    notes.extend(untuned(&setup, &document["spec"]));
    notes.iter().for_each(|note| output::warn(&format!("note: {note}")));

    output::warn("searching");
    let estimates = setup.estimates(inputs.seed);
    let (setup, zone) = (&setup.estimated(&estimates), &inputs.zone());
    let study = match tune(&Task { setup, spec: &document["spec"], budget, zone, progress: &output::warn }) {
        Ok(study) => study,
        Err(refusal @ Refusal::OutOfReach(_)) => {
            output::warn(&format!("failed: {}", account::refusal(&refusal, budget)));
            return Ok(ExitCode::FAILURE);
        }
        Err(refusal) => return Err(account::refusal(&refusal, budget).into()),
    };
    let spec = if study.verdict == Verdict::Better { &study.spec } else { &document["spec"] };
    let (changes, yaml) =
        (changes::between(&document["spec"], spec), output::yaml(&[Readable(&with_spec(document, spec))])?);
    if let Some(path) = &args.html {
        html::write(path, &page::parts(&policy.name, &study, budget, &changes, &notes)?)?;
    }
    account::text(&study, budget, &changes).lines().for_each(output::warn);
    output::print(&yaml)
}

/// The metrics whose targets the traffic says nothing about.
fn untuned(setup: &Setup, spec: &Value) -> Vec<String> {
    let note = |written: &Value| {
        let name = written["name"].as_str()?;
        match setup.metrics.iter().find(|feed| feed.metric.name == name) {
            None => written["dimension"]
                .is_string()
                .then(|| format!("the target of metric {name} follows capacity.targetPercent, untested")),
            Some(feed) => capacity(setup, feed)
                .is_none()
                .then(|| format!("metric {name} keeps its target, since it is no dimension of spec.capacity")),
        }
    };
    spec["metrics"].as_array().into_iter().flatten().filter_map(note).collect()
}

fn with_spec(document: &Value, spec: &Value) -> Value {
    let mut fields = document.as_object().cloned().unwrap_or_default();
    fields.insert("spec".into(), spec.clone());
    fields.remove("status");
    if let Some(metadata) = fields.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|field, _| !BOOKKEEPING.contains(&field.as_str()));
        let annotations = metadata.get_mut("annotations").and_then(Value::as_object_mut);
        annotations.map(|all| all.remove("kubectl.kubernetes.io/last-applied-configuration"));
    }
    fields.into()
}
