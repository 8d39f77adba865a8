//! One target's pods, watched only while its policy needs them, so that unrelated pods cost nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use kube::runtime::watcher::Event;
use tokio::sync::{Notify, watch};

use super::cluster::Cluster;
use super::{Shared, Task};
use crate::api::kind::Kind;
use crate::api::pod::Pod;
use crate::api::workload::Workload;
use crate::plan::objects::template::ZONE_KEY;
use crate::signals::Pods;

pub struct PodWatch {
    pub pods: Pods,
    pub started: tokio::time::Instant,
    _task: Task,
}

impl PodWatch {
    pub(super) fn start(shared: &Shared, target: &Workload, wake: Arc<Notify>) -> Self {
        let mut events = super::watch::events(shared, Kind::Pod, &target.meta.namespace, &target.pod_selector());
        let (sender, pods) = watch::channel(None::<BTreeMap<String, Pod>>);
        let task = Task::spawn(async move {
            let mut listed = BTreeMap::new();
            while let Some(event) = events.next().await {
                let changed = sender.send_if_modified(|pods| match (event, pods) {
                    (Event::Init, _) => {
                        listed.clear();
                        false
                    }
                    (Event::InitApply(object), _) => {
                        let pod = Pod::read(&object);
                        listed.insert(pod.name.clone(), pod);
                        false
                    }
                    (Event::InitDone, pods) => {
                        *pods = Some(std::mem::take(&mut listed));
                        true
                    }
                    (Event::Apply(object), Some(pods)) => {
                        let pod = Pod::read(&object);
                        pods.insert(pod.name.clone(), pod.clone()) != Some(pod)
                    }
                    (Event::Delete(object), Some(pods)) => pods.remove(&Pod::read(&object).name).is_some(),
                    (_, None) => false,
                });
                if changed {
                    wake.notify_one();
                }
            }
        });
        Self { pods, started: tokio::time::Instant::now(), _task: task }
    }

    pub fn current(&self) -> Option<Vec<Pod>> {
        self.pods.borrow().as_ref().map(|pods| pods.values().cloned().collect())
    }
}

/// The zones of the nodes that some pods are on. A node's zone does not change, so each is asked for once.
#[derive(Default)]
pub struct Zones(BTreeMap<String, Option<String>>);

impl Zones {
    pub async fn of(&mut self, cluster: &Cluster, pods: &[Pod]) -> BTreeMap<String, String> {
        let mut known = std::mem::take(&mut self.0);
        for node in pods.iter().filter_map(|pod| pod.node.as_ref()) {
            if self.0.contains_key(node) {
                continue;
            }
            let zone = match known.remove(node) {
                Some(zone) => zone,
                None => match cluster.objects(Kind::Node, "").get(node).await {
                    Ok(found) => found.and_then(|node| node.metadata.labels?.remove(ZONE_KEY)),
                    Err(error) if error.code == Some(403) => None,
                    Err(_) => break,
                },
            };
            self.0.insert(node.clone(), zone);
        }
        self.0.iter().filter_map(|(node, zone)| Some((node.clone(), zone.clone()?))).collect()
    }
}
