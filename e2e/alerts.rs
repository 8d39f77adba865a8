//! The alert rules and the dashboard.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use regex_lite::Regex;
use serde_json::{Value, json};

use crate::harness::crate_root;
use crate::harness::process::Sandbox;
use crate::support::{text, yaml};

const ALERTS: &str = include_str!("../config/chart/alerts.yaml");
const DASHBOARD: &str = include_str!("../config/monitoring/dashboard.json");

#[track_caller]
fn promtool(sandbox: &Sandbox, verb: &str, rules: &Path) {
    let mut command = Command::new("promtool");
    let output = sandbox.run(command.args([verb, "rules"]).arg(rules), "");
    assert!(output.status.success(), "{}{}", text(&output.stdout), text(&output.stderr));
}

fn matches(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].into()).collect()
}

#[test]
#[ignore = "needs promtool on PATH; the pinned Prometheus package has none"]
fn every_alert_has_cases_and_they_pass() {
    let cases = crate_root().join("config/monitoring/alerts.test.yaml");
    let tested = matches(r"alertname: (\w+)", &std::fs::read_to_string(&cases).unwrap());
    assert_eq!(matches(r"alert: (\w+)", ALERTS), tested);
    promtool(&Sandbox::new(), "test", &cases);
}

#[test]
fn alerts_and_the_dashboard_use_only_metrics_and_codes_that_exist() {
    let known = matches(r#"(?:register|gauges)\(\s*"(\w+)""#, include_str!("../src/operator/server/metrics.rs"));
    let used = matches(r"gatescale_(\w+?)(?:_total|_bucket)?\b", &format!("{ALERTS}{DASHBOARD}"));
    assert!(!used.is_empty() && used.is_subset(&known), "unknown: {:?}", used.difference(&known));

    let words = matches(r"(\w+)", include_str!("../src/plan/finding.rs"));
    for code in matches(r#"code=~"([^"]+)""#, ALERTS).iter().flat_map(|codes| codes.split('|')) {
        assert!(words.contains(code), "there is no finding {code}");
    }
}

#[test]
#[ignore = "needs promtool on PATH; the pinned Prometheus package has none"]
fn the_queries_of_the_dashboard_parse() {
    let dashboard: Value = yaml(DASHBOARD);
    let targets = dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries = targets.map(|target| target["expr"].as_str().unwrap().replace("$__rate_interval", "5m"));
    let rules: Vec<_> =
        queries.enumerate().map(|(i, query)| json!({"record": format!("q{i}"), "expr": query})).collect();
    assert!(!rules.is_empty());

    let sandbox = Sandbox::new();
    let file = sandbox.write("rules.yaml", &json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string());
    promtool(&sandbox, "check", &file);
}
