//! Healthy pods: steps in the load, and pages that are cached.

use std::time::Duration;

use super::{GAUGE, RATE, TARGET, enough, scraping};
use crate::harness::Scenario;
use crate::harness::fleet::Pods;

/// Steps the series' total between two multiples of the target. Requests take 1 s, so a gauge equals the rate.
fn rises_to_the_need(name: &str, series: &str, from: f64, to: f64) {
    let s = Scenario::new(name);
    let web = s.fleet("web", from.ceil() as u32, Pods { request_time: Duration::from_secs(1), ..Pods::default() });
    web.offer(from * TARGET);
    let _operator = s.operator();
    s.govern("web", &scraping(series));
    web.wait_scrapes(8);
    assert_eq!(web.counts(), [from.ceil() as u32]);

    web.offer(to * TARGET);
    web.wait_ready(enough(to, 1.0)..);
    // Longer than the window, in which the load moves to the new pods.
    web.wait_scrapes(18);

    let most = web.counts().into_iter().max().unwrap();
    assert!(f64::from(most) < to.ceil() * 1.15, "{most} replicas for a need of {}", to.ceil());
    s.wait_diagnosis("edge", "Healthy", &["metric load"]);
    s.wait_story("edge", &["metric load", "target 500"]);
    // The pods' own reading, and not that of the last change times the new count.
    let wanted = s.explanation()["metrics"][0]["proposal"].as_f64().unwrap();
    assert!((wanted / to - 1.0).abs() < 0.3, "{wanted} are wanted for a need of {to}");
}

#[test]
fn a_tenfold_rate_gets_enough_replicas_and_under_15_percent_more() {
    rises_to_the_need("tenfold-rate", RATE, 1.39, 13.9);
}

#[test]
fn a_threefold_gauge_gets_enough_replicas_and_under_15_percent_more() {
    rises_to_the_need("threefold-gauge", GAUGE, 3.5, 10.5);
}

fn reads_through_a_cache(seconds: u64) {
    let s = Scenario::new("cached");
    let web = s.fleet("web", 6, Pods { page_cache: Duration::from_secs(seconds), ..Pods::default() });
    let total = 5.5 * TARGET;
    web.offer(total);
    let _operator = s.operator();
    s.govern("web", &scraping(RATE));
    web.wait_scrapes(2 * seconds as usize + 10);
    assert_eq!(web.counts(), [6]);

    // A lower target makes a record, which shows the reading.
    s.govern("web", &scraping(RATE).replace(&format!("target: {TARGET}"), &format!("target: {}", TARGET / 2.0)));
    let record = s.wait("a record", || s.records().into_iter().next());
    let per_replica: f64 = record["metrics"][0]["value"].as_str().unwrap().parse().unwrap();
    println!("{total} a second were read as {}", per_replica * 6.0);
    assert!((per_replica * 6.0 / total - 1.0).abs() < 0.1, "{total} a second were read as {record}");
}

#[test]
fn a_counter_that_is_not_cached_reads_within_10_percent() {
    reads_through_a_cache(0);
}

#[test]
fn a_counter_that_is_cached_for_5_seconds_reads_within_10_percent() {
    reads_through_a_cache(5);
}

#[test]
fn a_counter_that_is_cached_for_15_seconds_reads_within_10_percent() {
    reads_through_a_cache(15);
}

#[test]
fn a_counter_that_is_cached_for_30_seconds_reads_within_10_percent() {
    reads_through_a_cache(30);
}
