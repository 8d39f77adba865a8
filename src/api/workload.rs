//! A target, resolved to one value: what to scale, its pods, their template, and how they are replaced.

use kube::core::DynamicObject;
use serde::{Deserialize, Serialize};

use super::declared::Declared;
use super::meta::{Labels, Meta};
use super::selector::PodSelector;
use super::target::{Rollout, TargetKind};
use super::{Amount, Problem, decode};

pub const REPLICAS_FIELD: &str = "spec.replicas";
pub const TEMPLATE_FIELD: &str = "spec.template";
pub const GRACE_FIELD: &str = "spec.template.spec.terminationGracePeriodSeconds";
pub const HOOK_FIELD: &str = "spec.template.spec.containers.*.lifecycle.preStop";
pub const SPREAD_FIELD: &str = "spec.template.spec.topologySpreadConstraints.*";
/// The container that Istio injects.
pub const MESH_PROXY: &str = "istio-proxy";
pub const DEFAULT_GRACE_SECONDS: u32 = 30;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    pub meta: Meta,
    pub kind: TargetKind,
    pub replicas: u32,
    pub declared: Declared,
    pub selector: PodSelector,
    pub rollout: Rollout,
    pub pod_labels: Labels,
    /// The pod annotations that configure a gateway's proxy.
    pub proxy_config: Option<String>,
    /// Whether the pod annotations ask for Istio's sidecar to be native, or not to be.
    pub native_sidecar: Option<bool>,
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

impl Container {
    /// Whether its image's name, without the tag, ends with these whole parts.
    pub fn has_image(&self, name: &str) -> bool {
        let tagged = self.image.split('@').next().unwrap_or_default();
        let untagged = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(tagged, |(name, _)| name);
        format!("/{untagged}").ends_with(&format!("/{name}"))
    }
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    selector: PodSelector,
    template: Template,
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

impl Workload {
    pub fn read(kind: TargetKind, object: DynamicObject) -> Result<Self, Problem> {
        let fields = [REPLICAS_FIELD, TEMPLATE_FIELD, GRACE_FIELD, HOOK_FIELD, SPREAD_FIELD];
        let (meta, declared) = (Meta::read(&object.metadata, &fields), Declared::read(&object));
        let rollout = kind.rollout(&object.data["spec"])?;
        let Wire { spec, status } = decode(object.data)?;
        Ok(Self {
            meta,
            kind,
            replicas: spec.replicas.unwrap_or(1),
            declared,
            selector: spec.selector,
            rollout,
            pod_labels: spec.template.metadata.labels,
            proxy_config: spec.template.metadata.annotations.get("proxy.istio.io/config").cloned(),
            native_sidecar: (spec.template.metadata.annotations.get("sidecar.istio.io/nativeSidecar"))
                .map(|value| value != "false"),
            pod: spec.template.spec,
            status,
        })
    }

    /// As a request takes it.
    pub fn pod_selector(&self) -> String {
        self.selector.parse().map(|selector| selector.to_string()).unwrap_or_default()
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
