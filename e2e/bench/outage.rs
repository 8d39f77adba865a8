//! How soon an edit is applied once the API server is back.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{quantile, repetitions};
use crate::harness::{Cluster, ClusterOptions, Kind, Scenario};

const OUTAGE: Duration = Duration::from_secs(30);

#[test]
#[ignore = "a benchmark"]
fn an_edit_after_an_outage() {
    let s = Scenario::on(&Cluster::start(ClusterOptions::default()), "bench-outage");
    s.add_gateway(1);
    let _operator = s.operator();
    s.set_policy("{}");

    let round = |number: u32| {
        s.cluster.stop_api_server_for(OUTAGE);
        let began = Instant::now();
        s.patch(Kind::Policy, "edge", json!({"spec": {"bounds": {"maxReplicas": 30 + number}}}));
        s.wait_bounds(1, 30 + number);
        began.elapsed()
    };
    let times: Vec<_> = (0..repetitions(3)).map(round).collect();
    let [median, most] = [0.5, 1.0].map(|share| quantile(&times, share));
    println!("an edit after an outage of {OUTAGE:?}: median {median:.1?}, at most {most:.1?}");
}
