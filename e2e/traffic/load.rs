//! Four kinds of load at once. A request fails unless its first try ends in a whole answer with status 200.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{interval, sleep};

use crate::harness::traefik::Client;

const LONG: Duration = Duration::from_secs(25);
/// The load ends by itself after this time.
const LIMIT: Duration = Duration::from_secs(180);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Traffic {
    ShortNew,
    ShortKeepAlive,
    LongNew,
    LongKeepAlive,
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub sent: usize,
    /// The longest that a served request took.
    pub slowest: Duration,
    /// When and how each of the others failed.
    pub failures: Vec<String>,
}

pub type Tallies = BTreeMap<Traffic, Tally>;

pub struct Load<'a> {
    runtime: &'a Runtime,
    run: Arc<Run>,
    senders: Vec<JoinHandle<()>>,
}

struct Run {
    address: SocketAddr,
    started: Instant,
    stopped: AtomicBool,
    tallies: Mutex<Tallies>,
}

impl<'a> Load<'a> {
    pub fn start(runtime: &'a Runtime, address: SocketAddr) -> Self {
        let run = Arc::new(Run { address, started: Instant::now(), stopped: false.into(), tallies: Mutex::default() });
        let ms = Duration::from_millis;
        let mut senders = vec![
            runtime.spawn(run.clone().on_new_connections(Traffic::ShortNew, ms(50))),
            runtime.spawn(run.clone().on_new_connections(Traffic::LongNew, ms(500))),
        ];
        let keep_alive = |traffic, delay| runtime.spawn(run.clone().on_one_connection(traffic, delay));
        senders.extend((0..10).map(|number| keep_alive(Traffic::ShortKeepAlive, ms(50) * number)));
        senders.extend((0..30).map(|number| keep_alive(Traffic::LongKeepAlive, LONG * number / 30)));
        Self { runtime, run, senders }
    }

    /// Whether every long keep-alive connection is in use, so that requests of all ages are in flight.
    pub fn is_steady(&self) -> bool {
        self.run.tallies.lock().unwrap().get(&Traffic::LongKeepAlive).is_some_and(|tally| tally.sent >= 30)
    }

    /// Stops sending, and waits for every answer.
    pub fn finish(self) -> Tallies {
        assert!(self.run.goes_on(), "the load ended before the event did");
        self.run.stopped.store(true, Ordering::Relaxed);
        for sender in self.senders {
            self.runtime.block_on(sender).unwrap();
        }
        self.run.tallies.lock().unwrap().clone()
    }
}

impl Run {
    fn goes_on(&self) -> bool {
        !self.stopped.load(Ordering::Relaxed) && self.started.elapsed() < LIMIT
    }

    async fn on_new_connections(self: Arc<Self>, traffic: Traffic, period: Duration) {
        let (mut ticks, mut requests) = (interval(period), JoinSet::new());
        while self.goes_on() {
            let run = self.clone();
            requests.spawn(async move { run.request(&Client::one_shot(), traffic).await });
            ticks.tick().await;
        }
        requests.join_all().await;
    }

    async fn on_one_connection(self: Arc<Self>, traffic: Traffic, delay: Duration) {
        let client = Client::keep_alive();
        sleep(delay).await;
        while self.goes_on() {
            self.request(&client, traffic).await;
            sleep(Duration::from_millis(500)).await;
        }
    }

    async fn request(&self, client: &Client, traffic: Traffic) {
        let is_long = matches!(traffic, Traffic::LongNew | Traffic::LongKeepAlive);
        let path = if is_long { format!("/sleep/{}", LONG.as_millis()) } else { "/".into() };
        self.tallies.lock().unwrap().entry(traffic).or_default().sent += 1;
        let sent = Instant::now();
        let answer = client.get(self.address, &path).await;
        let mut tallies = self.tallies.lock().unwrap();
        let tally = tallies.entry(traffic).or_default();
        if answer == Ok(200) {
            tally.slowest = tally.slowest.max(sent.elapsed());
        } else {
            tally.failures.push(format!(
                "sent at {:.1?}, {answer:?} after {:.1?}",
                sent - self.started,
                sent.elapsed()
            ));
        }
    }
}
