//! Counting a target's pods.

use crate::api::pod::Pod;
use crate::api::workload::Workload;

/// Pods that use a downstream but are not part of the replica count: those that drain, and a rollout's surge.
pub fn extra_pods(pods: &[Pod], target: &Workload) -> u32 {
    let replicas = target.replicas;
    if target.kind.traits().numbers_pods {
        // It makes no pod while its namesake drains.
        return count(pods, |pod| !pod.finished).saturating_sub(replicas);
    }
    let draining = count(pods, |pod| pod.terminating && !pod.finished);
    draining.saturating_add(count(pods, Pod::is_active).saturating_sub(replicas))
}

pub fn count(pods: &[Pod], matches: impl Fn(&Pod) -> bool) -> u32 {
    u32::try_from(pods.iter().filter(|pod| matches(pod)).count()).unwrap_or(u32::MAX)
}
