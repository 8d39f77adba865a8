//! The part of the cache that one reconcile reads.

use std::sync::Arc;

use super::indexes::label_key;
use super::objects::Objects;
use super::store::Cached;
use crate::api::autoscaler::Autoscaler;
use crate::api::budget::Budget;
use crate::api::config_map::ConfigMap;
use crate::api::policy_object::PolicyObject;
use crate::api::workload::Workload;
use crate::plan::objects::autoscaler::scales;
use crate::plan::objects::limits::config_map_name;
use crate::policy::intervention::{OVERRIDE_ANNOTATION, Override};

/// All from one instant.
pub struct View {
    pub object: Arc<PolicyObject>,
    pub target: Option<Arc<Workload>>,
    /// Another policy that has a better claim to the target.
    pub senior: Option<String>,
    pub autoscalers: Vec<Arc<Autoscaler>>,
    pub budgets: Vec<Arc<Budget>>,
    pub limits: Option<Arc<ConfigMap>>,
}

impl View {
    /// The HPA that scales the target, whoever made it.
    pub fn hpa(&self) -> Option<&Autoscaler> {
        let target = self.target.as_deref()?;
        self.autoscalers.iter().map(AsRef::as_ref).find(|hpa| scales(hpa, target))
    }

    /// The policy's override, or what is wrong with it.
    pub fn person(&self) -> Option<Result<Override, String>> {
        self.object.meta.annotation(OVERRIDE_ANNOTATION).map(Override::parse)
    }

    pub fn own_hpa(&self) -> Option<&Autoscaler> {
        self.autoscalers.iter().map(AsRef::as_ref).find(|hpa| hpa.meta.belongs_to(&self.object.meta.name))
    }
}

impl Objects {
    pub fn view(&self, object: &Arc<PolicyObject>) -> View {
        let (namespace, name) = (&object.meta.namespace, &object.meta.name);
        let target = self.target(object).filter(|target| !target.meta.deleting).cloned();
        let target_key = object.index_key().unwrap_or_default();

        let mut autoscalers = self.autoscalers.indexed(namespace, &target_key);
        // The policy that has the HPA keeps it. Until one has, the oldest goes first.
        let has_hpa = |policy: &PolicyObject| autoscalers.iter().any(|hpa| hpa.meta.belongs_to(&policy.meta.name));
        let rivals = self.policies.indexed(namespace, &target_key);
        let enforcing = rivals.iter().filter(|p| !p.observes_only && !p.meta.deleting && !p.is_void());
        let first = enforcing.min_by_key(|policy| (!has_hpa(policy), policy.meta.created));
        let senior = first.map(|policy| policy.meta.name.clone()).filter(|senior| senior != name);
        add_namesake(&mut autoscalers, self.autoscalers.get(namespace, name));

        let labels = target.iter().flat_map(|target| &target.pod_labels).map(label_key).chain([String::new()]);
        let mut budgets: Vec<_> = labels.flat_map(|label| self.budgets.indexed(namespace, &label)).collect();
        add_namesake(&mut budgets, self.budgets.get(namespace, name));
        let limits = self.config_maps.get(namespace, &config_map_name(name)).cloned();
        View { object: object.clone(), target, senior, autoscalers, budgets, limits }
    }
}

fn add_namesake<T>(found: &mut Vec<Arc<T>>, namesake: Option<&Arc<T>>) {
    let new = namesake.filter(|namesake| !found.iter().any(|known| Arc::ptr_eq(known, namesake))).cloned();
    found.extend(new);
}
