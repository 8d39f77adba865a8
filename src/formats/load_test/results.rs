//! What a load test found at each of its steps.

use rust_decimal::Decimal;

use crate::policy::capacity::REQUESTS_PER_SECOND;

pub struct Results {
    pub dimension: String,
    pub steps: Vec<Step>,
    pub notes: Vec<String>,
}

impl Results {
    pub fn of_rates(steps: Vec<Step>) -> Self {
        Self { dimension: REQUESTS_PER_SECOND.into(), steps, notes: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub place: String,
    pub load: Decimal,
    /// At the SLO's percentile. None if no request was answered.
    pub latency_ms: Option<Decimal>,
    pub error_percent: Decimal,
    /// Known where the load is the rate that a tool achieved, not the one that it offered.
    pub mean_ms: Option<Decimal>,
}

/// The least load that is still above zero when rounded, and the most that a policy takes.
pub fn check_load(load: Decimal) -> Result<Decimal, String> {
    let range = Decimal::new(1, 3)..=Decimal::from(1_000_000_000_000_000_u64);
    if range.contains(&load) { Ok(load) } else { Err(format!("the load must be from 0.001 to 10^15, not {load}")) }
}

/// None if `whole` is zero.
pub fn percent(part: Decimal, whole: Decimal) -> Option<Decimal> {
    part.checked_mul(Decimal::ONE_HUNDRED)?.checked_div(whole)
}
