//! The pods that use a quota. They outlast the claim that they came with, and count until they are gone.

use std::collections::BTreeMap;
use std::str::FromStr;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::api::pod::Pod;
use crate::api::selector::PodSelector;
use crate::plan::contributors::count;
use crate::plan::shares::{Claim, Cost};
use crate::policy::quota::Share;

/// By their group in the pod cache.
pub type Holders = BTreeMap<String, Holder>;

#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub member: String,
    /// That of its pods, if it is not the member's.
    pub namespace: Option<String>,
    pub selector: PodSelector,
    /// The last one that fitted, if any has.
    pub cost: Cost,
    pub fitted_minimum: Option<u32>,
    /// When its claim ended. Pods that are made later are none of the quota's business.
    pub left: Option<Timestamp>,
}

impl Holder {
    /// While its target cannot be seen, its HPA can still go up to `most`.
    pub fn unseen(&self, pods: &[Pod], most: u32) -> Claim {
        Claim {
            granted: most,
            ..Claim::running(self.cost, count(pods, |pod| !pod.finished && !self.selector.is_empty()))
        }
    }

    /// None once they are all gone.
    pub fn leftovers(&self, pods: &[Pod]) -> Option<Claim> {
        let pods = count(pods, |pod| {
            !pod.finished && !self.selector.is_empty() && self.left.is_none_or(|left| pod.created <= left)
        });
        (pods > 0)
            .then(|| Claim { extra_pods: pods, ..Claim::running(Cost { overlap: Share::Pods(0), ..self.cost }, 0) })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    member: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    selector: PodSelector,
    per_replica: String,
    overlap: IntOrString,
    fitted_minimum: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    left: Option<Timestamp>,
}

pub fn to_json(holders: &Holders) -> Option<String> {
    let store = |Holder { member, namespace, selector, cost, fitted_minimum, left }| {
        let (per_replica, overlap) = (cost.per_replica.to_string(), cost.overlap.to_wire());
        Stored { member, namespace, selector, per_replica, overlap, fitted_minimum, left }
    };
    let stored: Vec<Stored> = holders.values().cloned().map(store).collect();
    serde_json::to_string(&stored).ok().filter(|_| !stored.is_empty())
}

pub fn from_json(json: &str) -> Option<Vec<Holder>> {
    let read = |Stored { member, namespace, selector, per_replica, overlap, fitted_minimum, left }| {
        let per_replica = Decimal::from_str(&per_replica).ok().filter(|each| *each > Decimal::ZERO)?;
        Some(Holder {
            member,
            namespace,
            selector,
            cost: Cost { per_replica, overlap: Share::read(&overlap)? },
            fitted_minimum,
            left,
        })
    };
    serde_json::from_str::<Vec<Stored>>(json).ok()?.into_iter().map(read).collect()
}
