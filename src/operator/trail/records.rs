//! Writes a policy's `ScalingRecord`s, in order and exactly once. They are numbered, so a retry cannot double one.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde_json::json;

use crate::api::kind::Kind;
use crate::api::meta::Meta;
use crate::api::record::{PolicyVersion, RecordSpec, record_name};
use crate::api::status::Cursor;
use crate::api::{API_VERSION, POLICY_LABEL};
use crate::audit::{Attribution, Change};
use crate::operator::backoff::Backoff;
use crate::operator::cluster::{Cluster, Reply, RequestError};
use crate::operator::context::Context;
use crate::plan::{Code, Finding};

/// The target's `uid/generation` after the change, from which a restarted operator goes on.
pub const TARGET_ANNOTATION: &str = "gatescale.dev/target";
const BACKLOG_SIZE: usize = 500;
/// So that a long backlog does not delay scaling.
const WRITES_AT_ONCE: usize = 20;

#[derive(Default)]
pub struct Backlog {
    waiting: VecDeque<(Change, PolicyVersion, Option<String>)>,
    backoff: Backoff,
    failure: Option<(RequestError, Timestamp)>,
}

impl Backlog {
    /// When full, the oldest changes are folded into one, so the chain of counts stays whole.
    pub fn push(&mut self, change: Change, version: PolicyVersion, deployment: Option<String>) {
        // The very first may have been stored already, with its reply lost.
        if self.waiting.len() >= BACKLOG_SIZE
            && let (Some((dropped, ..)), Some((folded, ..))) = (self.waiting.remove(1), self.waiting.get_mut(1))
        {
            (folded.from, folded.why) =
                (dropped.from, Attribution::unseen(": several changes that could not be recorded in time"));
        }
        self.waiting.push_back((change, version, deployment));
    }

    pub async fn flush(&mut self, context: &Context, policy: &Meta, cursor: &mut Cursor) {
        let now = context.clock.now();
        for _ in 0..WRITES_AT_ONCE {
            let Some((change, version, deployment)) =
                self.waiting.front().filter(|_| self.next_try().is_none_or(|time| time <= now))
            else {
                return;
            };
            let (sequence, record) = (cursor.sequence.saturating_add(1), change.record(version, deployment.clone()));
            match write(&context.cluster, policy, sequence, change, &record).await {
                Ok(true) => {
                    let (target_uid, target_generation) = (change.target_uid.clone(), change.target_generation);
                    *cursor =
                        Cursor { sequence, target_uid, target_generation, replicas: change.to, time: change.time };
                    self.waiting.pop_front();
                    self.waiting.shrink_to(0);
                    (self.backoff, self.failure) = Default::default();
                }
                Ok(false) => cursor.sequence = sequence,
                Err(error) => {
                    tracing::warn!(namespace = policy.namespace, policy = policy.name, %error, "cannot write a record");
                    let retry = context.clock.now().checked_add(self.backoff.fail(&error)).unwrap_or(now);
                    self.failure = Some((error, retry));
                    return;
                }
            }
        }
    }

    pub fn next_try(&self) -> Option<Timestamp> {
        self.waiting.front().map(|_| self.failure.as_ref().map_or(Timestamp::UNIX_EPOCH, |(_, retry)| *retry))
    }

    pub fn finding(&self) -> Option<Finding> {
        let (error, _) = self.failure.as_ref().filter(|_| self.backoff.failures() > 2)?;
        Some(Code::RecordsNotWritten.finding(
            format!("ScalingRecords cannot be written, and {} are waiting: {error}", self.waiting.len()),
            "mend that cause before the operator restarts; scaling goes on meanwhile",
        ))
    }
}

/// Whether the record is now stored. False if another record has its number.
async fn write(cluster: &Cluster, policy: &Meta, sequence: u32, change: &Change, record: &RecordSpec) -> Reply<bool> {
    let (records, name) =
        (cluster.objects(Kind::Record, &policy.namespace), record_name(&policy.name, &policy.uid, sequence));
    let manifest = json!({
        "apiVersion": API_VERSION,
        "kind": Kind::Record.name(),
        "metadata": {
            "name": name,
            "labels": {POLICY_LABEL: policy.name},
            "annotations": {TARGET_ANNOTATION: format!("{}/{}", change.target_uid, change.target_generation)},
        },
        "spec": record,
    });
    match records.create(manifest.clone()).await {
        Err(error) if error.code == Some(409) => {
            let existing = records.get(&name).await?.ok_or(error)?;
            Ok(existing.metadata.annotations.is_some_and(|notes| {
                manifest["metadata"]["annotations"][TARGET_ANNOTATION] == json!(notes.get(TARGET_ANNOTATION))
            }))
        }
        reply => reply.map(|_| true),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::record::{Evidence, ReasonKind};

    #[test]
    fn a_full_backlog_keeps_the_chain_whole() {
        let mut backlog = Backlog::default();
        for from in 0..2000 {
            let why = Attribution::new(ReasonKind::Warm.unnamed(), Evidence::Observed);
            let change = Change {
                time: Timestamp::UNIX_EPOCH,
                from,
                to: from + 1,
                why,
                target_uid: "u".into(),
                target_generation: 0,
            };
            backlog.push(change, PolicyVersion::default(), None);
        }
        let changes: Vec<&Change> = backlog.waiting.iter().map(|(change, ..)| change).collect();
        assert_eq!((changes.len(), changes[0].from, changes[BACKLOG_SIZE - 1].to), (BACKLOG_SIZE, 0, 2000));
        assert!(changes.windows(2).all(|pair| pair[0].to == pair[1].from));
        assert_eq!(changes[1].why.evidence, Evidence::Inferred);
    }
}
