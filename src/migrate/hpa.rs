//! A HorizontalPodAutoscaler as a policy.

use serde_json::{Value, json};

use super::draft::{Draft, Remark, Target, check_name};
use crate::api::schema::brief;

pub const RESOURCE_API: &str = "the resource metrics API (metrics-server)";
pub const CUSTOM_API: &str = "the custom metrics API";
pub const EXTERNAL_API: &str = "the external metrics API";

/// Written by the cluster, so nothing that the user chose.
const BOOKKEEPING: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"];
const V1_PREFIX: &str = "autoscaling.alpha.kubernetes.io/";

pub fn recognizes(document: &Value) -> bool {
    document["kind"] == "HorizontalPodAutoscaler"
}

/// The HPA's default window and rate limits. A policy's own are slower, so these are written out.
pub fn default_rules() -> [(&'static str, u32, Value); 2] {
    let limit = |unit, value| json!({"type": unit, "value": value, "periodSeconds": 15});
    [
        ("scaleUp", 0, json!([limit("Pods", 4), limit("Percent", 100)])),
        ("scaleDown", 300, json!([limit("Percent", 100)])),
    ]
}

pub fn convert(input: Value, target: Option<&Target>) -> Draft {
    let has_behavior = !input["spec"]["behavior"].is_null();
    let has_down_window = !input["spec"]["behavior"]["scaleDown"]["stabilizationWindowSeconds"].is_null();
    let mut draft = Draft::new(input);
    let version = draft.take("apiVersion");
    match version.as_str() {
        Some("autoscaling/v1") => cpu_only(&mut draft, "spec.targetCPUUtilizationPercentage"),
        Some("autoscaling/v2" | "autoscaling/v2beta2") => metrics(&mut draft),
        _ => return draft.give_up("apiVersion", format!("must be autoscaling/v1 or v2, not {}", brief(&version))),
    }
    metadata(&mut draft);
    target_ref(&mut draft, target);
    draft.carry("spec.maxReplicas", "bounds.maxReplicas", Value::Null);
    if draft.carry("spec.minReplicas", "bounds.minReplicas", 1) == 0 {
        draft.set("scaleToZero", json!({"idleSeconds": 600, "activationReplicas": 1}));
        draft.trace("scaleToZero", "spec.minReplicas");
        let message = "0 becomes scaleToZero, which waits until the external and object metrics have been 0 for 600 s";
        draft.note(Remark::Differs, "spec.minReplicas", message);
    }
    behavior(&mut draft);
    if !has_behavior {
        let message = "without it an HPA runs an older algorithm, which can scale up on a past peak and grows to at \
            most max(2 x replicas, 4) in a step; the policy has the HPA's default behavior, which can also add 4 pods";
        draft.note(Remark::Differs, "spec.behavior", message);
    }
    if !has_down_window {
        let message = "unset, so the cluster's own setting applied; the policy has its default, 300";
        draft.note(Remark::Differs, "spec.behavior.scaleDown.stabilizationWindowSeconds", message);
    }
    let message = "the policy also keeps a PodDisruptionBudget, and lowers a bound in steps where an HPA jumps";
    draft.note(Remark::Differs, "spec", message);
    draft
}

fn metadata(draft: &mut Draft) {
    let unneeded = BOOKKEEPING.iter().map(|field| format!("metadata.{field}")).chain(["kind".into(), "status".into()]);
    unneeded.for_each(|path| _ = draft.take(&path));
    draft.name = draft.take("metadata.name").as_str().unwrap_or_default().into();
    if let Err(message) = check_name(&draft.name) {
        draft.refuse("metadata.name", message);
    }
    draft.namespace = draft.take("metadata.namespace");
    if !draft.namespace.is_null() && !draft.namespace.is_string() {
        draft.refuse("metadata.namespace", "must be text (put it in quotes)");
    }
    let message =
        "while this HPA exists, the policy stalls: delete it, or take it out of Git and set spec.adoptExisting";
    draft.note(Remark::Needs, "metadata.name", message);
    draft.lose("metadata.labels", "the policy's HPA has gatescale's labels only");
    draft.lose("metadata.ownerReferences", "turn off autoscaling in the owner, which would make this HPA again");
    for key in draft.take("metadata.annotations").as_object().into_iter().flat_map(serde_json::Map::keys) {
        let path = format!("metadata.annotations[{key}]");
        match key.strip_prefix(V1_PREFIX) {
            Some("conditions" | "current-metrics") => {}
            Some("metrics" | "behavior") => {
                draft
                    .refuse(&path, "holds settings that v1 cannot show; import kubectl get hpa.v2.autoscaling -o yaml");
            }
            _ if key == "kubectl.kubernetes.io/last-applied-configuration" => {}
            _ => draft.note(Remark::Lost, &path, "the policy's HPA has gatescale's annotations only"),
        }
    }
}

fn target_ref(draft: &mut Draft, target: Option<&Target>) {
    if let Some(Target { kind, name }) = target {
        draft.take("spec.scaleTargetRef");
        draft.set("targetRef", json!({"kind": kind, "name": name}));
        return draft.note(Remark::Differs, "spec.scaleTargetRef", format!("--target makes it {kind} {name}"));
    }
    draft.carry("spec.scaleTargetRef.kind", "targetRef.kind", Value::Null);
    draft.carry("spec.scaleTargetRef.name", "targetRef.name", Value::Null);
    let path = "spec.scaleTargetRef.apiVersion";
    let version = draft.take(path);
    // Other groups have kinds of the same names.
    if version
        .as_str()
        .and_then(|version| version.split_once('/'))
        .is_some_and(|(group, _)| !["apps", "extensions"].contains(&group))
    {
        draft.refuse(path, format!("a policy scales a Deployment or StatefulSet of apps/v1, not {}", brief(&version)));
    }
}

fn behavior(draft: &mut Draft) {
    for (direction, window, policies) in default_rules() {
        let defaults =
            [("stabilizationWindowSeconds", json!(window)), ("selectPolicy", json!("Max")), ("policies", policies)];
        for (field, default) in defaults {
            let to = format!("behavior.{direction}.{field}");
            draft.carry(&format!("spec.{to}"), &to, default);
        }
        draft.lose(&format!("spec.behavior.{direction}.tolerance"), "the cluster's own applies, 10% by default");
    }
}

/// Without a target, the API server fills in 80%.
fn cpu_only(draft: &mut Draft, path: &str) {
    let percent = Some(draft.take(path)).filter(|value| !value.is_null()).unwrap_or(json!(80));
    let metric = json!({"resource": {"name": "cpu"}, "utilization": percent});
    draft.add_metric(path, "cpu", metric, &[], RESOURCE_API);
    draft.trace("metrics[0].utilization", path);
    note_pod_wide(draft, path);
}

fn note_pod_wide(draft: &mut Draft, path: &str) {
    let message = "Resource counts the whole pod, and becomes ContainerResource, which counts the gateway's container; \
        that is the same in a pod with one container, and a pod with more needs spec.container or spec.profile";
    draft.note(Remark::Differs, path, message);
}

fn metrics(draft: &mut Draft) {
    let paths = draft.metric_paths("spec.metrics");
    if paths.is_empty() {
        draft.take("spec.metrics");
        return cpu_only(draft, "spec.metrics");
    }
    let (mut container, mut has_pod_wide) = (Value::Null, false);
    for path in &paths {
        let kind = draft.take(&format!("{path}.type"));
        has_pod_wide |= kind == "Resource";
        metric(draft, path, &kind, &mut container);
    }
    if has_pod_wide && !container.is_null() {
        let message = format!(
            "a policy reads one container, so the Resource metrics now count only {}; if that is not the gateway, \
            change spec.container, and remove its metrics",
            brief(&container)
        );
        draft.note(Remark::Differs, "spec.metrics", message);
    }
    draft.set("container", container);
    if !draft.has_metric(&["resource", "pods", "external", "object"]) {
        draft.refuse("spec.metrics", "no metric can be carried over");
    }
}

fn metric(draft: &mut Draft, path: &str, kind: &Value, container: &mut Value) {
    let (theirs, ours, api) = match kind.as_str() {
        Some("Resource") => ("resource", "resource", RESOURCE_API),
        Some("ContainerResource") => ("containerResource", "resource", RESOURCE_API),
        Some("Pods") => ("pods", "pods", CUSTOM_API),
        Some("Object") => ("object", "object", CUSTOM_API),
        Some("External") => ("external", "external", EXTERNAL_API),
        _ => {
            let message = format!("must be Resource, ContainerResource, Pods, Object or External, not {}", brief(kind));
            draft.refuse(&format!("{path}.type"), message);
            draft.take(path);
            return;
        }
    };
    let from = format!("{path}.{theirs}");
    let Some((target_field, target_origin, target)) = target(draft, &from, ours == "resource") else {
        draft.take(&from);
        return;
    };
    if theirs == "containerResource" {
        let origin = format!("{from}.container");
        let named = draft.take(&origin);
        if named.is_null() {
            draft.refuse(&origin, "is required");
        } else if container.is_null() {
            draft.trace("container", &origin);
            *container = named;
        } else if *container != named {
            let why =
                format!("a policy reads one container, {}, so {} no longer counts", brief(container), brief(&named));
            return draft.lose(path, &why);
        }
    }
    let mut take = |field: &str| draft.take(&format!("{from}.{field}"));
    let (name, source) = if ours == "resource" {
        let name = take("name");
        (name.clone(), json!({"name": name}))
    } else {
        let (name, object) = (take("metric.name"), (ours == "object").then(|| take("describedObject")));
        (name.clone(), json!({"metric": name, "selector": take("metric.selector"), "describedObject": object}))
    };
    let (name_field, selector_field) = (format!("{ours}.metric"), format!("{ours}.selector"));
    let origins = [
        (target_field, target_origin),
        (&name_field, "metric.name"),
        (&selector_field, "metric.selector"),
        ("resource.name", "name"),
        ("object.describedObject", "describedObject"),
    ];
    draft.add_metric(
        &from,
        name.as_str().unwrap_or_default(),
        json!({ours: source, target_field: target}),
        &origins,
        api,
    );
    if theirs == "resource" {
        note_pod_wide(draft, &from);
    }
}

/// The policy's field, the HPA's field, and the value.
fn target(draft: &mut Draft, source: &str, is_resource: bool) -> Option<(&'static str, &'static str, Value)> {
    let [_, utilization, average, value] = ["type", "averageUtilization", "averageValue", "value"]
        .map(|field| draft.take(&format!("{source}.target.{field}")));
    // The field that is set says all that `type` does.
    match (utilization.is_null(), average.is_null(), value.is_null()) {
        (true, false, true) => return Some(("target", "target.averageValue", average)),
        (false, true, true) if is_resource => return Some(("utilization", "target.averageUtilization", utilization)),
        (true, true, false) if !is_resource => {
            let why = format!(
                "the metric is left out: a Value target ({}) multiplies by the Ready pods, so it can shrink an \
                overloaded gateway; add it with a target per replica if it is a total, or else as a guardrail",
                brief(&value)
            );
            draft.note(Remark::Lost, &format!("{source}.target.value"), why);
        }
        _ => {
            let other = if is_resource { "averageUtilization" } else { "value" };
            draft.refuse(&format!("{source}.target"), format!("needs exactly one of averageValue and {other}"));
        }
    }
    None
}
