//! Scraped values through `plan`, in virtual time.

use super::series::{Answer, Series};
use crate::plan::{Memory, Past, Snapshot, Write, plan};
use crate::policy::fixtures::{PLAIN_POD, at, deployment, policy};
use crate::policy::probe::Probe;
use crate::policy::time::after;

struct Pod {
    uid: String,
    ready_at: u32,
    counter: f64,
}

struct Run {
    /// (second, count)
    changes: Vec<(u32, u32)>,
    /// How often the HPA's spec or annotations changed.
    hpa_writes: usize,
}

/// A pinned gateway of 4 pods with a target of 100 a second each. `disturb` may meddle with pods each second.
fn run(
    profile: &str,
    seconds: u32,
    startup: u32,
    mut load: impl FnMut(u32) -> f64,
    disturb: impl Fn(u32, &mut [Pod]),
) -> Run {
    let policy = policy(&format!(
        "profile: {profile}\ncapacity: {{perReplica: {{requestsPerSecond: 100}}, targetPercent: 100}}\n\
         metrics: [{{name: rps, scrape: {{}}, dimension: requestsPerSecond}}]"
    ));
    let (id, Probe::Scrape(scrape)) = policy.probes().remove(0) else { panic!() };
    let mut pods: Vec<Pod> = (0..4).map(|n| Pod { uid: format!("first-{n}"), ready_at: 0, counter: 1e6 }).collect();
    let (mut series, mut memory, mut hpa) = (Series::default(), None::<Memory>, serde_json::Value::Null);
    let (mut result, mut pages) = (Run { changes: Vec::new(), hpa_writes: 0 }, std::collections::BTreeMap::new());
    for second in 0..seconds {
        disturb(second, &mut pods);
        let (target, total) = (deployment(pods.len() as u32, PLAIN_POD), load(second));
        let mut ready: Vec<&mut Pod> = pods.iter_mut().filter(|pod| pod.ready_at <= second).collect();
        let share = total / ready.len() as f64;
        for pod in &mut ready {
            pod.counter += share;
            if second % scrape.cache_seconds.max(1) == 7 % scrape.cache_seconds.max(1) || !pages.contains_key(&pod.uid)
            {
                pages.insert(pod.uid.clone(), pod.counter);
            }
        }
        let answers: Vec<_> = ready
            .iter()
            .map(|pod| Answer { pod_uid: &pod.uid, time: second.into(), value: Ok(pages[&pod.uid]) })
            .collect();
        let Some(reading) = series.round(&scrape, &answers, second.into()) else { continue };
        let readings = [(id.clone(), reading)].into();
        let snapshot = Snapshot {
            readings: &readings,
            past: memory.as_ref().map_or(Past::Unknown, Past::Known),
            ..Snapshot::of(&target)
        };
        let mut plan = plan(&policy, &snapshot, after(at("2027-01-04T09:00Z"), second));
        result.hpa_writes += usize::from(plan.objects[0] != hpa);
        hpa = plan.objects[0].take();
        let count = plan.envelope.floor.replicas as usize;
        assert_eq!(count > pods.len(), plan.writes.iter().any(|write| matches!(write, Write::Scale { .. })));
        if count != pods.len() {
            result.changes.push((second, count as u32));
            let mut made = 0..;
            pods.resize_with(count, || Pod {
                uid: format!("{second}-{:?}", made.next()),
                ready_at: second + startup,
                counter: 0.0,
            });
        }
        memory = Some(plan.memory);
    }
    result
}

#[test]
fn ten_minutes_of_noisy_steady_load_cause_no_flapping() {
    for seed in 1..=20_u64 {
        let mut state = seed;
        let noisy = |_| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            // 350 a second, give or take 30%.
            350.0 * (0.7 + 0.6 * (state >> 11) as f64 / (1_u64 << 53) as f64)
        };
        let run = run("Traefik", 600, 10, noisy, |_, _| {});
        assert!(
            run.changes.len() <= 2 && run.changes.iter().all(|(_, count)| (4..=5).contains(count)),
            "{:?}",
            run.changes
        );
        assert!(run.hpa_writes <= 5, "{}", run.hpa_writes);
    }
}

#[test]
fn a_burst_does_not_wait_for_the_window_and_slow_pods_cause_no_runaway() {
    let run = run("Traefik", 900, 120, |second| if (100..400).contains(&second) { 800.0 } else { 200.0 }, |_, _| {});
    assert_eq!(run.changes[0], (101, 8));
    let later: Vec<u32> = run.changes.iter().skip(1).map(|(_, count)| *count).collect();
    assert!(later.is_sorted_by(|a, b| a > b) && later[0] < 8 && run.changes[1].0 >= 700, "{:?}", run.changes);
}

#[test]
fn a_restarted_pod_causes_no_spike() {
    let restart = |second: u32, pods: &mut [Pod]| match second {
        100 => pods[0].counter = 0.0,
        200 => pods[1] = Pod { uid: "replacement".into(), ready_at: 200, counter: 5e6 },
        _ => {}
    };
    assert_eq!(run("Traefik", 600, 0, |_| 400.0, restart).changes, []);
}

#[test]
fn a_page_that_is_cached_is_no_series_of_bursts() {
    assert_eq!(run("APISIX", 600, 0, |_| 400.0, |_, _| {}).changes, []);
}

#[test]
fn a_first_rate_is_not_taken_from_a_quarter_of_a_second() {
    let spec = "profile: Traefik\ncapacity: {perReplica: {requestsPerSecond: 10}}\n\
                metrics: [{name: rps, scrape: {}, dimension: requestsPerSecond}]";
    let (_, Probe::Scrape(scrape)) = policy(spec).probes().remove(0) else { panic!() };
    let mut series = Series::default();
    let rates = [(0.0, 100.0), (0.25, 103.0), (1.0, 108.0)].map(|(time, count)| {
        let reading = series.round(&scrape, &[Answer { pod_uid: "pod", time, value: Ok(count) }], time);
        reading.map(|sample| sample.unwrap().total)
    });
    assert_eq!(rates, [None, None, Some(8.into())]);
}
