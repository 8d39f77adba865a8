//! `fortio load`, as text or JSON.

use serde_json::Value;

use super::results::{Run, failed_percent, in_ms, json_field, json_number, json_numbers, rank};
use super::text::{Lines, Summary, number};

const ADVICE: &str = "name it in fortio's -p";

pub const SUMMARY: Summary = Summary { tool: "fortio", is_its_own: begins, begins, run: summary };

fn begins(line: &str) -> bool {
    line.starts_with("Aggregated Function Time")
}

/// A test of gRPC has its own word for success.
fn as_http(status: &str) -> &str {
    if status == "SERVING" { "200" } else { status }
}

fn summary(lines: &Lines) -> Result<Run, String> {
    // The histograms of errors and of sleep have targets too.
    let histogram = lines.below("Aggregated Function Time", |c| "#>".contains(c));
    let targets = histogram.filter_map(|line| line.strip_prefix("# target ")?.split_once(' '));
    let codes = lines.all().filter_map(|line| {
        ["Code ", "Ping ", "Health "].iter().find_map(|label| line.strip_prefix(label))?.split_once(':')
    });
    let rate = lines.after("All done").and_then(|rest| number(rest.rsplit_once(',')?.1));
    Ok(Run {
        rate: rate.ok_or("no line \"All done\"; is it cut short?")?,
        error_percent: failed_percent(
            codes.filter_map(|(status, count)| Some((as_http(status.trim()), number(count)?))),
        )?,
        mean: lines.after("Aggregated Function Time").and_then(|rest| number(rest.split_once(" avg ")?.1)).map(in_ms),
        latencies: targets.filter_map(|(name, time)| Some((rank(name)?, in_ms(number(time)?)))).collect(),
        advice: ADVICE,
        ..Run::default()
    })
}

pub fn json(result: &Value) -> Result<Run, String> {
    let read = |entry: &Value| Some((json_number(&entry["Percentile"])?, in_ms(json_number(&entry["Value"])?)));
    Ok(Run {
        rate: json_field(result, "/ActualQPS")?,
        error_percent: failed_percent(json_numbers(&result["RetCodes"]).map(|(code, count)| (as_http(code), count)))?,
        mean: json_field(result, "/DurationHistogram/Avg").ok().map(in_ms),
        latencies: result["DurationHistogram"]["Percentiles"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(read)
            .collect(),
        advice: ADVICE,
        ..Run::default()
    })
}
