//! What scraping costs the operator, by the number of pods and the size of their pages.

use std::convert::Infallible;
use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::routing::get;
use futures::StreamExt;

use super::repetitions;
use super::usage::{cpu_time, peak_mib, resident_mib};
use crate::fixtures;
use crate::harness::{Cluster, ClusterOptions, Scenario};

const ROUNDS: u32 = 5;
/// Pods, megabytes in a page, and seconds between rounds. The same two cores also serve the pages.
const CASES: [(u32, usize, u32); 3] = [(100, 1, 1), (100, 8, 3), (1000, 1, 3)];
const CHUNK_BYTES: usize = 64 << 10;

/// Shaped like the page of a Traefik with many services. The wanted series comes last.
fn page(megabytes: usize) -> Bytes {
    let mut page = String::new();
    for service in 0.. {
        if page.len() >= megabytes * 1_000_000 {
            break;
        }
        let labels = format!(r#"code="200",method="GET",protocol="http",service="shop-{service}@kubernetes""#);
        for bound in ["0.1", "0.3", "1.2", "5", "+Inf"] {
            writeln!(page, r#"traefik_service_request_duration_seconds_bucket{{{labels},le="{bound}"}} 1234"#).unwrap();
        }
        writeln!(page, "traefik_service_requests_total{{{labels}}} 1234").unwrap();
    }
    for code in [200, 204, 301, 304, 400, 404, 500, 503] {
        for method in ["GET", "POST", "PUT", "DELETE"] {
            let labels = format!(r#"code="{code}",entrypoint="web",method="{method}",protocol="http""#);
            writeln!(page, "traefik_entrypoint_requests_total{{{labels}}} 1234").unwrap();
        }
    }
    page.into()
}

#[derive(Default)]
struct Tally {
    /// Sent to their last byte.
    served: AtomicU32,
    /// Those that the operator gave up on.
    cut_short: AtomicU32,
}

/// What is left to send of one page.
struct Delivery(Bytes, Arc<Tally>);

impl Iterator for Delivery {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        Some(self.0.split_to(CHUNK_BYTES.min(self.0.len()))).filter(|chunk| !chunk.is_empty())
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        (if self.0.is_empty() { &self.1.served } else { &self.1.cut_short }).fetch_add(1, Ordering::Relaxed);
    }
}

#[test]
#[ignore = "a benchmark"]
fn cpu_and_memory_by_pods_and_page_size() {
    let cluster = Cluster::start(ClusterOptions::default());
    println!();
    for (pods, megabytes, interval_seconds) in CASES {
        measure(&Scenario::on(&cluster, "bench-scraping"), pods, megabytes, interval_seconds);
    }
}

fn measure(s: &Scenario, pods: u32, megabytes: usize, interval_seconds: u32) {
    s.apply(&fixtures::deployment("web", pods.into()));
    s.wait_ready("web", pods.into());
    let (page, tally) = (page(megabytes), Arc::<Tally>::default());
    let counter = tally.clone();
    let serve = move || {
        let chunks = futures::stream::iter(Delivery(page.clone(), counter.clone()));
        std::future::ready(Body::from_stream(chunks.map(Ok::<_, Infallible>)))
    };
    let _pages = s.serve_pages(Router::new().route("/metrics", get(serve)));
    let operator = s.operator_with(&[&format!("--scrape-interval={interval_seconds}s")]);
    s.set_policy(&format!(
        "profile: Traefik
capacity: {{perReplica: {{requestsPerSecond: 1000}}}}
bounds: {{minReplicas: {pods}, maxReplicas: {pods}}}
metrics: [{{name: rps, scrape: {{}}, dimension: requestsPerSecond}}]"
    ));

    // Both ends of the measurement are at the same point of a round, and start-up is left out.
    let served = || tally.served.load(Ordering::Relaxed);
    let ended = || served() + tally.cut_short.load(Ordering::Relaxed);
    let after_rounds = |rounds: u32| {
        let goal = (ended() / pods + rounds) * pods;
        s.wait_until("rounds of scrapes", || ended() >= goal);
        (served(), cpu_time(&operator), Instant::now())
    };
    let (served_before, cpu_before, start) = after_rounds(1);
    // A case with a shorter interval gets more rounds, since CPU time is counted in hundredths of a second.
    let (served_after, cpu_after, end) = after_rounds(repetitions(ROUNDS) * 3 / interval_seconds);

    let cut_short = tally.cut_short.load(Ordering::Relaxed);
    let (pages, cpu, took) = (served_after - served_before, cpu_after - cpu_before, end - start);
    println!(
        "{pods} pods, {megabytes} MB pages, every {interval_seconds} s: {pages} pages in {took:.1?}, \
         {:.2?} of CPU a page, {:.1}% of a core, peak {:.1} MiB, now {:.1} MiB; {cut_short} pages cut short since the start",
        cpu / pages.max(1),
        100.0 * cpu.div_duration_f64(took),
        peak_mib(&operator),
        resident_mib(&operator),
    );
    let unknown = s.finding("MetricUnavailable");
    if cut_short > 0 || unknown.is_some() {
        println!("  NOT VALID: the operator did not keep up. {}", unknown.unwrap_or_default());
    }
}
