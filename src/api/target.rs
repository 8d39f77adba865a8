//! The kinds of target. All that differs between them is in `TargetKind::traits`, and nothing else tests a kind.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Problem, decode};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum TargetKind {
    #[default]
    Deployment,
    StatefulSet,
}

pub struct Traits {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    /// As kubectl takes it.
    pub short_name: &'static str,
    /// The pod label that tells one revision from another.
    pub revision_label: &'static str,
    /// Its pods are numbered: it removes the last one first, and makes none while its namesake drains.
    pub numbers_pods: bool,
    /// The field of its spec that says how it rolls out, and what that means.
    strategy_field: &'static str,
    rollout: fn(Strategy) -> Rollout,
}

impl TargetKind {
    pub const ALL: [Self; 2] = [Self::Deployment, Self::StatefulSet];

    pub fn traits(self) -> &'static Traits {
        match self {
            Self::Deployment => &Traits {
                group: "apps",
                version: "v1",
                kind: "Deployment",
                plural: "deployments",
                short_name: "deploy",
                revision_label: "pod-template-hash",
                numbers_pods: false,
                strategy_field: "strategy",
                rollout: surging,
            },
            Self::StatefulSet => &Traits {
                group: "apps",
                version: "v1",
                kind: "StatefulSet",
                plural: "statefulsets",
                short_name: "sts",
                revision_label: "controller-revision-hash",
                numbers_pods: true,
                strategy_field: "updateStrategy",
                rollout: in_place,
            },
        }
    }

    /// Other groups have kinds of the same names.
    pub fn find(group: &str, kind: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| (known.traits().group, known.traits().kind) == (group, kind))
    }

    pub fn api_version(self) -> String {
        format!("{}/{}", self.traits().group, self.traits().version)
    }

    /// `spec` is that of an object of this kind.
    pub fn rollout(self, spec: &Value) -> Result<Rollout, Problem> {
        let Traits { strategy_field, rollout, .. } = self.traits();
        let strategy: Option<Strategy> =
            decode(spec[strategy_field].clone()).map_err(|Problem { path, message }| {
                Problem::new(format!("spec.{strategy_field}.{path}").trim_end_matches('.'), message)
            })?;
        Ok(rollout(strategy.unwrap_or_default()))
    }
}

impl std::fmt::Display for TargetKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.traits().kind)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rollout {
    /// None where pods are replaced without overlap.
    pub max_surge: Option<IntOrString>,
    /// How many pods it may stop before it has replaced any.
    pub max_unavailable: IntOrString,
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
    max_unavailable: Option<IntOrString>,
}

fn surging(Strategy { r#type, rolling_update: update }: Strategy) -> Rollout {
    let percent = |percent: u32| IntOrString::String(format!("{percent}%"));
    match r#type.as_str() {
        "Recreate" => Rollout { max_surge: None, max_unavailable: percent(100) },
        _ => Rollout {
            max_surge: Some(update.max_surge.unwrap_or(percent(25))),
            max_unavailable: update.max_unavailable.unwrap_or(percent(25)),
        },
    }
}

fn in_place(Strategy { r#type, rolling_update: update }: Strategy) -> Rollout {
    let max_unavailable = match r#type.as_str() {
        "OnDelete" => IntOrString::Int(0),
        _ => update.max_unavailable.unwrap_or(IntOrString::Int(1)),
    };
    Rollout { max_surge: None, max_unavailable }
}
