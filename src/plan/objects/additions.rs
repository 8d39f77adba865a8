//! What we add to a pod template, and the patch that moves from one set of additions to another.

use serde::{Deserialize, Serialize};

use crate::api::patch::{ConstraintPatch, ContainerPatch, Hook, LifecyclePatch, PodPatch};
use crate::api::workload::{self, Constraint, GRACE_FIELD, HOOK_FIELD, SPREAD_FIELD, Workload};
use crate::policy::Spread;

pub const ZONE_KEY: &str = "topology.kubernetes.io/zone";
const HOST_KEY: &str = "kubernetes.io/hostname";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Additions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace: Option<Grace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sleep: Option<Sleep>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spread: Vec<Constraint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grace {
    pub seconds: u32,
    /// The owner's value, which comes back when ours goes.
    pub found: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sleep {
    pub container: String,
    pub seconds: u32,
}

pub fn constraints(spread: Spread, target: &Workload) -> Vec<Constraint> {
    let constraint = |key: &str, enforce: bool| Constraint {
        topology_key: key.into(),
        when_unsatisfiable: if enforce { "DoNotSchedule" } else { "ScheduleAnyway" }.into(),
        max_skew: 1,
        match_label_keys: target.kind.known().map(|kind| kind.traits().revision_label.into()).into_iter().collect(),
    };
    vec![constraint(ZONE_KEY, spread.enforce), constraint(HOST_KEY, false)]
}

/// The server-side applier that declares `field`.
pub fn applier<'a>(target: &'a Workload, field: &'a str) -> Option<&'a str> {
    target.meta.owners(field).find(|manager| manager.applies).map(|manager| manager.name.as_str())
}

impl Additions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Those of these that `target` still has, and that its owner has not made its own.
    pub fn still_in(&self, target: &Workload) -> Self {
        let sleeps = |sleep: &Sleep| {
            let hook = target.container(&sleep.container).and_then(|c| c.lifecycle.pre_stop.as_ref()?.sleep.as_ref());
            hook.is_some_and(|hook| hook.seconds == sleep.seconds)
        };
        // A patch finds a constraint by its key alone, so one with a namesake must be left alone.
        let stands_alone = |ours: &&Constraint| {
            let constraints = target.pod.topology_spread_constraints.iter();
            constraints.filter(|live| live.topology_key == ours.topology_key).eq([*ours])
        };
        let declared = &target.declared;
        let is_declared = |field: &str, client_side: &[String], name: &String| {
            client_side.contains(name)
                || target.meta.managers.iter().any(|manager| manager.applies && manager.owns_entry(field, name))
        };
        let undeclared = |ours: &&Constraint| !is_declared(SPREAD_FIELD, &declared.spread, &ours.topology_key);
        Self {
            grace: self.grace.filter(|grace| {
                let is_owners =
                    applier(target, GRACE_FIELD).is_some() || declared.grace_seconds == Some(grace.seconds.into());
                grace.seconds == target.grace_seconds() && !is_owners
            }),
            sleep: self
                .sleep
                .clone()
                .filter(|sleep| sleeps(sleep) && !is_declared(HOOK_FIELD, &declared.hooks, &sleep.container)),
            spread: self.spread.iter().filter(stands_alone).filter(undeclared).cloned().collect(),
        }
    }

    /// A strategic merge patch for the pod spec, from `old` to these. It is empty if they are the same.
    pub fn patch_from(&self, old: &Self, target: &Workload) -> PodPatch {
        let mut pod = PodPatch::default();
        let seconds = self.grace.map(|grace| grace.seconds);
        if seconds != old.grace.map(|grace| grace.seconds) {
            pod.termination_grace_period_seconds = seconds.or(old.grace.map(|grace| grace.found));
        }
        if self.sleep != old.sleep {
            let gone =
                old.sleep.iter().filter(|old| self.sleep.as_ref().is_none_or(|new| new.container != old.container));
            pod.containers =
                gone.map(|old| old.removal(target)).chain(self.sleep.iter().map(Sleep::addition)).collect();
        }
        if self.spread != old.spread {
            let gone =
                old.spread.iter().filter(|old| !self.spread.iter().any(|new| new.topology_key == old.topology_key));
            let removed = gone.map(|old| ConstraintPatch::remove(&old.topology_key));
            let added = self.spread.iter().map(|constraint| ConstraintPatch::Set {
                constraint: constraint.clone(),
                label_selector: target.selector.stored(),
            });
            pod.topology_spread_constraints = removed.chain(added).collect();
        }
        pod
    }
}

impl Sleep {
    fn addition(&self) -> ContainerPatch {
        let pre_stop = Some(Hook::Sleep(workload::Sleep { seconds: self.seconds }));
        ContainerPatch { name: self.container.clone(), lifecycle: Some(LifecyclePatch { pre_stop }) }
    }

    fn removal(&self, target: &Workload) -> ContainerPatch {
        let keeps_other_hook = target.container(&self.container).is_some_and(|c| c.lifecycle.post_start.is_some());
        let lifecycle = keeps_other_hook.then_some(LifecyclePatch { pre_stop: None });
        ContainerPatch { name: self.container.clone(), lifecycle }
    }
}

impl std::fmt::Display for Additions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let grace = self.grace.map(|grace| format!("a grace period of {} s (was {} s)", grace.seconds, grace.found));
        let sleep =
            self.sleep.as_ref().map(|sleep| format!("a preStop sleep of {} s in {}", sleep.seconds, sleep.container));
        let spread = self.spread.iter().map(|constraint| format!("spread over {}", constraint.topology_key));
        f.write_str(&grace.into_iter().chain(sleep).chain(spread).collect::<Vec<_>>().join(", "))
    }
}
