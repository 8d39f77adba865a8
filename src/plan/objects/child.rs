//! The manifest of an object that a policy makes, and whether it needs writing.

use super::adoption::ADOPTED_ANNOTATION;
use crate::api::manifest::{Body, Manifest};
use crate::api::meta::Meta;
use crate::plan::write::Product;
use crate::plan::{Plan, Snapshot, Write};
use crate::policy::Policy;

/// It goes with the policy, unless that orphans its children. An owner cannot be in another namespace.
pub fn manifest(policy: &Policy, snapshot: &Snapshot, name: &str, body: Body) -> Manifest {
    Manifest {
        name: name.into(),
        namespace: snapshot.target.meta.namespace.clone(),
        policy: policy.mark(),
        owner: snapshot.policy_uid.filter(|_| !policy.orphans && policy.home.is_none()).map(Into::into),
        annotations: [].into(),
        uid: None,
        resource_version: None,
        body,
    }
}

/// Adds the child, and the write that makes `live` match if one is needed. `live` comes with whether its body does.
pub fn add(plan: &mut Plan, manifest: Manifest, live: Option<(&Meta, bool)>) {
    if !live.is_some_and(|(meta, body_matches)| body_matches && metadata_matches(&manifest, meta)) {
        plan.writes.push(apply(manifest.clone(), live.map(|(meta, _)| meta)));
    }
    plan.objects.push(Product::Child(Box::new(manifest)));
}

fn metadata_matches(manifest: &Manifest, live: &Meta) -> bool {
    live.belongs_to(&manifest.policy)
        && live.controller.as_ref().map(|owner| owner.uid.as_str()) == manifest.owner.as_deref()
        && manifest.annotations.iter().all(|(key, value)| live.annotation(key) == Some(value))
}

fn apply(mut manifest: Manifest, live: Option<&Meta>) -> Write {
    manifest.uid = live.map(|meta| meta.uid.clone());
    // Forcing from a stale copy would wipe out the old manager's write, and with it the sign of a contest.
    let adopted = live.filter(|meta| meta.annotation(ADOPTED_ANNOTATION).is_some());
    manifest.resource_version = adopted.map(|meta| meta.resource_version.clone());
    let (kind, name, uid) = (manifest.body.kind(), manifest.name.clone(), manifest.uid.clone());
    Write::Apply { kind, name, uid, manifest: Box::new(manifest) }
}
