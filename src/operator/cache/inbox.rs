//! Every version of a policy's target and HPA, for its trail. Nothing else needs more than the latest.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;

use crate::audit::Observation;

/// A policy that is this far behind loses the oldest, and its trail then shows a gap.
const SIZE: usize = 1024;

pub type Observations = VecDeque<(Timestamp, Observation)>;

/// By policy.
#[derive(Default)]
pub struct Inboxes(HashMap<Box<str>, Observations>);

impl Inboxes {
    pub(super) fn open(&mut self, policy: &str, known: Observations) {
        self.0.insert(policy.into(), known);
    }

    pub(super) fn close(&mut self, policy: &str) {
        self.0.remove(policy);
    }

    pub(super) fn deliver(&mut self, policy: &str, observation: &Observation, now: Timestamp) {
        if let Some(inbox) = self.0.get_mut(policy) {
            inbox.drain(..inbox.len().saturating_sub(SIZE));
            inbox.push_back((now, observation.clone()));
        }
    }

    pub fn take(&mut self, policy: &str) -> Observations {
        self.0.get_mut(policy).map(std::mem::take).unwrap_or_default()
    }
}
