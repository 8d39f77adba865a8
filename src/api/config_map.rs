//! What we read of a ConfigMap that we published.

use kube::core::DynamicObject;

use super::decode;
use super::meta::Meta;
use super::small_map::SmallMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConfigMap {
    pub meta: Meta,
    pub data: SmallMap<String>,
}

impl ConfigMap {
    pub fn read(object: &DynamicObject) -> Self {
        Self {
            meta: Meta::read_child(&object.metadata, &[]),
            data: decode(object.data["data"].clone()).unwrap_or_default(),
        }
    }
}
