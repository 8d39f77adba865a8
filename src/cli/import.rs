//! `import`: another autoscaler's settings, as a policy.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::files::Files;
use super::{Failure, Outcome, connection, output};
use crate::api::decode;
use crate::api::workload::Workload;
use crate::migrate::draft::Target;
use crate::migrate::{eas, hpa, order};
use crate::policy::gateways::recognise;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// The workload to scale: a Deployment's name, or statefulset/NAME [default: the HPA's target]
    #[arg(long, value_parser = Target::parse, value_name = "NAME")]
    target: Option<Target>,
}

pub fn run(args: &Args, flags: &connection::Flags) -> Outcome {
    let mut documents = args.files.read()?;
    let gateways: BTreeMap<_, _> = documents.iter().filter_map(|document| gateway(&document.value)).collect();
    documents.retain(|document| hpa::recognizes(&document.value) || eas::recognizes(&document.value));
    if documents.is_empty() {
        let files: Vec<_> = args.files.paths.iter().map(|path| super::files::display_name(path)).collect();
        let wanted = "no HorizontalPodAutoscaler, and no PAI-EAS scaler with min, max and scaleStrategies";
        return Err(format!("{}: {wanted}", files.join(", ")).into());
    }
    if documents.len() > 1 && args.target.is_some() {
        return Err(format!("--target needs one autoscaler, but the files hold {}", documents.len()).into());
    }
    let (mut policies, mut notes, mut problems) = (Vec::new(), Vec::new(), Vec::new());
    let mut places = BTreeMap::new();
    for document in documents {
        let place = document.place();
        let convert = if hpa::recognizes(&document.value) { hpa::convert } else { eas::convert };
        let (policy, remarks) =
            convert(document.value, args.target.as_ref()).finish(flags.namespace.last().map(String::as_str));
        notes.extend(remarks.iter().map(|note| format!("{place}: {note}")));
        match policy {
            Ok(mut policy) => {
                let spec = &mut policy["spec"];
                for (field, value) in gateways.get(&spec["targetRef"].to_string()).into_iter().flatten() {
                    if spec[field].is_null() {
                        spec[field] = json!(value);
                    }
                }
                if let Some(first) = places.insert(policy["metadata"].to_string(), place.clone()) {
                    problems.push(format!("{place}: gives a policy of the same name as {first}; import one at a time"));
                }
                policies.push(policy);
            }
            Err(found) => problems.extend(found.iter().map(|problem| format!("{place}: {problem}"))),
        }
    }
    notes.iter().for_each(|note| output::warn(note));
    if !problems.is_empty() {
        return Err(Failure(problems));
    }
    output::print(&output::yaml(&policies.iter().map(order::Readable).collect::<Vec<_>>())?)
}

/// For a workload that is a known gateway: its `targetRef` as JSON, and the fields that a policy for it needs.
fn gateway(document: &Value) -> Option<(String, Vec<(&'static str, String)>)> {
    let target = Workload::read(decode(document["kind"].clone()).ok()?, decode(document.clone()).ok()?).ok()?;
    let (profile, proxy) = recognise(&target)?;
    let container = proxy.filter(|_| target.pod.containers.len() > 1).map(|proxy| ("container", proxy.name.clone()));
    let fields = [("profile", profile.name.clone())].into_iter().chain(container).collect();
    Some((json!({"kind": target.kind, "name": target.meta.name}).to_string(), fields))
}
