//! The verb `simulate`: its flags, and the way from files to a report.

mod page;
mod plot;
mod run;
mod sources;
mod subject;
mod summary;
mod thinning;

use std::path::PathBuf;
use std::process::ExitCode;

use jiff::Timestamp;

use self::run::Run;
use self::sources::Sources;
use self::subject::Subject;
use super::durations::{positive_seconds, seconds};
use super::files::Files;
use super::{Outcome, connection, output};
use crate::formats::traffic::{Traffic, Wanted};
use crate::policy::schedule::instant;
use crate::policy::time::{seconds_between, whole_seconds};
use crate::sim::report::Report;
use crate::sim::{Setup, ZoneLoss, replay};

const MOST_DAYS: u32 = 400;
const MOST_SYNCS: u32 = 2_500_000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    sources: Sources,
    /// The policy to replay, if the files hold several
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// Replay the policy in these files too, and show both. May be repeated
    #[arg(long, value_name = "PATH")]
    compare: Vec<PathBuf>,
    /// Leave out a metric that the traffic has no column for. May be repeated
    #[arg(long, value_name = "METRIC", value_delimiter = ',')]
    without: Vec<String>,
    /// The count at the start [default: what the first row needs]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(..=100_000))]
    replicas: Option<u32>,
    /// How often the HPA controller decides
    #[arg(long, default_value = "15s", value_parser = positive_seconds, value_name = "DURATION")]
    hpa_period: u32,
    /// Lose the pods of one zone at this time, such as 2027-01-04T12:00:00Z
    #[arg(long, value_parser = instant, value_name = "TIME")]
    lose_zone: Option<Timestamp>,
    /// How long Kubernetes waits before it replaces those pods
    #[arg(long, default_value = "5m", value_parser = seconds, value_name = "DURATION", requires = "lose_zone")]
    replace_after: u32,
    /// Exit 1 if demand is over capacity for longer than this in all
    #[arg(long, value_parser = seconds, value_name = "DURATION")]
    max_over_capacity: Option<u32>,
    /// Exit 1 above this many replica-hours
    #[arg(long, value_name = "HOURS")]
    max_replica_hours: Option<rust_decimal::Decimal>,
    /// Exit 1 above this many changes of the count
    #[arg(long, value_name = "COUNT")]
    max_changes: Option<usize>,
    /// Also write a page with plots, which needs no network
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// List every change and overload in text, not only the first few
    #[arg(long)]
    all: bool,
    #[arg(short, long, default_value = "text")]
    output: Format,
}

#[derive(Clone, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(args: &Args, flags: &connection::Flags) -> Outcome {
    let subjects = args.subjects(flags)?;
    let mut wanted = Wanted::new();
    subjects.iter().for_each(|subject| subject.add_columns(&mut wanted));
    let traffic = args.sources.read(&wanted, subjects.first().and_then(Subject::only_column))?;
    let runs = args.replay(&subjects, &traffic)?;
    let failures = runs.first().map(|run| args.failures(&run.report)).unwrap_or_default();

    if let Some(path) = &args.html {
        std::fs::write(path, page::html(&runs, &failures)?).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    output::print(&match args.output {
        Format::Text => summary::text(&runs, args.all),
        Format::Json => output::json(&summary::json(&runs, &failures))?,
    })?;
    failures.iter().for_each(|failure| output::warn(&format!("failed: {failure}")));
    Ok(ExitCode::from(u8::from(!failures.is_empty())))
}

impl Args {
    fn subjects(&self, flags: &connection::Flags) -> Outcome<Vec<Subject>> {
        let mut subjects = vec![Subject::read(&self.files, self.policy.as_deref(), true, flags)?];
        if !self.compare.is_empty() {
            let mut other =
                Subject::read(&Files { paths: self.compare.clone() }, self.policy.as_deref(), false, flags)?;
            subjects.iter().for_each(|first| other.borrow_from(first));
            subjects.push(other);
        }
        let is_known = |name: &&String| subjects.iter().flat_map(|s| &s.policy.metrics).any(|m| m.name == **name);
        if let Some(name) = self.without.iter().find(|name| !is_known(name)) {
            return Err(format!("--without: the policy has no metric {name}").into());
        }
        subjects.iter_mut().try_for_each(|subject| subject.leave_out(&self.without))?;
        Ok(subjects)
    }

    fn replay<'a>(&self, subjects: &'a [Subject], traffic: &'a Traffic) -> Outcome<Vec<Run<'a>>> {
        let bound = subjects.iter().map(|subject| subject.bind(traffic)).collect::<Outcome<Vec<_>>>()?;
        let series = bound.iter().flat_map(|(setup, _)| &setup.metrics).map(|feed| feed.series.points());
        let times = series.flat_map(|points| points.first().into_iter().chain(points.last())).map(|(time, _)| *time);
        let (start, end) = (times.clone().min().unwrap_or_default(), times.max().unwrap_or_default());
        self.check_span(start, end)?;

        let mut runs: Vec<Run> = Vec::new();
        for (subject, (setup, mut notes)) in subjects.iter().zip(bound) {
            let zone_loss = self.lose_zone.map(whole_seconds).map(|time| ZoneLoss {
                time,
                zones: subject.zones,
                replace_after_seconds: self.replace_after,
            });
            let setup =
                Setup { start, end, zone_loss, sync_seconds: self.hpa_period, replicas: self.replicas, ..setup };
            let name = &subject.policy.name;
            let label =
                if runs.iter().any(|run| run.label == *name) { format!("{name} (compared)") } else { name.clone() };
            let report = replay(&setup);
            if report.unknown_seconds > seconds_between(start, end) / 4 {
                notes.push(
                    "much of the demand is unknown, and so never over capacity; if rows are only further \
                    apart than most, raise --max-gap"
                        .into(),
                );
            }
            runs.push(Run { label, report, setup, notes });
        }
        Ok(runs)
    }

    fn check_span(&self, start: Timestamp, end: Timestamp) -> Result<(), String> {
        let (span, traffic) = (seconds_between(start, end), format!("the traffic runs from {start} to {end}"));
        if span > MOST_DAYS * 86_400 {
            Err(format!("{traffic}, which is past the limit of {MOST_DAYS} days"))
        } else if span / self.hpa_period > MOST_SYNCS {
            Err(format!("{traffic}, which is past the limit of {MOST_SYNCS} HPA periods"))
        } else if self.lose_zone.is_some_and(|time| !(start..end).contains(&time)) {
            Err(format!("{traffic}, and --lose-zone is outside of that"))
        } else {
            Ok(())
        }
    }

    fn failures(&self, report: &Report) -> Vec<String> {
        let (over, hours, changes) = (report.over_capacity_seconds(), report.replica_hours(), report.trail.len());
        let pod_seconds = rust_decimal::Decimal::from(report.pod_seconds);
        let failures = [
            self.max_over_capacity.filter(|most| over > *most).map(|most| {
                format!("{} over capacity, and --max-over-capacity is {}", summary::span(over), summary::span(most))
            }),
            self.max_replica_hours
                .filter(|most| pod_seconds > most.saturating_mul(3600.into()))
                .map(|most| format!("{hours} replica-hours, and --max-replica-hours is {most}")),
            self.max_changes
                .filter(|most| changes > *most)
                .map(|most| format!("{changes} changes, and --max-changes is {most}")),
        ];
        failures.into_iter().flatten().collect()
    }
}
