//! `explain -A` for many policies.

use std::time::Instant;

use super::quantile;
use super::scale::{add_gateways, start, wait_for_rest};
use crate::harness::{Cluster, ClusterOptions, Scenario};
use crate::support::text;

const POLICIES: usize = 1000;

#[test]
#[ignore = "a benchmark"]
fn explain_for_a_thousand_policies() {
    let cluster = Cluster::start(ClusterOptions::default());
    let s = Scenario::on(&cluster, "bench-fleet");
    cluster.stop_controllers();
    add_gateways(&s, 0..POLICIES);
    let operator = start(&s);
    wait_for_rest(&operator);
    let address = format!("--operator={}", s.address_of(&operator));
    let run = |_| {
        let start = Instant::now();
        let output = s.gatescale(&["explain", "-A", &address]);
        let took = start.elapsed();
        assert_eq!(text(&output.stdout).lines().count(), POLICIES + 1);
        took
    };
    let times: Vec<_> = (0..7).map(run).collect();
    println!("explain -A: median {:.2?}, slowest {:.2?} of 7", quantile(&times, 0.5), quantile(&times, 1.0));
}
