//! Node objects with no machines behind them.

use serde_json::json;

use super::api::{Api, Kind};

/// Makes `node-a1` to `node-c2`: two nodes in each of three zones.
pub fn create(api: &Api) {
    let room = json!({"cpu": "10000", "memory": "100Ti", "ephemeral-storage": "100Ti", "pods": "10000"});
    for zone in ["a", "b", "c"] {
        for number in 1..=2 {
            let name = format!("node-{zone}{number}");
            let labels = json!({"topology.kubernetes.io/zone": zone, "kubernetes.io/hostname": name, "kubernetes.io/os": "linux"});
            let node = json!({
                "metadata": {"name": name, "labels": labels},
                "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
            });
            api.create(Kind::Node, "", &node).expect("create a node");
        }
    }
}
