//! The time from a step in the load on real Traefik to the first new replica count, for us and for two plain HPAs.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use axum::body::{Body, to_bytes};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};

use super::{quantile, repetitions};
use crate::fixtures;
use crate::harness::operator::Launch;
use crate::harness::pages::PORT;
use crate::harness::replicas::ReplicaWatch;
use crate::harness::traefik::{Backend, Client, Traefik, route};
use crate::harness::wait::wait_until;
use crate::harness::{Cluster, ClusterOptions, Kind, Scenario};
use crate::prometheus::{first_pod_ip, prometheus};
use crate::support::{policy, yaml};

/// Of the HPA's sync and of Prometheus' scrape.
const PERIOD: Duration = Duration::from_secs(15);
/// 16 steps in 15 s also fall evenly over the operator's own period of 1 s.
const LANES: u32 = 16;
/// Prometheus finds its targets in 5 s, scrapes each within a period, and then needs a full minute of samples.
const WARM_UP: Duration = Duration::from_secs(80);
const LONGEST_LOAD: Duration = Duration::from_secs(300);

// In requests a second.
const TARGET: u32 = 10;
const CALM: u32 = 8;
const BUSY: u32 = 24;

/// Each one's Deployment, and its name in the report. A plain HPA's metric has the name of its Deployment.
const SCALERS: [(&str, &str); 3] =
    [("web", "gatescale, scrape: {}"), ("direct", "HPA, a metric with no lag"), ("relayed", "HPA, through Prometheus")];

/// One Traefik under load, and a Deployment of one replica for each scaler that follows that load.
struct Lane {
    s: Scenario,
    ip: Ipv4Addr,
    load: Arc<Load>,
    watches: [ReplicaWatch; 3],
    _traefik: Traefik,
}

#[derive(Default)]
struct Load {
    per_second: AtomicU32,
    sent: AtomicU32,
    failed: AtomicU32,
}

impl Load {
    async fn send(self: Arc<Self>, address: SocketAddr) {
        let (client, start) = (Client::keep_alive(), Instant::now());
        let mut due = start;
        while start.elapsed() < LONGEST_LOAD {
            let has_failed = client.get(address, "/").await != Ok(200);
            self.sent.fetch_add(1, Ordering::Relaxed);
            self.failed.fetch_add(has_failed.into(), Ordering::Relaxed);
            due += Duration::from_secs(1) / self.per_second.load(Ordering::Relaxed);
            tokio::time::sleep_until(due.into()).await;
        }
    }
}

impl Lane {
    fn start(cluster: &Cluster, backend: &Backend) -> Self {
        let s = Scenario::on(cluster, "lane");
        let deploy = |name| {
            s.cluster.api().create(Kind::Deployment, &s.namespace, &yaml(&fixtures::deployment(name, 1))).unwrap();
            s.wait_ready(name, 1);
        };
        deploy("web");
        let ip = first_pod_ip(&s);
        SCALERS[1..].iter().for_each(|(name, _)| deploy(name));
        // New pods have no Traefik, so they stay as if starting. A scale-in removes such pods first.
        s.set_never_ready(true);

        let page = [&format!("--entryPoints.metrics.address={ip}:{PORT}"), "--metrics.prometheus.entryPoint=metrics"];
        let traefik = Traefik::start(cluster.sandbox(), ip, &[&route(backend.address, None)], &page);
        let (watches, address) = (SCALERS.map(|(name, _)| s.watch_replicas(name)), traefik.address);
        let lane = Self { s, ip, load: Arc::default(), watches, _traefik: traefik };
        lane.offer(CALM);
        backend.runtime.spawn(lane.load.clone().send(address));
        lane
    }

    fn offer(&self, per_second: u32) {
        self.load.per_second.store(per_second, Ordering::Relaxed);
        self.s.set_metric("direct", per_second);
    }

    fn create(&self, kind: Kind, object: &Value) {
        self.s.cluster.api().create(kind, &self.s.namespace, object).unwrap();
    }

    /// Returns when the load stepped.
    fn step_at(&self, time: Instant) -> Instant {
        thread::sleep(time.saturating_duration_since(Instant::now()));
        assert!(self.watches.iter().all(|watch| watch.counts() == [1]), "a count moved before the step");
        let now = Instant::now();
        self.offer(BUSY);
        now
    }

    fn first_write(&self, scaler: usize) -> Option<Instant> {
        self.watches[scaler].changes().get(1).map(|(_, time)| *time)
    }
}

/// All that bears on the way up is at its default.
fn our_policy() -> Value {
    yaml(&policy(&format!(
        "profile: Traefik
capacity: {{perReplica: {{requestsPerSecond: {TARGET}}}, targetPercent: 100}}
bounds: {{minReplicas: 1, maxReplicas: 10}}
metrics: [{{name: rps, scrape: {{}}, dimension: requestsPerSecond}}]
behavior: {{scaleDown: {{stabilizationWindowSeconds: 5, policies: [{{type: Percent, value: 100, periodSeconds: 1}}]}}}}"
    )))
}

fn plain_hpa(name: &str) -> Value {
    let source = json!({"metric": {"name": name}, "target": {"type": "AverageValue", "averageValue": TARGET}});
    json!({
        "metadata": {"name": name},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            "maxReplicas": 10,
            "metrics": [{"type": "External", "external": source}],
        },
    })
}

/// Does a metrics adapter's work: what Prometheus answers becomes each lane's metric `relayed`.
struct Adapter {
    url: String,
    client: legacy::Client<HttpConnector, Body>,
}

impl Adapter {
    fn config(lanes: &[Lane]) -> String {
        let target =
            |lane: &Lane| json!({"targets": [format!("{}:{PORT}", lane.ip)], "labels": {"lane": lane.s.namespace}});
        let job = json!({"job_name": "traefik", "static_configs": Vec::from_iter(lanes.iter().map(target))});
        json!({"global": {"scrape_interval": format!("{}s", PERIOD.as_secs())}, "scrape_configs": [job]}).to_string()
    }

    fn new(address: &str) -> Self {
        let query = r#"sum by (lane) (rate(traefik_entrypoint_requests_total{entrypoint="web"}[1m]))"#;
        let query: String = form_urlencoded::byte_serialize(query.as_bytes()).collect();
        Self {
            url: format!("http://{address}/api/v1/query?query={query}"),
            client: legacy::Client::builder(TokioExecutor::new()).build_http(),
        }
    }

    /// Relays ten times a second until `is_done`.
    #[track_caller]
    fn relay_until(&self, cluster: &Cluster, lanes: &[Lane], description: &str, is_done: impl Fn() -> bool) {
        wait_until(description, || {
            let ask = async {
                let reply = self.client.get(self.url.parse().unwrap()).await.unwrap();
                to_bytes(Body::new(reply.into_body()), 1 << 20).await.unwrap()
            };
            let body = cluster.api().runtime.block_on(async { tokio::time::timeout(PERIOD, ask).await.unwrap() });
            let reply: Value = serde_json::from_slice(&body).unwrap();
            for series in reply["data"]["result"].as_array().expect("a vector") {
                let lane = lanes.iter().find(|lane| series["metric"]["lane"] == lane.s.namespace).unwrap();
                let rate: f64 = series["value"][1].as_str().unwrap().parse().unwrap();
                lane.s.set_metric("relayed", format!("{:.0}m", rate * 1000.0));
            }
            is_done()
        });
    }
}

#[test]
#[ignore = "a benchmark"]
fn from_a_load_step_to_the_write_to_scale() {
    let cluster = Cluster::start(ClusterOptions { hpa_sync: PERIOD, ..ClusterOptions::default() });
    let (backend, count) = (Backend::start(Ipv4Addr::LOCALHOST), repetitions(LANES));
    let lanes: Vec<Lane> = (0..count).map(|_| Lane::start(&cluster, &backend)).collect();
    let address = format!("{}:9090", lanes[0].ip);
    let _server = prometheus(&lanes[0].s, &address, &Adapter::config(&lanes), &[]);
    let (adapter, first_step) = (Adapter::new(&address), Instant::now() + WARM_UP);

    // Each kind is made in one go, so that its lanes share a phase, over which the steps are then spread.
    for (name, _) in &SCALERS[1..] {
        lanes.iter().for_each(|lane| lane.create(Kind::Hpa, &plain_hpa(name)));
    }
    lanes.iter().for_each(|lane| lane.create(Kind::Policy, &our_policy()));
    let _operator = lanes[0].s.launch(Launch::default());
    lanes.iter().for_each(|lane| drop(lane.s.wait_condition("edge", "Ready")));

    let steps: Vec<Instant> = thread::scope(|scope| {
        let step = |(index, lane)| scope.spawn(move || Lane::step_at(lane, first_step + PERIOD * index / count));
        let steppers: Vec<_> = (0..).zip(&lanes).map(step).collect();
        adapter.relay_until(&cluster, &lanes, "the warm-up", || Instant::now() >= first_step);
        adapter.relay_until(&cluster, &lanes, "every scaler to act", || {
            lanes.iter().all(|lane| (0..SCALERS.len()).all(|scaler| lane.first_write(scaler).is_some()))
        });
        steppers.into_iter().map(|stepper| stepper.join().unwrap()).collect()
    });
    report(&lanes, &steps);

    lanes.iter().for_each(|lane| lane.offer(CALM));
    let peaks = lanes.iter().filter_map(|lane| lane.watches[0].wait_for(1).into_iter().max());
    let (peaks, needed) = (Vec::from_iter(peaks), BUSY.div_ceil(TARGET));
    println!("gatescale went back to 1 replica in every lane, from {peaks:?}; the load needed {needed}");
    let total =
        |of: fn(&Load) -> &AtomicU32| -> u32 { lanes.iter().map(|lane| of(&lane.load).load(Ordering::Relaxed)).sum() };
    println!("{} of {} requests failed", total(|load| &load.failed), total(|load| &load.sent));
}

fn report(lanes: &[Lane], steps: &[Instant]) {
    println!("\n{} steps from {CALM} to {BUSY} requests a second, at a target of {TARGET}", steps.len());
    let delays = |scaler| -> Vec<Duration> {
        lanes.iter().zip(steps).map(|(lane, step)| lane.first_write(scaler).unwrap() - *step).collect()
    };
    let figures = |scaler| [0.5, 1.0].map(|share| quantile(&delays(scaler), share).as_secs_f64());
    let [our_median, our_slowest] = figures(0);
    for (scaler, (_, name)) in SCALERS.iter().enumerate() {
        let [median, slowest] = figures(scaler);
        println!(
            "{name}: median {median:.2} s ({:.1} times ours), slowest {slowest:.2} s ({:.1} times ours)\n  {:.2?}",
            median / our_median,
            slowest / our_slowest,
            delays(scaler)
        );
    }
}
