//! What a `DownstreamQuota` allows one policy now.

use rust_decimal::Decimal;

use super::allocate::Grant;
use crate::plan::finding::{Code, Finding};

#[derive(Clone, Debug, PartialEq)]
pub struct Allowance {
    pub replicas: u32,
    pub detail: String,
    /// The most replicas whose rollout is known to fit. A borrower's pods are booked until they are gone.
    pub safe_replicas: u32,
    trouble: Option<Trouble>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    Shortfall(Decimal),
    Undivided,
}

impl Allowance {
    pub fn share(replicas: u32, quota: &str) -> Self {
        Self::kept(replicas, format!("its share of DownstreamQuota {quota}"))
    }

    /// A ceiling from before the quota stopped giving any.
    pub fn kept(replicas: u32, cause: String) -> Self {
        Self { replicas, detail: cause, safe_replicas: replicas.max(1), trouble: None }
    }

    /// For as long as the quota waits to hear of someone else's pods.
    pub fn undivided(replicas: u32, quota: &str) -> Self {
        let kept = Self::kept(replicas, format!("DownstreamQuota {quota} is waiting for another member"));
        Self { trouble: Some(Trouble::Undivided), ..kept }
    }

    pub fn granted(grant: &Grant, quota: &str) -> Self {
        let Grant { replicas, share, shortfall, overdrawn_at } = *grant;
        let detail = match shortfall {
            Some(_) => format!("its minimum does not fit in DownstreamQuota {quota}"),
            None if replicas < share => format!("rising to its share of DownstreamQuota {quota} as other pods go"),
            None => Self::share(replicas, quota).detail,
        };
        Self {
            replicas,
            detail,
            safe_replicas: overdrawn_at.unwrap_or(u32::MAX),
            trouble: shortfall.map(Trouble::Shortfall),
        }
    }

    pub fn finding(&self, quota: &str) -> Option<Finding> {
        Some(match self.trouble? {
            Trouble::Shortfall(shortfall) => Code::MinimumDoesNotFit.finding(
                format!(
                    "its minimum needs {shortfall} more of DownstreamQuota {quota} than the other members' guarantees \
                     and minimums leave, so it is granted no more than it runs"
                ),
                "lower perReplica or bounds.minReplicas, or ask the quota's owner for a larger guarantee",
            ),
            Trouble::Undivided => Code::QuotaExceeded.finding(
                format!("not all use of DownstreamQuota {quota} is known, so a rollout could exceed it"),
                format!("see what it waits for: kubectl describe gsq {quota}"),
            ),
        })
    }
}
