//! Kubernetes without gatescale: the baselines that it is compared with, which also prove the harness.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::fixtures;
use crate::harness::api::{has_condition, name_of};
use crate::harness::{Cluster, ClusterOptions, Kind, Scenario};

fn apply_hpa(s: &Scenario, metrics: Value, scale_down: Value) {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec =
        json!({"scaleTargetRef": target, "maxReplicas": 20, "metrics": metrics, "behavior": {"scaleDown": scale_down}});
    let hpa = json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": spec,
    });
    s.apply(&hpa.to_string());
}

fn ten_each(name: &str) -> Value {
    json!({"metric": {"name": name}, "target": {"type": "AverageValue", "averageValue": "10"}})
}

#[test]
fn a_plain_hpa_drops_at_once_when_its_maximum_is_lowered() {
    let s = Scenario::new("plain-drop");
    s.set_metric("queue", 90);
    s.apply(&fixtures::deployment("web", 9));
    let replicas = s.watch_replicas("web");
    let gently =
        json!({"stabilizationWindowSeconds": 300, "policies": [{"type": "Percent", "value": 25, "periodSeconds": 60}]});
    apply_hpa(&s, json!([{"type": "External", "external": ten_each("queue")}]), gently);
    s.wait_hpa_syncs(2);

    s.patch(Kind::Hpa, "web", json!({"spec": {"maxReplicas": 3}}));

    assert_eq!(replicas.wait_for(3), [9, 3]);
}

#[test]
fn each_kind_of_metric_moves_a_plain_hpa() {
    let s = Scenario::new("plain-metrics");
    s.set_metrics(&[("requests", "1"), ("queue", "1"), ("hits", "1"), ("cpu", "1m")]);
    s.apply(&fixtures::deployment("web", 1));
    s.wait_ready("web", 1);
    let replicas = s.watch_replicas("web");
    let mut object = ten_each("hits");
    object["describedObject"] = json!({"apiVersion": "v1", "kind": "Service", "name": "web"});
    let metrics = json!([
        {"type": "Pods", "pods": ten_each("requests")},
        {"type": "External", "external": ten_each("queue")},
        {"type": "Object", "object": object},
        {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}},
    ]);
    apply_hpa(&s, metrics, json!({"stabilizationWindowSeconds": 0}));

    s.set_total("requests", 20);
    s.wait_ready("web", 2);
    s.set_metric("queue", 30);
    s.wait_ready("web", 3);
    s.set_metric("hits", 40);
    s.wait_ready("web", 4);
    s.wait_hpa_syncs(2);
    assert_eq!(replicas.wait_for(4), [1, 2, 3, 4]);

    // Every pod stays over its target however many there are, so the count climbs to the maximum.
    s.patch(Kind::Hpa, "web", json!({"spec": {"maxReplicas": 5}}));
    s.set_metric("cpu", "200m");
    s.wait_replicas("web", 5);

    s.remove_metric("queue");
    s.wait_until("the outage to be reported", || {
        s.list(Kind::Event).iter().any(|event| event["message"].to_string().contains("has no value for queue"))
    });
}

#[test]
fn simulated_pods_start_and_drain_as_told() {
    let s = Scenario::new("plain-pods");
    s.set_never_ready(true);
    s.apply(fixtures::GATEWAY);
    let pod = s.wait("a Running pod", || s.list(Kind::Pod).into_iter().find(|p| p["status"]["phase"] == "Running"));
    assert!(!has_condition(&pod, "Ready"));
    s.set_never_ready(false);
    s.wait_ready("apisix", 1);

    let (delay, start) = (Duration::from_secs(1), Instant::now());
    s.set_startup_delay(delay);
    s.kubectl(&["scale", "deployment/apisix", "--replicas=3"]);
    s.wait_ready("apisix", 3);
    assert!(start.elapsed() >= delay);
    let address = |pod: &Value| pod["status"]["podIP"].as_str()?.parse::<Ipv4Addr>().ok();
    let addresses: HashSet<_> = s.list(Kind::Pod).iter().filter_map(address).filter(Ipv4Addr::is_loopback).collect();
    assert_eq!(addresses.len(), 3);

    s.set_drain_time(Duration::from_secs(3600));
    s.evict(name_of(&pod)).unwrap();
    s.wait_until("a Ready replacement beside the draining pod", || {
        s.list(Kind::Pod).iter().filter(|pod| has_condition(pod, "Ready")).count() == 4
    });
    s.set_drain_time(Duration::ZERO);
    s.wait_until("the pod to go", || s.get(Kind::Pod, name_of(&pod)).is_none());
}

#[test]
fn a_private_cluster_survives_a_restart_and_leaves_nothing_behind() {
    let cluster = Cluster::start(ClusterOptions { install: false, ..ClusterOptions::default() });
    let folder = cluster.sandbox().path("");
    let s = Scenario::on(&cluster, "plain-restart");
    s.apply(&fixtures::deployment("web", 1));

    cluster.restart_api_server();
    s.patch(Kind::Deployment, "web", json!({"spec": {"replicas": 2}}));
    s.wait_ready("web", 2);

    drop((s, cluster));
    assert!(!folder.exists());
}
