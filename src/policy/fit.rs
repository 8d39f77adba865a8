//! The part of validation that needs the target.

use super::Policy;
use super::metric::{Source, Target};
use super::profile::Profile;
use super::quota::{Quota, Share, Supply};
use crate::api::Problem;
use crate::api::workload::{Container, Workload};

pub fn max_surge(target: &Workload) -> Share {
    target.rollout.max_surge.as_ref().and_then(Share::read).unwrap_or(Share::Pods(0))
}

/// Kubernetes rounds a percentage down, and takes 1 where a rollout could not move otherwise.
pub fn most_unavailable(target: &Workload) -> u32 {
    let pods = match Share::read(&target.rollout.max_unavailable) {
        Some(Share::Percent(percent)) => target.replicas.saturating_mul(percent) / 100,
        Some(Share::Pods(pods)) => pods,
        None => 0,
    };
    let cannot_surge = target.rollout.max_surge.is_some() && max_surge(target).of(target.replicas) == 0;
    pods.max(cannot_surge.into())
}

/// The container that the profile names, or the only one. Never simply the first: Kong's is its controller.
pub fn proxy<'a>(profile: &Profile, target: &'a Workload) -> Option<&'a Container> {
    match target.pod.containers.as_slice() {
        [only] => Some(only),
        _ => target.container(profile.container.as_ref()?),
    }
}

impl Policy {
    pub fn gateway<'a>(&self, target: &'a Workload) -> Option<&'a Container> {
        match &self.container {
            Some(name) => target.container(name),
            None => proxy(self.profile, target),
        }
    }

    /// The shared quotas that `admit` does not let this policy use.
    pub fn refusals(&self, admit: impl Fn(&str) -> Result<(), String>) -> Vec<Problem> {
        let refusal = |(index, quota): (usize, &Quota)| match &quota.supply {
            Supply::Shared(name) => Some(Problem::new(format!("spec.quotas[{index}].shared"), admit(name).err()?)),
            Supply::Own(_) => None,
        };
        self.quotas.iter().enumerate().filter_map(refusal).collect()
    }

    /// What in this policy cannot work on `target`.
    pub fn misfits(&self, target: &Workload) -> Vec<Problem> {
        let mut problems = Vec::new();
        let gateway = self.gateway(target);
        let needs_container = self.container.is_some()
            || self.drain.is_some()
            || self.capacity.tested_image.is_some()
            || !self.capacity.tested_requests.is_empty()
            || self.metrics.iter().any(|metric| matches!(metric.source, Source::Resource(_)));
        if gateway.is_none() && needs_container {
            let names: Vec<&str> = target.pod.containers.iter().map(|container| container.name.as_str()).collect();
            let message = format!("must name the gateway among the containers of {target}: {}", names.join(", "));
            problems.push(Problem::new("spec.container", message));
        }
        for (index, metric) in self.metrics.iter().enumerate() {
            if let (Source::Resource(resource), Target::Utilization(_), Some(gateway)) =
                (&metric.source, metric.target, gateway)
                && gateway.resources.request(resource).is_none()
            {
                let message = format!("needs a {resource} request on container {} of {target}", gateway.name);
                problems.push(Problem::new(format!("spec.metrics[{index}].utilization"), message));
            }
        }
        for (index, quota) in self.quotas.iter().enumerate() {
            if let Err(message) = quota.holds(self.bounds.min, max_surge(target)) {
                problems.push(Problem::new(format!("spec.quotas[{index}].limit"), message));
            }
        }
        problems
    }
}
