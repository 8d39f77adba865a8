//! The finalizer of a policy that may scale to zero. Whatever ends that, the gateway is woken first.

use kube::api::Patch;
use serde_json::json;

use super::cluster::{Reply, RequestError};
use super::journal::Journal;
use super::world::{Source, View};
use super::{Shared, apply};
use crate::api::kind::Kind;
use crate::api::policy_object::WAKE_FINALIZER;
use crate::api::record::{Evidence, ReasonKind};
use crate::api::workload::Workload;
use crate::audit::Attribution;
use crate::plan::Write;
use crate::policy::Policy;

/// `is_enforced` is false once the policy is deleted, only observes, or has a rival.
pub async fn keep(
    shared: &Shared,
    view: &View,
    policy: Option<&Policy>,
    is_enforced: bool,
    journal: &mut Journal,
) -> Reply<()> {
    let (object, sleeps) = (&view.object, policy.and_then(|policy| policy.scale_to_zero));
    let is_wanted = is_enforced && sleeps.is_some();
    if is_wanted == object.has_finalizer() {
        return Ok(());
    }
    let namespace = &object.meta.namespace;
    // The cache may not show our own last step to zero.
    if !is_wanted
        && let Some(live) =
            shared.cluster.objects(object.target_kind.into(), namespace).get(&object.target_name).await?
    {
        let target = Workload::read(object.target_kind, live).map_err(RequestError::other)?;
        if target.replicas == 0 && !target.meta.deleting {
            let to =
                sleeps.map(|sleeps| sleeps.activation_replicas).or(policy.map(Policy::standing_floor)).unwrap_or(1);
            let to = object.status.max_replicas.map_or(to, |ceiling| to.min(ceiling.max(1)));
            let cause = ReasonKind::Wake.named("the end of scaleToZero");
            journal.trail.intend(to, Attribution::new(cause.clone(), Evidence::Observed));
            // The change wakes the worker, which records it and comes back here.
            return apply::write(shared, &target, &Write::Scale { from: 0, to, cause, limited_by: None }).await;
        }
        if !target.meta.deleting && !journal.trail.has_seen(&target) {
            return Ok(());
        }
    }
    let mut finalizers: Vec<&str> =
        object.finalizers.iter().map(String::as_str).filter(|name| *name != WAKE_FINALIZER).collect();
    finalizers.extend(is_wanted.then_some(WAKE_FINALIZER));
    // Our status may have been written since the view was taken.
    let latest = shared
        .world()
        .policies
        .get(namespace, &object.meta.name)
        .filter(|latest| latest.finalizers == object.finalizers)
        .cloned();
    let patch = json!({"metadata": {"uid": object.meta.uid, "resourceVersion": latest.as_ref().unwrap_or(object).meta.resource_version, "finalizers": finalizers}});
    let reply = shared.cluster.objects(Kind::Policy, namespace).patch(&object.meta.name, Patch::Merge(&patch)).await?;
    shared.world().update(Kind::Policy, reply, Source::Reply).map_err(RequestError::other)
}
