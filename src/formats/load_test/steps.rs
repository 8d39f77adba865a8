//! A CSV with one row for each step: its load, latency and errors.

use rust_decimal::Decimal;

use super::results::{Results, Step, check_load, percent};
use crate::formats::table::{Row, Table, key, quoted};
use crate::policy::capacity::{INFLIGHT_REQUESTS, REQUESTS_PER_SECOND};

/// Names of the load column, and the dimension of each. `load` takes the one that is asked for.
const LOADS: [(&str, &str); 7] = [
    ("load", REQUESTS_PER_SECOND),
    (REQUESTS_PER_SECOND, REQUESTS_PER_SECOND),
    ("rps", REQUESTS_PER_SECOND),
    ("qps", REQUESTS_PER_SECOND),
    (INFLIGHT_REQUESTS, INFLIGHT_REQUESTS),
    ("concurrency", INFLIGHT_REQUESTS),
    ("connections", "connections"),
];
/// Endings of the latency column's name, and the milliseconds in each.
const UNITS: [(&str, u32); 5] = [("ms", 1), ("milliseconds", 1), ("s", 1000), ("seconds", 1000), ("", 1)];
const PERCENTS: [&str; 4] = ["error_percent", "errors_percent", "error_pct", "errors_pct"];
const SHARES: [&str; 3] = ["error_rate", "error_share", "error_ratio"];

type Column = Vec<Option<Decimal>>;

pub fn read(file: &str, text: &str, percentile: Decimal, dimension: Option<&str>) -> Result<Results, String> {
    let fitting =
        LOADS.into_iter().filter(|(name, own)| *name == "load" || dimension.is_none_or(|asked| asked == *own));
    let loads: Vec<_> = dimension.map(|name| (name, name)).into_iter().chain(fitting).collect();
    let is_header = |keys: &[String]| keys.len() > 1 && loads.iter().any(|(name, _)| keys.contains(&key(name)));
    let parse = |text: &str| Table::parse(file, text, "load, latency and errors; nor is it from hey or k6", is_header);
    // Spreadsheets save a percentage with its sign, so numbers come from a copy without any.
    let (written, table) = (parse(text)?, parse(&text.replace('%', ""))?);
    let (column, own) = first_of(&table, loads.iter().copied())?.ok_or(format!("{file}: no column named load"))?;

    let mut notes = Vec::new();
    let latencies = latencies_ms(&table, percentile, &mut notes)?;
    let errors = error_percents(&table, &written)?;
    // Beside a concurrency, a rate is the one that was achieved.
    let concurrency = first_of(&table, LOADS.into_iter().filter(|(_, kind)| *kind != REQUESTS_PER_SECOND))?;
    let concurrency = concurrency.filter(|_| own == REQUESTS_PER_SECOND).map(|(column, _)| table.numbers(column));
    let mut in_flight = concurrency.transpose()?.into_iter().flatten();
    let mut steps = Vec::new();
    for (((row, load), latency_ms), errors) in table.rows.iter().zip(table.numbers(column)?).zip(latencies).zip(errors)
    {
        let mean_ms = in_flight.next().flatten().and_then(|count| count.saturating_mul(1000.into()).checked_div(load?));
        let refuse = |cause: &str| table.problem(row, cause);
        // An idle step says nothing about capacity.
        if load.is_some_and(|load| load.is_zero()) {
            continue;
        }
        let load = check_load(load.ok_or_else(|| refuse("the load is missing"))?).map_err(|cause| refuse(&cause))?;
        let error_percent = errors.ok_or_else(|| refuse("the errors are unknown; write 0 for none"))?;
        if !(Decimal::ZERO..=Decimal::ONE_HUNDRED).contains(&error_percent) {
            return Err(refuse(&format!(
                "the errors come to {error_percent}%; for percentages, name them error_percent"
            )));
        }
        if latency_ms.map_or(error_percent < Decimal::ONE_HUNDRED, |ms| ms < Decimal::ZERO) {
            return Err(refuse("the latency is missing or negative"));
        }
        steps.push(Step { place: format!("{file}:{}", row.line), load, latency_ms, error_percent, mean_ms });
    }
    Ok(Results { dimension: dimension.unwrap_or(own).into(), steps, notes })
}

/// The first of the names that is a column's, with what that name means.
fn first_of<T>(table: &Table, names: impl Iterator<Item = (impl AsRef<str>, T)>) -> Result<Option<(usize, T)>, String> {
    let found = names.map(|(name, meaning)| Ok(table.column(&[name.as_ref()])?.map(|column| (column, meaning))));
    found.filter_map(Result::transpose).next().transpose()
}

fn scaled(column: Column, factor: u32) -> Column {
    column.into_iter().map(|cell| Some(cell?.saturating_mul(factor.into()))).collect()
}

fn latencies_ms(table: &Table, percentile: Decimal, notes: &mut Vec<String>) -> Result<Column, String> {
    let (file, rank) = (&table.file, format!("p{percentile}"));
    let stems = [rank.clone(), format!("latency{rank}"), format!("{rank}latency"), "latency".into()];
    let names = stems.iter().flat_map(|stem| UNITS.map(|unit| (format!("{stem}{}", unit.0), (stem, unit))));
    let missing = format!("{file}: no column {rank}_ms, {rank}_s or latency_ms; rename one, or set --percentile");
    let (column, (stem, (unit, factor))) = first_of(table, names)?.ok_or(missing)?;
    let name = table.names.get(column).map_or("", String::as_str);
    if stem == "latency" || unit.is_empty() {
        notes.push(format!("{file}: {name} is read as {rank} in {}", if factor == 1 { "ms" } else { "s" }));
    }
    Ok(scaled(table.numbers(column)?, factor))
}

fn error_percents(table: &Table, written: &Table) -> Result<Column, String> {
    let names = [PERCENTS.as_slice(), &SHARES, &["errors", "error"]].concat();
    let missing = format!("{}: no column error_percent, error_rate or errors", table.file);
    let (column, name) = first_of(table, names.into_iter().map(|name| (name, name)))?.ok_or(missing)?;
    let values = table.numbers(column)?;
    let has_sign = |row: &Row| row.cell(column).contains('%');
    if PERCENTS.contains(&name) || written.names.get(column).is_some_and(|name| name.contains('%')) {
        return Ok(values);
    }
    let unsigned =
        written.rows.iter().zip(&values).find(|(row, value)| value.is_some_and(|v| !v.is_zero()) && !has_sign(row));
    let Some((row, _)) = unsigned else { return Ok(values) };
    let is_unmixed = !written.rows.iter().any(has_sign);
    if SHARES.contains(&name) && is_unmixed {
        return Ok(scaled(values, 100));
    }
    if let Some(requests) = table.column(&["requests"])?.filter(|_| is_unmixed) {
        let counts = values.into_iter().zip(table.numbers(requests)?);
        return Ok(counts.map(|(errors, requests)| percent(errors?, requests?)).collect());
    }
    let fix = "name the column error_percent, or error_rate for 0 to 1, or add a column requests for counts";
    Err(table
        .problem(row, format!("{name}: {} may be a count, a share or a percentage; {fix}", quoted(row.cell(column)))))
}
