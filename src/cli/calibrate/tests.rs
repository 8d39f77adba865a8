use rust_decimal::Decimal;

use super::limit::{self, Limit, Slo};
use crate::formats::load_test::{Results, Step, hey, k6, steps};
use crate::policy::amount::{display, parse};

const P95: Decimal = Decimal::from_parts(95, 0, 0, false, 0);
const SLO: Slo = Slo { latency_ms: Decimal::ONE_HUNDRED, percentile: P95, error_percent: Decimal::ONE };

/// Each step as `load/latency/errors`, or the problem.
fn shown(results: Result<Results, String>) -> String {
    let show = |step: &Step| {
        let latency = step.latency_ms.map_or("-".into(), display);
        format!("{}/{latency}/{}", display(step.load), display(step.error_percent))
    };
    results.map_or_else(|problem| problem, |results| results.steps.iter().map(show).collect::<Vec<_>>().join(" "))
}

/// Each step is a load and a latency. If `measured`, the latency is also the mean.
fn verdict(steps: &[(u32, u32)], measured: bool) -> String {
    let step = |&(load, ms): &(u32, u32)| Step {
        place: String::new(),
        load: load.into(),
        latency_ms: Some(ms.into()),
        error_percent: Decimal::ZERO,
        mean_ms: measured.then_some(ms.into()),
    };
    let mut steps: Vec<_> = steps.iter().map(step).collect();
    limit::sort(&mut steps, &SLO);
    match limit::find(&steps, &SLO) {
        Limit::Found { sustained, passes_again, .. } => {
            format!("{}{}", sustained.load, if passes_again { "?" } else { "" })
        }
        Limit::NotReached(_) => "not reached".into(),
        Limit::LowestMissed(_) => "lowest missed".into(),
        Limit::NoStepPassed => "none".into(),
    }
}

#[test]
fn the_limit_is_the_last_step_before_the_first_miss() {
    assert_eq!(verdict(&[(30, 101), (10, 5), (20, 100)], false), "20");
    assert_eq!(verdict(&[(10, 5), (20, 500), (30, 5), (40, 500)], false), "10?");
    assert_eq!(verdict(&[(10, 5), (20, 5), (20, 500)], false), "10?");
    assert_eq!(verdict(&[(10, 5), (20, 5)], false), "not reached");
    assert_eq!(verdict(&[(10, 500), (20, 5)], false), "lowest missed");
    assert_eq!(verdict(&[(10, 500)], false), "none");
}

#[test]
fn a_measured_rate_that_collapses_under_overload_is_the_heaviest_step() {
    assert_eq!(verdict(&[(100, 5), (200, 10), (300, 50), (150, 900)], true), "300");

    let text = "concurrency,rps,p95_ms,error_percent\n10,900,12,0\n100,2500,90,0\n200,1600,600,3";
    let mut steps = steps::read("t", text, P95, None).unwrap().steps;
    limit::sort(&mut steps, &SLO);
    assert_eq!(steps.iter().map(|step| display(step.load)).collect::<Vec<_>>(), ["900", "2500", "1600"]);
}

#[test]
fn a_capacity_is_never_rounded_up() {
    for (load, expected) in [("1999.9", "1999"), ("39.99", "39.9"), ("1.259", "1.25"), ("0.0019", "0.001")] {
        assert_eq!(limit::rounded_down(parse(load).unwrap()).to_string(), expected);
    }
}

#[test]
fn every_way_to_write_a_step_reads_the_same() {
    for text in [
        "load,latency,error_percent\n0,,\n200,250,0.5",
        "Test of Monday\r\n\r\nRPS;p50 (s);P95 (s);Errors %\r\n200;0,1;0,25;0,5\r\n",
        "qps,latency_p95_ms,error_rate\n200,250,0.005",
        "load,p95_ms,errors,requests\n200,250,10,2000",
        "load,p95_ms,error_rate\n200,250,0.50%",
    ] {
        assert_eq!(shown(steps::read("t", text, P95, None)), "200/250/0.5", "{text}");
    }
}

#[test]
fn an_unclear_step_is_refused_with_its_line() {
    for (text, expected) in [
        ("load,p95,errors\n1,2,0\n2,2,0.5", "t:3: errors: \"0.5\" may be a count"),
        ("load,p95,error_rate\n1,2,5", "t:2: the errors come to 500%"),
        ("load,p95,error_rate\n1,,0", "t:2: the latency is missing"),
        ("load,p95,error_rate\n1,2,", "t:2: the errors are unknown"),
        ("load,p95,error_rate\n-1,2,0", "t:2: the load must be"),
        ("load,p99,error_rate\n1,2,0", "t: no column p95_ms"),
    ] {
        let said = shown(steps::read("t", text, P95, None));
        assert!(said.starts_with(expected), "{said}");
    }
}

#[test]
fn hey_counts_refusals_and_lost_requests_as_errors() {
    let run = "Summary:\n Slowest:\t0.3 secs\n Requests/sec:\t50.0\nLatency distribution:\n 95%% in 0.02 secs\n\
        Status code distribution:\n [200]\t90 responses\n [429]\t6 responses\nError distribution:\n [4]\tGet: EOF\n";
    assert_eq!(shown(hey::read_summaries("t", &run.repeat(2), P95)), "50/20/10 50/20/10");
    assert_eq!(shown(hey::read_summaries("t", run, 99.into())), "50/300/10");
    let dead =
        "Summary:\n Slowest:\t0.0000 secs\n Average:\t NaN secs\n Requests/sec:\t9\nError distribution:\n [4]\tEOF";
    assert_eq!(shown(hey::read_summaries("t", dead, P95)), "9/-/100");
    assert!(shown(hey::read_summaries("t", "Summary:\n Requests/sec:\t9", P95)).contains("cut short"));
}

#[test]
fn k6_is_read_as_handle_summary_nests_it_and_a_missing_percentile_is_named() {
    let summary = r#"{"metrics": {"http_reqs": {"values": {"rate": 40}}, "http_req_failed": {"values": {"rate": 0.02}},
        "http_req_duration": {"values": {"med": 3, "p(95)": 7.5}}}}"#;
    assert_eq!(shown(k6::read("t", summary, P95)), "40/7.5/2");
    assert_eq!(shown(k6::read("t", summary, 50.into())), "40/3/2");
    assert!(shown(k6::read("t", summary, 99.into())).contains("--summary-trend-stats 'avg,p(99)'"));
}
