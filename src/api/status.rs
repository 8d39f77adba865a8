//! A policy's status. Lists hold one-line strings, because `kubectl describe` runs lists of objects together.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::record::PolicyVersion;

/// What the operator decided, and why. The prose may change between releases; numbers, conditions and codes do not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PolicyStatus {
    /// The generation of the spec that this status answers. -1 until the operator has seen one.
    pub observed_generation: i64,
    /// Ready, and Reconciling or Stalled while they are true.
    pub conditions: Vec<Condition>,
    /// The target's replica count.
    pub replicas: Option<u32>,
    /// The floor in force.
    pub min_replicas: Option<u32>,
    /// The ceiling in force.
    pub max_replicas: Option<u32>,
    /// The floor, with its reason.
    pub floor: Option<String>,
    /// The ceiling, with its reason.
    pub ceiling: Option<String>,
    /// What stops metrics from moving the count, and in which direction.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<String>,
    /// When the HPA's stabilization window ends at the latest, while it delays a change.
    #[schemars(with = "Option<String>")]
    pub stabilized_until: Option<Timestamp>,
    /// What needs attention, each with its fix.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<String>,
    /// The stable codes of the findings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finding_codes: Vec<String>,
    /// The last 20 replica changes, newest first. ScalingRecords hold all of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<String>,
    /// What the operator must remember across a restart. Not for scripts.
    pub stored: Stored,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Ready, Reconciling or Stalled.
    #[serde(rename = "type")]
    pub kind: String,
    /// True or False.
    pub status: String,
    /// A stable word for the cause.
    pub reason: String,
    /// The cause, for people.
    pub message: String,
    /// The generation of the spec that it answers.
    pub observed_generation: i64,
    /// When its status last changed.
    #[schemars(with = "String")]
    pub last_transition_time: Timestamp,
}

impl PolicyStatus {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Stored {
    /// The last valid spec, as JSON. It stays in force while the current one is invalid.
    pub spec: Option<String>,
    /// Where that spec came from.
    pub version: Option<PolicyVersion>,
    /// Where the chain of ScalingRecords ends.
    pub trail: Option<Cursor>,
    /// Recent scale-downs that metrics soon undid.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dips: Vec<Dip>,
    /// What is known of the target's owner.
    pub owner: OwnerNotes,
    /// Since when a metric has been unknown, for the fallback.
    #[schemars(with = "Option<String>")]
    pub unknown_since: Option<Timestamp>,
    /// The count at which every pod began to stall. Blind growth stops at twice that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blind_from: Option<u32>,
    /// Since when each guardrail has been tripped.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub tripped: BTreeMap<String, Timestamp>,
    /// The last ceiling that each DownstreamQuota granted.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub grants: BTreeMap<String, u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cursor {
    /// How many records were written.
    pub sequence: u32,
    /// The target that they describe.
    pub target_uid: String,
    /// Its generation at the last record.
    pub target_generation: i64,
    /// Its count after the last record.
    pub replicas: u32,
    /// The time of the last record.
    #[schemars(with = "String")]
    pub time: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dip {
    /// When the count went back up.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// How long it had been down.
    pub seconds: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OwnerNotes {
    /// The target that these notes are about.
    pub target_uid: Option<String>,
    /// The spread and drain settings that templateWrites counts.
    pub template_settings: Option<String>,
    /// How often those were written to the pod template.
    pub template_writes: Option<u32>,
    /// The field manager that deploys spec.replicas, and the time of that deploy.
    pub replicas_deployed_by: Option<String>,
    /// Pods may carry deletion costs that the operator set.
    pub pods_ranked: Option<bool>,
}
