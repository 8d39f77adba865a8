//! The writes that a plan asks for.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Value, json};

use super::adoption::ADOPTED_ANNOTATION;
use crate::api::kind::Kind;
use crate::api::meta::Meta;
use crate::api::record::Reason;
use crate::api::status::OwnerNotes;
use crate::api::{API_VERSION, MANAGER, POLICY_KIND, POLICY_LABEL, drop_nulls};
use crate::plan::Snapshot;
use crate::policy::Policy;

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// Apply a child. Without a `uid`, it is not known to exist.
    Apply {
        kind: Kind,
        name: String,
        uid: Option<String>,
        manifest: Value,
    },
    /// A merge patch, for what an apply cannot remove.
    Merge {
        kind: Kind,
        name: String,
        patch: Value,
    },
    Delete {
        kind: Kind,
        name: String,
        uid: String,
    },
    Scale {
        from: u32,
        to: u32,
        cause: Reason,
        limited_by: Option<Reason>,
    },
    /// A strategic merge patch of the target. `notes` hold once it is written.
    Template {
        patch: Value,
        summary: String,
        notes: OwnerNotes,
    },
    /// Give up our claim on the template's fields.
    Disown,
}

impl std::fmt::Display for Write {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Apply { kind, name, uid: None, .. } => write!(f, "create {kind} {name}"),
            Self::Apply { kind, name, .. } | Self::Merge { kind, name, .. } => write!(f, "update {kind} {name}"),
            Self::Delete { kind, name, .. } => write!(f, "delete {kind} {name}"),
            Self::Scale { from, to, .. } => write!(f, "scale from {from} to {to}"),
            Self::Template { summary, .. } => write!(f, "change the pod template: {summary}"),
            Self::Disown => write!(f, "give up ownership of pod template fields"),
        }
    }
}

/// An object that a policy makes.
pub struct Child<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub annotations: Vec<(&'static str, String)>,
    /// The policy's uid, if the child goes with it.
    pub owner: Option<&'a str>,
    /// `spec` or `data`, and its content.
    pub body: (&'static str, Value),
}

impl Child<'_> {
    /// Our labels only: the target's would get it pruned by Argo CD, or deleted by Envoy Gateway.
    pub fn manifest(&self, policy: &Policy, snapshot: &Snapshot) -> Value {
        let owners = self.owner.map(|uid| {
            json!([{"apiVersion": API_VERSION, "kind": POLICY_KIND, "name": policy.name, "uid": uid, "controller": true}])
        });
        let annotations: serde_json::Map<_, _> =
            self.annotations.iter().map(|(k, v)| (k.to_string(), json!(v))).collect();
        let mut manifest = json!({
            "apiVersion": self.kind.resource().api_version,
            "kind": self.kind.name(),
            "metadata": {
                "name": self.name,
                "namespace": Some(&snapshot.target.meta.namespace).filter(|namespace| !namespace.is_empty()),
                "labels": {"app.kubernetes.io/managed-by": MANAGER, POLICY_LABEL: policy.name},
                "annotations": Some(annotations).filter(|annotations| !annotations.is_empty()),
                "ownerReferences": owners,
            },
            self.body.0: self.body.1,
        });
        drop_nulls(&mut manifest);
        manifest
    }

    /// The write that makes `live` match, if one is needed. `live` comes with whether its body matches.
    pub fn write(&self, policy: &Policy, manifest: &Value, live: Option<(&Meta, bool)>) -> Option<Write> {
        let settled = live.is_some_and(|(meta, body_matches)| {
            body_matches
                && meta.belongs_to(&policy.name)
                && meta.controller.as_ref().map(|owner| owner.uid.as_str()) == self.owner
                && self.annotations.iter().all(|(key, value)| meta.annotation(key) == Some(value))
        });
        let mut manifest = (!settled).then(|| manifest.clone())?;
        // Forcing from a stale copy would wipe out the old manager's write, and with it the sign of a contest.
        if let Some((meta, _)) = live.filter(|(meta, _)| meta.annotation(ADOPTED_ANNOTATION).is_some()) {
            manifest["metadata"]["resourceVersion"] = json!(meta.resource_version);
        }
        Some(Write::Apply {
            kind: self.kind,
            name: self.name.into(),
            uid: live.map(|(meta, _)| meta.uid.clone()),
            manifest,
        })
    }
}

/// A selector as the API server stores it, without empty parts.
pub fn stored_selector(selector: &LabelSelector) -> LabelSelector {
    let mut expressions = selector.match_expressions.clone().filter(|expressions| !expressions.is_empty());
    for expression in expressions.iter_mut().flatten() {
        expression.values.take_if(|values| values.is_empty());
    }
    LabelSelector {
        match_labels: selector.match_labels.clone().filter(|labels| !labels.is_empty()),
        match_expressions: expressions,
    }
}
