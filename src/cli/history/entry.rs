//! One entry of the trail.

use serde::Serialize;

use crate::api::note::NoteSpec;
use crate::api::record::{Reason, RecordSpec};

/// A record's or a note's spec, with where it is kept.
#[derive(Serialize)]
pub struct Entry<Spec> {
    pub namespace: String,
    pub record: String,
    #[serde(flatten)]
    pub spec: Spec,
}

pub type Change = Entry<RecordSpec>;
pub type Note = Entry<NoteSpec>;

pub fn kind(reason: &Reason) -> String {
    format!("{:?}", reason.kind)
}
