//! Real Traefik pods stop under load, on a real kubelet and kube-proxy. Run it with `make test-traffic`.

mod cluster;
mod gateway;
mod load;
mod zero;

use std::thread;
use std::time::Instant;

use comfy_table::{Table, presets};

use crate::harness::process::tail;
use crate::harness::traefik::{Backend, Client};
use crate::harness::wait::wait_until;
use cluster::NodeCluster;
use gateway::{Event, Gateway, Setup};
use load::{Load, Tallies, Traffic};

#[test]
#[ignore = "needs root: make test-traffic"]
fn a_policy_saves_the_requests_that_are_lost_without_one() {
    let start = Instant::now();
    let cluster = NodeCluster::join();
    let mut operator = cluster.start_operator();
    let backend = Backend::start(cluster.ip);
    let setups = [Setup::NoPolicy, Setup::Policy, Setup::PolicyAndAdvice];
    let cases = [Event::ScaleIn, Event::Eviction, Event::Rollout].map(|event| setups.map(|setup| (event, setup)));
    let cases = cases.as_flattened();

    let gateways = side_by_side(cases, |&(event, setup)| Gateway::install(&cluster, backend.address, setup, event));
    println!("{} gateways are ready after {:.0?}", gateways.len(), start.elapsed());
    let results = side_by_side(&gateways, |gateway| measure(gateway, &backend));
    println!("Failed / sent:\n{}", table(cases, &results));

    assert!(operator.is_running(), "{}", tail(operator.log_path()));
    for (&(event, setup), tallies) in cases.iter().zip(&results) {
        for (&traffic, tally) in tallies {
            let as_expected = match (setup, traffic) {
                (Setup::NoPolicy, Traffic::LongNew) => !tally.failures.is_empty(),
                (Setup::NoPolicy, _) | (Setup::Policy, Traffic::LongKeepAlive) => true,
                _ => tally.failures.is_empty(),
            };
            assert!(as_expected, "{event:?}, {setup:?}, {traffic:?}: {tally:?}");
        }
    }
}

fn measure(gateway: &Gateway, backend: &Backend) -> Tallies {
    let address = gateway.address();
    wait_until("the Service to answer", || backend.runtime.block_on(Client::one_shot().get(address, "/")) == Ok(200));
    let load = Load::start(&backend.runtime, address);
    wait_until("a steady load", || load.is_steady());
    gateway.disrupt();
    load.finish()
}

fn side_by_side<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn table(cases: &[(Event, Setup)], results: &[Tallies]) -> Table {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN);
    table.set_header([
        "Event",
        "Set-up",
        "Short, new",
        "Short, keep-alive",
        "25 s, new",
        "25 s, keep-alive",
        "Slowest",
    ]);
    for ((event, setup), tallies) in cases.iter().zip(results) {
        let counts = tallies.values().map(|tally| format!("{} / {}", tally.failures.len(), tally.sent));
        let slowest = tallies.values().map(|tally| tally.slowest).max().map(|time| format!("{time:.1?}"));
        table.add_row([format!("{event:?}"), format!("{setup:?}")].into_iter().chain(counts).chain(slowest));
    }
    table
}
