//! A log with a row for each request, as one run.

use std::ops::Range;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::results::{Run, needed, percent};
use crate::formats::table::Table;

/// In milliseconds. Floats, since there may be millions, and they are only summed and sorted.
pub struct Log {
    pub starts: Vec<f64>,
    pub times: Vec<f64>,
    pub failed: Vec<bool>,
}

/// The column of that name, times `factor`.
pub fn column(table: &Table, name: &str, factor: f64) -> Result<Vec<f64>, String> {
    let cells = table.numbers_in(needed(table, &[name])?, "").zip(&table.rows);
    let read = |(cell, row): (Result<Option<Decimal>, String>, _)| {
        let number = cell?.filter(Decimal::is_sign_positive).and_then(|number| number.to_f64());
        number.map(|number| number * factor).ok_or_else(|| table.problem(row, format!("{name} must be 0 or more")))
    };
    cells.map(read).collect()
}

impl Log {
    /// From the first start to the last end of these rows.
    pub fn span(&self, rows: Range<usize>) -> f64 {
        let requests =
            self.starts.get(rows.clone()).unwrap_or_default().iter().zip(self.times.get(rows).unwrap_or_default());
        let (first, last) = requests
            .fold((f64::MAX, 0.0_f64), |(first, last), (start, time)| (first.min(*start), last.max(start + time)));
        last - first
    }

    pub fn run(&self, rows: Range<usize>, percentile: Decimal) -> Result<Run, String> {
        let mut times = self.times.get(rows.clone()).unwrap_or_default().to_vec();
        times.sort_unstable_by(f64::total_cmp);
        let exact = |number: f64| Decimal::try_from(number).ok().map(|number| number.round_dp(6));
        let (count, failed) =
            (times.len(), self.failed.iter().take(rows.end).skip(rows.start).filter(|failed| **failed).count());
        let place = (Decimal::from(count) * percentile / Decimal::ONE_HUNDRED).ceil().to_usize().unwrap_or_default();
        let rate = exact(count as f64 * 1000.0 / self.span(rows)).filter(|_| count > 0);
        Ok(Run {
            rate: rate.ok_or("holds no answered request, so its load is unknown; use the tool's summary")?,
            error_percent: percent(failed.into(), count.into()).unwrap_or_default(),
            mean: exact(times.iter().sum::<f64>() / count as f64),
            latencies: Vec::from_iter(
                times.get(place.saturating_sub(1)).and_then(|time| Some((percentile, exact(*time)?))),
            ),
            ..Run::default()
        })
    }
}
