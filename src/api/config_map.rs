//! What we read of a ConfigMap that we published.

use kube::core::DynamicObject;
use serde_json::Value;

use super::meta::Meta;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConfigMap {
    pub meta: Meta,
    pub data: Value,
}

impl ConfigMap {
    pub fn read(object: &DynamicObject) -> Self {
        Self { meta: Meta::read(&object.metadata, &[]), data: object.data["data"].clone() }
    }
}
