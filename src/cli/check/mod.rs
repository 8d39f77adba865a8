//! `check`: the findings that files can show, for a pull request.

mod around;
mod config;
mod judge;
mod missing;
mod report;
mod sarif;
mod sift;
mod unmanaged;

use std::process::ExitCode;

use jiff::Timestamp;

use self::report::{Entry, Report};
use self::unmanaged::Unmanaged;
use super::files::{Files, display_name};
use super::{Outcome, connection, output};
use crate::api::schema::suggestion;
use crate::plan::{Code, Severity};
use crate::policy::schedule::instant;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    #[arg(short, long, default_value = "text")]
    output: Format,
    /// The least severity that gives exit status 1
    #[arg(long, default_value = "error", ignore_case = true, value_name = "SEVERITY")]
    fail_on: Threshold,
    /// Leave out the findings with this code. May be repeated
    #[arg(long, value_delimiter = ',', value_name = "CODE")]
    ignore: Vec<String>,
    /// The time for schedules, such as 2027-01-04T09:00:00+01:00 [default: now]
    #[arg(long, value_parser = instant, value_name = "TIME")]
    at: Option<Timestamp>,
    #[command(flatten)]
    unmanaged: Unmanaged,
}

#[derive(Clone, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

#[derive(Clone, clap::ValueEnum)]
enum Threshold {
    Error,
    Warning,
    Info,
    Never,
}

impl Threshold {
    fn is_reached_by(&self, severity: Severity) -> bool {
        match self {
            Self::Error => severity >= Severity::Error,
            Self::Warning => severity >= Severity::Warning,
            Self::Info => true,
            Self::Never => false,
        }
    }
}

pub fn run(args: &Args, flags: &connection::Flags) -> Outcome {
    let ignored = args.ignore.iter().map(|code| ignorable(code.trim())).collect::<Result<Vec<_>, _>>()?;
    let (documents, unreadable) = args.files.read_each();
    let mut report = Report { findings: unreadable.into_iter().map(Entry::unreadable).collect(), ..Report::default() };
    let (is_partial, documents) = (report.has_unusable_input(), sift::sift(documents, &mut report));
    judge::all(&documents, flags, &args.unmanaged, args.at.unwrap_or_else(Timestamp::now), &mut report);
    // What seems to be absent may be in the file that could not be read.
    let absences = [Code::NoPdb, Code::SingleReplica, Code::TargetMisspelt, Code::SelectorMatchesNothing];
    report.findings.retain(|entry| !(is_partial && absences.contains(&entry.code)));
    report.settle(&ignored);
    output::print(&match args.output {
        Format::Text => report.text(),
        Format::Json => output::json(&report)?,
        Format::Sarif => output::json(&sarif::log(
            &report,
            &args.files.paths.first().map(|path| display_name(path)).unwrap_or_default(),
        ))?,
    })?;
    if report.has_unusable_input() && !matches!(args.output, Format::Text) {
        // The report usually goes to a file, and a CI log must still say why the step failed.
        report
            .findings
            .iter()
            .filter(|entry| report::is_unusable(entry.code))
            .for_each(|entry| output::warn(&entry.headline()));
    }
    let fails = report.findings.iter().any(|entry| args.fail_on.is_reached_by(entry.severity));
    Ok(ExitCode::from(if report.has_unusable_input() { 2 } else { u8::from(fails) }))
}

fn ignorable(written: &str) -> Result<Code, String> {
    let names: Vec<String> = Code::ALL.iter().map(Code::to_string).collect();
    match Code::ALL.iter().zip(&names).find(|(_, name)| name.eq_ignore_ascii_case(written)) {
        Some((code, _)) if report::is_unusable(*code) => Err(format!("--ignore: {code} cannot be ignored")),
        Some((code, _)) => Ok(*code),
        None => {
            let nearest = suggestion(written, names.iter().map(String::as_str));
            let hint = if nearest.is_empty() { format!("; the codes are {}", names.join(", ")) } else { nearest };
            Err(format!("--ignore: unknown code {written}{hint}"))
        }
    }
}
