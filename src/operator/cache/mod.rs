//! What the operator knows of the cluster. It does no I/O: each change gives the keys that it concerns.

pub mod gates;
mod inbox;
mod indexes;
mod objects;
pub mod pods;
pub mod quota;
pub mod store;
#[cfg(test)]
mod tests;
pub mod view;

use std::sync::Arc;

use jiff::Timestamp;
use kube::core::DynamicObject;

use self::gates::{Gate, Gates};
use self::inbox::Inboxes;
pub use self::inbox::Observations;
use self::objects::Objects;
use self::pods::PodCache;
use self::quota::QuotaObject;
use self::store::{Cached, Gone, Source, key, namespace_of};
use super::queue::turn::Key;
use crate::api::Problem;
use crate::api::autoscaler::Autoscaler;
use crate::api::budget::Budget;
use crate::api::config_map::ConfigMap;
use crate::api::kind::Kind;
use crate::api::policy_object::PolicyObject;
use crate::api::target::TargetKind;
use crate::api::workload::Workload;
use crate::audit::Observation;

#[derive(Default)]
pub struct Cache {
    pub objects: Objects,
    pub gates: Gates,
    pub inboxes: Inboxes,
    pub pods: PodCache,
}

fn each<T>(changed: &[Arc<T>], about: impl Fn(&T) -> Vec<String>) -> Vec<String> {
    changed.iter().flat_map(|object| about(object)).collect()
}

fn is_unchanged_and_foreign(old: &Budget, new: &Budget) -> bool {
    [old, new].iter().all(|budget| budget.meta.policy.is_none())
        && (&old.spec, &old.meta.controller, &old.sync_failure) == (&new.spec, &new.meta.controller, &new.sync_failure)
}

fn quota_keys(changed: &[Arc<QuotaObject>]) -> Vec<Key> {
    changed.iter().map(|quota| Key::Quota(quota.meta.name.clone())).collect()
}

impl Cache {
    /// The kinds that are watched in each scope.
    pub fn kinds() -> impl Iterator<Item = Kind> {
        [Kind::Policy, Kind::Autoscaler, Kind::Budget, Kind::ConfigMap]
            .into_iter()
            .chain(TargetKind::ALL.map(Kind::Target))
    }

    /// Whatever is news wakes those that it concerns, even where it comes in the reply to their own write.
    pub fn put(
        &mut self,
        kind: Kind,
        object: DynamicObject,
        source: Source,
        now: Timestamp,
    ) -> Result<Vec<Key>, Problem> {
        let is_open = self.gates.of(object.metadata.namespace.as_deref().unwrap_or_default()) == Gate::Open;
        let (objects, listed) = (&mut self.objects, source == Source::List);
        let policies = match kind {
            Kind::Target(kind) => {
                let target = Arc::new(Workload::read(kind, object)?);
                objects.workloads.entry(kind).or_default().put(target.clone(), source);
                let policies = objects.about_workload(&target);
                self.deliver(&policies, &Observation::Target { target, listed }, source, now);
                policies
            }
            Kind::Autoscaler => {
                let hpa = Arc::new(Autoscaler::read(object)?);
                let changed = objects.autoscalers.put(hpa.clone(), source);
                let (policies, readers) =
                    (each(&changed, |hpa| objects.about_autoscaler(hpa)), objects.on_target_of(&*hpa));
                self.deliver(&readers, &Observation::Autoscaler { hpa, listed }, source, now);
                [policies, readers].concat()
            }
            Kind::Policy => {
                let policy = Arc::new(PolicyObject::read(&object));
                let changed = objects.policies.put(policy.clone(), source);
                let policies = each(&changed, |policy| objects.about_policy(policy));
                let is_new = !matches!(changed.as_slice(), [old, new] if old.meta.uid == new.meta.uid);
                if is_open && is_new && !changed.is_empty() {
                    self.open_inbox(&policy, now);
                }
                policies
            }
            Kind::Budget => match objects.budgets.put(Arc::new(Budget::read(object)?), source).as_slice() {
                // During the first lists there is nobody to wake, and looking would take quadratic time.
                _ if !is_open => Vec::new(),
                // Its status follows every pod.
                [old, new] if is_unchanged_and_foreign(old, new) => Vec::new(),
                changed => each(changed, |budget| objects.about_budget(budget)),
            },
            Kind::ConfigMap => {
                let changed = objects.config_maps.put(Arc::new(ConfigMap::read(&object)), source);
                each(&changed, |map| objects.about_child(&map.meta))
            }
            Kind::SharedQuota => {
                let known = objects.quotas.get("", object.metadata.name.as_deref().unwrap_or_default());
                let quota = Arc::new(QuotaObject::read(object, known.map(AsRef::as_ref)));
                return Ok(quota_keys(&objects.quotas.put(quota, source)));
            }
            _ => Vec::new(),
        };
        Ok(self.behind_open_gates(policies))
    }

    pub fn remove(&mut self, kind: Kind, gone: Gone) -> Vec<Key> {
        let objects = &mut self.objects;
        let policies = match kind {
            Kind::Policy => {
                let gone = objects.policies.take(gone);
                gone.iter().for_each(|policy| self.inboxes.close(&key(&policy.meta.namespace, &policy.meta.name)));
                each(&gone, |policy| objects.about_policy(policy))
            }
            Kind::Autoscaler => each(&objects.autoscalers.take(gone), |hpa| objects.about_autoscaler(hpa)),
            Kind::Budget => each(&objects.budgets.take(gone), |budget| objects.about_budget(budget)),
            Kind::ConfigMap => each(&objects.config_maps.take(gone), |map| objects.about_child(&map.meta)),
            Kind::SharedQuota => return quota_keys(&objects.quotas.take(gone)),
            Kind::Target(kind) => {
                each(&objects.workloads.entry(kind).or_default().take(gone), |target| objects.about_workload(target))
            }
            _ => Vec::new(),
        };
        self.behind_open_gates(policies)
    }

    /// Notes how a watch is doing. When that moves a gate, all that may have waited for it is woken.
    pub fn note_watch(
        &mut self,
        kind: Kind,
        scope: &str,
        has_listed: bool,
        failure: Option<String>,
        now: Timestamp,
    ) -> Vec<Key> {
        if !self.gates.note(kind, scope, has_listed, failure) {
            return Vec::new();
        }
        if kind != Kind::SharedQuota && self.gates.of(scope) == Gate::Open {
            tracing::info!(namespace = scope, "watching");
            let policies: Vec<_> = self.objects.policies.within(scope).map(|(_, policy)| policy.clone()).collect();
            policies.iter().for_each(|policy| self.open_inbox(policy, now));
        }
        let policies = self.objects.policies.within(scope).map(|(key, _)| key.to_string()).collect();
        let quotas = self.objects.quotas.within("").map(|(_, quota)| Key::Quota(quota.meta.name.clone()));
        self.behind_open_gates(policies).into_iter().chain(quotas).collect()
    }

    /// Starts a policy's observations afresh, with what is known of its target.
    pub fn open_inbox(&mut self, policy: &PolicyObject, now: Timestamp) {
        let (namespace, objects) = (&policy.meta.namespace, &self.objects);
        let target = objects.target(policy).cloned().map(|target| Observation::Target { target, listed: true });
        let scalers = objects.autoscalers.indexed(namespace, &policy.index_key().unwrap_or_default());
        let known =
            target.into_iter().chain(scalers.into_iter().map(|hpa| Observation::Autoscaler { hpa, listed: true }));
        self.inboxes.open(&key(namespace, &policy.meta.name), known.map(|observation| (now, observation)).collect());
    }

    /// A reply is left out: the watch tells the same story, in order.
    fn deliver(&mut self, policies: &[String], observation: &Observation, source: Source, now: Timestamp) {
        for policy in policies.iter().filter(|_| source != Source::Reply) {
            self.inboxes.deliver(policy, observation, now);
        }
    }

    fn behind_open_gates(&self, mut policies: Vec<String>) -> Vec<Key> {
        policies.retain(|policy| self.gates.of(namespace_of(policy)) == Gate::Open);
        policies.sort();
        policies.dedup();
        policies.into_iter().map(Key::Policy).collect()
    }
}
