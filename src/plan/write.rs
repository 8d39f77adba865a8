//! The writes that a plan asks for.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Value, json};

use super::Snapshot;
use crate::api::kind::Kind;
use crate::api::meta::Meta;
use crate::api::record::Reason;
use crate::api::status::OwnerNotes;
use crate::api::{API_VERSION, MANAGER, POLICY_KIND, POLICY_LABEL, drop_nulls};
use crate::policy::Policy;

/// The field managers from which a child was taken over.
pub const ADOPTED_ANNOTATION: &str = "gatescale.dev/adopted-from";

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
        (!settled).then(|| Write::Apply {
            kind: self.kind,
            name: self.name.into(),
            uid: live.map(|(meta, _)| meta.uid.clone()),
            manifest: manifest.clone(),
        })
    }
}

/// Another controller would only take it back.
pub fn can_adopt(policy: &Policy, meta: &Meta) -> bool {
    policy.adopts && meta.controller.is_none()
}

/// The annotation that names who wrote a child before it was ours.
pub fn adoption(policy: &Policy, live: Option<&Meta>, fields: &[&str]) -> Option<(&'static str, String)> {
    let meta = live?;
    if let Some(managers) = meta.annotation(ADOPTED_ANNOTATION) {
        return Some((ADOPTED_ANNOTATION, managers.into()));
    }
    // An edit by hand is drift, which is restored. It is not a second source of truth.
    let by_hand = |name: &str| ["kubectl-edit", "kubectl-patch"].contains(&name);
    let writers =
        meta.managers.iter().filter(|m| !m.is_ours() && !by_hand(&m.name) && fields.iter().any(|f| m.owns(f)));
    let names: Vec<&str> = writers.map(|manager| manager.name.as_str()).collect();
    (policy.adopts && !names.is_empty()).then(|| (ADOPTED_ANNOTATION, names.join(",")))
}

/// The old manager of an adopted child, if it has taken back one of `fields`.
pub fn contender<'a>(meta: &'a Meta, fields: &[&'a str]) -> Option<&'a str> {
    let old_managers = meta.annotation(ADOPTED_ANNOTATION)?;
    let lost = fields.iter().filter(|field| !meta.owners(field).any(|manager| manager.is_ours()));
    let mut owners = lost.flat_map(|field| meta.owners(field)).map(|manager| manager.name.as_str());
    owners.find(|name| old_managers.split(',').any(|old| old == *name))
}

pub fn contested(kind: Kind, name: &str, manager: &str) -> super::Finding {
    super::Code::AdoptionContested.finding(
        format!("{manager} wrote {kind} {name} again after it was adopted, so gatescale has stopped writing it"),
        format!("remove it from that tool's manifests, then run: kubectl annotate {kind} {name} {ADOPTED_ANNOTATION}-"),
    )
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
