//! The results of a stepped load test: a CSV of steps, hey's output or k6's summary.

pub mod hey;
pub mod k6;
mod results;
pub mod steps;

use rust_decimal::Decimal;

pub use self::results::{Results, Step};

/// `dimension` is what the load column of a CSV counts.
pub fn parse(file: &str, text: &str, percentile: Decimal, dimension: Option<&str>) -> Result<Results, String> {
    if text.trim_start().starts_with('{') {
        k6::read(file, text, percentile)
    } else if hey::is_summary(text) {
        hey::read_summaries(file, text, percentile)
    } else if hey::is_csv(text) {
        hey::read_csv(file, text, percentile)
    } else {
        steps::read(file, text, percentile, dimension)
    }
}
