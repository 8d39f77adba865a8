//! What the API server would refuse of others' objects, as `kubectl apply` sends them.

mod autoscaler;
mod budget;
mod field;
mod workload;

use serde_json::Value;

use self::field::Field;
use crate::api::Problem;
use crate::plan::{Code, Finding};

const WORKLOADS: &[&str] = &["Deployment", "StatefulSet", "DaemonSet"];
const HPA: &[&str] = &["HorizontalPodAutoscaler"];
/// A version, its kinds, the release that dropped it, and the version to use.
const REMOVED: [(&str, &[&str], &str, &str); 7] = [
    ("extensions/v1beta1", WORKLOADS, "1.16", "apps/v1"),
    ("apps/v1beta1", WORKLOADS, "1.16", "apps/v1"),
    ("apps/v1beta2", WORKLOADS, "1.16", "apps/v1"),
    ("policy/v1beta1", &["PodDisruptionBudget"], "1.25", "policy/v1"),
    ("batch/v1beta1", &["CronJob"], "1.25", "batch/v1"),
    ("autoscaling/v2beta1", HPA, "1.25", "autoscaling/v2"),
    ("autoscaling/v2beta2", HPA, "1.26", "autoscaling/v2"),
];

/// With the version that took its place.
pub fn removed(object: &Value) -> Option<(Finding, &'static str)> {
    let kind = object["kind"].as_str()?;
    let (version, _, release, successor) =
        REMOVED.into_iter().find(|(version, kinds, ..)| object["apiVersion"] == *version && kinds.contains(&kind))?;
    let message = format!("{version} has served no {kind} since Kubernetes {release}");
    let fields = if version == "autoscaling/v2beta1" { ", whose metrics have other fields" } else { "" };
    Some((Code::ApiRemoved.finding(message, format!("use {successor}{fields}")), successor))
}

pub fn refusals(object: &Value) -> Vec<Problem> {
    let problems = Default::default();
    let root = Field::root(object, &problems);
    let (version, kind) = (root.get("apiVersion").text(), root.get("kind").text());
    let (spec, group) = (root.get("spec"), version.split('/').next().unwrap_or_default());
    match (version, kind) {
        ("autoscaling/v1" | "autoscaling/v2", "HorizontalPodAutoscaler") => autoscaler::check(&root),
        ("policy/v1", "PodDisruptionBudget") => budget::check(&root),
        ("apps/v1", _) if WORKLOADS.contains(&kind) => workload::check(&spec, kind),
        _ if ["autoscaling", "policy", "apps", "v1", "v2"].contains(&group)
            && [WORKLOADS, HPA, &["PodDisruptionBudget"]].concat().contains(&kind) =>
        {
            root.get("apiVersion").refuse(format!("{version} has no {kind}"));
        }
        _ => {}
    }
    problems.into_inner()
}
