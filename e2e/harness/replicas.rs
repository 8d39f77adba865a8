//! Following a workload's `spec.replicas` with a watch, which misses no step.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use futures::{StreamExt, future};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::{WatchStreamExt, watcher};
use tokio::task::JoinHandle;

use super::Kind;
use super::api::Api;
use super::wait::{wait_ok, wait_until};

pub struct ReplicaWatch {
    changes: Arc<Mutex<Vec<(i64, Instant)>>>,
    task: JoinHandle<()>,
}

impl ReplicaWatch {
    /// Returns once it has seen the present count.
    pub fn start(api: &Api, kind: Kind, namespace: &str, name: &str) -> Self {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("apps", "v1", &format!("{kind:?}")));
        let workloads = kube::Api::<DynamicObject>::namespaced_with(api.client.clone(), namespace, &resource);
        let by_name = watcher::Config::default().fields(&format!("metadata.name={name}"));
        let changes = Arc::new(Mutex::new(Vec::new()));
        let seen = changes.clone();
        let task = api.runtime.spawn(watcher(workloads, by_name).default_backoff().applied_objects().for_each(
            move |workload| {
                let mut seen = seen.lock().unwrap();
                if let Some(count) = workload.ok().and_then(|workload| workload.data["spec"]["replicas"].as_i64())
                    && seen.last().is_none_or(|(last, _)| *last != count)
                {
                    seen.push((count, Instant::now()));
                }
                future::ready(())
            },
        ));
        let watch = Self { changes, task };
        wait_until("the watch to start", || !watch.changes().is_empty());
        watch
    }

    /// The count when the watch began and each later one, with the time at which it was seen.
    pub fn changes(&self) -> Vec<(i64, Instant)> {
        self.changes.lock().unwrap().clone()
    }

    pub fn counts(&self) -> Vec<i64> {
        self.changes().into_iter().map(|(count, _)| count).collect()
    }

    /// Waits until the latest count is `replicas`, and returns all counts.
    #[track_caller]
    pub fn wait_for(&self, replicas: i64) -> Vec<i64> {
        wait_ok(&format!("{replicas} replicas"), || match self.counts() {
            counts if counts.last() == Some(&replicas) => Ok(counts),
            counts => Err(format!("saw {counts:?}")),
        })
    }
}

impl Drop for ReplicaWatch {
    fn drop(&mut self) {
        self.task.abort();
    }
}
