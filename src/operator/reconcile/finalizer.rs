//! The finalizer of a policy that may scale to zero. Whatever ends that, the gateway is woken first.

use kube::api::Patch;
use serde_json::json;

use super::observe::Seen;
use super::pass::Pass;
use super::writes;
use crate::api::kind::Kind;
use crate::api::policy_object::WAKE_FINALIZER;
use crate::api::record::{Evidence, ReasonKind};
use crate::api::workload::Workload;
use crate::audit::Attribution;
use crate::operator::cache::store::Source;
use crate::operator::cluster::{Reply, RequestError};
use crate::policy::Policy;

/// `is_enforced` is false once the policy is deleted, only observes, or has a rival.
pub async fn keep(pass: &mut Pass<'_>, seen: &Seen, is_enforced: bool) -> Reply<()> {
    let (object, policy) = (&seen.view.object, seen.policy.as_deref());
    let is_wanted = is_enforced && policy.is_some_and(|policy| policy.scale_to_zero.is_some());
    if is_wanted == object.has_finalizer() || !(is_wanted || wake_target(pass, policy).await?) {
        return Ok(());
    }
    let Some(latest) = pass.cached() else { return Ok(()) };
    let others = latest.finalizers.iter().map(String::as_str).filter(|name| *name != WAKE_FINALIZER);
    let finalizers: Vec<&str> = others.chain(is_wanted.then_some(WAKE_FINALIZER)).collect();
    let meta = &latest.meta;
    let patch =
        json!({"metadata": {"uid": meta.uid, "resourceVersion": meta.resource_version, "finalizers": finalizers}});
    let reply =
        pass.context.cluster.objects(Kind::Policy, &meta.namespace).patch(&meta.name, Patch::Merge(&patch)).await;
    pass.context.absorb(
        Kind::Policy,
        reply.map_err(|error| error.while_trying_to("set the finalizer"))?,
        Source::Reply,
    );
    Ok(())
}

/// Whether the target is awake, and the trail has seen that. If not, its change brings the next pass.
async fn wake_target(pass: &mut Pass<'_>, policy: Option<&Policy>) -> Reply<bool> {
    let (object, trail) = (&pass.object, &mut pass.state.journal.trail);
    // The cache may not show our own last step to zero.
    let live = pass
        .context
        .cluster
        .objects(object.target_kind.into(), &object.meta.namespace)
        .get(&object.target_name)
        .await?;
    let target = live.map(|live| Workload::read(object.target_kind, live)).transpose().map_err(RequestError::other)?;
    let Some(target) = target.filter(|target| !target.meta.deleting) else { return Ok(true) };
    if target.replicas > 0 {
        return Ok(trail.has_seen(&target));
    }
    let wanted =
        policy.map(|policy| policy.scale_to_zero.map_or(policy.standing_floor(), |zero| zero.activation_replicas));
    let to = wanted.unwrap_or(1).min(object.status.max_replicas.unwrap_or(u32::MAX).max(1));
    trail.intend(to, Attribution::new(ReasonKind::Wake.named("the end of scaleToZero"), Evidence::Observed));
    writes::scale(pass.context, &target, 0, to).await.map(|_| false)
}
