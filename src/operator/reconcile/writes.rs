//! Carries out one write of a plan.

use kube::api::Patch;
use serde_json::json;

use crate::api::kind::Kind;
use crate::api::target::KnownKind;
use crate::api::workload::Workload;
use crate::api::{MANAGER, POLICY_LABEL};
use crate::operator::cache::store::Source;
use crate::operator::cluster::{Reply, RequestError};
use crate::operator::context::Context;
use crate::plan::Write;

pub async fn write(context: &Context, target: &Workload, write: &Write) -> Reply<()> {
    let objects = |kind| context.cluster.objects(kind, &target.meta.namespace);
    // Only a kind that we know has a template for us to write.
    let (target_kind, target_name) = (target.kind.known().unwrap_or(KnownKind::Deployment).into(), &target.meta.name);
    let (kind, reply) = match write {
        Write::Apply { kind, name, uid, manifest } => {
            let objects = context.cluster.objects(*kind, &manifest.namespace);
            if uid.is_none()
                && let Some(existing) = objects.get(name).await?
            {
                // The cache may not show it yet, and never shows a ConfigMap of someone else's.
                let label = existing.metadata.labels.as_ref().and_then(|labels| labels.get(POLICY_LABEL));
                let is_ours = label == Some(&manifest.policy);
                if !is_ours || *kind != Kind::ConfigMap {
                    return Err(RequestError::new(409, "it exists already, and may be someone else's"));
                }
            }
            (*kind, objects.patch(name, Patch::Apply(&json!(manifest))).await?)
        }
        Write::Merge { kind, name, patch } => (*kind, objects(*kind).patch(name, Patch::Merge(&json!(patch))).await?),
        Write::Delete { kind, name, uid } => return objects(*kind).delete(name, uid).await,
        Write::Scale { from, to, .. } => return scale(context, target, *from, *to).await.map(drop),
        Write::Template { patch, .. } => {
            (target_kind, objects(target_kind).patch(target_name, Patch::Strategic(&json!(patch))).await?)
        }
        Write::Disown => {
            let Some(mut metadata) = objects(target_kind).get(target_name).await?.map(|live| live.metadata) else {
                return Ok(());
            };
            let mut entries = metadata.managed_fields.take().unwrap_or_default();
            entries.retain(|entry| entry.manager.as_deref() != Some(MANAGER) || entry.subresource.is_some());
            let patch = json!({"metadata": {"resourceVersion": metadata.resource_version, "managedFields": entries}});
            (target_kind, objects(target_kind).patch(target_name, Patch::Merge(&patch)).await?)
        }
    };
    context.absorb(kind, reply, Source::Reply);
    Ok(())
}

/// Writes `to` only if the count is still `from`. A version would be a poor test: it moves with every pod.
///
/// Gives the version of the target that has the new count.
pub async fn scale(context: &Context, target: &Workload, from: u32, to: u32) -> Reply<String> {
    // The Scale object leaves out a count of zero.
    let count = if from == 0 || !target.states_count {
        ("/metadata/resourceVersion", json!(target.meta.resource_version))
    } else {
        ("/spec/replicas", json!(from))
    };
    let operations = json!([
        {"op": "test", "path": "/metadata/uid", "value": target.meta.uid},
        {"op": "test", "path": count.0, "value": count.1},
        {"op": "add", "path": "/spec/replicas", "value": to},
    ]);
    let targets = context.cluster.objects_of(&target.api_resource(), &target.meta.namespace);
    match targets.edit(&format!("{}/scale", target.meta.name), operations).await {
        // A failed test.
        Err(error) if error.code == Some(422) => Err(RequestError { code: Some(409), ..error }),
        reply => Ok(reply?.metadata.resource_version.unwrap_or_default()),
    }
}
