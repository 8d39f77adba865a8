//! What the operator reads now. It changes every second, so it is served on request and kept out of the status.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::MetricReading;

pub const LIVE_PATH: &str = "/readings";

/// By a policy's `namespace/name`.
pub type AllLive = BTreeMap<String, Live>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Live {
    pub time: Timestamp,
    /// The target's Ready pods.
    pub ready: u32,
    pub metrics: Vec<MetricReading>,
    /// Each guardrail that has a value, with it.
    pub guardrails: Vec<(String, String)>,
}
