//! How long one policy waits while many others have work. Only the API server runs, as in `scale`.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::{ListParams, Patch, PatchParams, WatchEvent, WatchParams};
use serde_json::json;

use super::scale::{start, wait_for_rest};
use super::usage::cpu_time;
use super::{create_all, quantile, repetitions};
use crate::fixtures;
use crate::harness::{Cluster, ClusterOptions, Kind, Scenario};
use crate::support::{named_policy, one_off, yaml};

fn without_controllers(name: &str, gateways: usize) -> Scenario {
    let s = Scenario::on(&Cluster::start(ClusterOptions::default()), name);
    s.cluster.stop_controllers();
    create_all(&s, Kind::Deployment, (0..gateways).map(|n| yaml(&fixtures::deployment(&format!("g{n}"), 1))));
    s
}

fn create_policies(s: &Scenario, numbers: std::ops::Range<usize>, sections: &str) {
    let policy =
        |n| named_policy(&format!("g{n}"), &format!("targetRef: {{kind: Deployment, name: g{n}}}\n{sections}"));
    create_all(s, Kind::Policy, numbers.map(|n| yaml(&policy(n))));
}

#[test]
#[ignore = "a benchmark"]
fn one_edit_in_a_quota_of_many_members() {
    const MEMBERS: usize = 250;
    let s = without_controllers("bench-members", MEMBERS + 1);
    let members: Vec<_> = (0..MEMBERS).map(|n| json!({"namespace": s.namespace, "name": format!("g{n}")})).collect();
    let quota = json!({
        "apiVersion": "gatescale.dev/v1alpha1", "kind": "DownstreamQuota", "metadata": {"name": "db"},
        "spec": {"limit": 20 * MEMBERS, "members": members},
    });
    create_all(&s, Kind::DownstreamQuota, [quota].into_iter());
    create_policies(&s, 0..MEMBERS, "quotas: [{name: db, shared: db, perReplica: 1}]");
    create_policies(&s, MEMBERS..MEMBERS + 1, "");
    let (operator, outsider) = (start(&s), format!("g{MEMBERS}"));
    wait_for_rest(&operator);

    let (mut costs, mut waits) = (Vec::new(), Vec::new());
    for round in 0..repetitions(5) {
        let before = cpu_time(&operator);
        s.patch(Kind::Policy, &format!("g{round}"), json!({"spec": {"bounds": {"maxReplicas": 5}}}));
        let began = Instant::now();
        s.patch(Kind::Policy, &outsider, json!({"spec": {"bounds": {"maxReplicas": 30 + round}}}));
        while s.spec_of(Kind::Hpa, &outsider)["maxReplicas"] != 30 + round {
            assert!(began.elapsed() < Duration::from_secs(90), "the edit was not applied");
            std::thread::sleep(Duration::from_millis(5));
        }
        waits.push(began.elapsed());
        wait_for_rest(&operator);
        costs.push(cpu_time(&operator) - before);
    }
    for (what, times) in [("the operator's CPU", costs), ("an edit of a policy outside it takes", waits)] {
        let [median, most] = [0.5, 1.0].map(|share| quantile(&times, share));
        println!("one of {MEMBERS} members is edited; {what}: median {median:.0?}, at most {most:.0?}");
    }
}

#[test]
#[ignore = "a benchmark"]
fn many_schedules_open_at_once() {
    const POLICIES: usize = 300;
    let s = without_controllers("bench-schedules", POLICIES);
    let schedule = one_off("peak", 45, 3600, "minReplicas: 3");
    let opens: jiff::Timestamp =
        yaml::<serde_json::Value>(&schedule)["schedules"][0]["from"].as_str().unwrap().parse().unwrap();
    create_policies(&s, 0..POLICIES, &schedule);
    let operator = start(&s);
    wait_for_rest(&operator);
    assert!(jiff::Timestamp::now() < opens, "the schedules opened before the operator was at rest");

    let api = s.cluster.api();
    let targets = kube::Api::<Deployment>::namespaced(api.client.clone(), &s.namespace);
    api.runtime.block_on(async {
        let version = targets.list(&ListParams::default().limit(1)).await.unwrap().metadata.resource_version.unwrap();
        let events = targets.watch(&WatchParams::default(), &version).await.unwrap();
        let scaled = events.try_filter(|event| std::future::ready(matches!(event, WatchEvent::Modified(_))));
        assert_eq!(scaled.take(POLICIES).try_collect::<Vec<_>>().await.unwrap().len(), POLICIES);
    });
    let took = jiff::Timestamp::now().duration_since(opens).as_secs_f64();
    wait_for_rest(&operator);
    drop(operator);

    // The same two writes for each, eight at a time.
    let began = Instant::now();
    let raise = async |number| {
        let (name, params) = (format!("g{number}"), PatchParams::default());
        let floor = Patch::Merge(json!({"spec": {"minReplicas": 4}}));
        api.client
            .request_text(Kind::Hpa.collection(&s.namespace).patch(&name, &params, &floor).unwrap())
            .await
            .unwrap();
        targets.patch_scale(&name, &params, &Patch::Merge(json!({"spec": {"replicas": 4}}))).await.unwrap();
    };
    api.runtime.block_on(futures::stream::iter(0..POLICIES).for_each_concurrent(8, raise));
    let plain = began.elapsed().as_secs_f64();
    println!(
        "{POLICIES} schedules open: the last count after {took:.1} s, {:.2} times a plain client's {plain:.1} s",
        took / plain
    );
}
