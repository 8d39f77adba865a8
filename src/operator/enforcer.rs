//! Plans for one target, and carries the plan out.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::cluster::RequestError;
use super::events::Event;
use super::pods::{PodWatch, Zones};
use super::world::{Assignment, View};
use super::{Shared, apply};
use crate::api::kind::Kind;
use crate::api::pod::Pod;
use crate::api::record::Evidence;
use crate::api::status::OwnerNotes;
use crate::api::workload::Workload;
use crate::audit::{Attribution, Trail};
use crate::plan::{self, Memory, Past, Plan, Snapshot, Write};
use crate::policy::Policy;

/// How long a quota waits for the first list of pods before it goes by the replica count alone.
pub const POD_PATIENCE: Duration = Duration::from_secs(10);

/// What is remembered of one target. A target that is made again starts afresh.
#[derive(Default)]
pub struct Enforcer {
    pub target_uid: String,
    memory: Option<Memory>,
    pod_watch: Option<PodWatch>,
    zones: Zones,
}

#[derive(Default)]
pub struct Applied {
    pub events: Vec<Event>,
    pub failure: Option<RequestError>,
}

impl Enforcer {
    pub fn new(target: &Workload) -> Self {
        Self { target_uid: target.meta.uid.clone(), ..Self::default() }
    }

    /// The target's pods, if the policy needs them. None while they are awaited.
    pub fn pods(
        &mut self,
        shared: &Shared,
        assignment: &Assignment,
        target: &Workload,
        needed: bool,
    ) -> Option<Vec<Pod>> {
        if !needed {
            self.pod_watch = None;
            return Some(Vec::new());
        }
        let watch =
            self.pod_watch.get_or_insert_with(|| PodWatch::start(&shared.cluster, target, assignment.wake.clone()));
        watch.current().or_else(|| (watch.started.elapsed() >= POD_PATIENCE).then(Vec::new))
    }

    pub fn pod_failure(&self) -> Option<RequestError> {
        let blind = self.pod_watch.as_ref().is_some_and(|watch| watch.pods.borrow().is_none());
        blind.then(|| RequestError::other("cannot list the target's pods; the operator's log has the cause"))
    }

    pub async fn plan(
        &mut self,
        shared: &Shared,
        policy: &Policy,
        view: &View,
        target: &Workload,
        pods: &[Pod],
        notes: &OwnerNotes,
    ) -> Plan {
        let zones =
            if plan::needs_zones(policy) { self.zones.of(&shared.cluster, pods).await } else { BTreeMap::new() };
        let autoscalers: Vec<_> = view.autoscalers.iter().map(AsRef::as_ref).collect();
        let budgets: Vec<_> = view.budgets.iter().map(AsRef::as_ref).collect();
        let snapshot = Snapshot {
            target,
            policy_uid: Some(&view.object.meta.uid),
            senior_policy: view.senior.as_deref(),
            autoscalers: &autoscalers,
            budgets: &budgets,
            limits: view.limits.as_deref(),
            pods,
            zones: &zones,
            notes: notes.clone(),
            past: self.memory.as_ref().map_or(Past::Unknown, Past::Known),
        };
        plan::plan(policy, &snapshot, Timestamp::now())
    }

    /// Each write stands alone: one that fails does not stop the rest.
    pub async fn apply(
        &mut self,
        shared: &Shared,
        assignment: &Assignment,
        target: &Workload,
        plan: &mut Plan,
        trail: &mut Trail,
    ) -> Applied {
        let (mut applied, mut envelope_holds) = (Applied::default(), true);
        for write in &plan.writes {
            if let Write::Scale { to, .. } = write {
                // An HPA that still has the old maximum would undo it.
                if !envelope_holds {
                    continue;
                }
                let floor = &plan.envelope.floor;
                trail.intend(*to, Attribution::bound(&floor.reason, floor.limited_by.as_ref(), Evidence::Observed));
            }
            match apply::write(shared, target, write).await {
                Ok(()) => {
                    tracing::debug!(namespace = assignment.namespace, policy = assignment.name, %write, "wrote");
                    if let Write::Template { summary, notes, .. } = write {
                        plan.notes = notes.clone();
                        applied.events.push(Event::normal("PodTemplateChanged", format!("{target}: {summary}")));
                    }
                }
                Err(error) => {
                    envelope_holds &= !matches!(write, Write::Apply { kind: Kind::Autoscaler, .. });
                    let is_unreachable = error.code.is_none();
                    let error = RequestError { message: format!("cannot {write}: {error}"), ..error };
                    applied.failure = applied.failure.filter(|first| !first.is_stale()).or(Some(error));
                    if is_unreachable {
                        break;
                    }
                }
            }
        }
        // A step that was not taken must not count as taken.
        if envelope_holds {
            self.memory = plan.memory.clone();
        }
        applied
    }
}
