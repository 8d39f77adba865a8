//! `hey`: its summary, or the row for each request that `-o csv` gives.

use rust_decimal::Decimal;

use super::requests::{Log, column};
use super::results::{FIRST_ERROR_STATUS, Input, Results, Run, failed_percent, sum};
use super::text::{Lines, Summary, milliseconds, number};

/// It keeps no more answers than this, and still counts every failure.
const MOST_KEPT: u32 = 1_000_000;

pub const SUMMARY: Summary = Summary {
    tool: "hey",
    // oha and ghz have the same headings.
    is_its_own: |line| {
        line.starts_with("resp wait:")
            || (line.contains("% in ")
                && line.ends_with(" secs")
                && !line.split('%').next().is_some_and(|rank| rank.contains('.')))
    },
    begins: |line| line == "Summary:",
    run: summary,
};

/// Lines such as `[200] 90 responses`.
pub fn statuses(lines: &Lines) -> Vec<(&str, Decimal)> {
    let entries = lines.below("Status code distribution:", |c| c == '[').filter_map(|line| line.split_once(']'));
    entries.filter_map(|(status, count)| Some((status.trim_start_matches('['), number(count)?))).collect()
}

/// Lines such as `[4] Get: EOF`, by their text.
pub fn errors(lines: &Lines) -> Vec<(&str, Decimal)> {
    let entries = lines.below("Error distribution:", |c| c == '[').filter_map(|line| line.split_once(']'));
    entries.filter_map(|(count, error)| Some((error, number(count.trim_start_matches('['))?))).collect()
}

/// The rate and the times, which oha prints as hey does.
pub fn times(lines: &Lines, heading: &str) -> Result<Run, String> {
    let slowest = lines.after("Slowest:").and_then(milliseconds).map(|time| (Decimal::ONE_HUNDRED, time));
    let latencies = lines.percentiles(heading).into_iter().chain(slowest).filter(|_| !statuses(lines).is_empty());
    let (rate, mean) = (lines.number("Requests/sec:")?, lines.after("Average:").and_then(milliseconds));
    Ok(Run {
        rate,
        mean,
        latencies: latencies.collect(),
        advice: "save a row for each request, as CSV",
        ..Run::default()
    })
}

fn summary(lines: &Lines) -> Result<Run, String> {
    let (mut run, mut answers, errors) = (times(lines, "Latency distribution:")?, statuses(lines), errors(lines));
    let [kept, lost] = [&answers, &errors].map(|counts| sum(counts.iter().map(|(_, count)| *count)));
    if kept >= MOST_KEPT.into() {
        let answered = run.rate.saturating_mul(lines.number("Total:")?).saturating_sub(lost).max(kept);
        answers.iter_mut().for_each(|(_, count)| *count = (*count / kept).saturating_mul(answered));
        // Its average divides the time of all answers by the million.
        run.mean = None;
        run.notes.push("hey's latencies and statuses cover only its first million answers".into());
    }
    // A short run lacks its top percentiles, and then its slowest request stands for them.
    let slowest = run.latencies.last().map(|(_, time)| *time);
    run.latencies.extend([50, 75, 90, 95, 99].into_iter().filter_map(|rank| Some((rank.into(), slowest?))));
    Ok(Run { error_percent: failed_percent(answers.into_iter().chain(errors))?, ..run })
}

pub fn csv(input: &Input) -> Result<Results, String> {
    let run = logged(input, ["offset", "response-time", "status-code"])?;
    let note = "hey's CSV leaves out timeouts and failed connections, so errors may be higher; its summary has them";
    Results::of(input, run.map(|run| Run { notes: vec![note.into()], ..run }))
}

/// From the columns of a request's start and time in seconds, and of its status.
pub fn logged(input: &Input, [start, time, status]: [&str; 3]) -> Result<Result<Run, String>, String> {
    let table = input.table("dnsdialup")?;
    let failed = column(&table, status, 1.0)?.into_iter().map(|status| status >= FIRST_ERROR_STATUS.into()).collect();
    let log = Log { starts: column(&table, start, 1000.0)?, times: column(&table, time, 1000.0)?, failed };
    Ok(log.run(0..table.rows.len(), input.percentile))
}
