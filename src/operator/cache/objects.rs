//! The watched objects, and the policies that each one concerns.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::indexes::target_key;
use super::quota::QuotaObject;
use super::store::{Cached, Store, key};
use crate::api::autoscaler::Autoscaler;
use crate::api::budget::Budget;
use crate::api::config_map::ConfigMap;
use crate::api::meta::Meta;
use crate::api::policy_object::PolicyObject;
use crate::api::target::TargetKind;
use crate::api::workload::Workload;

#[derive(Default)]
pub struct Objects {
    pub policies: Store<PolicyObject>,
    pub quotas: Store<QuotaObject>,
    pub(super) workloads: BTreeMap<TargetKind, Store<Workload>>,
    pub(super) autoscalers: Store<Autoscaler>,
    pub(super) budgets: Store<Budget>,
    pub(super) config_maps: Store<ConfigMap>,
}

fn key_of(meta: &Meta) -> String {
    key(&meta.namespace, &meta.name)
}

/// Each `about_` function gives the keys of policies.
impl Objects {
    pub(super) fn target(&self, policy: &PolicyObject) -> Option<&Arc<Workload>> {
        self.workloads.get(&policy.target_kind)?.get(&policy.meta.namespace, &policy.target_name)
    }

    /// It may be the senior of the others on its target.
    pub(super) fn about_policy(&self, policy: &PolicyObject) -> Vec<String> {
        [vec![key_of(&policy.meta)], self.on_target_of(policy)].concat()
    }

    pub(super) fn about_workload(&self, workload: &Workload) -> Vec<String> {
        self.on_target(&workload.meta.namespace, &target_key(workload.kind, &workload.meta.name))
    }

    pub(super) fn about_autoscaler(&self, hpa: &Autoscaler) -> Vec<String> {
        [self.about_child(&hpa.meta), self.on_target_of(hpa)].concat()
    }

    pub(super) fn about_budget(&self, budget: &Budget) -> Vec<String> {
        let namespace = &budget.meta.namespace;
        let has_maker = budget.meta.policy.as_ref().is_some_and(|name| self.policies.get(namespace, name).is_some());
        let is_covered =
            |policy: &PolicyObject| self.target(policy).is_some_and(|target| budget.selects(&target.pod_labels));
        let mut policies = self.about_child(&budget.meta);
        if !has_maker {
            let covered = self.policies.within(namespace).filter(|(_, policy)| is_covered(policy));
            policies.extend(covered.map(|(key, _)| key.to_string()));
        }
        policies
    }

    /// The policy that made it, and the one whose child would take its name.
    pub(super) fn about_child(&self, child: &Meta) -> Vec<String> {
        let names = child.policy.iter().chain([&child.name]);
        names.map(|name| key(&child.namespace, name)).filter(|key| self.policies.by_key(key).is_some()).collect()
    }

    pub(super) fn on_target_of(&self, object: &impl Cached) -> Vec<String> {
        self.on_target(&object.meta().namespace, &object.index_key().unwrap_or_default())
    }

    fn on_target(&self, namespace: &str, target: &str) -> Vec<String> {
        self.policies.indexed(namespace, target).iter().map(|policy| key_of(&policy.meta)).collect()
    }
}
