//! One pod's gauge, and how often its page shows a new value.

use super::measure::{Gaps, LONGEST_CACHE_SECONDS, Measure, Moment, least};

#[derive(Clone, Debug, Default)]
pub struct Gauge {
    value: Option<f64>,
    /// When the value was first seen, and whether that was as a change.
    changed: Option<(Moment, bool)>,
    asked: f64,
    /// How long the last page took.
    delay: f64,
    gaps: Gaps,
}

impl Gauge {
    /// Whether the value is new.
    pub fn record(&mut self, now: Moment, value: f64) -> bool {
        let is_new = self.value != Some(value);
        if is_new {
            if let Some((before, true)) = self.changed {
                self.gaps.push(now.since(before));
            }
            self.changed = Some((now, self.value.is_some()));
        }
        self.delay = now.answered - now.asked;
        (self.value, self.asked) = (Some(value), now.asked);
        is_new
    }

    /// A value that has not changed may come from a cache, and so be as old as its first sighting.
    pub fn measure(&self, interval: f64) -> Option<Measure> {
        let since = (self.changed?.0.asked - interval).max(self.asked - LONGEST_CACHE_SECONDS);
        Some(Measure { load: self.value?, since })
    }

    /// The seconds for which one sample stands. `usual` is the profile's cache, which holds until pages disprove it.
    pub fn period(&self, usual: f64, interval: f64) -> f64 {
        let (gaps, shortest) = (self.gaps.latest(), least(self.gaps.latest()));
        // A gauge of lasting connections changes seldom too, but not by the clock.
        let on_time = gaps.iter().filter(|gap| **gap <= shortest + 1.5 * interval).count();
        let is_timed = gaps.len() == 3 && on_time >= 2 && shortest <= LONGEST_CACHE_SECONDS;
        let cache = if is_timed { shortest } else { usual.min(shortest) };
        cache.max(self.delay).max(interval)
    }
}
