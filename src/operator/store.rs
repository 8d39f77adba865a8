//! A cache of one kind of object, with one index, so that no lookup grows with the namespace.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::api::autoscaler::Autoscaler;
use crate::api::budget::Budget;
use crate::api::config_map::ConfigMap;
use crate::api::meta::Meta;
use crate::api::policy_object::PolicyObject;
use crate::api::workload::Workload;

pub trait Cached {
    fn meta(&self) -> &Meta;

    /// What `Store::indexed` finds it by.
    fn index_key(&self) -> Option<String> {
        None
    }
}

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
        Some(target_key(&self.spec.scale_target_ref.kind, &self.spec.scale_target_ref.name))
    }
}

impl Cached for Budget {
    fn meta(&self) -> &Meta {
        &self.meta
    }

    /// One label that every pod under it has. Empty if there is none.
    fn index_key(&self) -> Option<String> {
        let labels = self.spec.selector.iter().flat_map(|selector| selector.match_labels.iter().flatten());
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

/// Neither a namespace nor a name can hold a space.
pub fn key(namespace: &str, name: &str) -> String {
    format!("{namespace} {name}")
}

pub struct Store<T> {
    objects: BTreeMap<String, Arc<T>>,
    /// `namespace key name`.
    index: BTreeSet<String>,
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self { objects: BTreeMap::new(), index: BTreeSet::new() }
    }
}

fn index_entry<T: Cached>(object: &T) -> Option<String> {
    Some(format!("{} {}", key(&object.meta().namespace, &object.index_key()?), object.meta().name))
}

/// Versions are revisions of one store, so they can be compared. If they ever are not numbers, the newcomer wins.
fn is_newer(new: &Meta, old: &Meta) -> bool {
    match (new.resource_version.parse::<u128>(), old.resource_version.parse::<u128>()) {
        (Ok(new), Ok(old)) => new > old,
        _ => true,
    }
}

impl<T: Cached> Store<T> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Arc<T>> {
        self.objects.get(&key(namespace, name))
    }

    /// All of them if `namespace` is empty.
    pub fn within<'a>(&'a self, namespace: &str) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
        let prefix = if namespace.is_empty() { String::new() } else { key(namespace, "") };
        self.objects
            .range(prefix.clone()..)
            .take_while(move |(key, _)| key.starts_with(&prefix))
            .map(|(_, object)| object)
    }

    pub fn indexed(&self, namespace: &str, index_key: &str) -> Vec<Arc<T>> {
        let prefix = format!("{} ", key(namespace, index_key));
        let names = self.index.range(prefix.clone()..).map_while(|entry| entry.strip_prefix(&prefix));
        names.filter_map(|name| self.get(namespace, name)).cloned().collect()
    }

    /// Whether the cache has this version or a later one, as it does after our own write.
    pub fn has_seen(&self, meta: &Meta) -> bool {
        self.get(&meta.namespace, &meta.name).is_some_and(|old| !is_newer(meta, old.meta()))
    }

    pub fn insert(&mut self, object: Arc<T>) -> Option<Arc<T>> {
        let meta = object.meta();
        let old = self.remove(&meta.namespace, &meta.name);
        self.index.extend(index_entry(&*object));
        self.objects.insert(key(&meta.namespace, &meta.name), object);
        old
    }

    pub fn remove(&mut self, namespace: &str, name: &str) -> Option<Arc<T>> {
        let old = self.objects.remove(&key(namespace, name))?;
        index_entry(&*old).map(|entry| self.index.remove(&entry));
        Some(old)
    }
}
