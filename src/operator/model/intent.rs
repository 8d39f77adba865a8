//! What people have asked for at one moment: a quota, three gateways that share it, and their load.

use serde_json::{Value, json};

use super::controllers::TARGET;
use super::store::{DEPLOYMENTS, Key, POLICIES, QUOTAS, Store};

/// The namespace and name of each gateway, and of its policy.
pub const NAMES: [(&str, &str); 3] = [("east", "a"), ("east", "b"), ("west", "c")];
const QUOTA: &str = "db";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Intent {
    pub has_quota: bool,
    pub limit: u32,
    pub members: [Member; 3],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member {
    pub has_target: bool,
    pub has_policy: bool,
    pub least: u32,
    pub most: u32,
    pub per_replica: u32,
    /// Its `overlap` is `Full`, and not `None`.
    pub overlaps: bool,
    pub is_listed: bool,
    pub guaranteed: u32,
    pub weight: u32,
    /// In replicas.
    pub load: u32,
}

impl Member {
    /// The most pods that a rollout of so many replicas has.
    pub fn peak(&self, replicas: u32) -> u32 {
        if self.overlaps { 2 * replicas } else { replicas }
    }

    /// The replicas that it needs, and that nobody may take.
    pub fn entitled(&self) -> u32 {
        let affordable = self.guaranteed / (self.per_replica * self.peak(1));
        let is_member = self.has_target && self.has_policy && self.is_listed;
        if is_member { affordable.min(self.most).min(self.load) } else { 0 }
    }
}

pub fn quota_key() -> Key {
    Key::new(QUOTAS, "", QUOTA)
}

pub fn key(resource: &str, member: usize) -> Key {
    let (namespace, name) = NAMES[member];
    Key::new(resource, namespace, name)
}

impl Intent {
    /// Whether the quota admits every policy.
    fn admits_all(&self) -> bool {
        self.has_quota && self.members.iter().all(|member| member.is_listed || !member.has_policy)
    }

    /// Whether the shares follow from it alone. A member that is refused or does not fit keeps what it happened to have.
    pub fn decides_shares(&self) -> bool {
        let reserved = |member: &Member| member.guaranteed.max(member.peak(member.least) * member.per_replica);
        self.admits_all() && self.members.iter().map(reserved).sum::<u32>() <= self.limit
    }

    /// Brings the objects in line, as `kubectl apply --prune` would.
    pub fn deploy(&self, store: &mut Store) {
        let listed = self.members.iter().zip(NAMES).filter(|(member, _)| member.is_listed);
        let members = listed.map(|(member, (namespace, name))| {
            json!({"namespace": namespace, "name": name, "guaranteed": member.guaranteed, "weight": member.weight})
        });
        let spec = json!({"limit": self.limit, "members": members.collect::<Vec<_>>()});
        set(store, &quota_key(), "DownstreamQuota", self.has_quota.then_some(spec));
        for (index, (member, (_, name))) in self.members.iter().zip(NAMES).enumerate() {
            let target = key(DEPLOYMENTS, index);
            if !member.has_target {
                store.remove(&target, false);
            } else if store.get(&target).is_none() {
                store.put(&target, deployment(name), false);
            }
            set(store, &key(POLICIES, index), "GatewayScalingPolicy", member.has_policy.then(|| policy(member, name)));
        }
    }
}

fn set(store: &mut Store, key: &Key, kind: &str, spec: Option<Value>) {
    match (spec, store.get(key)) {
        (None, _) => store.remove(key, false),
        (Some(spec), Some(_)) => store.merge(key, &json!({"spec": spec})),
        (Some(spec), None) => {
            store.put(key, json!({"apiVersion": "gatescale.dev/v1alpha1", "kind": kind, "spec": spec}), false);
        }
    }
}

fn deployment(name: &str) -> Value {
    let labels = json!({"app": name});
    let container = json!({
        "name": "proxy", "image": "proxy",
        "resources": {"requests": {"cpu": "100m"}}, "readinessProbe": {"httpGet": {"port": 8080}},
    });
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "spec": {
            "replicas": 1, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    })
}

fn policy(member: &Member, name: &str) -> Value {
    let at_once =
        json!({"stabilizationWindowSeconds": 0, "policies": [{"type": "Pods", "value": 100, "periodSeconds": 1}]});
    let overlap = if member.overlaps { "Full" } else { "None" };
    json!({
        "targetRef": {"kind": "Deployment", "name": name},
        "bounds": {"minReplicas": member.least, "maxReplicas": member.most},
        "metrics": [{"name": "backlog", "external": {"metric": "queue"}, "target": TARGET}],
        "behavior": {"scaleUp": at_once, "scaleDown": at_once},
        "quotas": [{"name": "db", "shared": QUOTA, "perReplica": member.per_replica, "overlap": overlap}],
    })
}
