//! Memory, connections, start-up time and latency with many policies. `GATESCALE_BENCH_POLICIES` lists the sizes.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use kube::api::{ListParams, WatchEvent, WatchParams};
use serde_json::{Value, json};

use super::usage::{cpu_time, peak_mib, resident_mib, sockets};
use super::{create_all, quantile};
use crate::harness::operator::Launch;
use crate::harness::process::Process;
use crate::harness::{Cluster, ClusterOptions, Kind, Scenario};
use crate::support::{Seeded, named_policy, yaml};

const EDITS: u64 = 200;
const SECTIONS: &str = "spread: {}\ndrain: {}\ncapacity: {perReplica: {requestsPerSecond: 2000}}\nbehavior: {}\n\
                        schedules: [{name: peak, start: '08:00', end: '20:00', timeZone: Europe/Berlin, holdScaleDown: true}]";

/// The APISIX fixture under another name.
fn gateway(number: usize) -> Value {
    let manifest = crate::fixtures::GATEWAY.replace("name: apisix", &format!("name: g{number}"));
    yaml(&manifest.replace("instance: apisix", &format!("instance: g{number}")))
}

pub fn add_gateways(s: &Scenario, numbers: std::ops::Range<usize>) {
    create_all(s, Kind::Deployment, numbers.clone().map(gateway));
    let policy =
        |n| yaml(&named_policy(&format!("g{n}"), &format!("targetRef: {{kind: Deployment, name: g{n}}}\n{SECTIONS}")));
    create_all(s, Kind::Policy, numbers.map(policy));
}

pub fn start(s: &Scenario) -> Process {
    let operator = s.launch(Launch { args: &["run", "--leader-elect", "--listen=127.0.0.1:0"], ..Launch::default() });
    s.wait_until("a full cache", || operator.log().contains("watching"));
    operator
}

/// Returns once the operator has used next to no CPU for two seconds.
pub fn wait_for_rest(operator: &Process) {
    let deadline = Instant::now() + Duration::from_secs(1200);
    loop {
        let before = cpu_time(operator);
        std::thread::sleep(Duration::from_secs(2));
        if cpu_time(operator) - before <= Duration::from_millis(10) {
            return;
        }
        assert!(Instant::now() < deadline, "the operator never came to rest");
    }
}

fn report(what: &str, operator: &Process) {
    println!(
        "{what}: {:.1} MiB resident, {:.1} at the peak, {:.2?} of CPU, {} sockets",
        resident_mib(operator),
        peak_mib(operator),
        cpu_time(operator),
        sockets(operator)
    );
}

/// From sending an edit to seeing its HPA on a watch.
fn edit_latencies(s: &Scenario, policies: usize, round: u64) -> Vec<Duration> {
    let (api, mut random) = (s.cluster.api(), Seeded(1));
    let hpas = kube::Api::<HorizontalPodAutoscaler>::namespaced(api.client.clone(), &s.namespace);
    let version =
        api.runtime.block_on(hpas.list(&ListParams::default().limit(1))).unwrap().metadata.resource_version.unwrap();
    let mut events = api.runtime.block_on(hpas.watch(&WatchParams::default(), &version)).unwrap().boxed();
    let mut edit = |most: u64| {
        let began = Instant::now();
        s.patch(
            Kind::Policy,
            &format!("g{}", random.below(policies as u64)),
            json!({"spec": {"bounds": {"maxReplicas": most}}}),
        );
        let is_done = |event| matches!(event, WatchEvent::Modified(HorizontalPodAutoscaler { spec, .. }) if json!(spec)["maxReplicas"] == most);
        while !is_done(api.runtime.block_on(events.try_next()).unwrap().unwrap()) {}
        began.elapsed()
    };
    // No maximum comes twice, since a repeated edit would change nothing.
    (0..EDITS).map(|number| edit(100 + round * EDITS + number)).collect()
}

#[test]
#[ignore = "a benchmark"]
fn many_policies() {
    // Two cores cannot also bear pods and HPA syncs for so many gateways, so only the API server is at work.
    let cluster = Cluster::start(ClusterOptions::default());
    let s = Scenario::on(&cluster, "bench-scale");
    cluster.stop_controllers();
    let mut operator = start(&s);
    wait_for_rest(&operator);
    report("no policies", &operator);

    let sizes = std::env::var("GATESCALE_BENCH_POLICIES").unwrap_or("1000,10000".into());
    let mut made = 0;
    for (round, size) in (0..).zip(sizes.split(',').map(|size| size.parse::<usize>().unwrap())) {
        operator.terminate();
        add_gateways(&s, made..size);
        let began = Instant::now();
        operator = start(&s);
        wait_for_rest(&operator);
        report(&format!("{size} policies, {} of them new, settled in {:.0?}", size - made, began.elapsed()), &operator);
        let ready = s.kubectl(&["get", "gsp", "--no-headers"]).lines().filter(|line| line.contains("Enforced")).count();
        assert_eq!(ready, size);

        operator.terminate();
        let writes = s.operator_writes().len();
        operator = start(&s);
        wait_for_rest(&operator);
        report(
            &format!("{size} policies, after a restart with {} writes", s.operator_writes().len() - writes),
            &operator,
        );
        let times = edit_latencies(&s, size, round);
        println!(
            "{size} policies, edit to HPA: median {:.0?}, p99 {:.0?} of {EDITS}",
            quantile(&times, 0.5),
            quantile(&times, 0.99)
        );

        if made == 0 {
            // Each of these needs its target's pods.
            let set_quotas = |quotas: Value| {
                (0..size)
                    .for_each(|n| drop(s.patch(Kind::Policy, &format!("g{n}"), json!({"spec": {"quotas": quotas}}))))
            };
            set_quotas(json!([{"name": "db", "limit": 4000, "perReplica": 1}]));
            wait_for_rest(&operator);
            report(&format!("{size} policies with a quota each"), &operator);
            operator.terminate();
            operator = start(&s);
            wait_for_rest(&operator);
            report(&format!("{size} policies with a quota each, after a restart"), &operator);
            set_quotas(Value::Null);
            operator.terminate();
            operator = start(&s);
            wait_for_rest(&operator);
            report("before 10,000 unrelated pods", &operator);
            let pod = |n| json!({"metadata": {"name": format!("p{n}")}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
            create_all(&s, Kind::Pod, (0..10_000).map(pod));
            report("after them", &operator);
        }
        made = size;
    }
}
