//! A report as SARIF 2.1.0.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::report::{Entry, Report, level};
use crate::cli::output::printable;
use crate::plan::Code;

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// GitHub refuses a whole log for one result without a place, so those of no file are put in `first_input`.
pub fn log(report: &Report, first_input: &str) -> Value {
    let codes: BTreeSet<Code> = report.findings.iter().map(|entry| entry.code).collect();
    let rule = |code: &Code| json!({"id": code, "defaultConfiguration": {"level": level(code.severity())}});
    let rules: Vec<Value> = codes.iter().map(rule).collect();
    let working_folder = std::env::current_dir().unwrap_or_default();
    let results: Vec<Value> = report.findings.iter().map(|entry| result(entry, first_input, &working_folder)).collect();
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "gatescale", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": !report.has_unusable_input()}],
            "results": results,
        }],
    })
}

fn result(entry: &Entry, first_input: &str, working_folder: &Path) -> Value {
    let location = |file: &str| {
        // Code scanning shows no result that lacks a line.
        let region = json!({"startLine": entry.line.unwrap_or(1).max(1)});
        json!({"physicalLocation": {"artifactLocation": {"uri": uri(file, working_folder)}, "region": region}})
    };
    // A single brace would open a placeholder.
    let text = printable(&format!("{}. Fix: {}", entry.message, entry.fix)).replace('{', "{{").replace('}', "}}");
    json!({
        "ruleId": entry.code,
        "level": level(entry.severity),
        "message": {"text": text},
        "locations": [location(entry.file.as_deref().unwrap_or(first_input))],
    })
}

/// Relative where it can be, since code scanning matches it against the repository.
fn uri(file: &str, working_folder: &Path) -> String {
    let path = Path::new(file);
    let path = path.strip_prefix(working_folder).or_else(|_| path.strip_prefix(".")).unwrap_or(path);
    let encode = |part: &str| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>().replace('+', "%20");
    let parts: Vec<String> = path.to_string_lossy().split(std::path::is_separator).map(encode).collect();
    let prefix = if path.has_root() {
        "file://"
    } else if path.as_os_str().is_empty() {
        "."
    } else {
        ""
    };
    format!("{prefix}{}", parts.join("/"))
}
