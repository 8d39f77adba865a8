//! What we read of a ConfigMap that we published.

use std::collections::BTreeMap;

use kube::core::DynamicObject;

use super::decode;
use super::meta::Meta;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConfigMap {
    pub meta: Meta,
    pub data: BTreeMap<String, String>,
}

impl ConfigMap {
    pub fn read(object: &DynamicObject) -> Self {
        Self { meta: Meta::read(&object.metadata, &[]), data: decode(object.data["data"].clone()).unwrap_or_default() }
    }
}
