//! What `simulate` and `tune` share: a policy, its traffic, and the world in which it is replayed.

mod columns;
pub mod html;
mod prometheus;
mod sources;
pub mod subject;

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rust_decimal::Decimal;

use self::sources::Sources;
use self::subject::Subject;
use super::durations::{positive_seconds, seconds};
use super::files::Files;
use super::{Outcome, connection};
use crate::formats::traffic::Traffic;
use crate::policy::time::seconds_between;
use crate::sim::Setup;

const MOST_DAYS: u32 = 400;
const MOST_SYNCS: u32 = 2_500_000;
const MOST_GROWTH: u32 = 1_000_000;

#[derive(clap::Args)]
pub struct Inputs {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    sources: Sources,
    /// The policy to replay, if the files hold several
    #[arg(long, value_name = "NAME")]
    pub policy: Option<String>,
    /// Leave out a metric that the traffic has no column for. May be repeated
    #[arg(long, value_name = "METRIC", value_delimiter = ',')]
    without: Vec<String>,
    /// Multiply the traffic by this, such as 2 for twice as much
    #[arg(long, value_parser = factor, value_name = "FACTOR")]
    growth: Option<Decimal>,
    /// How often the HPA controller decides
    #[arg(long, default_value = "15s", value_parser = positive_seconds, value_name = "DURATION")]
    hpa_period: u32,
    /// How old a value is that comes through Prometheus or a metrics API
    #[arg(long, default_value = "45s", value_parser = seconds, value_name = "DURATION")]
    metric_lag: u32,
    /// Chooses the random arrivals that a scraped count is made of
    #[arg(long, default_value = "1", value_name = "NUMBER")]
    pub seed: u64,
}

fn factor(text: &str) -> Result<Decimal, String> {
    let factor = text.trim_end_matches(['x', 'X']).parse().ok();
    let factor = factor.filter(|factor| *factor > Decimal::ZERO && *factor <= MOST_GROWTH.into());
    factor.ok_or(format!("use a factor above 0 and up to {MOST_GROWTH}, such as 1.5 for half as much again"))
}

/// From 0 to 1.
pub fn share(text: &str) -> Result<f64, String> {
    let number = |text: &str| text.trim().replace(',', ".").parse::<f64>().ok();
    let share = text.trim().strip_suffix('%').map_or(number(text), |percent| Some(number(percent)? / 100.0));
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or("use a share such as 0.1% or 0.001".into())
}

/// To three digits.
pub fn percent(share: f64) -> String {
    let rounded = format!("{:.2e}", share * 100.0).parse().unwrap_or(0.0);
    if share > 0.0 && rounded < 0.0001 { "under 0.0001%".into() } else { format!("{rounded}%") }
}

impl Inputs {
    pub fn subject(&self, flags: &connection::Flags) -> Outcome<Subject> {
        Subject::read(&self.files, self.policy.as_deref(), flags)
    }

    pub fn zone(&self) -> TimeZone {
        self.sources.spelling.zone()
    }

    /// It also takes the metrics of `--without` out of `subjects`.
    pub fn traffic(&self, subjects: &mut [Subject]) -> Outcome<Traffic> {
        let is_known = |name: &&String| subjects.iter().flat_map(|s| &s.policy.metrics).any(|m| m.name == **name);
        if let Some(name) = self.without.iter().find(|name| !is_known(name)) {
            return Err(format!("--without: the policy has no metric {name}").into());
        }
        subjects.iter_mut().try_for_each(|subject| subject.leave_out(&self.without))?;
        let mut traffic = self.sources.read(subjects)?;
        self.growth.into_iter().for_each(|factor| traffic.grow(factor));
        Ok(traffic)
    }

    /// Gives `setups` the clock, and the time that their traffic covers.
    pub fn frame(&self, setups: &mut [&mut Setup]) -> Result<Range<Timestamp>, String> {
        let spans = setups.iter().flat_map(|setup| {
            let loads = setup.loads.iter().map(|load| load.series).filter(|_| setup.metrics.is_empty());
            setup.metrics.iter().map(|feed| feed.series).chain(loads).map(|series| series.span())
        });
        let span = spans.reduce(|all, span| all.start.min(span.start)..all.end.max(span.end));
        let Range { start, end } =
            span.ok_or("the policy has no metric, so the traffic needs a column for a dimension of spec.capacity")?;
        let (seconds, traffic) = (seconds_between(start, end), format!("the traffic runs from {start} to {end}"));
        if seconds > MOST_DAYS * 86_400 {
            return Err(format!("{traffic}, which is past the limit of {MOST_DAYS} days"));
        } else if seconds / self.hpa_period > MOST_SYNCS {
            return Err(format!("{traffic}, which is past the limit of {MOST_SYNCS} HPA periods"));
        }
        for setup in setups {
            (setup.start, setup.end) = (start, end);
            (setup.sync_seconds, setup.lag_seconds) = (self.hpa_period, self.metric_lag);
        }
        Ok(start..end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_read_and_written_as_people_do() {
        assert_eq!(["0.1%", "0,1 %", "0.001"].map(share), [Ok(0.001), Ok(0.001), Ok(0.001)]);
        assert!(["-1%", "101%", "NaN", "2", ""].into_iter().all(|text| share(text).is_err()));
        assert_eq!([0.0, 1e-9, 0.000_123_4, 0.5].map(percent), ["0%", "under 0.0001%", "0.0123%", "50%"]);
    }
}
