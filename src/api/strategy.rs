//! How a workload replaces its pods, read from its spec.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rollout {
    /// None where pods are replaced without overlap.
    pub max_surge: Option<IntOrString>,
    /// How many pods it may stop before it has replaced any.
    pub max_unavailable: IntOrString,
    /// It runs two whole generations, and scales both.
    pub doubles: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Strategy {
    r#type: String,
    rolling_update: Steps,
    canary: Canary,
    blue_green: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Steps {
    max_surge: Option<IntOrString>,
    max_unavailable: Option<IntOrString>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Canary {
    #[serde(flatten)]
    steps: Steps,
    traffic_routing: Option<IgnoredAny>,
    dynamic_stable_scale: bool,
}

fn percent(percent: u32) -> IntOrString {
    IntOrString::String(format!("{percent}%"))
}

impl Steps {
    fn rollout(self) -> Rollout {
        Rollout {
            max_surge: Some(self.max_surge.unwrap_or(percent(25))),
            max_unavailable: self.max_unavailable.unwrap_or(percent(25)),
            doubles: false,
        }
    }
}

impl Rollout {
    /// At worst, a whole new generation starts before an old pod stops.
    pub fn unknown() -> Self {
        Self { max_surge: Some(percent(100)), ..Self::default() }
    }
}

impl Strategy {
    pub fn surging(self) -> Rollout {
        match self.r#type.as_str() {
            "Recreate" => Rollout { max_unavailable: percent(100), ..Rollout::default() },
            _ => self.rolling_update.rollout(),
        }
    }

    pub fn in_place(self) -> Rollout {
        let max_unavailable = match self.r#type.as_str() {
            "OnDelete" => IntOrString::Int(0),
            _ => self.rolling_update.max_unavailable.unwrap_or(IntOrString::Int(1)),
        };
        Rollout { max_unavailable, ..Rollout::default() }
    }

    /// Argo ignores `maxSurge` where a router shifts the traffic. The stable pods then stay, unless they are dynamic.
    pub fn released(self) -> Rollout {
        match (self.blue_green, self.canary) {
            (Some(_), _) => Rollout { doubles: true, ..Rollout::unknown() },
            (None, Canary { traffic_routing: Some(_), dynamic_stable_scale, .. }) => {
                Rollout { doubles: !dynamic_stable_scale, ..Rollout::unknown() }
            }
            (None, canary) => canary.steps.rollout(),
        }
    }
}
