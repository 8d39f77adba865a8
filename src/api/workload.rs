//! What we read of a Deployment or StatefulSet.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::core::DynamicObject;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::meta::{Labels, Meta};
use super::spec::TargetKind;
use super::{Amount, Problem, decode};

pub const REPLICAS_FIELD: &str = "spec.replicas";
pub const TEMPLATE_FIELD: &str = "spec.template";
pub const GRACE_FIELD: &str = "spec.template.spec.terminationGracePeriodSeconds";
pub const DEFAULT_GRACE_SECONDS: u32 = 30;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    pub meta: Meta,
    pub kind: TargetKind,
    pub replicas: u32,
    /// The manifest is known to set `spec.replicas`.
    pub declares_replicas: bool,
    /// The containers whose preStop hook a server-side applier declares.
    pub applied_hooks: Vec<String>,
    /// The topology keys of the spread constraints that one declares.
    pub applied_spread: Vec<String>,
    pub selector: LabelSelector,
    /// None where pods are replaced without overlap.
    pub max_surge: Option<IntOrString>,
    pub pod_labels: Labels,
    /// The pod annotations that configure a gateway's proxy.
    pub proxy_config: Option<String>,
    pub pod: PodSpec,
    pub status: WorkloadStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PodSpec {
    pub containers: Vec<Container>,
    pub termination_grace_period_seconds: Option<u32>,
    pub topology_spread_constraints: Vec<Constraint>,
    pub affinity: Affinity,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Affinity {
    pub pod_anti_affinity: Option<Present>,
}

/// A mapping whose content does not matter.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Present {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Constraint {
    pub topology_key: String,
    pub when_unsatisfiable: String,
    pub max_skew: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_label_keys: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Container {
    pub name: String,
    pub image: String,
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub env: Vec<Variable>,
    pub resources: Resources,
    pub lifecycle: Lifecycle,
    pub readiness_probe: Option<Handler>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: String,
    pub value: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Resources {
    requests: Compute,
    limits: Compute,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
struct Compute {
    cpu: Option<Amount>,
    memory: Option<Amount>,
}

impl Resources {
    /// A pod that has a limit and no request gets the limit as its request.
    pub fn request(&self, resource: &str) -> Option<&Amount> {
        [&self.requests, &self.limits].into_iter().find_map(|compute| match resource {
            "cpu" => compute.cpu.as_ref(),
            "memory" => compute.memory.as_ref(),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lifecycle {
    pub pre_stop: Option<Handler>,
    pub post_start: Option<Present>,
}

/// A hook or a probe.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Handler {
    pub exec: Option<Exec>,
    pub sleep: Option<Sleep>,
    pub tcp_socket: Option<Present>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Exec {
    pub command: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Sleep {
    pub seconds: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct WorkloadStatus {
    pub replicas: u32,
    pub ready_replicas: u32,
}

#[derive(Deserialize)]
struct Wire {
    spec: WireSpec,
    #[serde(default)]
    status: WorkloadStatus,
}

#[derive(Deserialize)]
struct WireSpec {
    replicas: Option<u32>,
    selector: LabelSelector,
    #[serde(default)]
    strategy: Strategy,
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Strategy {
    r#type: String,
    rolling_update: RollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RollingUpdate {
    max_surge: Option<IntOrString>,
}

#[derive(Deserialize)]
struct Template {
    #[serde(default)]
    metadata: TemplateMeta,
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TemplateMeta {
    labels: Labels,
    annotations: Labels,
}

/// The `key` of each entry in one of the pod's lists, where a server-side applier owns the part at `pointer`.
fn applied_entries(meta: &ObjectMeta, list: &str, key: &str, pointer: &str) -> Vec<String> {
    let appliers = meta.managed_fields.iter().flatten().filter(|entry| entry.operation.as_deref() == Some("Apply"));
    let path = format!("/f:spec/f:template/f:spec/f:{list}");
    let entries = appliers.filter_map(|entry| entry.fields_v1.as_ref()?.0.pointer(&path)?.as_object()).flatten();
    let keys = entries.filter(|(_, owned)| owned.pointer(pointer).is_some()).filter_map(|(id, _)| {
        Some(serde_json::from_str::<Value>(id.strip_prefix("k:")?).ok()?.get(key)?.as_str()?.to_owned())
    });
    keys.collect()
}

impl Workload {
    pub fn read(kind: TargetKind, object: DynamicObject) -> Result<Self, Problem> {
        let meta = Meta::read(&object.metadata, &[REPLICAS_FIELD, TEMPLATE_FIELD, GRACE_FIELD]);
        let Wire { mut spec, status } = decode(object.data)?;
        let last_applied = object.metadata.annotations.as_ref().and_then(|annotations| {
            serde_json::from_str::<Value>(annotations.get("kubectl.kubernetes.io/last-applied-configuration")?).ok()
        });
        let declares_replicas = match last_applied {
            Some(manifest) => manifest["spec"]["replicas"].is_number(),
            None => meta.uid.is_empty() && spec.replicas.is_some(),
        };
        let surges = kind == TargetKind::Deployment && spec.strategy.r#type != "Recreate";
        let max_surge = spec.strategy.rolling_update.max_surge.unwrap_or(IntOrString::String("25%".into()));
        spec.template.spec.containers.shrink_to_fit();
        Ok(Self {
            meta,
            kind,
            replicas: spec.replicas.unwrap_or(1),
            declares_replicas,
            applied_hooks: applied_entries(&object.metadata, "containers", "name", "/f:lifecycle/f:preStop"),
            applied_spread: applied_entries(&object.metadata, "topologySpreadConstraints", "topologyKey", ""),
            selector: spec.selector,
            max_surge: surges.then_some(max_surge),
            pod_labels: spec.template.metadata.labels,
            proxy_config: spec.template.metadata.annotations.remove("proxy.istio.io/config"),
            pod: spec.template.spec,
            status,
        })
    }

    pub fn grace_seconds(&self) -> u32 {
        self.pod.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS)
    }

    pub fn container(&self, name: &str) -> Option<&Container> {
        self.pod.containers.iter().find(|container| container.name == name)
    }
}

impl std::fmt::Display for Workload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind, self.meta.name)
    }
}
