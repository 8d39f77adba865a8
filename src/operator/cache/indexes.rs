//! What each kind is looked up by.

use super::store::Cached;
use crate::api::autoscaler::Autoscaler;
use crate::api::budget::Budget;
use crate::api::config_map::ConfigMap;
use crate::api::meta::Meta;
use crate::api::policy_object::PolicyObject;
use crate::api::workload::Workload;

pub fn target_key(kind: impl std::fmt::Display, name: &str) -> String {
    format!("{kind}/{name}")
}

pub fn label_key((key, value): (&String, &String)) -> String {
    format!("{key}={value}")
}

impl Cached for PolicyObject {
    fn meta(&self) -> &Meta {
        &self.meta
    }

    fn index_key(&self) -> Option<String> {
        Some(target_key(self.target_kind, &self.target_name))
    }
}

impl Cached for Autoscaler {
    fn meta(&self) -> &Meta {
        &self.meta
    }

    fn index_key(&self) -> Option<String> {
        Some(target_key(self.spec.scale_target_ref.target_kind()?, &self.spec.scale_target_ref.name))
    }
}

impl Cached for Budget {
    fn meta(&self) -> &Meta {
        &self.meta
    }

    /// One label that every pod under it has. Empty if there is none.
    fn index_key(&self) -> Option<String> {
        let labels = self.spec.selector.iter().flat_map(|selector| &selector.match_labels);
        Some(labels.map(label_key).max_by_key(|label| label.contains("instance=")).unwrap_or_default())
    }
}

impl Cached for Workload {
    fn meta(&self) -> &Meta {
        &self.meta
    }
}

impl Cached for ConfigMap {
    fn meta(&self) -> &Meta {
        &self.meta
    }
}
