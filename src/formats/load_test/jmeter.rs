//! JMeter: a JTL log as CSV, a report saved as CSV, and the dashboard's `statistics.json`.

use std::ops::Range;

use rust_decimal::Decimal;
use serde_json::Value;

use super::requests::{Log, column};
use super::results::{Input, MOST_STEPS, Results, Run, json_field, needed, ranked_columns};

/// Where the count of threads stands still several times, each is a step.
pub fn log(input: &Input) -> Result<Results, String> {
    let mut table = input.table("elapsed")?;
    let (success, message) = (needed(&table, &["success"])?, table.column(&["responseMessage"])?);
    // A transaction's row sums up rows that are there too.
    table.retain(|table, row| {
        message.is_none_or(|at| !table.cell(row, at).starts_with("Number of samples in transaction"))
    });
    let failed = table.rows.iter().map(|row| !table.cell(row, success).eq_ignore_ascii_case("true")).collect();
    let log = Log { starts: column(&table, "timeStamp", 1.0)?, times: column(&table, "elapsed", 1.0)?, failed };
    let threads = table.column(&["allThreads"])?.map_or(Ok(Vec::new()), |_| column(&table, "allThreads", 1.0))?;
    let levels = || {
        threads.chunk_by(|one, other| one == other).scan(0, |end, level| {
            *end += level.len();
            Some(*end - level.len()..*end)
        })
    };
    // The last threads of a step end within the time of one request.
    let is_long =
        |rows: &Range<usize>| threads.get(rows.start).is_some_and(|threads| rows.len() as f64 >= 3.0 * threads);
    let longest = levels().filter(is_long).map(|rows| log.span(rows)).fold(0.0, f64::max);
    let steps = Vec::from_iter(
        levels().filter(|rows| is_long(rows) && 4.0 * log.span(rows.clone()) >= longest).take(MOST_STEPS + 1),
    );
    if steps.len() < 2 {
        return Results::of(input, log.run(0..table.rows.len(), input.percentile));
    }
    let mut results = Results::default();
    for rows in steps {
        results.add(input, table.rows.get(rows.start).map(|row| row.line), log.run(rows, input.percentile))?;
    }
    Ok(results)
}

/// An Aggregate Report, or a Summary Report, which has only the slowest time.
pub fn report(input: &Input) -> Result<Results, String> {
    let mut table = input.table("throughput")?;
    let (label, is_alone) = (needed(&table, &["Label"])?, table.rows.len() == 1);
    table.retain(|table, row| is_alone || table.cell(row, label).eq_ignore_ascii_case("total"));
    if !(1..=MOST_STEPS).contains(&table.rows.len()) {
        return Err(format!(
            "{}: JMeter's report needs a row named TOTAL for each of 1 to {MOST_STEPS} steps",
            input.file
        ));
    }
    let (errors, ranked) = (needed(&table, &["Error %"])?, ranked_columns(&table)?);
    let column = |name, unit| table.numbers_in(needed(&table, &[name])?, unit).collect::<Result<Vec<_>, _>>();
    let (rates, means, shares) = (column("Throughput", "/sec")?, column("Average", "")?, column("Error %", "%")?);
    let mut results = Results::default();
    for (place, row) in table.rows.iter().enumerate() {
        let at = |column: &[Option<Decimal>]| column.get(place).copied().flatten();
        // Older versions save a share from 0 to 1, with no sign.
        let factor = if table.cell(row, errors).ends_with('%') { Decimal::ONE } else { Decimal::ONE_HUNDRED };
        let run = at(&rates).zip(at(&shares)).map(|(rate, share)| Run {
            rate,
            error_percent: share.saturating_mul(factor),
            mean: at(&means),
            latencies: ranked.iter().filter_map(|(rank, times)| Some((*rank, at(times)?))).collect(),
            advice: "save JMeter's Aggregate Report, or its JTL log",
            ..Run::default()
        });
        results.add(input, Some(row.line), run.ok_or("the throughput or the errors are missing".into()))?;
    }
    Ok(results)
}

pub fn statistics(all: &Value) -> Result<Run, String> {
    let field = |name: &str| json_field(all, &format!("/Total/{name}"));
    let ranks =
        [(50, "medianResTime"), (90, "pct1ResTime"), (95, "pct2ResTime"), (99, "pct3ResTime"), (100, "maxResTime")];
    Ok(Run {
        rate: field("throughput")?,
        error_percent: field("errorPct")?,
        mean: field("meanResTime").ok(),
        latencies: ranks.into_iter().filter_map(|(rank, name)| Some((rank.into(), field(name).ok()?))).collect(),
        notes: vec!["JMeter's pct1, pct2 and pct3 are read as p90, p95 and p99, as they are by default".into()],
        ..Run::default()
    })
}
