//! Asks each of a target's pods for its page, and passes the answers to the estimators.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, MissedTickBehavior, sleep_until};

use super::page::{Page, Values};
use super::{Board, Pods};
use crate::load::{Answer, Estimator, Moment};
use crate::policy::probe::SignalId;

/// Pods are asked one shortly after another, so that large pages do not all arrive at once.
const STAGGER: Duration = Duration::from_millis(5);
/// A reading waits this long for the last pod's page. One that comes later counts in the next.
const PATIENCE: Duration = Duration::from_millis(250);

struct Endpoint {
    ip: Option<IpAddr>,
    is_ready: bool,
    /// It has a request open, so a slow pod sets its own pace.
    is_asked: bool,
}

struct Reply {
    uid: String,
    round: Instant,
    moment: Moment,
    values: Values,
}

struct Scraper {
    start: Instant,
    estimators: Vec<(SignalId, Estimator)>,
    /// By uid.
    endpoints: BTreeMap<String, Endpoint>,
}

/// Reads the signals `ids`, in the order of `page`'s scrapes, for ever.
pub async fn run(page: Page, ids: Vec<SignalId>, mut pods: Pods, interval: Duration, board: Board) {
    let estimators = page.scrapes.iter().map(|scrape| Estimator::new(scrape, interval.as_secs_f64()));
    let (start, estimators) = (Instant::now(), ids.into_iter().zip(estimators).collect());
    let mut scraper = Scraper { start, estimators, endpoints: BTreeMap::new() };
    let _ = pods.wait_for(Option::is_some).await.map(drop);
    scraper.follow(&mut pods);

    let (mut rounds, mut requests) = (tokio::time::interval(interval), FuturesUnordered::new());
    rounds.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let (mut round, mut awaited, mut reading_due) = (start, 0_usize, None);
    loop {
        tokio::select! {
            biased;
            () = sleep_until(reading_due.unwrap_or(start)), if reading_due.is_some() => {
                reading_due = None;
                scraper.read(&board);
            }
            time = rounds.tick() => {
                let asked = scraper.take_idle(|_| true);
                let step = STAGGER.min(interval.mul_f64(0.7 / asked.len().max(1) as f64));
                let times = (0..).map(|place| time + step * place);
                (round, awaited) = (time, asked.len());
                reading_due = Some(time + (step.mul_f64(awaited as f64) + PATIENCE).min(interval.mul_f64(0.95)));
                requests.extend(asked.into_iter().zip(times).map(|(pod, at)| ask(&page, pod, [start, round, at])));
            }
            Ok(()) = pods.changed() => {
                // A pod's first page is what its first rate is counted from, so it does not wait for the round.
                let joined = scraper.follow(&mut pods);
                let asked = scraper.take_idle(|uid| joined.binary_search(uid).is_ok());
                requests.extend(asked.into_iter().map(|pod| ask(&page, pod, [start, start, Instant::now()])));
            }
            Some(reply) = requests.next() => {
                awaited = awaited.saturating_sub((reply.round == round).into());
                reading_due = reading_due.map(|due| if awaited == 0 { round } else { due });
                scraper.record(reply);
            }
        }
    }
}

async fn ask(page: &Page, (uid, ip): (String, Option<IpAddr>), [start, round, at]: [Instant; 3]) -> Reply {
    sleep_until(at).await;
    let asked = start.elapsed().as_secs_f64();
    // Boxed, so that a pod which awaits its turn holds little memory.
    let (values, answered) = Box::pin(page.fetch(ip)).await;
    Reply { uid, round, moment: Moment { asked, answered: (answered - start).as_secs_f64() }, values }
}

impl Scraper {
    /// Gives the uids of those that have just turned Ready, in order.
    fn follow(&mut self, pods: &mut Pods) -> Vec<String> {
        let (pods, now) = (pods.borrow_and_update(), self.start.elapsed().as_secs_f64());
        let staying = || pods.iter().flatten().filter(|pod| pod.is_active());
        for (_, estimator) in &mut self.estimators {
            estimator.set_pods(staying().map(|pod| (pod.uid.as_str(), pod.name.as_str(), pod.ready)), now);
        }
        let (known, mut joined) = (std::mem::take(&mut self.endpoints), Vec::new());
        for pod in staying().filter(|pod| pod.ready || pod.ip.is_some()) {
            let before = known.get(&pod.uid);
            joined.extend((pod.ready && !before.is_some_and(|before| before.is_ready)).then(|| pod.uid.clone()));
            let is_asked = before.is_some_and(|before| before.is_asked);
            self.endpoints.insert(pod.uid.clone(), Endpoint { ip: pod.ip, is_ready: pod.ready, is_asked });
        }
        joined.sort();
        joined
    }

    /// The `chosen` pods that have no request open. They are then taken to have one.
    fn take_idle(&mut self, chosen: impl Fn(&String) -> bool) -> Vec<(String, Option<IpAddr>)> {
        let idle = self.endpoints.iter_mut().filter(|(uid, pod)| !pod.is_asked && chosen(uid));
        idle.map(|(uid, pod)| {
            pod.is_asked = true;
            (uid.clone(), pod.ip)
        })
        .collect()
    }

    fn record(&mut self, Reply { uid, moment, values, .. }: Reply) {
        self.endpoints.get_mut(&uid).into_iter().for_each(|pod| pod.is_asked = false);
        for ((_, estimator), value) in self.estimators.iter_mut().zip(values) {
            estimator.record(&uid, Answer { moment, value });
        }
    }

    fn read(&mut self, board: &Board) {
        let now = self.start.elapsed().as_secs_f64();
        board.post(self.estimators.iter_mut().filter_map(|(id, estimator)| Some((id.clone(), estimator.read(now)?))));
    }
}
