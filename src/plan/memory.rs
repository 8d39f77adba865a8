//! What planning remembers.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::envelope::Descent;
use super::envelope::ascent::Ascent;
use crate::api::status::Stored;

/// By guardrail: since when it is tripped, which a restart must not forget; or since when its signal has said
/// otherwise, which a restart may.
pub type Since = BTreeMap<String, Timestamp>;

/// What one plan passes to the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    pub(super) in_force: bool,
    pub(super) is_pinned: bool,
    pub(super) descent: Descent,
    pub(super) ascent: Ascent,
    pub turning: Since,
    pub(super) idle_since: Option<Timestamp>,
}

/// What a restart must not reset.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timers {
    pub unknown_since: Option<Timestamp>,
    pub tripped: Since,
    pub blind_from: Option<u32>,
}

impl Timers {
    pub fn read(stored: &Stored) -> Self {
        Self { unknown_since: stored.unknown_since, tripped: stored.tripped.clone(), blind_from: stored.blind_from }
    }

    pub fn store(&self, stored: &mut Stored) {
        stored.unknown_since = self.unknown_since;
        stored.tripped.clone_from(&self.tripped);
        stored.blind_from = self.blind_from;
    }
}
