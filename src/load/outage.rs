//! The load on a gateway whose pods keep turning unready. What it refuses meanwhile is on no page, so the load is what
//! it served over the time in which it had a Ready pod.

/// In seconds with a Ready pod.
const MEMORY_SECONDS: f64 = 2.0;
/// Load balancers follow readiness late, and requests count when they end.
const LAG_SECONDS: f64 = 2.0;
/// Outages that are closer together than this are one story.
const APART_SECONDS: f64 = 60.0;

#[derive(Default)]
pub struct Outages {
    is_ready: bool,
    /// Up to when `ready_seconds` is counted.
    counted: f64,
    /// Since the last reading.
    ready_seconds: f64,
    served: f64,
    /// Fading sums of the two.
    all_seconds: f64,
    all_served: f64,
    /// When the last outage began, and when one last ended.
    began: Option<f64>,
    ended: Option<f64>,
}

impl Outages {
    pub fn set_ready(&mut self, is_ready: bool, now: f64) {
        self.ready_seconds += if self.is_ready { now - self.counted } else { 0.0 };
        match (self.is_ready, is_ready) {
            (true, false) => self.began = Some(now),
            (false, true) if self.began.is_some() => self.ended = Some(now),
            _ => {}
        }
        (self.is_ready, self.counted) = (is_ready, now);
    }

    /// `amount` is a load times its seconds.
    pub fn add(&mut self, amount: f64) {
        self.served += amount;
    }

    /// None unless the time since about the last reading has seen an outage.
    pub fn load(&mut self, interval: f64, now: f64) -> Option<f64> {
        self.set_ready(self.is_ready, now);
        let is_within = |time: Option<f64>, seconds: f64| time.is_some_and(|time| now - time < seconds);
        let (mut seconds, served) = (std::mem::take(&mut self.ready_seconds), std::mem::take(&mut self.served));
        // The lag at the end of a Ready spell makes up for that at its start. Later traffic has come regardless.
        let is_lag = is_within(self.ended, APART_SECONDS) && (seconds > 0.0 || is_within(self.began, LAG_SECONDS));
        if served > 0.0 && !is_lag {
            seconds = interval;
        }
        let fading = (-seconds / MEMORY_SECONDS).exp();
        (self.all_seconds, self.all_served) = (self.all_seconds * fading + seconds, self.all_served * fading + served);
        let is_out = !self.is_ready || is_within(self.ended, interval + LAG_SECONDS);
        is_out.then(|| self.all_served / self.all_seconds.max(interval))
    }
}
