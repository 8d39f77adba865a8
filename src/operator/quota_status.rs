//! Keeps each `DownstreamQuota`'s status current.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::api::Patch;
use rust_decimal::Decimal;
use serde_json::json;

use super::Shared;
use super::ledger::{Ledger, QuotaObject};
use crate::api::kind::Kind;
use crate::api::shared_quota::{MemberStatus, QUOTA_KIND, QuotaStatus};
use crate::api::{API_VERSION, drop_nulls};
use crate::audit::report::conditions;
use crate::plan::shares::{Claim, above_minimums, entitlements};

/// Use changes with every pod.
const PAUSE: Duration = Duration::from_secs(1);

pub async fn run(shared: Arc<Shared>) {
    let changed = shared.world().quota_news.clone();
    loop {
        changed.notified().await;
        let manifests: Vec<_> = {
            let ledger = &shared.world().ledger;
            let outdated = ledger
                .quotas
                .values()
                .filter_map(|object| Some((object, status(ledger, object).filter(|new| *new != object.status)?)));
            let manifest = |(QuotaObject { meta, .. }, status): (&QuotaObject, QuotaStatus)| {
                (
                    meta.name.clone(),
                    json!({"apiVersion": API_VERSION, "kind": QUOTA_KIND, "metadata": {"name": meta.name, "uid": meta.uid}, "status": status}),
                )
            };
            outdated.filter(|_| shared.is_synced()).map(manifest).collect()
        };
        for (name, mut manifest) in manifests {
            drop_nulls(&mut manifest);
            if let Err(error) = shared
                .cluster
                .objects(Kind::SharedQuota, "")
                .patch(&format!("{name}/status"), Patch::Apply(&manifest))
                .await
            {
                tracing::warn!(quota = name, %error, "will try again");
                changed.notify_one();
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// None if it is not this operator's to say, or not yet.
fn status(ledger: &Ledger, object: &QuotaObject) -> Option<QuotaStatus> {
    let (quota, claims) = (object.valid.as_ref().map(|(quota, _)| quota), ledger.claims(&object.meta.name));
    let members = || quota.into_iter().flat_map(|quota| quota.members.keys());
    if !(ledger.scope.is_empty() || members().any(|member| ledger.sees(member)))
        || members().any(|member| ledger.silent.contains(member))
    {
        return None;
    }
    let quota = quota.filter(|_| members().all(|member| ledger.sees(member)));
    let problems: Vec<String> = object.problems.iter().map(ToString::to_string).collect();
    let (abnormal, reason, message) = match quota {
        _ if !problems.is_empty() => (Some("Stalled"), "InvalidSpec", problems.join("; ")),
        None => (
            Some("Stalled"),
            "MembersNotWatched",
            "some members are in namespaces that the operator does not watch".into(),
        ),
        Some(quota) if above_minimums(quota, claims) < Decimal::ZERO => {
            let message = format!(
                "the members' minimums need {} more than there is, and are kept",
                -above_minimums(quota, claims)
            );
            (None, "MinimumsDoNotFit", message)
        }
        Some(quota) if Claim::total_in_use(claims) > quota.available => {
            (None, "Exceeded", "the members' pods use more than there is, so none may grow".into())
        }
        Some(_) => (None, "Shared", "each member has its share".into()),
    };
    let shares = quota.map(|quota| entitlements(quota, claims)).unwrap_or_default();
    let member = |(key, max_replicas): (&str, u32)| {
        let claim = claims.get(key)?;
        Some((
            key.into(),
            MemberStatus {
                max_replicas,
                share: claim.peak(max_replicas).to_string(),
                used: claim.in_use().to_string(),
            },
        ))
    };
    Some(QuotaStatus {
        observed_generation: object.meta.generation,
        conditions: conditions(
            &object.status.conditions,
            (abnormal, reason.into(), message),
            object.meta.generation,
            Timestamp::now(),
        ),
        available: quota.map(|quota| quota.available.to_string()),
        used: quota.map(|_| Claim::total_in_use(claims).to_string()),
        members: shares.into_iter().filter_map(member).collect(),
        stored_spec: object.valid.as_ref().map(|(_, spec)| spec.clone()),
    })
}
