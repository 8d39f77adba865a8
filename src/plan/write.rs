//! The writes that a plan asks for.

use serde::Serialize;

use crate::api::kind::Kind;
use crate::api::manifest::Manifest;
use crate::api::meta::Meta;
use crate::api::patch::{MergePatch, TemplatePatch};
use crate::api::record::Reason;
use crate::api::status::OwnerNotes;

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// Apply a child. Without a `uid`, it is not known to exist. With one, the manifest holds it too.
    Apply {
        kind: Kind,
        name: String,
        uid: Option<String>,
        manifest: Box<Manifest>,
    },
    /// A merge patch, for what an apply cannot remove.
    Merge {
        kind: Kind,
        name: String,
        patch: Box<MergePatch>,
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
        /// Follows the cause in the trail.
        remark: String,
    },
    /// A strategic merge patch of the target. `notes` hold once it is written.
    Template {
        patch: Box<TemplatePatch>,
        summary: String,
        notes: OwnerNotes,
    },
    /// Give up our claim on the template's fields.
    Disown,
}

impl Write {
    pub fn delete(kind: Kind, live: &Meta) -> Self {
        Self::Delete { kind, name: live.name.clone(), uid: live.uid.clone() }
    }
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

/// What a policy makes, as `render` prints it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Product {
    Child(Box<Manifest>),
    Target {
        api_version: String,
        kind: String,
        #[serde(flatten)]
        patch: Box<TemplatePatch>,
    },
}
