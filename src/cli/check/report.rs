//! What a check found. Its JSON form is these types as they are.

use std::cmp::Reverse;

use serde::Serialize;

use crate::cli::output::printable;
use crate::cli::targets::title;
use crate::formats::manifests::{Document, Unreadable};
use crate::plan::{Code, Finding, Severity};
use crate::policy::profile::Profile;

#[derive(Default, Serialize)]
pub struct Report {
    pub findings: Vec<Entry>,
    pub checked: Vec<Checked>,
    /// How many workloads were not taken for gateways.
    pub skipped: usize,
    /// How many findings `--ignore` left out.
    pub ignored: usize,
}

/// A finding, and where it is. The fields are in the order that a report is sorted by.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Entry {
    pub severity: Severity,
    pub file: Option<String>,
    pub line: Option<u64>,
    pub code: Code,
    pub object: Option<String>,
    pub message: String,
    pub fix: String,
}

#[derive(Serialize)]
pub struct Checked {
    object: String,
    profile: Option<&'static str>,
    file: String,
    line: u64,
}

/// The check could not be made in full.
pub fn is_unusable(code: Code) -> bool {
    matches!(code, Code::InvalidSpec | Code::UnusableInput)
}

impl Checked {
    pub fn new(document: &Document, profile: Option<&'static Profile>) -> Self {
        let profile = profile.map(|profile| profile.name.as_str());
        Self { object: title(document), profile, file: document.file.clone(), line: document.line }
    }
}

impl Entry {
    pub fn of_no_file(Finding { code, message, fix, .. }: Finding) -> Self {
        Self { severity: code.severity(), file: None, line: None, code, object: None, message, fix }
    }

    pub fn new(finding: Finding, document: &Document, path: &str) -> Self {
        let (file, line) = (Some(document.file.clone()), Some(document.line_of(path)));
        Self { file, line, object: Some(title(document)), ..Self::of_no_file(finding) }
    }

    pub fn unreadable(Unreadable { file, line, cause, is_foreign }: Unreadable) -> Self {
        let code = if is_foreign { Code::PassedOver } else { Code::UnusableInput };
        let finding = code.finding(cause, "correct the file, or leave it out");
        Self { file: Some(file), line, ..Self::of_no_file(finding) }
    }

    /// In the form that editors and CI logs turn into links.
    pub fn headline(&self) -> String {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let place = self.file.as_ref().map(|file| format!("{file}{line}: ")).unwrap_or_default();
        format!("{place}{} {}: {}", level(self.severity), self.code, self.message)
    }
}

pub fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "note",
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Report {
    pub fn add<'a>(&mut self, findings: Vec<Finding>, site: impl Fn(&Finding) -> (&'a Document, String)) {
        for finding in findings {
            let (document, path) = site(&finding);
            self.findings.push(Entry::new(finding, document, &path));
        }
    }

    /// Puts the worst first, and drops what is ignored or said twice, as of a budget that covers two gateways.
    pub fn settle(&mut self, ignored: &[Code]) {
        self.findings.sort();
        self.findings.dedup();
        self.findings.sort_by_key(|entry| Reverse(entry.severity));
        self.ignored = self.findings.extract_if(.., |entry| ignored.contains(&entry.code)).count();
    }

    pub fn has_unusable_input(&self) -> bool {
        self.findings.iter().any(|entry| is_unusable(entry.code))
    }

    pub fn text(&self) -> String {
        let lines = self.findings.iter().flat_map(|entry| [entry.headline(), format!("  fix: {}", entry.fix)]);
        let gap = (!self.findings.is_empty()).then(String::new);
        lines.chain(gap).chain([self.summary()]).map(|line| printable(&line) + "\n").collect()
    }

    fn summary(&self) -> String {
        let subject = match self.checked.as_slice() {
            [] => "Checked nothing".into(),
            [Checked { object, profile: Some(profile), .. }] => format!("Checked {object} (profile {profile})"),
            [only] => format!("Checked {}", only.object),
            several => format!("Checked {} objects", several.len()),
        };
        let count = |severity| {
            let count = self.findings.iter().filter(|entry| entry.severity == severity).count();
            (count > 0).then(|| counted(count, level(severity)))
        };
        let mut counts: Vec<String> =
            [Severity::Error, Severity::Warning, Severity::Info].into_iter().filter_map(count).collect();
        counts.extend(self.findings.is_empty().then(|| "no findings".into()));
        counts.extend((self.ignored > 0).then(|| format!("{} ignored", self.ignored)));
        let skipped = match self.skipped {
            0 => String::new(),
            others => format!(" Left out {}; --target names a gateway.", counted(others, "workload")),
        };
        format!("{subject}: {}.{skipped}", counts.join(", "))
    }
}
