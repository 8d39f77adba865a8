//! `make demo`: a gateway's day in under a minute, on a real control plane.

use std::time::{Duration, Instant};

use jiff::{Timestamp, ToSpan};
use serde_json::json;

use crate::harness::process::outcome;
use crate::harness::{Cluster, ClusterOptions, Kind, Scenario, tools};

const GATEWAY: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway}
spec:
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      containers:
        - name: proxy
          image: example.com/proxy:1
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          readinessProbe:
            httpGet: {path: /ready, port: 8080}
";

const POLICY: &str = "\
apiVersion: gatescale.dev/v1alpha1
kind: GatewayScalingPolicy
metadata:
  name: edge
  annotations: {gatescale.dev/revision: 4f2a9c1}
spec:
  targetRef: {kind: Deployment, name: gateway}
  capacity:
    perReplica: {inflightRequests: 300}  # from a load test; the target is 70% of it, 210
    startupSeconds: 3
  bounds: {minReplicas: 2, maxReplicas: 20}
  metrics:
    - {name: inflight, pods: {metric: inflight_requests}, dimension: inflightRequests}
  quotas:
    - {name: orders-db, limit: 400, perReplica: 20}  # database connections
  behavior:  # seconds, where a real gateway would take minutes
    scaleUp: {policies: [{type: Pods, value: 10, periodSeconds: 1}]}
    scaleDown: {stabilizationWindowSeconds: 3, policies: [{type: Percent, value: 50, periodSeconds: 3}]}
";

const QUIET_LOAD: u32 = 300;

#[test]
#[ignore = "a demonstration: run make demo"]
fn demo() {
    let started = Instant::now();
    heading(&format!("Starting Kubernetes {} on loopback", tools::kubernetes_version()));
    println!("Real:      etcd, the API server, the scheduler, the controllers (HPA too), kubectl and gatescale.");
    println!("Simulated: nodes, pods and the metrics API. No container runs, and the load is only a number.");
    println!("Sped up:   the HPA syncs every 1 s, not every 15 s.");
    let s = Scenario::on(&Cluster::start(ClusterOptions::default()), "demo");
    let operator = s.operator();
    let mut show = Show { s: &s, started, changes_shown: 0 };

    heading("Applying the Deployment gateway, and this policy");
    println!("{POLICY}");
    s.set_total("inflight_requests", QUIET_LOAD);
    s.apply(GATEWAY);
    s.wait_ready("gateway", 1);
    s.apply(POLICY);
    s.wait_condition("edge", "Ready");
    show.follow_to(2);

    heading("A burst comes and goes");
    show.load(1200);
    show.follow_to(6);
    show.load(QUIET_LOAD);
    show.follow_to(2);

    heading("A schedule expects 1600 requests in flight; its floor opens 3 s early");
    show.add_schedule();
    show.follow_to(8);
    show.follow_to(2);

    heading("A surge asks for more than the database can bear");
    show.load(3300);
    show.follow_to(10);
    s.wait_hpa_syncs(2);

    println!("\n$ kubectl describe gsp edge\n{}", s.kubectl(&["describe", "gsp", "edge"]).trim_end());
    let history = show.gatescale("history");
    let explanation = show.gatescale("explain");
    for cause in ["metric inflight", "schedule sale", "limited by quota orders-db"] {
        assert!(history.contains(cause), "the history does not name {cause}");
    }
    assert!(explanation.contains("but the ceiling is 10 (quota orders-db"), "the answer does not name the quota");

    if std::env::var("KEEP").is_ok_and(|keep| !["", "0"].contains(&keep.as_str())) {
        heading("The cluster and the operator stay up until Ctrl-C. In another terminal:");
        println!("export KUBECONFIG='{}'", s.kubeconfig.display());
        println!("alias kubectl='{}'", tools::kubectl().display());
        println!("alias gatescale='{}'", tools::gatescale().display());
        println!("kubectl get gsp,hpa,pdb,gsr");
        println!("tail -f '{}'  # the operator's log", operator.log_path().display());
        loop {
            std::thread::sleep(Duration::MAX);
        }
    }
}

fn heading(text: &str) {
    println!("\n== {text}");
}

struct Show<'a> {
    s: &'a Scenario,
    started: Instant,
    changes_shown: usize,
}

impl Show<'_> {
    fn say(&self, text: &str) {
        println!("{:>3} s  {text}", self.started.elapsed().as_secs());
    }

    fn load(&self, total: u32) {
        self.say(&format!("load: {total} requests in flight"));
        self.s.set_total("inflight_requests", total);
    }

    fn add_schedule(&self) {
        let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
        let (from, until) = (now + 5.seconds(), now + 8.seconds());
        let sale = json!({"name": "sale", "from": from, "until": until, "demand": {"inflightRequests": 1600}});
        self.say(&format!("edit: add schedule sale, from {from} until {until}"));
        let patch = json!({"spec": {"schedules": [sale]}}).to_string();
        self.s.kubectl(&["patch", "gsp", "edge", "--type=merge", "--patch", &patch]);
    }

    /// Prints each new record, up to one that ends at `count`, and waits for the pods.
    #[track_caller]
    fn follow_to(&mut self, count: i64) {
        let s = self.s;
        s.wait_until(&format!("a change to {count} replicas"), || {
            s.list(Kind::Record).iter().skip(self.changes_shown).any(|record| {
                let spec = &record["spec"];
                self.say(&format!("{} -> {}  {}", spec["from"], spec["to"], spec["message"].as_str().unwrap()));
                self.changes_shown += 1;
                spec["to"] == count
            })
        });
        s.wait_ready("gateway", count);
    }

    fn gatescale(&self, verb: &str) -> String {
        let output = outcome(&self.s.gatescale(&[verb, "edge"])).unwrap();
        print!("\n$ gatescale {verb} edge\n{output}");
        output
    }
}
