//! The output of `hey`: its summary, or the row for each request that `-o csv` gives. Each run is one step.

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::results::{Results, Step, check_load, percent};
use crate::formats::table::{Table, quoted};

const FIRST_ERROR_STATUS: u16 = 400;

pub fn is_summary(text: &str) -> bool {
    text.lines().any(|line| line.trim() == "Summary:") && text.contains("Requests/sec:")
}

pub fn is_csv(text: &str) -> bool {
    text.lines().next().is_some_and(|header| header.contains("response-time") && header.contains("DNS+dialup"))
}

fn in_ms(seconds: Decimal) -> Decimal {
    seconds.saturating_mul(Decimal::ONE_THOUSAND)
}

#[derive(Default)]
struct Summary {
    line: usize,
    rate: Option<Decimal>,
    mean: Option<Decimal>,
    slowest: Option<Decimal>,
    /// Seconds, by percentile.
    latencies: Vec<(Decimal, Decimal)>,
    served: Decimal,
    refused: Decimal,
    unanswered: Decimal,
}

/// A file may hold several runs, one after another.
pub fn read_summaries(file: &str, text: &str, percentile: Decimal) -> Result<Results, String> {
    let (mut summaries, mut section) = (Vec::<Summary>::new(), "");
    for (line, text) in (1..).zip(text.lines().map(str::trim)) {
        if text == "Summary:" {
            summaries.push(Summary { line, ..Summary::default() });
        }
        if text.ends_with(':') && !text.starts_with('[') {
            section = text;
        } else if let Some(summary) = summaries.last_mut() {
            summary.add(section, text).ok_or_else(|| format!("{file}:{line}: cannot read {}", quoted(text)))?;
        }
    }
    let step = |summary: &Summary| {
        let place = format!("{file}:{}", summary.line);
        summary.step(&place, percentile).map_err(|cause| format!("{place}: {cause}"))
    };
    summaries.iter().map(step).collect::<Result<_, _>>().map(Results::of_rates)
}

impl Summary {
    /// None for a line that should hold a number and does not.
    fn add(&mut self, section: &str, line: &str) -> Option<()> {
        let number = |word: &str| {
            word.trim_matches(['[', ']', '%']).parse().ok().filter(|number: &Decimal| number.is_sign_positive())
        };
        match (section, line.split_whitespace().take(4).collect::<Vec<_>>().as_slice()) {
            ("Summary:", ["Requests/sec:", rate]) => self.rate = Some(number(rate)?),
            // NaN, if nothing was answered.
            ("Summary:", ["Average:", seconds, _]) => self.mean = number(seconds),
            ("Summary:", ["Slowest:", seconds, _]) => self.slowest = number(seconds),
            ("Latency distribution:", [rank, "in", seconds, _]) => {
                self.latencies.push((number(rank)?, number(seconds)?))
            }
            ("Status code distribution:", [status, count, "responses"]) => {
                let tally =
                    if number(status)? < FIRST_ERROR_STATUS.into() { &mut self.served } else { &mut self.refused };
                *tally = tally.checked_add(number(count)?)?;
            }
            ("Error distribution:", [count, ..]) if count.starts_with('[') => {
                self.unanswered = self.unanswered.checked_add(number(count)?)?;
            }
            _ => {}
        }
        Some(())
    }

    fn step(&self, place: &str, percentile: Decimal) -> Result<Step, String> {
        let failed = self.refused.saturating_add(self.unanswered);
        let error_percent = percent(failed, failed.saturating_add(self.served))
            .ok_or("hey's summary has no status codes and no errors; is it cut short?")?;
        if ![50, 75, 90, 95, 99, 100].map(Decimal::from).contains(&percentile) {
            return Err(format!(
                "hey's summary has no p{percentile}; use --percentile 50, 75, 90, 95 or 99, or hey -o csv"
            ));
        }
        // A short run lacks its top percentiles, and then its slowest request stands for them.
        let listed = self.latencies.iter().find(|(rank, _)| *rank == percentile).map(|(_, seconds)| *seconds);
        let was_answered = !self.served.is_zero() || !self.refused.is_zero();
        Ok(Step {
            place: place.into(),
            load: check_load(self.rate.ok_or("hey's summary has no Requests/sec")?)?,
            latency_ms: listed.or(self.slowest).filter(|_| was_answered).map(in_ms),
            error_percent,
            mean_ms: Some(in_ms(self.mean.unwrap_or_default())),
        })
    }
}

pub fn read_csv(file: &str, text: &str, percentile: Decimal) -> Result<Results, String> {
    let table = Table::parse(file, text, "response-time", |keys| keys.iter().any(|key| key == "responsetime"))?;
    let column = |name: &str| -> Result<Vec<Decimal>, String> {
        let column =
            table.column(&[name])?.ok_or(format!("{file}: no column {name}; use a newer hey, or its summary"))?;
        let cells = table.numbers(column)?.into_iter().zip(&table.rows);
        let needed = |(cell, row): (Option<Decimal>, _)| {
            cell.filter(Decimal::is_sign_positive)
                .ok_or_else(|| table.problem(row, format!("{name} must be 0 or more")))
        };
        cells.map(needed).collect()
    };
    let (mut times, statuses, offsets) = (column("response-time")?, column("status-code")?, column("offset")?);
    let seconds = offsets.iter().zip(&times).map(|(start, time)| start.saturating_add(*time)).max();
    let count = Decimal::from(times.len());
    let rate = seconds.and_then(|seconds| count.checked_div(seconds));
    let rate = rate.ok_or(format!("{file}: holds no answered request, so its load is unknown; use hey's summary"))?;
    let failed = statuses.iter().filter(|status| **status >= FIRST_ERROR_STATUS.into()).count();
    times.sort_unstable();
    let rank = (count * percentile / Decimal::ONE_HUNDRED).ceil().to_usize().unwrap_or_default();
    let step = Step {
        place: file.into(),
        load: check_load(rate).map_err(|cause| format!("{file}: {cause}"))?,
        latency_ms: times.get(rank.saturating_sub(1)).copied().map(in_ms),
        error_percent: percent(failed.into(), count).unwrap_or_default(),
        mean_ms: times.iter().copied().fold(Decimal::ZERO, Decimal::saturating_add).checked_div(count).map(in_ms),
    };
    let note = "hey's CSV leaves out timeouts and failed connections, so errors may be higher; its summary has them";
    Ok(Results { notes: vec![note.into()], ..Results::of_rates(vec![step]) })
}
