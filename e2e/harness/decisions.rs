//! A witness to the decisions that the HPA controller publishes. Each is in one version of the HPA's status.

use std::sync::{Arc, Mutex};

use futures::{StreamExt, future};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::Scenario;

pub struct Decisions {
    statuses: Arc<Mutex<Vec<Value>>>,
    task: JoinHandle<()>,
}

impl Scenario {
    /// The namespace must have one HPA.
    pub fn watch_decisions(&self) -> Decisions {
        let (api, statuses) = (self.cluster.api(), Arc::<Mutex<Vec<Value>>>::default());
        let hpas = kube::Api::<HorizontalPodAutoscaler>::namespaced(api.client.clone(), &self.namespace);
        let seen = statuses.clone();
        let versions = watcher(hpas, watcher::Config::default()).default_backoff().applied_objects();
        let task = api.runtime.spawn(versions.for_each(move |hpa| {
            seen.lock().unwrap().extend(hpa.ok().map(|hpa| json!(hpa.status)));
            future::ready(())
        }));
        self.wait_until("the watch to start", || !statuses.lock().unwrap().is_empty());
        Decisions { statuses, task }
    }
}

impl Decisions {
    /// Each as `3->5`.
    pub fn published(&self) -> Vec<String> {
        let mut statuses = self.statuses.lock().unwrap().clone();
        statuses.dedup();
        let decisions = statuses.iter().filter(|status| status["conditions"].to_string().contains("SucceededRescale"));
        decisions.map(|status| format!("{}->{}", status["currentReplicas"], status["desiredReplicas"])).collect()
    }
}

impl Drop for Decisions {
    fn drop(&mut self) {
        self.task.abort();
    }
}
