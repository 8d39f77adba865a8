//! Fixed limits that protect the warm replicas while autoscaling catches up.

use serde_json::json;

use super::child;
use crate::api::manifest::{Body, Manifest};
use crate::plan::{Code, Plan, Snapshot};
use crate::policy::Policy;
use crate::policy::profile::Limits;

pub fn config_map_name(policy: &str) -> String {
    format!("{policy}-limits")
}

pub fn add(plan: &mut Plan, policy: &Policy, snapshot: &Snapshot) {
    let Some(shedding) = policy.shedding else { return };
    let Some(Limits { file, template }) = policy.profile.limits() else { return };
    let limits = [
        ("$rate", "the request rate", shedding.rate),
        ("$concurrency", "concurrency", shedding.concurrency),
        ("$body", "the body size", shedding.body_bytes),
        ("$timeout", "the time-out", shedding.timeout_seconds),
    ];
    let lost: Vec<&str> = limits
        .iter()
        .filter(|(key, _, value)| value.is_some() && !template.contains(key))
        .map(|(_, what, _)| *what)
        .collect();
    if !lost.is_empty() {
        plan.findings.push(Code::LimitNotExpressible.finding(
            format!("{} has no per-replica setting for {} that fits in {file}", policy.profile.name, lost.join(" or ")),
            "limit that on each route or upstream, or in the load balancer",
        ));
    }

    if shedding.body_bytes.is_some() && template.to_lowercase().contains("buffer") {
        plan.findings.push(Code::BodyLimitBuffers.finding(
            format!("{} limits a body by buffering it, which breaks streaming", policy.profile.name),
            "keep these limits off routes that stream, or remove spec.loadShedding.maxBodyBytes",
        ));
    }

    let target = snapshot.target;
    let numbers = limits.iter().filter_map(|(key, _, value)| Some((key.to_string(), value.as_ref()?.to_string())));
    // Labels go in as JSON, so that they stay text.
    let labels = target.pod_labels.iter().map(|(key, value)| (format!("$label[{key}]"), json!(value).to_string()));
    let selector = Some(&target.selector.match_labels)
        .filter(|labels| !labels.is_empty())
        .map(|labels| ("$selector".into(), json!(labels).to_string()));
    let values = numbers.chain(labels).chain(selector).chain([("$name".into(), policy.name.clone())]);
    let filled = values.fold(template.to_string(), |text, (key, value)| text.replace(&key, &value));
    if let Some((label, _)) = filled.split_once("$label[").and_then(|(_, rest)| rest.split_once(']')) {
        plan.findings.push(Code::LimitNotExpressible.finding(
            format!("the pods of {target} lack the label {label}, so {file} applies to nothing"),
            "name the gateway in that file before you apply it",
        ));
    }
    // A line that names something unset is left out.
    let text: String = filled.split_inclusive('\n').filter(|line| !line.contains('$')).collect();

    let live = snapshot.limits.map(|live| (&live.meta, live.data.get(file) == Some(&text)));
    let body = Body::ConfigMap([(file.clone(), text)].into());
    let manifest = child::manifest(policy, snapshot, &config_map_name(&policy.name), body);
    // Pods may mount it, so it has no owner and outlives the policy, beside which it lies.
    let namespace = policy.home.clone().unwrap_or(manifest.namespace.clone());
    child::add(plan, Manifest { owner: None, namespace, policy: policy.name.clone(), ..manifest }, live);
}
