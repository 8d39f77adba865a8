//! Durations, in flags and in reports.

/// A duration such as `90s`, `2h`, `1h30m` or `7d`.
pub fn duration(text: &str) -> Result<std::time::Duration, String> {
    let span: jiff::Span = text.parse().map_err(|_| "use a duration such as 90s, 2h or 7d")?;
    let signed =
        span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).map_err(|_| "use days or smaller units")?;
    signed.try_into().ok().filter(|_| signed.is_positive()).ok_or("must be above zero".into())
}

pub fn positive_seconds(text: &str) -> Result<u32, String> {
    let whole = u32::try_from(duration(text)?.as_secs()).map_err(|_| "is too long")?;
    if whole == 0 { Err("must be at least 1s".into()) } else { Ok(whole) }
}

pub fn seconds(text: &str) -> Result<u32, String> {
    if text == "0" || text.parse().is_ok_and(|span: jiff::Span| span.is_zero()) {
        Ok(0)
    } else {
        positive_seconds(text)
    }
}

pub fn span(seconds: u32) -> String {
    format!("{:#}", jiff::SignedDuration::from_secs(seconds.into()))
}
