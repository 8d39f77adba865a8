//! Plans for one target, and carries the plan out.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::cluster::RequestError;
use super::pods::{PodWatch, Zones};
use super::sharing::{Live, Sharing};
use super::world::{Assignment, View};
use super::{Shared, apply};
use crate::api::kind::Kind;
use crate::api::pod::Pod;
use crate::api::record::Evidence;
use crate::api::status::Stored;
use crate::api::workload::Workload;
use crate::audit::report::Event;
use crate::audit::report::Usage;
use crate::audit::{Attribution, Trail};
use crate::load::Readings;
use crate::plan::{self, Memory, Past, Plan, Snapshot, Timers, Write};
use crate::policy::Policy;
use crate::policy::intervention::{OVERRIDE_ANNOTATION, Override};
use crate::policy::shared_quota::member_key;
use crate::signals::Feed;

/// How long a quota waits for the first list of pods before it goes by the replica count alone.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// A sync of the HPA controller that began with the old bounds would pull a raised count back.
const HPA_CACHE_LAG: Duration = Duration::from_millis(100);

/// What is remembered of one target. A target that is made again starts afresh.
#[derive(Default)]
pub struct Enforcer {
    pub target_uid: String,
    memory: Option<Memory>,
    pod_watch: Option<PodWatch>,
    feed: Option<Feed>,
    zones: Zones,
    sharing: Sharing,
    /// When its inputs need another look.
    pub wake: Option<Timestamp>,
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

    /// The pods and readings that the policy needs. None while the first are awaited.
    fn inputs(
        &mut self,
        shared: &Shared,
        assignment: &Assignment,
        policy: &Policy,
        target: &Workload,
        stored: &Stored,
    ) -> Option<(Vec<Pod>, Readings)> {
        let watch = self.pod_watch.take().filter(|_| plan::needs_pods(policy, &stored.owner));
        let start = || PodWatch::start(shared, target, assignment.wake.clone());
        self.pod_watch = watch.or_else(|| plan::needs_pods(policy, &stored.owner).then(start));
        let probes = policy.probes();
        if self.feed.as_ref().map_or(&[][..], |feed| &feed.probes) != probes {
            let pods = self.pod_watch.as_ref().map(|watch| watch.pods.clone());
            self.feed = (!probes.is_empty())
                .then(|| shared.signals.feed(&assignment.namespace, probes, pods, assignment.wake.clone()));
        }
        let pods = match &self.pod_watch {
            Some(watch) => watch.current().or_else(|| (watch.started.elapsed() >= PATIENCE).then(Vec::new))?,
            None => Vec::new(),
        };
        Some((pods, self.feed.as_ref().map_or(Some(Readings::new()), Feed::readings)?))
    }

    pub fn pod_failure(&self) -> Option<RequestError> {
        let blind = self.pod_watch.as_ref().is_some_and(|watch| watch.pods.borrow().is_none());
        blind.then(|| RequestError::other("cannot list the target's pods; the operator's log has the cause"))
    }

    /// None while inputs are awaited.
    pub async fn plan(
        &mut self,
        shared: &Shared,
        assignment: &Assignment,
        policy: &Policy,
        view: &View,
        stored: &Stored,
    ) -> Option<Plan> {
        let target = view.target.as_deref()?;
        let (pods, readings) = self.inputs(shared, assignment, policy, target, stored)?;
        let zones =
            if plan::needs_zones(policy) { self.zones.of(&shared.cluster, &pods).await } else { BTreeMap::new() };
        let autoscalers: Vec<_> = view.autoscalers.iter().map(AsRef::as_ref).collect();
        let budgets: Vec<_> = view.budgets.iter().map(AsRef::as_ref).collect();
        let (now, member) = (Timestamp::now(), member_key(&assignment.namespace, &assignment.name));
        let live = Live { target, hpa: view.hpa(), pods: &pods };
        let allowances = self.sharing.settle(&mut shared.world(), &member, policy, live, now);
        let snapshot = Snapshot {
            target,
            policy_uid: Some(&view.object.meta.uid),
            senior_policy: view.senior.as_deref(),
            autoscalers: &autoscalers,
            budgets: &budgets,
            limits: view.limits.as_deref(),
            pods: &pods,
            zones: &zones,
            readings: &readings,
            allowances: &allowances,
            person: view.object.meta.annotation(OVERRIDE_ANNOTATION).map(Override::parse),
            has_finalizer: view.object.has_finalizer(),
            notes: stored.owner.clone(),
            timers: Timers::read(stored),
            past: self.memory.as_ref().map_or(Past::Unknown, Past::Known),
        };
        let plan = plan::plan(policy, &snapshot, now);
        shared.world().set_usage(assignment, Usage::of(policy, &plan, &pods));
        // Readings wake the worker, but one that has stopped coming cannot.
        let staleness = self.feed.as_ref().and_then(|_| now.checked_add(PATIENCE).ok());
        self.wake = self.sharing.note(policy, &plan, now).into_iter().chain(staleness).min();
        Some(plan)
    }

    /// Each write stands alone: one that fails does not stop the rest.
    pub async fn apply(
        &mut self,
        shared: &Shared,
        assignment: &Assignment,
        view: &View,
        plan: &mut Plan,
        trail: &mut Trail,
    ) -> Applied {
        let (mut applied, mut envelope_holds) = (Applied::default(), true);
        let Some(target) = view.target.as_deref() else { return applied };
        let (old_minimum, old_maximum) =
            view.hpa().map_or((u32::MAX, u32::MAX), |hpa| (hpa.spec.min_replicas, hpa.spec.max_replicas));
        trail.note_readings(plan.envelope.floor.replicas, &plan.demand.readings);
        for write in &mut plan.writes {
            if let Write::Scale { from, to, cause, limited_by } = write {
                if !envelope_holds {
                    // The HPA still has its old maximum, and would undo more. After a conflict we plan again at once.
                    *to = old_maximum.min(*to);
                    if *to <= *from || applied.failure.as_ref().is_some_and(RequestError::is_stale) {
                        continue;
                    }
                } else if *to > old_minimum {
                    tokio::time::sleep(HPA_CACHE_LAG).await;
                }
                let why = Attribution::bound(cause, limited_by.as_ref(), Evidence::Observed);
                trail.intend(*to, Attribution { metrics: plan.demand.readings.clone(), ..why });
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
            self.memory = Some(plan.memory.clone());
        }
        applied
    }
}
