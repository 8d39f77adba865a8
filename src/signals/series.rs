//! Turns rounds of scraped values into one steady reading. It has no clock: times are seconds since any start.

use std::collections::{BTreeMap, VecDeque};

use super::decimal;
use crate::api::signal::SeriesKind;
use crate::plan::sample::{PodCounts, Reading, Sample};
use crate::policy::probe::Scrape;

/// A total this far above the average, twice running, is a burst and not noise.
const BURST_FACTOR: f64 = 1.4;
const SPIKE_FACTOR: f64 = 3.0;
/// A cached page is refreshed about on time, not exactly.
const CACHE_SLACK_SECONDS: f64 = 2.0;
/// A first rate has no average to be checked against, so it needs about a second of counting.
const FIRST_RATE_SECONDS: f64 = 0.9;

/// One Ready pod's answer: when it came, and the sum of the series or why there is none.
pub struct Answer<'a> {
    pub pod_uid: &'a str,
    pub time: f64,
    pub value: Result<f64, String>,
}

#[derive(Clone, Copy)]
struct Counter {
    time: f64,
    value: f64,
    rate: Option<f64>,
}

#[derive(Default)]
pub struct Series {
    counters: BTreeMap<String, Counter>,
    totals: VecDeque<(f64, f64)>,
    /// A total that looked like a burst, and awaits the next round.
    suspect: Option<(f64, f64)>,
}

impl Series {
    pub fn suspects_burst(&self) -> bool {
        self.suspect.is_some()
    }

    /// None while every pod has given only the first of the two values that a rate needs.
    pub fn round(&mut self, scrape: &Scrape, answers: &[Answer], now: f64) -> Option<Reading> {
        let mut counters = std::mem::take(&mut self.counters);
        let (mut total, mut pods, mut failure) = (0.0, PodCounts::default(), None);
        for Answer { pod_uid, time, value } in answers {
            let last = counters.remove(*pod_uid);
            let value = match (value, scrape.kind) {
                (Ok(value), SeriesKind::Gauge) => Some(*value),
                (Ok(value), SeriesKind::Rate) => {
                    let counter = advance(last, *time, *value, scrape.cache_seconds.into());
                    self.counters.insert(pod_uid.to_string(), counter);
                    counter.rate
                }
                (Err(cause), _) => {
                    self.counters.extend(last.map(|last| (pod_uid.to_string(), last)));
                    failure = failure.or(Some(cause));
                    None
                }
            };
            total += value.unwrap_or_default();
            *(if value.is_some() { &mut pods.reporting } else { &mut pods.silent }) += 1;
        }
        if pods.reporting == 0 {
            self.suspect = None;
            return failure.cloned().or(answers.is_empty().then(|| "no pod is Ready".into())).map(Err);
        }
        // A load is shared among however many pods there are. A latency is each pod's own.
        let pods_in_total = if scrape.is_load { 1.0 } else { pods.reporting.into() };
        let smooth = self.smooth(total / pods_in_total, scrape.window_seconds.into(), now) * pods_in_total;
        Some(decimal(smooth).map(|total| Sample { total, pods: Some(pods) }))
    }

    fn smooth(&mut self, total: f64, window_seconds: f64, now: f64) -> f64 {
        self.totals.retain(|(time, _)| now - time < window_seconds);
        let average =
            |totals: &VecDeque<(f64, f64)>| totals.iter().map(|(_, total)| total).sum::<f64>() / totals.len() as f64;
        if !self.totals.is_empty() && total > average(&self.totals) * BURST_FACTOR {
            if self.suspect.replace((now, total)).is_none() {
                return average(&self.totals);
            }
            self.totals.clear();
            self.suspect = None;
        }
        // A lone spike counts, but must not carry the average by itself.
        let spike = self.suspect.take().map(|(time, spike)| (time, spike.min(total * SPIKE_FACTOR)));
        self.totals.extend(spike.into_iter().chain([(now, total)]));
        average(&self.totals)
    }
}

fn advance(last: Option<Counter>, time: f64, value: f64, cache_seconds: f64) -> Counter {
    match last {
        // The same page again says nothing new, until it is too old to be the cached one.
        Some(last)
            if cache_seconds > 0.0 && value == last.value && time - last.time < cache_seconds + CACHE_SLACK_SECONDS =>
        {
            last
        }
        Some(last) if last.rate.is_none() && value >= last.value && time - last.time < FIRST_RATE_SECONDS => last,
        Some(last) if value >= last.value && time > last.time => {
            Counter { time, value, rate: Some((value - last.value) / (time - last.time).max(cache_seconds)) }
        }
        // A new pod or a restarted one: how long it took to count this much is not known.
        _ => Counter { time, value, rate: None },
    }
}
