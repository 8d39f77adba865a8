//! What the operator knows of the cluster, and which policy each change concerns.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use kube::core::DynamicObject;
use tokio::sync::Notify;

use super::ledger::Ledger;
use super::metrics::Usage;
use super::store::{Cached, Store, key, label_key, target_key};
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
use crate::plan::limits::config_map_name;
use crate::policy::shared_quota::member_key;

/// A worker that is this far behind loses the oldest, and its trail then shows a gap.
const INBOX_SIZE: usize = 1024;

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

struct Mailbox {
    uid: String,
    wake: Arc<Notify>,
    observations: VecDeque<(Timestamp, Observation)>,
    usage: Usage,
}

/// Who a worker works for. A policy that is made again under the same name is another one.
#[derive(Clone)]
pub struct Assignment {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub wake: Arc<Notify>,
}

/// All that one reconcile reads, from one instant.
pub struct View {
    pub object: Arc<PolicyObject>,
    pub target: Option<Arc<Workload>>,
    pub senior: Option<String>,
    pub autoscalers: Vec<Arc<Autoscaler>>,
    pub budgets: Vec<Arc<Budget>>,
    pub limits: Option<Arc<ConfigMap>>,
    pub observations: VecDeque<(Timestamp, Observation)>,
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
            Kind::Deployment | Kind::StatefulSet => {
                let kind = if kind == Kind::Deployment { TargetKind::Deployment } else { TargetKind::StatefulSet };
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
            Kind::Deployment | Kind::StatefulSet => {
                let store = if kind == Kind::Deployment { &mut self.deployments } else { &mut self.stateful_sets };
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
            Kind::Deployment => gone(&self.deployments, scope, listed),
            Kind::StatefulSet => gone(&self.stateful_sets, scope, listed),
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

    fn policy_changed(&mut self, policy: &PolicyObject) {
        let (namespace, name) = (&policy.meta.namespace, &policy.meta.name);
        self.wake(namespace, name);
        // It may have been the senior of the others.
        self.tell(namespace, &policy.index_key().unwrap_or_default(), None);
        let uid = self.policies.get(namespace, name).map(|current| &current.meta.uid);
        if self.mailboxes.get(&key(namespace, name)).map(|mailbox| &mailbox.uid) != uid {
            self.mailboxes.remove(&key(namespace, name));
            self.unstarted.push((namespace.clone(), name.clone()));
            let member = member_key(namespace, name);
            if uid.is_some() {
                self.ledger.silent.insert(member);
            } else if self.ledger.post(&member, &BTreeMap::new()) {
                self.quotas_changed();
            }
        }
    }

    fn autoscaler_changed(&mut self, hpa: &Autoscaler) {
        self.wake_maker(&hpa.meta);
        self.tell(&hpa.meta.namespace, &hpa.index_key().unwrap_or_default(), None);
    }

    fn budget_changed(&self, budget: &Budget) {
        self.wake_maker(&budget.meta);
        let namespace = &budget.meta.namespace;
        let has_maker =
            budget.meta.policy.as_ref().is_some_and(|policy| self.policies.get(namespace, policy).is_some());
        // During the first lists there is nobody to wake, and looking would take quadratic time.
        if has_maker || self.mailboxes.is_empty() {
            return;
        }
        for policy in self.policies.within(namespace) {
            if self.target(policy).is_some_and(|target| budget.selects(&target.pod_labels)) {
                self.wake(namespace, &policy.meta.name);
            }
        }
    }

    /// A policy that a quota refuses has no claim, so any may be waiting for this.
    fn wake_all(&self) {
        self.mailboxes.values().for_each(|mailbox| mailbox.wake.notify_one());
    }

    pub fn quotas_changed(&self) {
        let claimants = self.ledger.claimants().filter_map(|member| member.split_once('/'));
        claimants.for_each(|(namespace, name)| self.wake(namespace, name));
        self.quota_news.notify_one();
    }

    fn wake_maker(&self, child: &Meta) {
        child.policy.iter().chain([&child.name]).for_each(|policy| self.wake(&child.namespace, policy));
    }

    fn wake(&self, namespace: &str, policy: &str) {
        self.mailboxes.get(&key(namespace, policy)).inspect(|mailbox| mailbox.wake.notify_one());
    }

    /// Wakes the policies of a target.
    fn tell(&mut self, namespace: &str, target: &str, observation: Option<Observation>) {
        for policy in self.policies.indexed(namespace, target) {
            let Some(mailbox) = self.mailboxes.get_mut(&key(namespace, &policy.meta.name)) else { continue };
            mailbox.observations.drain(..mailbox.observations.len().saturating_sub(INBOX_SIZE));
            mailbox.observations.extend(observation.clone().map(|observation| (Timestamp::now(), observation)));
            mailbox.wake.notify_one();
        }
    }

    /// Gives each new policy a mailbox that starts with what is known of its target.
    pub fn assign_new(&mut self) -> Vec<Assignment> {
        let mut assignments = Vec::new();
        for (namespace, name) in std::mem::take(&mut self.unstarted) {
            let Some(policy) = self.policies.get(&namespace, &name).cloned() else { continue };
            if self.mailboxes.contains_key(&key(&namespace, &name)) {
                continue;
            }
            let target = self.target(&policy).map(|target| Observation::Target { target, listed: true });
            let scalers = self.autoscalers.indexed(&namespace, &policy.index_key().unwrap_or_default());
            let known =
                target.into_iter().chain(scalers.into_iter().map(|hpa| Observation::Autoscaler { hpa, listed: true }));
            let (uid, wake) = (policy.meta.uid.clone(), Arc::new(Notify::new()));
            let observations = known.map(|observation| (Timestamp::now(), observation)).collect();
            self.mailboxes.insert(
                key(&namespace, &name),
                Mailbox { uid: uid.clone(), wake: wake.clone(), observations, usage: Usage::default() },
            );
            assignments.push(Assignment { namespace, name, uid, wake });
        }
        assignments
    }

    fn target(&self, policy: &PolicyObject) -> Option<Arc<Workload>> {
        let store = if policy.target_kind == TargetKind::Deployment { &self.deployments } else { &self.stateful_sets };
        store.get(&policy.meta.namespace, &policy.target_name).cloned()
    }

    pub fn set_usage(&mut self, policy: &Assignment, usage: Usage) {
        if let Some(mailbox) = self.mailboxes.get_mut(&key(&policy.namespace, &policy.name)) {
            mailbox.usage = usage;
        }
    }

    pub fn usages(&self) -> impl Iterator<Item = (&PolicyObject, &Usage)> {
        let usage = |policy: &PolicyObject| self.mailboxes.get(&key(&policy.meta.namespace, &policy.meta.name));
        self.policies.within("").filter_map(move |policy| Some((&**policy, &usage(policy)?.usage)))
    }

    /// None once the policy is gone.
    pub fn view(&mut self, assignment: &Assignment) -> Option<View> {
        let Assignment { namespace, name, uid, .. } = assignment;
        let mailbox = self.mailboxes.get_mut(&key(namespace, name)).filter(|mailbox| mailbox.uid == *uid)?;
        let observations = std::mem::take(&mut mailbox.observations);
        let object = self.policies.get(namespace, name)?.clone();
        let target = self.target(&object).filter(|target| !target.meta.deleting);
        let target_key = object.index_key().unwrap_or_default();

        let mut autoscalers = self.autoscalers.indexed(namespace, &target_key);
        // The policy that has the HPA keeps it. Until one has, the oldest goes first.
        let has_hpa = |policy: &PolicyObject| autoscalers.iter().any(|hpa| hpa.meta.belongs_to(&policy.meta.name));
        let enforcing = self
            .policies
            .indexed(namespace, &target_key)
            .into_iter()
            .filter(|p| !p.observes_only && !p.meta.deleting && !p.is_void());
        let senior = enforcing
            .min_by_key(|policy| (!has_hpa(policy), policy.meta.created))
            .map(|policy| policy.meta.name.clone());
        add_namesake(&mut autoscalers, self.autoscalers.get(namespace, name));

        let labels = target.iter().flat_map(|target| &target.pod_labels).map(label_key).chain([String::new()]);
        let mut budgets: Vec<_> = labels.flat_map(|label| self.budgets.indexed(namespace, &label)).collect();
        add_namesake(&mut budgets, self.budgets.get(namespace, name));
        let limits = self.config_maps.get(namespace, &config_map_name(name)).cloned();
        Some(View {
            object,
            target,
            senior: senior.filter(|senior| senior != name),
            autoscalers,
            budgets,
            limits,
            observations,
        })
    }
}

fn add_namesake<T>(found: &mut Vec<Arc<T>>, namesake: Option<&Arc<T>>) {
    let new = namesake.filter(|namesake| !found.iter().any(|known| Arc::ptr_eq(known, namesake))).cloned();
    found.extend(new);
}
