//! Removes records and notes that are past their age or count. They outlive their policy, so nothing else would.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::api::ListParams;
use serde::Deserialize;

use crate::api::POLICY_LABEL;
use crate::api::kind::Kind;
use crate::api::meta::Labels;
use crate::operator::cluster::{Cluster, Reply};
use crate::operator::context::Context;

/// Bounds the memory of one pass. Passes repeat until nothing is left to remove.
const MOST_AT_ONCE: usize = 5000;
/// More deletes in a row with no answer mean that the server is down.
const MOST_UNANSWERED: u32 = 5;

#[derive(Clone, Copy)]
pub struct Retention {
    pub max_age: Duration,
    /// For each policy name.
    pub max_count: usize,
    pub interval: Duration,
}

#[derive(Deserialize)]
struct Record {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Deserialize)]
struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    labels: Labels,
}

#[derive(Deserialize)]
struct Spec {
    time: String,
}

impl Record {
    fn time(&self) -> Option<Timestamp> {
        self.spec.time.parse().ok()
    }
}

pub async fn run(context: Arc<Context>, scope: String, retention: Retention) {
    loop {
        for kind in [Kind::Record, Kind::Note] {
            let mut refused = HashSet::new();
            loop {
                match prune(&context, kind, &scope, retention, &mut refused).await {
                    Ok(true) => continue,
                    Ok(false) => {}
                    Err(error) if kind == Kind::Note && error.code == Some(404) => {}
                    Err(error) => tracing::warn!(namespace = scope, %kind, %error, "cannot prune records"),
                }
                break;
            }
        }
        tokio::time::sleep(retention.interval).await;
    }
}

/// One pass. Gives whether another has more to do. `refused` holds the uids of those that could not be removed.
async fn prune(
    context: &Context,
    kind: Kind,
    scope: &str,
    retention: Retention,
    refused: &mut HashSet<String>,
) -> Reply<bool> {
    let cluster = &context.cluster;
    let oldest = context.clock.now().checked_sub(retention.max_age).unwrap_or(Timestamp::MIN);
    let (mut aged, mut counts) = (Vec::new(), BTreeMap::<(String, String), usize>::new());
    let sort = |record: Record| match record.time() {
        Some(time) if time < oldest => {
            let is_taken = aged.len() < MOST_AT_ONCE && !refused.contains(&record.metadata.uid);
            aged.extend(is_taken.then_some(record));
        }
        _ => {
            *counts
                .entry((
                    record.metadata.namespace,
                    record.metadata.labels.get(POLICY_LABEL).cloned().unwrap_or_default(),
                ))
                .or_default() += 1
        }
    };
    cluster.objects(kind, scope).for_each(ListParams::default().labels(POLICY_LABEL), sort).await?;
    remove(cluster, kind, &aged, refused).await?;

    for ((namespace, policy), _) in counts.into_iter().filter(|(_, count)| *count > retention.max_count) {
        let (mut records, filter) = (Vec::new(), ListParams::default().labels(&format!("{POLICY_LABEL}={policy}")));
        cluster.objects(kind, &namespace).for_each(filter, |record: Record| records.push(record)).await?;
        records.sort_by_cached_key(|record| (record.time(), record.metadata.name.clone()));
        records.truncate(records.len().saturating_sub(retention.max_count));
        remove(cluster, kind, &records, refused).await?;
    }
    Ok(aged.len() >= MOST_AT_ONCE)
}

/// One that is refused holds up no other.
async fn remove(cluster: &Cluster, kind: Kind, records: &[Record], refused: &mut HashSet<String>) -> Reply<()> {
    let (mut first_refusal, mut unanswered) = (None, 0);
    for Record { metadata: Metadata { namespace, name, uid, .. }, .. } in records {
        let deleted = cluster.objects(kind, namespace).delete(name, uid).await;
        unanswered = if deleted.as_ref().is_err_and(|error| error.code.is_none()) { unanswered + 1 } else { 0 };
        match deleted {
            Err(error) if unanswered > MOST_UNANSWERED || !error.retry_after.is_zero() => return Err(error),
            Err(error) => {
                refused.insert(uid.clone());
                first_refusal.get_or_insert((namespace, name, error));
            }
            Ok(()) => {}
        }
    }
    if let Some((namespace, record, error)) = first_refusal {
        tracing::warn!(namespace, record, %error, refused = refused.len(), "cannot prune some records");
    }
    Ok(())
}
