//! Which policy each change concerns, and how its worker hears of it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::Notify;

use super::World;
use crate::api::autoscaler::Autoscaler;
use crate::api::budget::Budget;
use crate::api::meta::Meta;
use crate::api::policy_object::PolicyObject;
use crate::audit::Observation;
use crate::audit::report::Usage;
use crate::operator::store::{Cached, key};
use crate::policy::shared_quota::member_key;

/// A worker that is this far behind loses the oldest, and its trail then shows a gap.
const INBOX_SIZE: usize = 1024;

pub(super) struct Mailbox {
    pub uid: String,
    wake: Arc<Notify>,
    pub observations: VecDeque<(Timestamp, Observation)>,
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

impl World {
    pub(super) fn policy_changed(&mut self, policy: &PolicyObject) {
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

    pub(super) fn autoscaler_changed(&mut self, hpa: &Autoscaler) {
        self.wake_maker(&hpa.meta);
        self.tell(&hpa.meta.namespace, &hpa.index_key().unwrap_or_default(), None);
    }

    pub(super) fn budget_changed(&self, budget: &Budget) {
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
    pub(super) fn wake_all(&self) {
        self.mailboxes.values().for_each(|mailbox| mailbox.wake.notify_one());
    }

    pub fn quotas_changed(&self) {
        let claimants = self.ledger.claimants().filter_map(|member| member.split_once('/'));
        claimants.for_each(|(namespace, name)| self.wake(namespace, name));
        self.quota_news.notify_one();
    }

    pub(super) fn wake_maker(&self, child: &Meta) {
        child.policy.iter().chain([&child.name]).for_each(|policy| self.wake(&child.namespace, policy));
    }

    fn wake(&self, namespace: &str, policy: &str) {
        self.mailboxes.get(&key(namespace, policy)).inspect(|mailbox| mailbox.wake.notify_one());
    }

    /// Wakes the policies of a target.
    pub(super) fn tell(&mut self, namespace: &str, target: &str, observation: Option<Observation>) {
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

    pub fn set_usage(&mut self, policy: &Assignment, usage: Usage) {
        if let Some(mailbox) = self.mailboxes.get_mut(&key(&policy.namespace, &policy.name)) {
            mailbox.usage = usage;
        }
    }

    pub fn usages(&self) -> impl Iterator<Item = (&PolicyObject, &Usage)> {
        let usage = |policy: &PolicyObject| self.mailboxes.get(&key(&policy.meta.namespace, &policy.meta.name));
        self.policies.within("").filter_map(move |policy| Some((&**policy, &usage(policy)?.usage)))
    }
}
