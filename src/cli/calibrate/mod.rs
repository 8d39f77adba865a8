//! `calibrate`: the results of a stepped load test, as a `capacity` section.

mod limit;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use rust_decimal::Decimal;

use self::limit::{Limit, Slo};
use super::files::{display_name, read_text};
use super::{Failure, Outcome, output};
use crate::formats::load_test::{self, Results, Step};
use crate::formats::table;
use crate::policy::amount::{self, display};
use crate::policy::capacity::{INFLIGHT_REQUESTS, REQUESTS_PER_SECOND};

/// Between the last step that met the SLO and the first that missed it.
const WIDE_GAP: Decimal = Decimal::from_parts(125, 0, 0, false, 2);

#[derive(clap::Args)]
pub struct Args {
    /// A load generator's summary or a CSV of steps; a folder of them; or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", required = true, num_args = 1.., value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The highest latency that meets the SLO, such as 250ms or 2s
    #[arg(long, value_parser = milliseconds, value_name = "TIME")]
    latency: Decimal,
    /// The percentile that --latency is for
    #[arg(long, default_value = "95", value_parser = percentile, value_name = "NUMBER")]
    percentile: Decimal,
    /// The highest share of failed requests that meets the SLO
    #[arg(long, default_value = "1%", value_parser = error_percent, value_name = "PERCENT")]
    errors: Decimal,
    /// What a CSV's load column counts [default: requestsPerSecond]
    #[arg(long, value_parser = dimension, value_name = "NAME")]
    dimension: Option<String>,
}

fn milliseconds(text: &str) -> Result<Decimal, String> {
    let time = super::duration(text).map_err(|_| "use a time above zero, such as 250ms or 2s")?;
    Ok(Decimal::new(time.as_micros().try_into().map_err(|_| "is too long")?, 3).normalize())
}

fn percentile(text: &str) -> Result<Decimal, String> {
    let number = amount::parse(text.trim_start_matches(['p', 'P']));
    number.filter(|n| (Decimal::ONE..=Decimal::ONE_HUNDRED).contains(n)).ok_or("use 1 to 100, such as 99.9".into())
}

/// A bare 0.5 could be a share or a percentage.
fn error_percent(text: &str) -> Result<Decimal, String> {
    let number = text.strip_suffix('%').or((text == "0").then_some(text)).and_then(amount::parse);
    number.filter(|n| (Decimal::ZERO..Decimal::ONE_HUNDRED).contains(n)).ok_or("use a percentage, such as 0.5%".into())
}

fn dimension(text: &str) -> Result<String, String> {
    let is_name = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    if is_name && text.len() <= 63 { Ok(text.into()) } else { Err("use a name such as inflightRequests".into()) }
}

pub fn run(args: &Args) -> Outcome {
    let slo = Slo { latency_ms: args.latency, percentile: args.percentile, error_percent: args.errors };
    let Results { dimension, mut steps, notes } = read_all(args)?;
    limit::sort(&mut steps, &slo);
    notes.iter().for_each(|note| output::warn(&format!("note: {note}")));
    let row = |step: &Step| {
        let latency = step.latency_ms.map_or("-".into(), |ms| format!("{} ms", display(ms)));
        let errors = format!("{}%", display(step.error_percent));
        vec![display(step.load), latency, errors, slo.miss(step).unwrap_or("met").into(), step.place.clone()]
    };
    let header = [&dimension, &format!("p{}", slo.percentile), "errors", "SLO", "from"];
    output::table(&header, steps.iter().map(row)).lines().for_each(output::warn);

    let unmet = |message: String| {
        output::warn(&message);
        Ok(ExitCode::FAILURE)
    };
    match limit::find(&steps, &slo) {
        Limit::NoStepPassed => unmet(format!("no step met the SLO ({slo}); test lower loads")),
        Limit::LowestMissed(step) => unmet(format!(
            "the lowest step, {}, missed the SLO ({slo}) though a higher one met it; warm the replica up and repeat it",
            step.place
        )),
        Limit::NotReached(highest) => unmet(format!(
            "the test never reached the limit: every step up to {} met the SLO ({slo}); test higher loads",
            display(highest.load)
        )),
        Limit::Found { sustained, missed, passes_again } => {
            let (load, next) = (limit::rounded_down(sustained.load), display(missed.load));
            output::warn(&format!("one replica sustains {load} with {slo}; the next step, at {next}, does not"));
            if passes_again {
                output::warn(&format!("note: a later step met the SLO again; repeat {} to be sure", missed.place));
            }
            if missed.load > sustained.load.saturating_mul(WIDE_GAP) {
                let between = limit::rounded_down((sustained.load + missed.load) / Decimal::TWO);
                output::warn(&format!(
                    "note: the limit is anywhere from {load} to {next}; add a finer step, near {between}"
                ));
            }
            let in_flight = sustained.in_flight.map(limit::rounded_down).filter(|count| *count > Decimal::ZERO);
            if in_flight.is_some() {
                output::warn(&format!(
                    "note: {INFLIGHT_REQUESTS} is that rate times the mean latency, so it holds while backends are as fast"
                ));
            }
            let in_flight = in_flight.map(|count| format!("    {INFLIGHT_REQUESTS}: {count}\n")).unwrap_or_default();
            output::print(&format!("capacity:\n  perReplica:\n    {dimension}: {load}\n{in_flight}"))
        }
    }
}

fn read_all(args: &Args) -> Outcome<Results> {
    let mut all = Results::default();
    let (mut wanted, mut problems) = (args.dimension.clone(), Vec::new());
    for path in args.paths.iter().flat_map(|path| files_in(path)) {
        let read = path.and_then(|path| {
            let file = display_name(&path);
            let text = read_text(&path, table::MOST_BYTES)?;
            let results = load_test::parse(&file, &text, args.percentile, args.dimension.as_deref())?;
            match wanted.get_or_insert(results.dimension.clone()) {
                wanted if *wanted == results.dimension => Ok(results),
                wanted => Err(format!("{file}: its load is in {}, not {wanted}", results.dimension)),
            }
        });
        match read {
            Ok(results) => {
                results.steps.into_iter().try_for_each(|step| all.push(step))?;
                all.notes.extend(results.notes);
            }
            Err(problem) => problems.push(problem),
        }
    }
    if !problems.is_empty() {
        return Err(Failure(problems));
    }
    all.notes.sort();
    all.notes.dedup();
    all.dimension = wanted.unwrap_or(REQUESTS_PER_SECOND.into());
    if all.steps.is_empty() {
        let files: Vec<_> = args.paths.iter().map(|path| display_name(path)).collect();
        return Err(format!("{}: no step of a load test", files.join(", ")).into());
    }
    Ok(all)
}

/// The path itself, or the visible files directly in it.
fn files_in(path: &Path) -> Vec<Result<PathBuf, String>> {
    if !path.is_dir() {
        return vec![Ok(path.into())];
    }
    let is_result =
        |entry: &walkdir::DirEntry| entry.path().is_file() && !entry.file_name().to_string_lossy().starts_with('.');
    let entries = walkdir::WalkDir::new(path).min_depth(1).max_depth(1).sort_by_file_name().into_iter();
    let entries = entries.filter(|entry| entry.as_ref().map_or(true, is_result));
    entries.map(|entry| entry.map(walkdir::DirEntry::into_path).map_err(|error| error.to_string())).collect()
}
