//! One task for each policy: observe, plan, apply, report, and wait for the next reason to look.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::api::Patch;
use serde_json::json;

use super::accepted::Specs;
use super::backoff::Backoff;
use super::cluster::{Reply, RequestError};
use super::enforcer::{Applied, Enforcer, PATIENCE};
use super::journal::Journal;
use super::world::{Assignment, Source, View};
use super::{Shared, events, finalizer};
use crate::api::kind::Kind;
use crate::api::record::PolicyVersion;
use crate::api::status::{OwnerNotes, PolicyStatus};
use crate::api::{API_VERSION, POLICY_KIND, drop_nulls};
use crate::audit::flapping;
use crate::audit::report::{self, Outcome};
use crate::plan::{self, Code, Plan};
use crate::policy::Policy;
use crate::policy::shared_quota::member_key;

/// Timers do not follow the wall clock, which schedules go by.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
/// After a failure, news can cut the delay short, but not below this.
const CALM_AFTER_FAILURE: Duration = Duration::from_secs(2);
/// A stale cache catches up within a few tries. Only then is it worth a word.
const QUIET_RETRIES: u32 = 4;

struct Worker {
    shared: Arc<Shared>,
    assignment: Assignment,
    /// Ours is the truth: it keeps what a failed write did not store.
    status: Option<Arc<PolicyStatus>>,
    specs: Specs,
    journal: Option<Journal>,
    enforcer: Enforcer,
    backoff: Backoff,
    /// When the clock alone calls for another look.
    wake: Option<Timestamp>,
}

pub fn start(shared: &Arc<Shared>, assignment: Assignment) {
    let (specs, enforcer, backoff) = Default::default();
    tokio::spawn(run(Box::new(Worker {
        shared: shared.clone(),
        assignment,
        status: None,
        specs,
        journal: None,
        enforcer,
        backoff,
        wake: None,
    })));
}

async fn run(mut worker: Box<Worker>) {
    let shared = worker.shared.clone();
    loop {
        let turn = shared.turns.acquire().await;
        let began = tokio::time::Instant::now();
        // Boxed, so that a policy at rest does not hold a reconcile's worth of memory.
        let Some(result) = Box::pin(worker.look()).await else { return };
        drop(turn);
        shared
            .metrics
            .count_reconcile(began.elapsed(), result.as_ref().is_err_and(|error| worker.is_worth_reporting(error)));
        let retry = match result {
            Ok(()) => {
                worker.backoff = Backoff::default();
                None
            }
            Err(error) => {
                if worker.is_worth_reporting(&error) {
                    tracing::warn!(namespace = worker.assignment.namespace, policy = worker.assignment.name, %error, "will try again");
                }
                let delay = worker.backoff.fail();
                tokio::time::sleep(delay.min(CALM_AFTER_FAILURE)).await;
                Some(delay.saturating_sub(CALM_AFTER_FAILURE))
            }
        };
        let until = |wake: Timestamp| {
            Duration::try_from(wake.duration_since(Timestamp::now())).unwrap_or_default().min(LONGEST_SLEEP)
        };
        let wait = worker.wake.map(until).into_iter().chain(retry).min();
        let _ = tokio::time::timeout(wait.unwrap_or(Duration::MAX), worker.assignment.wake.notified()).await;
    }
}

impl Worker {
    /// None once the policy is gone.
    async fn look(&mut self) -> Option<Reply<()>> {
        let Assignment { namespace, name, uid, .. } = &self.assignment;
        let object =
            self.shared.world().policies.get(namespace, name).filter(|object| object.meta.uid == *uid)?.clone();
        let before = self.status.take().unwrap_or_else(|| object.status.clone());
        let mut status = PolicyStatus::clone(&before);
        let mut journal = match self.journal.take() {
            Some(journal) => journal,
            None => match Journal::resume(&self.shared.cluster, &self.assignment, &mut status, self.backoff.failures())
                .await
            {
                Ok(journal) => journal,
                Err(error) => return Some(Err(error)),
            },
        };
        let view = self.shared.world().view(&self.assignment)?;
        let result = self.reconcile(view, &mut journal, &mut status).await;
        self.journal = Some(journal);
        // Share the cache's copy where it is the same.
        let cached =
            self.shared.world().policies.get(&self.assignment.namespace, &self.assignment.name)?.status.clone();
        self.status = Some(if *cached == status { cached } else { Arc::new(status) });
        Some(result)
    }

    async fn reconcile(&mut self, mut view: View, journal: &mut Journal, status: &mut PolicyStatus) -> Reply<()> {
        self.wake = None;
        let now = Timestamp::now();
        let (object, target) = (view.object.clone(), view.target.clone());

        journal.observe(std::mem::take(&mut view.observations), status);
        if let Some(quiet_until) = journal.trail.quiet_until().filter(|until| *until > now) {
            self.wake = Some(quiet_until);
            return Ok(());
        }
        // Changes so far happened under the spec that was in force before this look.
        let unversioned = || PolicyVersion {
            name: object.meta.name.clone(),
            generation: object.meta.generation,
            ..PolicyVersion::default()
        };
        let version = status.stored.version.clone().unwrap_or_else(unversioned);
        let mut events = journal.settle(&self.assignment, &version, status, now);

        let (policy, invalid) =
            self.specs.accept(&object, target.as_deref(), &self.shared.world().ledger, &mut status.stored, now);
        let mut findings = Vec::from_iter(invalid.into_iter().chain(plan::unreadable_state(&object)));
        let (mut plan, mut applied) = (None, Applied::default());
        match (&policy, &target) {
            _ if object.meta.deleting => {}
            (_, None) => {
                self.enforcer = Enforcer::default();
                let message = format!("{} {} does not exist", object.target_kind, object.target_name);
                findings.push(
                    Code::TargetNotFound.finding(message, "create it in this namespace; the policy waits for it"),
                );
            }
            (Some(policy), Some(_)) => match self.enforce(policy, &view, journal, status).await {
                Some(outcome) => (plan, applied) = outcome,
                None => {
                    events::publish(&self.shared.cluster, &self.assignment, events).await;
                    self.wake = now.checked_add(PATIENCE).ok();
                    return Ok(());
                }
            },
            (None, Some(_)) => {}
        }

        if plan.is_none() && applied.failure.is_none() {
            let mut world = self.shared.world();
            if world.ledger.post(&member_key(&object.meta.namespace, &object.meta.name), &Default::default()) {
                world.quotas_changed();
            }
        }
        if let Some(cursor) = &mut status.stored.trail {
            journal.backlog.flush(&self.shared.cluster, &self.assignment, cursor, now).await;
        }
        let is_enforced = plan.as_ref().is_some_and(|plan| plan.in_force);
        // A failure with no plan says nothing of whether the policy is enforced.
        if plan.is_some() || applied.failure.is_none() {
            let kept = finalizer::keep(&self.shared, &view, policy.as_deref(), is_enforced, journal).await;
            applied.failure = applied.failure.or(kept.err());
        }
        if object.meta.deleting {
            return applied.failure.map_or(Ok(()), Err);
        }
        let dip_lapses = flapping::forget(&mut status.stored.dips, now);
        findings.extend(plan.iter().flat_map(|plan| plan.findings.clone()).chain(journal.backlog.finding()));
        findings.extend(
            policy
                .as_ref()
                .and_then(|policy| flapping::finding(&status.stored.dips, policy.behavior.down.window_seconds)),
        );
        let failure = applied.failure.or(self.enforcer.pod_failure());
        // After a stale write the spec is not yet in force, and the status must not say that it is.
        if failure.as_ref().is_none_or(|failure| self.is_worth_reporting(failure)) {
            let hpa = view.autoscalers.iter().find(|hpa| hpa.meta.belongs_to(&object.meta.name));
            let observes_only = policy.map_or(object.observes_only, |policy| policy.observes_only);
            let outcome = Outcome {
                generation: object.meta.generation,
                observes_only,
                replicas: target.map(|target| target.replicas),
                plan: plan.as_ref(),
                hpa: hpa.map(AsRef::as_ref),
                findings,
                failure: failure.as_ref().map(ToString::to_string),
            };
            events.extend(report::report(status, outcome, now));
        }
        let saved = self.save(status).await;
        events.append(&mut applied.events);
        events::publish(&self.shared.cluster, &self.assignment, events).await;

        let wakes = [
            plan.and_then(|plan| plan.next_wake()),
            journal.trail.next_deadline(),
            journal.backlog.next_try(),
            dip_lapses,
            self.enforcer.wake,
        ];
        self.wake = wakes.into_iter().flatten().min();
        failure.map_or(saved, Err)
    }

    /// None while the plan's inputs are awaited.
    async fn enforce(
        &mut self,
        policy: &Policy,
        view: &View,
        journal: &mut Journal,
        status: &mut PolicyStatus,
    ) -> Option<(Option<Plan>, Applied)> {
        let target = view.target.as_deref()?;
        if self.enforcer.target_uid != target.meta.uid {
            self.enforcer = Enforcer::new(target);
        }
        let notes = &mut status.stored.owner;
        if notes.target_uid.as_ref() != Some(&target.meta.uid) {
            *notes = OwnerNotes { target_uid: Some(target.meta.uid.clone()), ..OwnerNotes::default() };
        }
        let mut plan = self.enforcer.plan(&self.shared, &self.assignment, policy, view, &status.stored).await?;
        // Where the chain starts is stored before the first change, or a crash would lose that change.
        let is_stored =
            view.object.status.stored.trail.as_ref().is_some_and(|cursor| cursor.target_uid == target.meta.uid);
        if !is_stored
            && plan.writes.iter().any(|write| matches!(write, plan::Write::Scale { .. }))
            && let Err(failure) = self.save(status).await
        {
            return Some((None, Applied { failure: Some(failure), ..Applied::default() }));
        }
        let applied = self.enforcer.apply(&self.shared, &self.assignment, view, &mut plan, &mut journal.trail).await;
        status.stored.owner = plan.notes.clone();
        plan.timers.store(&mut status.stored);
        Some((Some(plan), applied))
    }

    fn is_worth_reporting(&self, failure: &RequestError) -> bool {
        !failure.is_stale() || self.backoff.failures() >= QUIET_RETRIES
    }

    async fn save(&self, status: &PolicyStatus) -> Reply<()> {
        let Assignment { namespace, name, uid, .. } = &self.assignment;
        if self.shared.world().policies.get(namespace, name).is_none_or(|object| *object.status == *status) {
            return Ok(());
        }
        let mut manifest = json!({"apiVersion": API_VERSION, "kind": POLICY_KIND, "metadata": {"name": name, "uid": uid}, "status": status});
        drop_nulls(&mut manifest);
        let reply = self
            .shared
            .cluster
            .objects(Kind::Policy, namespace)
            .patch(&format!("{name}/status"), Patch::Apply(&manifest))
            .await?;
        self.shared.world().update(Kind::Policy, reply, Source::Reply).map_err(RequestError::other)
    }
}
