//! The part of the cache that one reconcile reads.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Assignment, World};
use crate::api::autoscaler::Autoscaler;
use crate::api::budget::Budget;
use crate::api::config_map::ConfigMap;
use crate::api::policy_object::PolicyObject;
use crate::api::workload::Workload;
use crate::audit::Observation;
use crate::operator::store::{Cached, key, label_key};
use crate::plan::objects::autoscaler::scales;
use crate::plan::objects::limits::config_map_name;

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

impl View {
    /// The HPA that scales the target, whoever made it.
    pub fn hpa(&self) -> Option<&Autoscaler> {
        let target = self.target.as_deref()?;
        self.autoscalers.iter().map(AsRef::as_ref).find(|hpa| scales(hpa, target))
    }
}

impl World {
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
