//! What someone on call sees of the load at this moment: `explain`, the fleet, the operator's metrics and `probe`.

use std::process::Command;

use serde_json::{Value, json};

use super::{RATE, TARGET, scraping};
use crate::harness::fleet::{Fault, Pods};
use crate::harness::{Scenario, tools};
use crate::support::text;

fn is_near(reading: &Value, expected: f64) -> bool {
    reading["value"].as_str().is_some_and(|value| (value.parse::<f64>().unwrap() / expected - 1.0).abs() < 0.25)
}

#[test]
fn readings_are_live_for_each_pod_and_outlast_the_operator() {
    let s = Scenario::new("live");
    let web = s.fleet("web", 2, Pods::default());
    web.offer(1.6 * TARGET);
    let operator = s.operator_with(&["--listen=127.0.0.1:0"]);
    s.govern("web", &scraping(RATE));
    let address = format!("--operator={}", s.address_of(&operator));
    s.wait_until("the operator's reading", || is_near(&s.explained(&["edge", &address])["metrics"][0], 0.8 * TARGET));

    let writes = s.operator_writes().len();
    web.offer(0.8 * TARGET);
    let seen = s.wait("a reading of the lower load", || {
        Some(s.explained(&["edge", &address])).filter(|seen| is_near(&seen["metrics"][0], 0.4 * TARGET))
    });
    let age = jiff::Timestamp::now().duration_since(seen["metrics"][0]["asOf"].as_str().unwrap().parse().unwrap());
    assert!(seen["metrics"][0]["source"] == "operator" && age.as_secs() < 20, "{seen}");
    assert_eq!(s.operator_writes()[writes..], [], "a reading is no reason to write");
    let metrics = s.endpoint(&operator, "/metrics").1;
    assert!(metrics.lines().any(|line| line.contains("policy_metric_target{") && line.contains("} 500")), "{metrics}");

    drop(operator);
    web.offer(6.0 * TARGET);
    s.wait_until("each pod's own reading", || {
        let seen = s.explained(&["edge", &address]);
        let pods = seen["pods"].as_array().unwrap();
        pods.len() == 2 && pods.iter().all(|pod| is_near(pod, 3.0 * TARGET)) && seen["metrics"][0]["source"] == "pods"
    });
    s.wait_answer("LoadAhead", "check that the operator runs");

    let mut watch = Command::new(tools::gatescale());
    let watch = s.cluster.sandbox().spawn(watch.args(["explain", "edge", "--watch"]).env("KUBECONFIG", &s.kubeconfig));
    s.wait_until("a second answer", || watch.log().matches("Policy:").count() >= 2);
}

#[test]
fn an_old_lease_tells_that_the_operator_is_down() {
    let (s, _operator) = Scenario::managed("down", 2, "{}");
    let spec = json!({"holderIdentity": "gone", "renewTime": "2020-01-01T00:00:00.000000Z"});
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "gatescale"}, "spec": spec});
    s.apply(&lease.to_string());
    let first = s.explained(&["edge", "--operator-namespace", &s.namespace])["answers"][0].take();
    assert!(first["code"] == "OperatorDown" && first.to_string().contains("since 2020-01-01"), "{first}");
}

#[test]
fn the_fleet_has_a_line_for_each_gateway_and_the_worst_first() {
    let s = Scenario::new("fleet");
    s.set_metric("latency", 900);
    let operator = s.operator_with(&["--listen=127.0.0.1:0"]);
    let by_capacity = format!(
        "capacity: {{perReplica: {{requestsPerSecond: 1000}}, targetPercent: 50}}\n{}",
        scraping(RATE).replace("target: 500", "dimension: requestsPerSecond")
    );
    let gateways = [
        ("a-calm", 1.0, ""),
        ("b-held", 3.6, "guardrails: [{name: slow, external: {metric: latency}, above: 500, forSeconds: 0}]"),
        ("c-capped", 3.6, "bounds: {minReplicas: 1, maxReplicas: 2}"),
        ("d-blind", 1.0, ""),
    ];
    let fleets = gateways.map(|(name, ..)| s.starting_fleet(name, 2, Pods::default()));
    fleets[3].inject(Fault::ForbiddenPage);
    for ((name, need, sections), fleet) in gateways.iter().zip(&fleets) {
        fleet.wait_ready(2..=2);
        s.govern(name, &format!("{by_capacity}\n{sections}"));
        fleet.offer(need * TARGET);
    }
    let expected = ["d-blind Blind 2 null", "c-capped Capped 2 4", "b-held Held 2 4", "a-calm Healthy 2 1"];
    let address = format!("--operator={}", s.address_of(&operator));
    // From the operator, and then from the pods themselves.
    for args in [&["-A", &address][..], &[]] {
        crate::harness::wait::wait_ok("the fleet", || {
            let lines = s.explained(args);
            let summary = |line: &Value| {
                let name = line["policy"].as_str()?.strip_prefix(&format!("{}/", s.namespace))?;
                Some(format!("{name} {} {} {}", line["state"].as_str()?, line["replicas"], line["wanted"]))
            };
            let ours = Vec::from_iter(lines.as_array().unwrap().iter().filter_map(summary));
            (ours == expected).then_some(()).ok_or(format!("{ours:?}"))
        });
    }
    let table = text(&s.gatescale(&["explain", &address]).stdout);
    let capped = table.lines().nth(2).unwrap();
    assert!(capped.contains("% of capacity") && capped.contains("but the ceiling is 2"), "{table}");
}

#[test]
fn probe_shows_each_pods_lines_or_why_there_are_none() {
    let s = Scenario::new("probe");
    let (web, _operator) = (s.fleet("web", 2, Pods::default()), s.operator());
    s.govern("web", &scraping(RATE));
    let probe = || {
        let output = s.gatescale(&["probe", "edge"]);
        (output.status.code().unwrap(), text(&output.stdout))
    };
    let (code, report) = probe();
    assert_eq!((code, report.matches("  + requests_total").count()), (0, 2), "{report}");

    web.inject(Fault::ForbiddenPage);
    let (code, report) = probe();
    assert_eq!((code, report.matches("Unknown: the answer is 403").count()), (1, 2), "{report}");
}
