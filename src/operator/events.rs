//! Events on a policy. kube's `Recorder` merges similar ones and keeps only the first text, so it is not used.

use jiff::Timestamp;
use serde_json::json;

use super::cluster::Cluster;
use super::world::Assignment;
use crate::api::kind::Kind;
use crate::api::{API_VERSION, MANAGER, POLICY_KIND};
use crate::audit::report::Event;
use crate::policy::time::whole_seconds;

const MOST_BYTES: usize = 1024;

/// Best effort: the log, the status and the records hold the same facts.
pub async fn publish(cluster: &Cluster, policy: &Assignment, events: Vec<Event>) {
    let Assignment { namespace, name, uid, .. } = policy;
    for event in events {
        let now = Timestamp::now();
        // A core Event, since `kubectl describe` sorts by its `lastTimestamp`.
        let manifest = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": format!("{name}.{:x}", now.as_nanosecond())},
            "involvedObject": {"apiVersion": API_VERSION, "kind": POLICY_KIND, "namespace": namespace, "name": name, "uid": uid},
            "type": if event.warning { "Warning" } else { "Normal" },
            "reason": event.reason,
            "message": event.message.get(..event.message.floor_char_boundary(MOST_BYTES)),
            "source": {"component": MANAGER},
            "firstTimestamp": whole_seconds(now),
            "lastTimestamp": whole_seconds(now),
            "count": 1,
        });
        if let Err(error) = cluster.objects(Kind::Event, namespace).create(manifest).await {
            tracing::warn!(namespace, policy = name, %error, "cannot write Events");
            return;
        }
    }
}
