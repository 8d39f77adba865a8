//! Findings about metrics that mislead.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::plan::{Code, Finding, Object};
use crate::policy::Policy;
use crate::policy::metric::{Metric, Source};
use crate::policy::probe::Probe;

pub fn of_policy(policy: &Policy) -> impl Iterator<Item = Finding> {
    policy.metrics.iter().filter_map(|Metric { name, source, .. }| {
        let finding = match source {
            Source::Resource(resource) => memory_target(&format!("metric {name}"), resource),
            // With no pod, the series may well be absent.
            Source::Own(Probe::Prometheus { query, .. }) if policy.scale_to_zero.is_none() => {
                hides_outage(&format!("metric {name}"), query)
            }
            _ => None,
        };
        Some(finding?.at(Object::Policy, format!("spec.metrics[{name}]")))
    })
}

/// `ports` are those that the pod's containers declare. A chart declares the port of its metrics when they are on.
pub fn switched_off(policy: &Policy, ports: &[u64]) -> Option<Finding> {
    let known = policy.profile.metrics.as_ref().filter(|_| !policy.profile.injected && !ports.is_empty())?;
    let metric =
        policy.metrics.iter().find(|metric| metric.scrape().is_some_and(|scrape| scrape.port == known.port))?;
    (!ports.contains(&known.port.into())).then(|| {
        let message = format!(
            "metric {} is scraped from port {}, which no container declares, so metrics seem to be off",
            metric.name, known.port
        );
        Code::MetricsOff.finding(message, &known.enable).at(Object::Policy, format!("spec.metrics[{}]", metric.name))
    })
}

pub fn memory_target(owner: &str, resource: &str) -> Option<Finding> {
    (resource == "memory").then(|| {
        Code::MemoryTarget.finding(
            format!("{owner} scales on memory, which in a proxy does not fall with more replicas, so the count can stay at its maximum"),
            "scale on requests, connections or CPU, and alert on memory",
        )
    })
}

pub fn hides_outage(owner: &str, query: &str) -> Option<Finding> {
    is_zero_without_data(query).then(|| {
        Code::QueryHidesOutage.finding(
            format!("the query of {owner} gives 0 when it finds no series, so an outage of the metrics scales the gateway down"),
            "remove the default of 0: an empty answer holds the count",
        )
    })
}

/// In `a + (b or vector(0))`, only a part may be absent, and an outage still gives no answer.
fn is_zero_without_data(query: &str) -> bool {
    static PATTERNS: LazyLock<Option<[Regex; 2]>> = LazyLock::new(|| {
        let strings = Regex::new(r#""(\\.|[^"\\])*"|'[^']*'|`[^`]*`"#).ok()?;
        let default = r"(?i)\bor\s*(on\s*\([^)]*\)\s*)?\(?\s*vector\s*\(\s*0(\.0*)?\s*\)|\bdefault\s+0(\.0*)?\s*(\)|$)";
        Some([strings, Regex::new(default).ok()?])
    });
    let Some([strings, default]) = &*PATTERNS else { return false };
    let (query, mut depth) = (strings.replace_all(query, ""), 0_i32);
    let mut is_outermost = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    };
    let outer: String = query.chars().map(|c| if is_outermost(c) && "+-*/".contains(c) { '\0' } else { c }).collect();
    let is_enclosed = |at: usize| {
        let before = query.get(..at).unwrap_or_default();
        before.matches('(').count() > before.matches(')').count()
    };
    let mut operands = outer.split('\0').filter(|operand| operand.contains(char::is_alphabetic));
    default
        .find_iter(&query)
        .last()
        .is_some_and(|last| !is_enclosed(last.start()) || operands.all(|operand| default.is_match(operand)))
}

#[cfg(test)]
mod tests {
    use super::is_zero_without_data;

    #[test]
    fn only_a_default_for_the_whole_answer_hides_an_outage() {
        let hiding = [
            "sum(rate(a[1m])) or vector(0)",
            "sum(a) / sum(b) OR on() vector( 0.0 )",
            "(sum(a) or vector(0)) * 2",
            "sum(a or vector(0)) + (b or vector(0))",
            "sum(a) default 0",
        ];
        assert_eq!(hiding.map(is_zero_without_data), [true; 5]);
        let sound = ["sum(a) + (sum(b) or vector(0))", "a or b", "a or vector(0.5)", "a{b=\"x or vector(0)\"}"];
        assert_eq!(sound.map(is_zero_without_data), [false; 4]);
    }
}
