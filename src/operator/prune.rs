//! Removes records that are past their age or count. They outlive their policy, so nothing else would.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::api::ListParams;
use serde::Deserialize;

use super::Shared;
use super::cluster::{Cluster, Reply};
use crate::api::POLICY_LABEL;
use crate::api::kind::Kind;
use crate::api::meta::Labels;

/// Bounds the memory of one pass. Passes repeat until nothing is left to remove.
const MOST_AT_ONCE: usize = 5000;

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

pub async fn run(shared: Arc<Shared>, scope: String, retention: Retention) {
    loop {
        match prune(&shared.cluster, &scope, retention).await {
            Ok(removed) if removed >= MOST_AT_ONCE => continue,
            Ok(_) => {}
            Err(error) => tracing::warn!(%error, "cannot prune records"),
        }
        tokio::time::sleep(retention.interval).await;
    }
}

async fn prune(cluster: &Cluster, scope: &str, retention: Retention) -> Reply<usize> {
    let oldest = Timestamp::now().checked_sub(retention.max_age).unwrap_or(Timestamp::MIN);
    let (mut aged, mut counts) = (Vec::new(), BTreeMap::<(String, String), usize>::new());
    let sort = |mut record: Record| match record.time() {
        Some(time) if time < oldest => aged.extend((aged.len() < MOST_AT_ONCE).then_some(record)),
        _ => {
            *counts
                .entry((record.metadata.namespace, record.metadata.labels.remove(POLICY_LABEL).unwrap_or_default()))
                .or_default() += 1
        }
    };
    cluster.objects(Kind::Record, scope).for_each(ListParams::default().labels(POLICY_LABEL), sort).await?;
    remove(cluster, &aged).await?;

    for ((namespace, policy), _) in counts.into_iter().filter(|(_, count)| *count > retention.max_count) {
        let (mut records, filter) = (Vec::new(), ListParams::default().labels(&format!("{POLICY_LABEL}={policy}")));
        cluster.objects(Kind::Record, &namespace).for_each(filter, |record: Record| records.push(record)).await?;
        records.sort_by_cached_key(|record| (record.time(), record.metadata.name.clone()));
        records.truncate(records.len().saturating_sub(retention.max_count));
        remove(cluster, &records).await?;
    }
    Ok(aged.len())
}

async fn remove(cluster: &Cluster, records: &[Record]) -> Reply<()> {
    for Record { metadata, .. } in records {
        cluster.objects(Kind::Record, &metadata.namespace).delete(&metadata.name, &metadata.uid).await?;
    }
    Ok(())
}
