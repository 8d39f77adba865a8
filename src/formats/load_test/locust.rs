//! Locust: its last tables in the terminal, `_stats.csv`, and `_stats_history.csv` with a step for each count of users.

use rust_decimal::Decimal;

use super::results::{Input, MOST_STEPS, Results, Run, needed, percent, rank, ranked_columns};
use super::text::{Lines, Summary, number};
use crate::formats::table::Table;

const TOTAL: &str = "Aggregated";
/// Fewer rows at one count of users are part of a ramp, if other counts have many.
const LEAST_ROWS: usize = 5;

pub const SUMMARY: Summary = Summary {
    tool: "Locust",
    is_its_own: |line| line.starts_with("Response time percentiles"),
    begins: |line| line.contains("Shutting down (exit code"),
    run: terminal,
};

fn terminal(lines: &Lines) -> Result<Run, String> {
    let cut_short = "its last two tables are needed, from standard error; is it cut short?";
    let words =
        |line: &'_ str| Vec::from_iter(line.split([' ', '|']).filter(|word| !word.is_empty()).map(String::from));
    // With no line of the log, a run begins at the second table, just below the total of the first.
    let above = lines.all().next().filter(|first| (SUMMARY.is_its_own)(first)).map(|_| lines.above.as_str());
    // Locust 1 gives a total the type None.
    let rows = above.into_iter().chain(lines.all()).map(|line| line.trim_start_matches("None").trim_start());
    let mut totals = rows.filter_map(|line| line.strip_prefix(TOTAL)).map(words);
    let (counts, times) = totals.next().zip(totals.next()).ok_or(cut_short)?;
    let [requests, failed, mean, _, _, _, rate, ..] = counts.as_slice() else { return Err(cut_short.into()) };
    let ranks = lines.all().find(|line| line.starts_with("Type") && line.contains('%')).map(words).unwrap_or_default();
    let latencies =
        ranks.iter().filter_map(|name| rank(name)).zip(&times).filter_map(|(rank, time)| Some((rank, number(time)?)));
    Ok(Run {
        rate: number(rate).ok_or(cut_short)?,
        error_percent: number(failed)
            .zip(number(requests))
            .and_then(|(failed, all)| percent(failed, all))
            .ok_or("no request was made")?,
        mean: number(mean),
        latencies: latencies.collect(),
        ..Run::default()
    })
}

/// The rows of all requests together, and whether there were others.
fn aggregated(input: &Input) -> Result<(Table, bool), String> {
    let mut table = input.table("failuress")?;
    let (name, all) = (needed(&table, &["Name"])?, table.rows.len());
    table.retain(|table, row| table.cell(row, name).eq_ignore_ascii_case(TOTAL));
    match table.rows.len() {
        0 => Err(format!("{}: Locust's file has no row named {TOTAL}", input.file)),
        kept if kept > 10 * MOST_STEPS => {
            Err(format!("{}: more than the limit of {} rows named {TOTAL}", input.file, 10 * MOST_STEPS))
        }
        kept => Ok((table, kept < all)),
    }
}

/// For each row: its rate, errors and percentiles.
fn runs(table: &Table) -> Result<impl Fn(usize) -> Run, String> {
    let column = |name| table.numbers(needed(table, &[name])?);
    let (rates, failures, ranked) = (column("Requests/s")?, column("Failures/s")?, ranked_columns(table)?);
    Ok(move |row: usize| {
        let at = |column: &[Option<Decimal>]| column.get(row).copied().flatten();
        let rate = at(&rates).unwrap_or_default();
        let latencies = ranked.iter().filter_map(|(rank, times)| Some((*rank, at(times)?))).collect();
        Run {
            rate,
            error_percent: at(&failures).and_then(|failed| percent(failed, rate)).unwrap_or_default(),
            latencies,
            ..Run::default()
        }
    })
}

fn optional(table: &Table, name: &str) -> Result<Vec<Option<Decimal>>, String> {
    table.column(&[name])?.map_or(Ok(Vec::new()), |column| table.numbers(column))
}

pub fn totals(input: &Input) -> Result<Results, String> {
    let (table, _) = aggregated(input)?;
    let (run, means, mut results) = (runs(&table)?, optional(&table, "Average Response Time")?, Results::default());
    for (place, row) in table.rows.iter().enumerate() {
        results.add(input, Some(row.line), Ok(Run { mean: means.get(place).copied().flatten(), ..run(place) }))?;
    }
    Ok(results)
}

/// The last row at each count of users stands for it, since Locust's rates are over the last 10 s.
pub fn history(input: &Input) -> Result<Results, String> {
    let (table, is_full) = aggregated(input)?;
    let (run, users, mut results) =
        (runs(&table)?, table.numbers(needed(&table, &["User Count"])?)?, Results::default());
    let (counts, means) = (optional(&table, "Total Request Count")?, optional(&table, "Total Average Response Time")?);
    let so_far = |row: usize| Some(((*counts.get(row)?)?, (*means.get(row)?)?));
    let rows = Vec::from_iter(users.into_iter().zip(&table.rows).enumerate());
    let levels = || rows.chunk_by(|(_, (one, _)), (_, (other, _))| one == other);
    let least = LEAST_ROWS.min(levels().map(<[_]>::len).max().unwrap_or_default().div_ceil(2));
    for level in levels().filter(|level| level.len() >= least) {
        let (Some((first, _)), Some((last, (workers, row)))) = (level.first(), level.last()) else { continue };
        let mean = so_far(*first).zip(so_far(*last)).and_then(|((few, early), (many, late))| {
            many.checked_mul(late)?.checked_sub(few.checked_mul(early)?)?.checked_div(many.checked_sub(few)?)
        });
        let run = Run { workers: *workers, mean, ..run(*last) };
        if !run.rate.is_zero() && *workers > Some(Decimal::ZERO) {
            results.add(input, Some(row.line), Ok(run))?;
        }
    }
    let note = "without --csv-full-history, Locust's percentiles are over the whole test so far, so a late step looks better than it was";
    results.notes.extend((!is_full).then(|| note.into()));
    Ok(results)
}
