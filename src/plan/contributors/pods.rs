//! Counting a target's pods.

use std::collections::BTreeMap;

use crate::api::pod::Pod;
use crate::api::workload::Workload;

/// Pods that use a downstream but are not part of the replica count: those that drain, and a rollout's surge.
pub fn extra_pods(pods: &[Pod], target: &Workload) -> u32 {
    let replicas = target.replicas;
    if target.kind.numbers_pods() {
        // It makes no pod while its namesake drains.
        return count(pods, |pod| !pod.finished).saturating_sub(replicas);
    }
    let draining = count(pods, |pod| pod.terminating && !pod.finished);
    draining.saturating_add(count(pods, Pod::is_active).saturating_sub(replicas))
}

/// Where a release scales two whole generations: the pods that would stay beside both. Nothing says which two revisions
/// those are, so it takes the smallest.
pub fn stragglers(pods: &[Pod], target: &Workload) -> u32 {
    if !target.rollout.doubles {
        return 0;
    }
    let mut revisions = BTreeMap::<_, u32>::new();
    pods.iter().filter(|pod| pod.is_active()).for_each(|pod| *revisions.entry(&pod.revision).or_default() += 1);
    let mut sizes: Vec<u32> = revisions.into_values().collect();
    sizes.sort_unstable();
    let scaled: u32 = sizes.into_iter().take(2).map(|size| size.min(target.replicas)).sum();
    count(pods, |pod| !pod.finished).saturating_sub(scaled)
}

pub fn count(pods: &[Pod], matches: impl Fn(&Pod) -> bool) -> u32 {
    u32::try_from(pods.iter().filter(|pod| matches(pod)).count()).unwrap_or(u32::MAX)
}
