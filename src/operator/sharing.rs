//! One policy's side of the shared quotas: what it claims, and what it is allowed.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::world::World;
use crate::api::autoscaler::Autoscaler;
use crate::api::pod::Pod;
use crate::api::record::ReasonKind;
use crate::api::workload::Workload;
use crate::audit::readings::readings;
use crate::plan::Plan;
use crate::plan::contributors::extra_pods;
use crate::plan::envelope::pace::Wishes;
use crate::plan::shares::Allowance;
use crate::plan::shares::Claim;
use crate::policy::Policy;
use crate::policy::fit::max_surge;

/// The HPA controller may act on its cached copy of a maximum for a moment after it was lowered.
const LINGER_SECONDS: u32 = 3;

#[derive(Default)]
pub struct Sharing {
    /// The least and the most that the last plan's other contributors asked for.
    range: Option<(u32, u32)>,
    recent_maximums: Wishes,
    /// What it was last allowed, whether or not the HPA shows it yet.
    last_maximum: u32,
}

impl Sharing {
    /// Posts the policy's claims and returns its allowances.
    pub fn settle(
        &mut self,
        world: &mut World,
        member: &str,
        policy: &Policy,
        live: Live,
        now: Timestamp,
    ) -> BTreeMap<String, Allowance> {
        let Live { target, hpa, pods } = live;
        let enforced = hpa.map_or(0, |hpa| hpa.spec.max_replicas);
        if self.last_maximum > enforced {
            self.recent_maximums.record(now, self.last_maximum, LINGER_SECONDS);
        }
        self.last_maximum = enforced;
        let granted = self.recent_maximums.within(LINGER_SECONDS, now).fold(enforced, u32::max);
        // Before the first plan, only the HPA shows an override above the bounds.
        let (floor, most) = self.range.unwrap_or((policy.standing_floor(), policy.bounds.max.max(enforced)));
        let proposals =
            hpa.filter(|_| !policy.is_pinned()).map(|hpa| readings(hpa, &target.status)).unwrap_or_default();
        let wanted = proposals.iter().filter_map(|reading| reading.proposal).fold(floor.max(target.replicas), u32::max);
        // What another HPA does to the target can only be counted, not shared out.
        let has_own_hpa = hpa.is_some_and(|hpa| hpa.meta.belongs_to(&policy.name));
        let is_ours = !policy.observes_only && (hpa.is_none() || has_own_hpa);
        let (least, most) = if is_ours { (policy.bounds.min.max(1), most) } else { (target.replicas, target.replicas) };
        let claims = policy.shared_quotas().map(|(quota, name)| {
            let claim = Claim {
                per_replica: quota.per_replica,
                overlap: quota.extra(max_surge(target)),
                least,
                most,
                wanted,
                replicas: target.replicas,
                extra_pods: extra_pods(pods, target),
                // An HPA from before `Observe` goes on with its last grant.
                granted: if is_ours || has_own_hpa { granted } else { 0 },
            };
            (name.to_string(), claim)
        });
        let claims: BTreeMap<_, _> = claims.collect();
        let before: Vec<_> = claims.keys().map(|name| world.ledger.claims(name).get(member).copied()).collect();
        let is_first = world.ledger.post(member, &claims) && (claims.is_empty() || before.contains(&None));
        let allowances =
            claims.keys().filter_map(|name| Some((name.clone(), world.ledger.allow(name, member)?))).collect();
        if is_first || !claims.keys().map(|name| world.ledger.claims(name).get(member).copied()).eq(before) {
            world.quotas_changed();
        }
        allowances
    }

    /// Notes what a plan asked for. Returns when to settle again.
    pub fn note(&mut self, policy: &Policy, plan: &Plan, now: Timestamp) -> Option<Timestamp> {
        policy.shared_quotas().next()?;
        let is_shared =
            |name: &Option<String>| policy.shared_quotas().any(|(quota, _)| name.as_ref() == Some(&quota.name));
        let others = plan
            .contributors
            .ceilings
            .iter()
            .filter(|c| c.reason.kind != ReasonKind::Quota || !is_shared(&c.reason.name));
        let most = others.map(|ceiling| ceiling.replicas).min().unwrap_or(policy.bounds.max);
        let load = plan.demand.top().filter(|_| !plan.envelope.holds_up).map_or(0, |top| top.replicas);
        let range = Some((plan.contributors.floor().replicas.max(load), most));
        // A write whose reply was lost may have raised the maximum.
        if plan.in_force {
            self.last_maximum = self.last_maximum.max(if policy.is_pinned() {
                plan.envelope.floor.replicas
            } else {
                plan.envelope.ceiling.replicas
            });
        }
        if std::mem::replace(&mut self.range, range) != range {
            return Some(now);
        }
        self.recent_maximums.lapse(0, LINGER_SECONDS).filter(|lapse| *lapse > now)
    }
}

pub struct Live<'a> {
    pub target: &'a Workload,
    pub hpa: Option<&'a Autoscaler>,
    pub pods: &'a [Pod],
}
