//! The summary of one k6 run, from `--summary-export` or `handleSummary`, as one step.

use rust_decimal::Decimal;
use serde_json::Value;

use super::results::{Results, Step, check_load};

pub fn read(file: &str, text: &str, percentile: Decimal) -> Result<Results, String> {
    let summary: Value = serde_json::from_str(text)
        .map_err(|error| format!("{file}: {error}; JSON must be what k6 run --summary-export writes"))?;
    step(file, &summary["metrics"], percentile).map_err(|cause| format!("{file}: {cause}"))
}

fn step(file: &str, metrics: &Value, percentile: Decimal) -> Result<Results, String> {
    let number = |metric: &str, fields: &[&str]| {
        // `handleSummary` nests what the export has flat.
        let values = metrics[metric].get("values").unwrap_or(&metrics[metric]);
        let value = fields.iter().find_map(|field| values[field].as_f64()).filter(|value| *value >= 0.0);
        let missing = || format!("metrics.{metric}.{}: needs a number, 0 or more", fields.first().unwrap_or(&""));
        value.and_then(|value| Decimal::try_from(value).ok()).ok_or_else(missing)
    };
    let load = check_load(number("http_reqs", &["rate"])?)?;
    let error_percent = number("http_req_failed", &["value", "rate"])?.saturating_mul(Decimal::ONE_HUNDRED);
    let stat = format!("p({percentile})");
    let synonym = [("p(50)", "med"), ("p(100)", "max")].into_iter().find(|(name, _)| *name == stat);
    let latency_ms = number("http_req_duration", &[&stat, synonym.map_or(&stat, |(_, other)| other)])
        .map_err(|cause| format!("{cause}; run k6 with --summary-trend-stats 'avg,{stat}'"))?;
    let mean_ms = number("http_req_duration", &["avg"]).ok();
    let step = Step { place: file.into(), load, latency_ms: Some(latency_ms), error_percent, mean_ms };
    let dropped = number("dropped_iterations", &["count"]).ok().filter(|count| !count.is_zero());
    let note = |count| format!("{file}: k6 dropped {count} iterations, so it offered less load than it was asked to");
    Ok(Results { notes: dropped.map(note).into_iter().collect(), ..Results::of_rates(vec![step]) })
}
