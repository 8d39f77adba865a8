//! From every claim on a quota to every member's grant.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rust_decimal::Decimal;

use super::claim::{Claim, Claims, sum};
use crate::policy::amount::fits;
use crate::policy::shared_quota::{Member, SharedQuota};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grant {
    /// Its ceiling now. That is below its share while others still hold some of it.
    pub replicas: u32,
    pub share: u32,
    /// How much its minimum needs beyond what the others' guarantees and minimums leave.
    pub shortfall: Option<Decimal>,
    /// How many replicas a rollout would leave room for, if that is fewer than it runs.
    pub overdrawn_at: Option<u32>,
}

struct Party<'a> {
    key: &'a str,
    member: Member,
    declared: &'a Claim,
    /// As it is counted.
    claim: Claim,
    share: u32,
    shortfall: Option<Decimal>,
}

/// A grant for each listed member that has a claim. Together they allow no growth beyond the limit.
pub fn allocate(quota: &SharedQuota, claims: &Claims) -> BTreeMap<String, Grant> {
    let listed = claims.iter().filter_map(|(key, claim)| {
        Some(Party { key, member: *quota.members.get(key)?, declared: claim, claim: *claim, share: 0, shortfall: None })
    });
    let mut parties: Vec<Party> = listed.collect();
    let outsiders = || claims.iter().filter(|(key, _)| !quota.members.contains_key(*key)).map(|(_, claim)| claim);
    let available = quota.available.saturating_sub(sum(outsiders().map(Claim::held)));

    cut_minimums_that_do_not_fit(quota, &mut parties);
    for party in &mut parties {
        party.share = party.within_guarantee();
    }
    // Needs are met first, and what nobody needs is headroom.
    share_out(available, &mut parties, |claim| claim.wanted.min(claim.most));
    share_out(available, &mut parties, |claim| claim.most);

    let in_rollouts = sum(outsiders().chain(parties.iter().map(|party| &party.claim)).map(Claim::in_a_rollout));
    let mut free = available.saturating_sub(sum(parties.iter().map(|party| party.claim.held())));
    // Room that has just come free goes to those that wait for it.
    parties.sort_by_key(|party| (party.claim.wanted <= party.claim.granted, party.key));
    let grant = |party: &Party| {
        let others = in_rollouts.saturating_sub(party.claim.in_a_rollout());
        let borne = party.declared.replicas_within(quota.available.saturating_sub(others));
        let overdrawn_at = (borne < party.declared.replicas).then_some(borne);
        let replicas = party.take_room(&mut free);
        (party.key.to_string(), Grant { replicas, share: party.share, shortfall: party.shortfall, overdrawn_at })
    };
    parties.iter().map(grant).collect()
}

/// A minimum must come out of its own guarantee, and what nobody is guaranteed. A member whose minimum does not keeps
/// the pods that it runs. They count at the last cost that fitted, so that a typo takes nothing from the others.
fn cut_minimums_that_do_not_fit(quota: &SharedQuota, parties: &mut [Party]) {
    let mut unpromised = quota.available.saturating_sub(sum(quota.members.values().map(|member| member.guaranteed)));
    let excess = |party: &Party| party.claim.cost.peak(party.claim.least).saturating_sub(party.member.guaranteed);
    let is_settled =
        |claim: &Claim| claim.fitted.is_some_and(|(cost, least)| cost == claim.cost && claim.least <= least);
    // An edit must not push out a member that has changed nothing.
    parties.sort_by_cached_key(|party| (!is_settled(&party.claim), excess(party), party.key));
    for party in parties.iter_mut() {
        let excess = excess(party).max(Decimal::ZERO);
        if excess <= unpromised.max(Decimal::ZERO) {
            unpromised = unpromised.saturating_sub(excess);
            continue;
        }
        party.shortfall = Some(excess.saturating_sub(unpromised).normalize());
        let (claim, running) = (&mut party.claim, party.declared.replicas.max(1));
        claim.cost = claim
            .fitted
            .map(|(cost, _)| cost)
            .filter(|fitted| fitted.peak(running) < claim.cost.peak(running))
            .unwrap_or(claim.cost);
        (claim.least, claim.most, claim.wanted) = (claim.least.min(running), claim.most.min(running), running);
    }
    parties.sort_by_key(|party| party.key);
}

/// Raises shares towards `aim`. The next replica goes to whoever is least above its guarantee, by weight.
fn share_out(available: Decimal, parties: &mut [Party], aim: fn(&Claim) -> u32) {
    let cost = |party: &Party, replicas: u32| party.claim.cost.peak(replicas.max(party.share));
    if sum(parties.iter().map(|party| cost(party, aim(&party.claim)))) <= available {
        parties.iter_mut().for_each(|party| party.share = aim(&party.claim).max(party.share));
        return;
    }
    let mut left = available.saturating_sub(sum(parties.iter().map(|party| cost(party, 0))));
    let place = |index: usize, party: &Party| {
        let excess = cost(party, party.share.saturating_add(1)).saturating_sub(party.member.guaranteed);
        (party.share < aim(&party.claim)).then(|| Reverse((excess / Decimal::from(party.member.weight.max(1)), index)))
    };
    let mut line: BinaryHeap<_> = parties.iter().enumerate().filter_map(|(index, party)| place(index, party)).collect();
    while let Some(Reverse((_, index))) = line.pop() {
        let Some(party) = parties.get_mut(index) else { continue };
        let step = cost(party, party.share + 1).saturating_sub(cost(party, 0));
        if step <= left {
            (left, party.share) = (left - step, party.share + 1);
            line.extend(place(index, party));
        }
    }
}

impl Party<'_> {
    /// Its minimum, or as much of its need as its guarantee covers.
    fn within_guarantee(&self) -> u32 {
        let Claim { cost, least, most, wanted, .. } = self.claim;
        cost.overlap.replicas_within(fits(self.member.guaranteed, cost.per_replica)).min(wanted).min(most).max(least)
    }

    /// As much of its share as is its own already, or `free`.
    fn take_room(&self, free: &mut Decimal) -> u32 {
        let claim = self.claim;
        let room = claim.replicas_within(free.saturating_add(claim.held()));
        // Others' pods stop its growth, but are no reason to remove its own.
        let replicas = room.max(claim.replicas).min(self.share);
        let taken = Claim { granted: claim.granted.max(replicas), ..claim }.held().saturating_sub(claim.held());
        *free = free.saturating_sub(taken);
        replicas
    }
}
