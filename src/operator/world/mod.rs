//! What the operator knows of the cluster.

mod mailbox;
mod view;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use kube::core::DynamicObject;
use tokio::sync::Notify;

pub use self::mailbox::Assignment;
use self::mailbox::Mailbox;
pub use self::view::View;
use super::ledger::Ledger;
use super::store::{Cached, Store, key, target_key};
use crate::api::Problem;
use crate::api::autoscaler::Autoscaler;
use crate::api::budget::Budget;
use crate::api::config_map::ConfigMap;
use crate::api::kind::Kind;
use crate::api::meta::Meta;
use crate::api::policy_object::PolicyObject;
use crate::api::spec::TargetKind;
use crate::api::workload::Workload;
use crate::audit::Observation;

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    List,
    Watch,
    /// The reply to our own write. It spares a plan from a stale cache; the watch still tells the story.
    Reply,
}

#[derive(Default)]
pub struct World {
    pub policies: Store<PolicyObject>,
    deployments: Store<Workload>,
    stateful_sets: Store<Workload>,
    autoscalers: Store<Autoscaler>,
    budgets: Store<Budget>,
    config_maps: Store<ConfigMap>,
    pub ledger: Ledger,
    /// Tells whoever writes the quotas' status.
    pub quota_news: Arc<Notify>,
    mailboxes: BTreeMap<String, Mailbox>,
    /// Policies that have no worker yet.
    unstarted: Vec<(String, String)>,
}

/// Stores `object` unless the cache is ahead of it. Returns the versions that changed.
fn put<T: Cached>(store: &mut Store<T>, object: &Arc<T>, source: Source) -> Vec<Arc<T>> {
    let meta = object.meta();
    let is_news = match source {
        Source::List => true,
        Source::Watch => !store.has_seen(meta),
        // The watch may have told of its deletion already.
        Source::Reply => {
            !store.has_seen(meta)
                && store.get(&meta.namespace, &meta.name).is_some_and(|old| old.meta().uid == meta.uid)
        }
    };
    if is_news { store.insert(object.clone()).into_iter().chain([object.clone()]).collect() } else { Vec::new() }
}

impl World {
    fn workloads(&mut self, kind: TargetKind) -> &mut Store<Workload> {
        match kind {
            TargetKind::Deployment => &mut self.deployments,
            TargetKind::StatefulSet => &mut self.stateful_sets,
        }
    }

    pub fn update(&mut self, kind: Kind, object: DynamicObject, source: Source) -> Result<(), Problem> {
        let listed = source == Source::List;
        match kind {
            Kind::Policy => {
                let changed = put(&mut self.policies, &Arc::new(PolicyObject::read(&object)), source);
                if source != Source::Reply {
                    changed.iter().for_each(|policy| self.policy_changed(policy));
                }
            }
            Kind::Target(kind) => {
                let target = Arc::new(Workload::read(kind, object)?);
                put(self.workloads(kind), &target, source);
                let observation =
                    (source != Source::Reply).then(|| Observation::Target { target: target.clone(), listed });
                if observation.is_some() {
                    self.tell(&target.meta.namespace, &target_key(kind, &target.meta.name), observation);
                }
            }
            Kind::Autoscaler => {
                let hpa = Arc::new(Autoscaler::read(object)?);
                put(&mut self.autoscalers, &hpa, source).iter().for_each(|hpa| self.autoscaler_changed(hpa));
                if source != Source::Reply {
                    let observation = Observation::Autoscaler { hpa: hpa.clone(), listed };
                    self.tell(&hpa.meta.namespace, &hpa.index_key().unwrap_or_default(), Some(observation));
                }
            }
            Kind::SharedQuota => {
                let meta = &object.metadata;
                let is_same_spec =
                    |old: &Meta| Some(&old.uid) == meta.uid.as_ref() && Some(old.generation) == meta.generation;
                let is_news = !meta
                    .name
                    .as_ref()
                    .and_then(|name| self.ledger.quotas.get(name))
                    .is_some_and(|old| is_same_spec(&old.meta));
                self.ledger.update(&object);
                self.quota_news.notify_one();
                if is_news {
                    self.wake_all();
                }
            }
            Kind::Budget => match put(&mut self.budgets, &Arc::new(Budget::read(object)?), source).as_slice() {
                // Its status follows every pod.
                [old, new]
                    if old.spec == new.spec
                        && new.meta.policy.is_none()
                        && old.meta.controller == new.meta.controller
                        && old.meta.policy.is_none() => {}
                changed => changed.iter().for_each(|budget| self.budget_changed(budget)),
            },
            Kind::ConfigMap => put(&mut self.config_maps, &Arc::new(ConfigMap::read(&object)), source)
                .iter()
                .for_each(|map| self.wake_maker(&map.meta)),
            _ => {}
        }
        Ok(())
    }

    pub fn remove(&mut self, kind: Kind, namespace: &str, name: &str) {
        match kind {
            Kind::Policy => self.policies.remove(namespace, name).iter().for_each(|policy| self.policy_changed(policy)),
            Kind::Target(_) => {
                let store = if kind == Kind::Target(TargetKind::Deployment) {
                    &mut self.deployments
                } else {
                    &mut self.stateful_sets
                };
                store.remove(namespace, name);
                self.tell(namespace, &target_key(kind, name), None);
            }
            Kind::Autoscaler => {
                self.autoscalers.remove(namespace, name).iter().for_each(|hpa| self.autoscaler_changed(hpa))
            }
            Kind::SharedQuota => {
                self.ledger.quotas.remove(name);
                self.wake_all();
            }
            Kind::Budget => self.budgets.remove(namespace, name).iter().for_each(|budget| self.budget_changed(budget)),
            Kind::ConfigMap => {
                self.config_maps.remove(namespace, name).iter().for_each(|map| self.wake_maker(&map.meta))
            }
            _ => {}
        }
    }

    /// Removes what a fresh list of `scope` did not hold.
    pub fn keep_only(&mut self, kind: Kind, scope: &str, listed: &HashSet<String>) {
        fn gone<T: Cached>(store: &Store<T>, scope: &str, listed: &HashSet<String>) -> Vec<(String, String)> {
            let metas = store.within(scope).map(|object| object.meta());
            metas
                .filter(|meta| !listed.contains(&key(&meta.namespace, &meta.name)))
                .map(|m| (m.namespace.clone(), m.name.clone()))
                .collect()
        }
        let gone = match kind {
            Kind::Policy => gone(&self.policies, scope, listed),
            Kind::Target(TargetKind::Deployment) => gone(&self.deployments, scope, listed),
            Kind::Target(TargetKind::StatefulSet) => gone(&self.stateful_sets, scope, listed),
            Kind::Autoscaler => gone(&self.autoscalers, scope, listed),
            Kind::Budget => gone(&self.budgets, scope, listed),
            Kind::ConfigMap => gone(&self.config_maps, scope, listed),
            Kind::SharedQuota => {
                self.ledger.is_listed = true;
                self.ledger
                    .quotas
                    .keys()
                    .filter(|name| !listed.contains(&key("", name)))
                    .map(|name| (String::new(), name.clone()))
                    .collect()
            }
            _ => Vec::new(),
        };
        gone.iter().for_each(|(namespace, name)| self.remove(kind, namespace, name));
    }

    fn target(&self, policy: &PolicyObject) -> Option<Arc<Workload>> {
        let store = if policy.target_kind == TargetKind::Deployment { &self.deployments } else { &self.stateful_sets };
        store.get(&policy.meta.namespace, &policy.target_name).cloned()
    }
}
