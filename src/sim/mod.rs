//! Replays traffic through a policy in virtual time. The operator's part is played by its own `plan::decide`.

mod fleet;
mod hpa;
mod replay;
pub mod report;
pub mod series;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::Timestamp;
use rust_decimal::Decimal;

pub use self::replay::replay;
use self::series::Series;
use crate::api::workload::Workload;
use crate::plan::shares::Allowance;
use crate::policy::Policy;
use crate::policy::guardrail::Guardrail;
use crate::policy::metric::Metric;

pub struct Setup<'a> {
    pub policy: &'a Policy,
    pub target: Workload,
    pub allowances: BTreeMap<String, Allowance>,
    /// One for each of the policy's metrics.
    pub metrics: Vec<Feed<'a>>,
    pub guardrails: Vec<(&'a Guardrail, &'a Series)>,
    pub loads: Vec<Load<'a>>,
    pub start: Timestamp,
    pub end: Timestamp,
    pub sync_seconds: u32,
    /// None starts with what the first values need.
    pub replicas: Option<u32>,
    pub zone_loss: Option<ZoneLoss>,
}

/// A metric and its totals.
pub struct Feed<'a> {
    pub metric: &'a Metric,
    pub series: &'a Series,
    /// What a utilization is a percentage of. It is 1 for any other target.
    pub request: Decimal,
}

/// A demand that the gateway has to carry.
#[derive(Clone, Copy)]
pub struct Load<'a> {
    pub name: &'a str,
    pub series: &'a Series,
    pub per_replica: Decimal,
}

#[derive(Clone, Copy)]
pub struct ZoneLoss {
    pub time: Timestamp,
    pub zones: u32,
    pub replace_after_seconds: u32,
}
