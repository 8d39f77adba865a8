//! Writes a policy's `ScalingNote`s. They are numbered, so a retry cannot double one.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde_json::json;

use crate::api::kind::Kind;
use crate::api::meta::Meta;
use crate::api::note::{NoteKind, NoteSpec, Phase};
use crate::api::record::record_name;
use crate::api::status::PolicyStatus;
use crate::api::{API_VERSION, POLICY_LABEL, decode};
use crate::audit::report::{Event, add_note};
use crate::operator::cluster::{Cluster, Reply};
use crate::operator::context::Context;
use crate::policy::time::after;

/// When it is full, the oldest are lost. The log has them all.
const BACKLOG_SIZE: usize = 100;
/// So that a long backlog does not delay scaling.
const WRITES_AT_ONCE: usize = 10;
const RETRY_SECONDS: u32 = 10;

#[derive(Default)]
pub struct Notebook {
    waiting: VecDeque<NoteSpec>,
    next_try: Option<Timestamp>,
}

impl Notebook {
    /// Puts them in the log and the status too.
    pub fn take(&mut self, policy: &Meta, notes: Vec<NoteSpec>, status: &mut PolicyStatus) -> Vec<Event> {
        let mut events = Vec::new();
        for note in notes {
            let NoteSpec { kind, name, phase, message: detail, .. } = &note;
            tracing::info!(namespace = policy.namespace, policy = policy.name, r#type = ?kind, name, ?phase, detail, "noted");
            // A hold has an Event of its own.
            events.extend((*kind != NoteKind::Hold).then(|| Event::normal(&format!("{kind:?}"), detail.clone())));
            add_note(status, &note);
            self.waiting.drain(..self.waiting.len().saturating_sub(BACKLOG_SIZE - 1));
            self.waiting.push_back(note);
        }
        events
    }

    /// `written` counts the policy's notes. Gives when to go on, if some are left.
    pub async fn flush(&mut self, context: &Context, policy: &Meta, written: &mut Option<u32>) -> Option<Timestamp> {
        let now = context.clock.now();
        self.next_try.take_if(|time| *time <= now);
        for _ in 0..WRITES_AT_ONCE {
            let Some(note) = self.waiting.front().filter(|_| self.next_try.is_none()) else { break };
            let sequence = written.unwrap_or_default().saturating_add(1);
            match write(&context.cluster, policy, sequence, note).await {
                Ok(is_stored) => {
                    *written = Some(sequence);
                    self.waiting.pop_front_if(|_| is_stored);
                }
                // Its CRD and its rights came with a later release than the rest.
                Err(error) if matches!(error.code, Some(403 | 404)) => {
                    tracing::warn!(namespace = policy.namespace, policy = policy.name, %error, "cannot write a note");
                    self.waiting.clear();
                }
                Err(error) => {
                    tracing::warn!(namespace = policy.namespace, policy = policy.name, %error, "will write a note later");
                    self.next_try = Some(after(now, RETRY_SECONDS));
                }
            }
        }
        self.waiting.shrink_to_fit();
        self.waiting.front().map(|_| self.next_try.unwrap_or(now))
    }
}

/// Whether the note is now stored. False if another has its number.
async fn write(cluster: &Cluster, policy: &Meta, sequence: u32, note: &NoteSpec) -> Reply<bool> {
    let (notes, name) =
        (cluster.objects(Kind::Note, &policy.namespace), record_name(&policy.name, &policy.uid, sequence));
    let metadata = json!({"name": name, "labels": {POLICY_LABEL: policy.name}});
    match notes
        .create(json!({"apiVersion": API_VERSION, "kind": Kind::Note.name(), "metadata": metadata, "spec": note}))
        .await
    {
        // After a crash, the same thing is noticed again, a little later.
        Err(error) if error.code == Some(409) => {
            let existing: Option<NoteSpec> =
                notes.get(&name).await?.and_then(|found| decode(found.data["spec"].clone()).ok());
            Ok(existing.is_some_and(|old| {
                let is_same_step = old.value == note.value || note.phase != Phase::Changed;
                (old.kind, &old.name, old.phase) == (note.kind, &note.name, note.phase) && is_same_step
            }))
        }
        reply => reply.map(|_| true),
    }
}
