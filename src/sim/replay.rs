//! Virtual time. It jumps to the next moment at which the traffic, a pod, the operator or the HPA does something.

use jiff::Timestamp;

use super::Setup;
use super::fleet::Fleet;
use super::hpa::Hpa;
use super::report::Report;
use super::series::Cursor;
use crate::api::pod::Pod;
use crate::api::record::Evidence;
use crate::api::workload::Workload;
use crate::audit::{Attribution, Change};
use crate::load::{Readings, Sample};
use crate::plan::contributors::limits;
use crate::plan::{Decision, Memory, Past, Snapshot, Timers, Write, decide};
use crate::policy::amount::needs;
use crate::policy::probe::SignalId;
use crate::policy::time::{after, whole_seconds};

/// The operator plans again after each of its own writes: a wake, say, and then a metric's floor.
const MOST_WRITES_AT_ONCE: usize = 4;

struct Replay<'a> {
    setup: &'a Setup<'a>,
    now: Timestamp,
    metrics: Vec<Cursor<'a>>,
    guardrails: Vec<Cursor<'a>>,
    loads: Vec<Cursor<'a>>,
    target: Workload,
    fleet: Fleet,
    /// The plan counts only these against a quota, beyond the replicas.
    draining: Vec<Pod>,
    hpa: Hpa<'a>,
    memory: Memory,
    timers: Timers,
    report: Report,
}

pub fn replay(setup: &Setup) -> Report {
    let (mut replay, mut next_sync) = (Replay::new(setup), setup.start);
    while replay.now < setup.end {
        let now = replay.now;
        replay.cursors().for_each(|cursor| cursor.advance(now));
        replay.fleet.advance(now);
        let mut decision = replay.operate();
        if now >= next_sync {
            next_sync = after(now, setup.sync_seconds);
            replay.sync(&decision);
            // The operator watches the HPA, so it sees a new count or a missing metric at once.
            decision = replay.operate();
        }
        let wakes = [decision.contributors.next_change.map(|(time, _)| time), decision.envelope.next_step];
        let others = wakes.into_iter().chain([replay.fleet.next_change(), Some(next_sync)]);
        let next = replay.cursors().map(|cursor| cursor.next_change()).chain(others).flatten();
        replay.now = whole_seconds(next.filter(|time| *time > now).fold(setup.end, Ord::min)).max(after(now, 1));
        let demands = replay.loads.iter().map(|cursor| cursor.value);
        replay.report.pass(now..replay.now, setup.loads.iter().zip(demands), &replay.fleet, &decision.envelope);
    }
    replay.report
}

impl<'a> Replay<'a> {
    fn new(setup: &'a Setup<'a>) -> Self {
        let (now, target) = (setup.start, Workload { replicas: 1, ..setup.target.clone() });
        let mut metrics: Vec<_> = setup.metrics.iter().map(|feed| feed.series.cursor()).collect();
        metrics.iter_mut().for_each(|cursor| cursor.advance(now));
        let snapshot = Snapshot { allowances: &setup.allowances, ..Snapshot::of(&target) };
        let settled = decide(setup.policy, &snapshot, None, true, now).envelope;
        let totals = setup.metrics.iter().zip(&metrics);
        let wanted = totals.filter_map(|(feed, total)| Some(needs(total.value?, feed.target_per_replica())));
        let wanted = wanted.fold(settled.floor.replicas, u32::max).min(settled.ceiling.replicas);
        let replicas = setup.replicas.unwrap_or(wanted);
        Self {
            setup,
            now,
            metrics,
            guardrails: setup.guardrails.iter().map(|(_, series)| series.cursor()).collect(),
            loads: setup.loads.iter().map(|load| load.series.cursor()).collect(),
            target,
            fleet: Fleet::new(setup, replicas),
            draining: Vec::new(),
            hpa: Hpa::new(setup.policy, &settled, replicas, now),
            memory: Memory::default(),
            timers: Timers::default(),
            report: Report::default(),
        }
    }

    fn cursors(&mut self) -> impl Iterator<Item = &mut Cursor<'a>> {
        self.metrics.iter_mut().chain(&mut self.guardrails).chain(&mut self.loads)
    }

    fn sync(&mut self, decision: &Decision) {
        let totals = self.setup.metrics.iter().zip(self.metrics.iter().map(|cursor| cursor.value));
        if let Some((count, why)) = self.hpa.sync(&decision.envelope, totals, &self.fleet, self.now) {
            self.scale(count, why, decision);
        }
    }

    fn operate(&mut self) -> Decision {
        let mut decision = self.decide();
        for _ in 0..MOST_WRITES_AT_ONCE {
            let Some(Write::Scale { to, cause, limited_by, .. }) = decision.scale.take() else { break };
            self.scale(to, Attribution::bound(&cause, limited_by.as_ref(), Evidence::Observed), &decision);
            decision = self.decide();
        }
        decision
    }

    fn decide(&mut self) -> Decision {
        let setup = self.setup;
        self.target.replicas = self.fleet.replicas();
        if limits::count_pods(setup.policy) {
            self.draining.resize(self.fleet.draining(), Pod { terminating: true, ..Pod::default() });
        }
        let snapshot = Snapshot {
            pods: &self.draining,
            readings: &self.readings(),
            allowances: &setup.allowances,
            timers: self.timers.clone(),
            past: Past::Known(&self.memory),
            ..Snapshot::of(&self.target)
        };
        let mut decision = decide(setup.policy, &snapshot, Some(&self.hpa.object), true, self.now);
        (self.memory, self.timers) = (std::mem::take(&mut decision.memory), std::mem::take(&mut decision.timers));
        decision
    }

    fn readings(&self) -> Readings {
        let setup = self.setup;
        let metrics = setup.metrics.iter().zip(&self.metrics);
        let metrics =
            metrics.filter(|(feed, _)| feed.metric.is_read_by_operator() || setup.policy.scale_to_zero.is_some());
        let metrics = metrics
            .map(|(feed, total)| (SignalId::Metric(feed.metric.name.clone()), feed.sample(total.value, &self.fleet)));
        let guardrails = setup
            .guardrails
            .iter()
            .zip(&self.guardrails)
            .map(|((rail, _), level)| (SignalId::Guardrail(rail.name.clone()), level.value.map(Sample::whole)));
        metrics.chain(guardrails).map(|(id, sample)| (id, sample.ok_or_else(|| "it has no value".into()))).collect()
    }

    fn scale(&mut self, to: u32, mut why: Attribution, decision: &Decision) {
        why.metrics.extend(decision.demand.readings.iter().cloned());
        let (time, from) = (self.now, self.fleet.replicas());
        self.report.trail.push(Change { time, from, to, why, target_uid: String::new(), target_generation: 0 });
        self.fleet.scale(to, time);
    }
}
