//! A real Traefik loads the limits that the operator publishes, and is offered more than they allow.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::http::Request;
use futures::stream;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::harness::traefik::{Backend, Client, Traefik, route};
use crate::harness::{Kind, Scenario};

type Answer = JoinHandle<Result<u16, String>>;

struct Gateway {
    traefik: Traefik,
    backend: Backend,
    s: Scenario,
}

impl Gateway {
    fn start(name: &str, per_replica: &str, shedding: &str) -> Self {
        let sections = format!("profile: Traefik\ncapacity: {{perReplica: {per_replica}}}\nloadShedding: {shedding}");
        let (s, _operator) = Scenario::managed(name, 1, &sections);
        let published = s.wait("the limits", || s.get(Kind::ConfigMap, "edge-limits"));
        let backend = Backend::start(Ipv4Addr::LOCALHOST);
        let files = [published["data"]["limits.yaml"].as_str().unwrap(), &route(backend.address, Some("edge-limits"))];
        let traefik = Traefik::start(s.cluster.sandbox(), Ipv4Addr::new(127, 0, 0, 3), &files, &[]);
        assert!(!traefik.process.log().contains("ERR"), "{}", traefik.process.log());
        Self { traefik, backend, s }
    }

    /// Sends a request after `delay`, with a host and a bucket header that only this `client` uses.
    fn send(&self, client: u32, path: &str, body: Body, delay: Duration) -> Answer {
        let request = Request::post(format!("http://{}{path}", self.traefik.address))
            .header("Host", format!("client-{client}.test"))
            .header("X-Gatescale-Bucket", client)
            .body(body);
        self.backend.runtime.spawn(async move {
            sleep(delay).await;
            Client::one_shot().send(request.unwrap()).await
        })
    }

    fn status(&self, path: &str, body: Body) -> u16 {
        self.statuses(vec![self.send(0, path, body, Duration::ZERO)])[0]
    }

    fn statuses(&self, answers: Vec<Answer>) -> Vec<u16> {
        answers.into_iter().map(|answer| self.backend.runtime.block_on(answer).unwrap().unwrap()).collect()
    }
}

fn count(statuses: &[u16], status: u16) -> usize {
    statuses.iter().filter(|other| **other == status).count()
}

#[test]
fn three_times_the_rate_is_cut_to_the_rate() {
    let gateway = Gateway::start("shed-rate", "{requestsPerSecond: 20}", "{}");
    let start = Instant::now();
    let offer = |number| gateway.send(number, "/", Body::empty(), Duration::from_secs(1) * number / 60);
    let statuses = gateway.statuses((0..300).map(offer).collect());
    let seconds = start.elapsed().as_secs_f64();

    let (served, refused) = (count(&statuses, 200), count(&statuses, 429));
    println!("{served} served and {refused} refused in {seconds:.2} s");
    assert_eq!(served + refused, 300, "{statuses:?}");
    // The bucket starts full, and refills for as long as the run really took.
    assert!(served as f64 <= 20.0 + 20.0 * seconds + 1.0, "{served} served in {seconds} s");
    // That is 120 on an idle machine. A stall bunches requests, and fewer get through.
    assert!(served >= 60 && refused > 0, "{served} served in {seconds} s");
}

#[test]
fn three_times_the_concurrency_is_refused_without_queueing() {
    let gateway = Gateway::start("shed-inflight", "{requestsPerSecond: 1000, inflightRequests: 10}", "{}");
    let answers: Vec<_> = (0..30).map(|number| gateway.send(number, "/hold", Body::empty(), Duration::ZERO)).collect();
    gateway.s.wait_until("each request to be held or answered", || {
        gateway.backend.held() + answers.iter().filter(|answer| answer.is_finished()).count() == 30
    });
    assert_eq!(gateway.backend.held(), 10);

    gateway.backend.release();
    let statuses = gateway.statuses(answers);
    assert_eq!((count(&statuses, 200), count(&statuses, 429)), (10, 20));
    gateway.s.wait_until("room for a new request", || gateway.status("/", Body::empty()) == 200);
}

#[test]
fn large_bodies_and_slow_answers_are_refused() {
    let gateway = Gateway::start("shed-size", "{inflightRequests: 10}", "{maxBodyBytes: 1Ki, timeoutSeconds: 3}");
    let chunked = |size| Body::from_stream(stream::iter([Ok::<_, String>(Bytes::from(vec![0; size]))]));
    for (size, status) in [(1024, 200), (1025, 413), (3072, 413)] {
        assert_eq!(gateway.status("/", vec![0; size].into()), status, "{size} bytes");
        assert_eq!(gateway.status("/", chunked(size)), status, "{size} bytes in chunks");
    }

    let start = Instant::now();
    assert_eq!(gateway.status("/hold", Body::empty()), 504);
    assert!(start.elapsed() >= Duration::from_secs(3));
}

#[test]
fn a_cut_outlasts_a_restart_and_not_its_policy() {
    let s = Scenario::with_gateway("shed-end", 1);
    let sheds = "capacity: {perReplica: {requestsPerSecond: 200}}\nloadShedding: {}
guardrails: [{name: db, external: {metric: latency}, above: 1, forSeconds: 0, shedToPercent: 25}]";
    let wait_rate = |rate: u32| {
        s.wait_until(&format!("a rate of {rate}"), || {
            s.get(Kind::ConfigMap, "edge-limits").unwrap()["data"]
                .to_string()
                .contains(&format!("requestsPerSecond: {rate}\\n"))
        });
    };
    s.set_metric("latency", 2);
    let operator = s.operator();
    for other in ["mode: Observe", "{}"] {
        s.set_policy(sheds);
        wait_rate(50);
        s.set_policy(other);
        wait_rate(200);
    }
    s.set_policy(sheds);
    wait_rate(50);
    s.set_metric("latency", 0);
    wait_rate(86);

    drop(operator);
    let operator = s.operator();
    s.set_policy(&format!("{sheds}\nadoptExisting: true"));
    wait_rate(86);
    drop(operator);
    s.delete(Kind::Policy, "edge");
    let _operator = s.operator();
    wait_rate(200);
}
