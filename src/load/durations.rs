//! Requests in flight, from a sum of their durations. Each adds its whole length at once, when it ends.

use super::counter::Rise;

const MEMORY_SECONDS: f64 = 120.0;
/// For a sum that comes without the number of its requests.
const ASSUMED_REQUEST_SECONDS: f64 = 15.0;

#[derive(Default)]
pub struct Durations {
    /// The seconds that have come since the last reading.
    new: f64,
    /// Fading sums of the seconds, and of each second times its request's length.
    seconds: f64,
    weighted: f64,
}

impl Durations {
    pub fn add(&mut self, Rise { amount, events, .. }: Rise) {
        self.new += amount;
        self.seconds += amount;
        self.weighted += amount * events.map_or(ASSUMED_REQUEST_SECONDS, |events| amount / events.max(1.0));
    }

    /// The length of the requests that make up the load.
    pub fn length(&self) -> f64 {
        if self.seconds > 0.0 { self.weighted / self.seconds } else { 0.0 }
    }

    /// The seconds of requests that have ended, for each second of the `interval` since the last call.
    pub fn take(&mut self, interval: f64) -> f64 {
        let fading = (-interval / MEMORY_SECONDS).exp();
        (self.seconds, self.weighted) = (self.seconds * fading, self.weighted * fading);
        std::mem::take(&mut self.new) / interval
    }
}
