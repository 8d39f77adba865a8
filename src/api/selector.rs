//! A selector of pods, in less room than k8s-openapi's.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube::core::Selector;
use serde::{Deserialize, Serialize};

use super::meta::Labels;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PodSelector {
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub match_labels: Labels,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<LabelSelectorRequirement>,
}

impl PodSelector {
    /// None if it is not valid.
    pub fn parse(&self) -> Option<Selector> {
        let (labels, expressions) = (self.match_labels.to_tree(), self.match_expressions.clone());
        LabelSelector { match_labels: Some(labels), match_expressions: Some(expressions) }.try_into().ok()
    }

    /// As the API server stores it, without empty lists of values.
    pub fn stored(&self) -> Self {
        let mut stored = self.clone();
        for expression in &mut stored.match_expressions {
            expression.values.take_if(|values| values.is_empty());
        }
        stored
    }
}
