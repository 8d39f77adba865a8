//! How one kind of page reads.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::rig::{Scene, Traffic};
use super::{SEEDS, assert_all};
use crate::load::{Answer, Basis, Estimator, Moment, Value};
use crate::policy::fixtures::scrape;
use crate::policy::probe::Scrape;

/// The known totals of one pod over five minutes, from its page at each second.
fn totals(scrape: &Scrape, page: impl Fn(u32) -> Value) -> Vec<f64> {
    let mut estimator = Estimator::new(scrape, 1.0);
    estimator.set_pods([("uid", "pod", true)].into_iter(), 0.0);
    let samples = (0..300).map(|second| {
        estimator.record("uid", Answer { moment: Moment::at(second.into()), value: Ok(page(second)) });
        estimator.read(second.into()).unwrap().unwrap()
    });
    let totals = Vec::from_iter(samples.filter(|sample| sample.basis != Basis::Pending));
    assert!(totals.len() > 230, "only {} readings", totals.len());
    totals.into_iter().map(|sample| sample.total.try_into().unwrap()).collect()
}

fn sum(sum: u32) -> Value {
    Value::Sum { sum: sum.into(), events: None }
}

#[track_caller]
fn assert_near(totals: &[f64], expected: f64, error: f64) {
    assert!(totals.iter().all(|total| (total - expected).abs() <= error), "{totals:.1?}");
}

#[test]
fn a_counter_behind_any_cache_reads_within_10_percent() {
    for cache_seconds in [0.0, 1.5, 2.5, 5.0, 15.0, 30.0] {
        let traffic = &|_| Traffic { per_second: 600.0, seconds: 0.25 };
        let scene = Scene { target: 110.0, replicas: 6, cache_seconds, traffic, ..Scene::default() };
        assert_all(&format!("{cache_seconds} s"), scene.runs(SEEDS / 4), |run| {
            run.counts.len() == 1 && run.totals_from(65.0).all(|total| (total - 600.0).abs() <= 60.0)
        });
    }
}

#[test]
fn a_counter_is_read_by_its_changes_whatever_the_profile_and_the_port() {
    let apisix = |settings| scrape("APISIX", "requestsPerSecond", settings);
    for scrape in [apisix(""), apisix("port: 15020, path: /stats/prometheus"), scrape("Istio", "requestsPerSecond", "")]
    {
        for period in [1, 5, 15, 30] {
            assert_near(&totals(&scrape, |second| sum(9000 + (second + 3) / period * period * 100)), 100.0, 2.0);
        }
    }
}

#[test]
fn jitter_in_the_scrapes_does_not_lower_a_rate() {
    let mut estimator = Estimator::new(&scrape("Traefik", "requestsPerSecond", ""), 1.0);
    estimator.set_pods([("uid", "pod", true)].into_iter(), 0.0);
    let mut random = SmallRng::seed_from_u64(1);
    let readings = (0..300).map(f64::from).map(|second| {
        let mut after = |time: f64| time + random.random_range(0.0..0.2);
        let asked = after(second);
        let made = after(asked);
        let (moment, value) = (Moment { asked, answered: after(made) }, Ok(sum((made * 1000.0) as u32)));
        estimator.record("uid", Answer { moment, value });
        f64::try_from(estimator.read(second + 0.9).unwrap().unwrap().total).unwrap()
    });
    assert_near(&Vec::from_iter(readings)[20..], 1000.0, 25.0);
}

#[test]
fn a_sparse_counter_is_not_overrated() {
    let traffic = &|_| Traffic { per_second: 3.0, seconds: 0.25 };
    let scene = Scene { target: 1.0, replicas: 10, seconds: 2000, traffic, ..Scene::default() };
    assert_all("3 a second on 10 pods", scene.runs(3), |run| {
        let totals = Vec::from_iter(run.totals_from(100.0));
        (totals.iter().sum::<f64>() / totals.len() as f64 - 3.0).abs() < 0.3
    });
}

#[test]
fn a_restarted_counter_causes_no_spike_and_no_dip() {
    let page = |second| sum(if second < 100 { 1_000_000 + second * 100 } else { (second - 100) * 100 });
    assert_near(&totals(&scrape("Traefik", "requestsPerSecond", ""), page), 100.0, 0.0);
}

#[test]
fn a_series_that_is_missing_for_a_while_does_not_come_back_as_a_spike() {
    let page = |second| if (100..105).contains(&second) { Value::Idle } else { sum(1_000_000 + second * 100) };
    assert!(totals(&scrape("Istio", "requestsPerSecond", ""), page).iter().all(|total| *total <= 100.0));
}

#[test]
fn an_idle_gateway_reads_0() {
    let rate = scrape("Traefik", "requestsPerSecond", "");
    assert_eq!(totals(&rate, |_| Value::Idle), [0.0; 300]);
    assert_near(&totals(&rate, |_| sum(77)), 0.0, 0.0);
}

#[test]
fn our_own_scrapes_are_no_load() {
    for profile in ["Kong", "IngressNginx", "APISIX"] {
        assert_near(&totals(&scrape(profile, "inflightRequests", ""), |_| sum(1)), 0.0, 0.0);
        assert_near(&totals(&scrape(profile, "requestsPerSecond", ""), sum), 0.0, 0.0);
        assert_near(&totals(&scrape(profile, "requestsPerSecond", ""), |second| sum(second / 15 * 15 * 6)), 5.0, 0.0);
    }
    assert_near(&totals(&scrape("Traefik", "connections", ""), |_| sum(1)), 1.0, 0.0);
}

#[test]
fn durations_are_averaged_over_several_requests() {
    let inflight = scrape("Traefik", "inflightRequests", "");
    let counted = |sum: u32, events: u32| Value::Sum { sum: sum.into(), events: Some(events.into()) };
    assert_near(&totals(&inflight, |second| sum(second / 3 * 30)), 10.0, 2.0);
    assert_near(&totals(&inflight, |second| counted(second / 3 * 30, second / 3))[10..], 10.0, 2.0);
    assert_near(&totals(&inflight, |second| counted(second * 5, second * 50)), 5.0, 0.0);
    // Sixteen requests of 20 s that end together, beside short ones that make up one in flight.
    let batches = |second: u32| counted(second / 20 * 320 + second, second / 20 * 16 + second * 5);
    let totals = totals(&inflight, batches);
    assert!(totals.iter().all(|total| *total < 20.0), "{totals:.1?}");
    assert_near(&totals[80..], 17.0, 2.0);
}

#[test]
fn each_pod_after_a_sleep_reads_as_idle_as_soon_as_the_first() {
    let mut estimator = Estimator::new(&scrape("Traefik", "requestsPerSecond", ""), 1.0);
    let mut clock = (0..).map(f64::from);
    let mut seconds_to_idle = |uid: &str| {
        estimator.set_pods([].into_iter(), clock.next().unwrap());
        estimator.set_pods([(uid, uid, true)].into_iter(), clock.next().unwrap());
        // Five requests, then a long pause, then one more.
        let totals = Vec::from_iter((0..400).zip(&mut clock).map(|(second, now)| {
            let value = Ok(sum(second.min(5) + u32::from(second > 100)));
            estimator.record(uid, Answer { moment: Moment::at(now), value });
            estimator.read(now).unwrap().unwrap().total
        }));
        totals[5..].iter().position(|total| total.is_zero()).unwrap()
    };
    let first = seconds_to_idle("a");
    assert!(first < 30, "{first}");
    assert_eq!(["b", "c"].map(seconds_to_idle), [first; 2]);
}
