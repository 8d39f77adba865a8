//! A recorded value over time.

use jiff::Timestamp;
use rust_decimal::Decimal;

use crate::policy::time::{after, seconds_between};

/// None is unknown.
pub type Point = (Timestamp, Option<Decimal>);

/// Each value lasts until the next point, and the last point is unknown.
#[derive(Debug, PartialEq)]
pub struct Series(Vec<Point>);

impl Series {
    /// `samples` are in order. Where two are over `max_gap` seconds apart, the first lasts for the usual spacing, and
    /// the rest is unknown. By default, one missing sample is a gap.
    pub fn new(samples: &[Point], max_gap: Option<u32>) -> Self {
        let spacings = || samples.iter().zip(samples.iter().skip(1)).map(|(a, b)| seconds_between(a.0, b.0));
        let mut sorted: Vec<u32> = spacings().collect();
        sorted.sort_unstable();
        let usual = sorted.get(sorted.len().saturating_sub(1) / 2).copied().unwrap_or(1);
        let max_gap = max_gap.unwrap_or(usual.saturating_add(usual / 2));
        let mut points = Vec::with_capacity(samples.len() + 1);
        for (sample, spacing) in samples.iter().zip(spacings().map(Some).chain([None])) {
            points.push(*sample);
            if spacing.is_none_or(|spacing| spacing > max_gap) {
                points.push((after(sample.0, usual.min(max_gap)), None));
            }
        }
        Self(points)
    }

    pub fn points(&self) -> &[Point] {
        &self.0
    }

    pub fn cursor(&self) -> Cursor<'_> {
        Cursor { value: None, ahead: &self.0 }
    }
}

/// Reads a series forwards, so that a replay takes linear time.
pub struct Cursor<'a> {
    pub value: Option<Decimal>,
    ahead: &'a [Point],
}

impl Cursor<'_> {
    pub fn advance(&mut self, now: Timestamp) {
        while let [(time, value), rest @ ..] = self.ahead
            && *time <= now
        {
            (self.value, self.ahead) = (*value, rest);
        }
    }

    pub fn next_change(&self) -> Option<Timestamp> {
        self.ahead.first().map(|(time, _)| *time)
    }
}
