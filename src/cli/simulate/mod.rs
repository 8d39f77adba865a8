//! The verb `simulate`: its flags, and the way from files to a report.

mod page;
mod plot;
mod run;
mod summary;
mod thinning;

use std::path::PathBuf;
use std::process::ExitCode;

use jiff::Timestamp;
use rayon::prelude::*;

use self::run::Run;
use super::durations::{seconds, span};
use super::files::Files;
use super::replays::subject::Subject;
use super::replays::{Inputs, html, percent, share};
use super::{Outcome, connection, output};
use crate::policy::Policy;
use crate::policy::amount::needs;
use crate::policy::schedule::instant;
use crate::policy::time::{seconds_between, whole_seconds};
use crate::sim::report::Report;
use crate::sim::{Setup, ZoneLoss, replay};

const MOST_REPLICAS: u32 = 100_000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Also replay the policies, HPAs or ScaledObjects in these files. May be repeated
    #[arg(long, value_name = "PATH")]
    compare: Vec<PathBuf>,
    /// Also replay a count that never changes [default: what the peak needs]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_REPLICAS)))]
    fixed: Option<Option<u32>>,
    /// The count at the start [default: what the first row needs]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(..=i64::from(MOST_REPLICAS)))]
    replicas: Option<u32>,
    /// Lose the pods of one zone at this time, such as 2027-01-04T12:00:00Z
    #[arg(long, value_parser = instant, value_name = "TIME")]
    lose_zone: Option<Timestamp>,
    /// How long Kubernetes waits before it replaces those pods
    #[arg(long, default_value = "5m", value_parser = seconds, value_name = "DURATION", requires = "lose_zone")]
    replace_after: u32,
    /// Exit 1 if demand is over capacity for longer than this in all
    #[arg(long, value_parser = seconds, value_name = "DURATION")]
    max_over_capacity: Option<u32>,
    /// Exit 1 if more of the demand than this is above capacity, such as 0.1% or 0.001
    #[arg(long, value_parser = share, value_name = "SHARE")]
    max_over_capacity_share: Option<f64>,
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
    let (inputs, first) = (&args.inputs, args.inputs.subject(flags)?);
    let others = match args.compare.clone() {
        paths if paths.is_empty() => Vec::new(),
        paths => first.compared_with(&Files { paths }, inputs.policy.as_deref(), flags)?,
    };
    let mut subjects: Vec<_> = [first].into_iter().chain(others).collect();
    let traffic = inputs.traffic(&mut subjects)?;
    let mut runs: Vec<_> = Subject::bind_all(&subjects, &traffic)?.into_iter().map(Run::of).collect();
    let whole = inputs.frame(&mut runs.iter_mut().map(|run| &mut run.setup).collect::<Vec<_>>())?;
    if args.lose_zone.is_some_and(|time| !whole.contains(&time)) {
        let (start, end) = (whole.start, whole.end);
        return Err(format!("the traffic runs from {start} to {end}, and --lose-zone is outside of that").into());
    }
    runs.iter_mut().zip(&subjects).for_each(|(run, subject)| args.set_scene(run, subject));
    let fixed = args.fixed.zip(runs.first()).map(|(count, first)| fixed(&first.setup, count));
    let baseline = fixed.as_ref().zip(runs.first()).map(|(policy, first)| {
        let setup = Setup { replicas: None, ..first.setup.with(policy) };
        Run { label: format!("{} fixed", policy.bounds.max), ..Run::of((setup, Vec::new())) }
    });
    runs.extend(baseline);
    run::tell_apart(&mut runs);
    runs.par_iter_mut().for_each(|run| play(run, inputs.seed));
    let failures = runs.first().map(|run| args.failures(&run.report)).unwrap_or_default();

    if let Some(path) = &args.html {
        html::write(path, &page::parts(&runs, &failures)?)?;
    }
    output::print(&match args.output {
        Format::Text => summary::text(&runs, args.all),
        Format::Json => output::json(&summary::json(&runs, &failures))?,
    })?;
    failures.iter().for_each(|failure| output::warn(&format!("failed: {failure}")));
    Ok(ExitCode::from(u8::from(!failures.is_empty())))
}

fn fixed(setup: &Setup, count: Option<u32>) -> Policy {
    let peak = setup.loads.iter().map(|load| needs(load.series.peak(), load.per_replica)).fold(1, u32::max);
    let (mut policy, count) = (setup.policy.clone().without_extras(), count.unwrap_or(peak.min(MOST_REPLICAS)));
    (policy.name, policy.metrics, policy.warm_floor) = ("fixed".into(), Vec::new(), None);
    (policy.bounds.min, policy.bounds.max) = (count, count);
    policy
}

fn play(run: &mut Run, seed: u64) {
    let estimates = run.setup.estimates(seed);
    run.report = replay(&run.setup.estimated(&estimates));
    if run.report.unknown_seconds > seconds_between(run.setup.start, run.setup.end) / 4 {
        let note = "much of the demand is unknown, and so never over capacity; if rows are only further apart than \
                    most, raise --max-gap";
        run.notes.push(note.into());
    }
}

impl Args {
    fn set_scene(&self, run: &mut Run, subject: &Subject) {
        let loss = |time| ZoneLoss { time, zones: subject.zones, replace_after_seconds: self.replace_after };
        (run.setup.zone_loss, run.setup.replicas) = (self.lose_zone.map(whole_seconds).map(loss), self.replicas);
        run.label.extend(subject.rival.map(|kind| format!(" ({kind})")));
    }

    fn failures(&self, report: &Report) -> Vec<String> {
        let (over, hours, changes) = (report.over_capacity_seconds(), report.replica_hours(), report.trail.len());
        let (pod_seconds, share) = (rust_decimal::Decimal::from(report.pod_seconds), report.over_capacity_share());
        let failures = [
            self.max_over_capacity
                .filter(|most| over > *most)
                .map(|most| format!("{} over capacity, and --max-over-capacity is {}", span(over), span(most))),
            self.max_over_capacity_share.filter(|most| share > *most).map(|most| {
                format!(
                    "{} of demand above capacity, and --max-over-capacity-share is {}",
                    percent(share),
                    percent(most)
                )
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
