//! The promises that must hold at every moment, checked change by change from the API server's log.
//!
//! The operator may act on any version that it has not yet seen replaced. So each promise is judged by the most
//! lenient of the intents since all was last at rest.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::intent::{Intent, Member, NAMES};
use super::store::{Change, DEPLOYMENTS, HPAS, PODS, POLICIES, number};

/// Longer than any lag, and shorter than the resync, which would hide a lost wake-up.
const ANSWER_WITHIN: Duration = Duration::from_secs(20);

pub struct Judge {
    intents: Vec<Intent>,
    gateways: [Gateway; 3],
    /// How much of the log it has read.
    read: usize,
    /// Until when a fault may keep the operator from answering.
    hindered_until: Instant,
}

#[derive(Clone, Copy, Debug, Default)]
struct Gateway {
    replicas: u32,
    /// With those that drain.
    pods: u32,
    /// Its HPA's maximum.
    ceiling: Option<u32>,
    /// When its policy was last edited, while the status does not answer that.
    unanswered: Option<Instant>,
}

impl Judge {
    pub fn new() -> Self {
        Self { intents: Vec::new(), gateways: Default::default(), read: 0, hindered_until: Instant::now() }
    }

    pub fn note_edit(&mut self, intent: Intent) {
        self.intents.push(intent);
    }

    pub fn note_hindrance(&mut self, until: Instant) {
        self.hindered_until = self.hindered_until.max(until);
    }

    pub fn note_rest(&mut self) {
        // A policy that the quota refuses stays at an earlier spec, and one that does not fit at an earlier cost.
        if self.intents.last().is_some_and(Intent::decides_shares) {
            self.intents.drain(..self.intents.len() - 1);
        }
    }

    pub fn read(&mut self, log: &[Change]) -> Result<(), String> {
        for change in &log[self.read..] {
            self.judge(change)?;
        }
        self.read = log.len();
        let is_overdue = |edited: Instant| edited.max(self.hindered_until) + ANSWER_WITHIN < Instant::now();
        match self.gateways.iter().position(|gateway| gateway.unanswered.is_some_and(is_overdue)) {
            Some(member) => Err(format!("an edit of {} got no answer in {ANSWER_WITHIN:?}", NAMES[member].1)),
            None => Ok(()),
        }
    }

    fn judge(&mut self, change: &Change) -> Result<(), String> {
        let Some(member) = NAMES.iter().position(|(_, name)| change.key.name.split('-').next() == Some(name)) else {
            return Ok(());
        };
        let (before, after) = (self.gateways[member], change.after.as_deref());
        let gateway = &mut self.gateways[member];
        match change.key.resource.as_str() {
            PODS => gateway.pods = gateway.pods + u32::from(after.is_some()) - u32::from(change.before.is_some()),
            DEPLOYMENTS => gateway.replicas = after.map_or(0, |target| number(&target["spec"]["replicas"])),
            HPAS => gateway.ceiling = after.map(|hpa| number(&hpa["spec"]["maxReplicas"])),
            POLICIES => {
                let is_behind = |p: &&Value| p["status"]["observedGeneration"] != p["metadata"]["generation"];
                gateway.unanswered = after.filter(is_behind).map(|_| before.unanswered.unwrap_or(change.time));
            }
            _ => {}
        }
        let now = *gateway;
        if now.replicas < before.replicas {
            self.check_guarantee(member)?;
        }
        let most = |gateway: Gateway| gateway.replicas.max(gateway.ceiling.unwrap_or(0));
        // One replica is the least that an HPA can allow.
        if change.by_operator && most(now) > most(before).max(1) {
            self.check_limit(member)?;
        }
        Ok(())
    }

    fn check_guarantee(&self, member: usize) -> Result<(), String> {
        let terms = self.lenient_terms(member);
        let per_replica = self.versions(member).map(|terms| terms.per_replica).max().unwrap();
        let (entitled, replicas) = (Member { per_replica, ..terms }.entitled(), self.gateways[member].replicas);
        if replicas < entitled {
            return Err(format!("a guarantee was taken: {} fell to {replicas} of {entitled}", NAMES[member].1));
        }
        Ok(())
    }

    /// After a grant, all that runs and all that the HPAs may start must fit.
    fn check_limit(&self, member: usize) -> Result<(), String> {
        let held = (self.gateways.iter().enumerate()).map(|(index, gateway)| {
            let terms = self.lenient_terms(index);
            // Pods count through their policy, and a new one is known to be known only by its HPA.
            let counts = terms.has_policy || gateway.ceiling.is_some() && gateway.replicas > 0;
            let allowed = if gateway.replicas == 0 { 0 } else { gateway.replicas.max(gateway.ceiling.unwrap_or(0)) };
            if counts { gateway.pods.max(terms.peak(allowed)) * terms.per_replica } else { 0 }
        });
        let (held, limit) = (held.sum::<u32>(), self.intents.iter().map(|intent| intent.limit).max().unwrap());
        if held > limit {
            return Err(format!(
                "{} was granted beyond the limit: {held} of {limit}; {:?}",
                NAMES[member].1, self.gateways
            ));
        }
        Ok(())
    }

    fn versions(&self, member: usize) -> impl Iterator<Item = Member> {
        self.intents.iter().map(move |intent| intent.members[member])
    }

    /// The least of each field. They come by different watches, so the operator may see any mix.
    fn lenient_terms(&self, member: usize) -> Member {
        let least = |a: Member, b: Member| Member {
            has_target: a.has_target && b.has_target,
            has_policy: a.has_policy && b.has_policy,
            is_listed: a.is_listed && b.is_listed,
            most: a.most.min(b.most),
            per_replica: a.per_replica.min(b.per_replica),
            guaranteed: a.guaranteed.min(b.guaranteed),
            load: a.load.min(b.load),
            ..a
        };
        self.versions(member).reduce(least).unwrap()
    }
}
