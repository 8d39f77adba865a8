//! `import`: another autoscaler's settings, as a policy.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::files::Files;
use super::{Failure, Outcome, connection, output};
use crate::api::decode;
use crate::api::target::TargetKind;
use crate::api::workload::Workload;
use crate::migrate::draft::Target;
use crate::migrate::{eas, hpa, keda, order};
use crate::policy::gateways::recognise;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// The workload to scale: a Deployment's name, or statefulset/, rollout/ or gateway/NAME [default: the input's]
    #[arg(long, value_parser = Target::parse, value_name = "NAME")]
    target: Option<Target>,
}

pub fn run(args: &Args, flags: &connection::Flags) -> Outcome {
    let mut documents = args.files.read()?;
    let gateways: BTreeMap<_, _> = documents.iter().filter_map(|document| gateway(&document.value)).collect();
    documents
        .retain(|document| [hpa::recognizes, keda::recognizes, eas::recognizes].iter().any(|is| is(&document.value)));
    for made in
        documents.extract_if(.., |document| hpa::recognizes(&document.value) && keda::maker(&document.value).is_some())
    {
        let maker = output::printable(keda::maker(&made.value).unwrap_or_default());
        output::warn(&format!(
            "{}: skipped: KEDA makes this HPA; what to import is ScaledObject {maker}",
            made.place()
        ));
    }
    if documents.is_empty() {
        let files: Vec<_> = args.files.paths.iter().map(|path| super::files::display_name(path)).collect();
        let wanted =
            "no HorizontalPodAutoscaler, no KEDA ScaledObject, and no PAI-EAS scaler with min, max and scaleStrategies";
        return Err(format!("{}: {wanted}", files.join(", ")).into());
    }
    if documents.len() > 1 && args.target.is_some() {
        return Err(format!("--target needs one autoscaler, but the files hold {}", documents.len()).into());
    }
    let (mut policies, mut notes, mut problems) = (Vec::new(), Vec::new(), Vec::new());
    let (mut places, mut servers) = (BTreeMap::new(), keda::Servers::default());
    for document in documents {
        let place = document.place();
        let draft = match (document.value, args.target.as_ref()) {
            (input, target) if hpa::recognizes(&input) => hpa::convert(input, target),
            (input, target) if keda::recognizes(&input) => keda::convert(input, target, &mut servers),
            (input, target) => eas::convert(input, target),
        };
        let (policy, remarks) = draft.finish(flags.namespace.last().map(String::as_str));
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
    let kind = TargetKind::named(document["apiVersion"].as_str()?, document["kind"].as_str()?).known()?;
    let target = Workload::read(kind, decode(document.clone()).ok()?).ok()?;
    let (profile, proxy) = recognise(&target)?;
    let container = proxy.filter(|_| target.pod.containers.len() > 1).map(|proxy| ("container", proxy.name.clone()));
    let fields = [("profile", profile.name.clone())].into_iter().chain(container).collect();
    Some((json!({"kind": target.kind.name(), "name": target.meta.name}).to_string(), fields))
}
