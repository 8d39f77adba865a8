//! Divides a shared quota. Each member is entitled to a share, and is granted it as far as others have let go.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rust_decimal::Decimal;

use crate::policy::amount::fits;
use crate::policy::quota::Share;
use crate::policy::shared_quota::SharedQuota;

/// What a `DownstreamQuota` allows a policy now.
#[derive(Clone, Debug, PartialEq)]
pub struct Allowance {
    pub replicas: u32,
    pub detail: String,
}

impl Allowance {
    pub fn share(replicas: u32, quota: &str) -> Self {
        Self { replicas, detail: format!("its share of DownstreamQuota {quota}") }
    }
}

/// What one policy needs of a quota, and holds of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Claim {
    pub per_replica: Decimal,
    /// The extra pods at the peak of a rollout.
    pub overlap: Share,
    /// The range that its other bounds allow.
    pub least: u32,
    pub most: u32,
    pub wanted: u32,
    pub replicas: u32,
    /// Its pods beyond `replicas`.
    pub extra_pods: u32,
    /// The most that its HPA may scale to, or might still act on.
    pub granted: u32,
}

/// By `member_key`.
pub type Claims = BTreeMap<String, Claim>;

impl Claim {
    pub fn peak(&self, replicas: u32) -> Decimal {
        self.cost(replicas.saturating_add(self.overlap.of(replicas)))
    }

    fn cost(&self, pods: u32) -> Decimal {
        self.per_replica.saturating_mul(pods.into()).normalize()
    }

    pub fn in_use(&self) -> Decimal {
        self.cost(self.replicas.saturating_add(self.extra_pods))
    }

    pub fn total_in_use(claims: &Claims) -> Decimal {
        sum(claims.values().map(Self::in_use)).normalize()
    }

    /// What it could come to use without asking. Only the rest is free for others.
    fn held(&self) -> Decimal {
        let replicas = self.replicas.max(self.granted);
        self.peak(replicas).max(self.cost(replicas.saturating_add(self.extra_pods)))
    }
}

fn sum(amounts: impl Iterator<Item = Decimal>) -> Decimal {
    amounts.fold(Decimal::ZERO, Decimal::saturating_add)
}

/// What is left once every member has its minimum, and every other claimant what it holds. Negative if they do not fit.
pub fn above_minimums(quota: &SharedQuota, claims: &Claims) -> Decimal {
    let base = claims
        .iter()
        .map(|(key, claim)| if quota.members.contains_key(key) { claim.peak(claim.least) } else { claim.held() });
    quota.available.saturating_sub(sum(base))
}

/// Each member's share, in replicas. Needs are met first, and what nobody needs is headroom. In both rounds the
/// next replica goes to whoever is least above its guarantee, by weight.
pub fn entitlements<'a>(quota: &SharedQuota, claims: &'a Claims) -> BTreeMap<&'a str, u32> {
    let members = claims.iter().filter_map(|(key, claim)| Some((key.as_str(), claim, quota.members.get(key)?)));
    let mut shares: Vec<_> = members.map(|(key, claim, member)| (key, claim, member, claim.least)).collect();
    let mut left = above_minimums(quota, claims);
    for round in [|claim: &Claim| claim.wanted.min(claim.most), |claim: &Claim| claim.most] {
        let all_at_once =
            sum(shares.iter().map(|(_, claim, _, share)| claim.peak(round(claim).max(*share)) - claim.peak(*share)));
        if all_at_once <= left {
            left -= all_at_once;
            shares.iter_mut().for_each(|(_, claim, _, share)| *share = round(claim).max(*share));
            continue;
        }
        let mut queue: BinaryHeap<_> = (0..shares.len()).map(|index| Reverse((None, index))).collect();
        while let Some(Reverse((place, index))) = queue.pop() {
            let Some((_, claim, member, share)) =
                shares.get_mut(index).filter(|(_, claim, _, share)| *share < round(claim))
            else {
                continue;
            };
            let step = claim.peak(*share + 1) - claim.peak(*share);
            if place.is_some() {
                if step > left {
                    continue;
                }
                (left, *share) = (left - step, *share + 1);
            }
            let excess = claim.peak(share.saturating_add(1)).saturating_sub(member.guaranteed);
            queue.push(Reverse((Some(excess / Decimal::from(member.weight.max(1))), index)));
        }
    }
    shares.into_iter().map(|(key, .., share)| (key, share)).collect()
}

/// The ceiling for `member` now, and its share. It is below the share while others still hold some of that.
pub fn grant(quota: &SharedQuota, claims: &Claims, member: &str) -> Option<(u32, u32)> {
    let (claim, share) = (claims.get(member)?, *entitlements(quota, claims).get(member)?);
    if above_minimums(quota, claims) < Decimal::ZERO {
        return Some((share, share));
    }
    let others = sum(claims.iter().filter(|(key, _)| *key != member).map(|(_, other)| other.held()));
    let pods = fits(quota.available.saturating_sub(others), claim.per_replica);
    let room = claim.overlap.replicas_within(pods).min(pods.saturating_sub(claim.extra_pods));
    Some((room.max(claim.replicas).min(share), share))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::policy::fixtures::yaml;

    fn quota(limit: u32) -> SharedQuota {
        let members = "[{namespace: ns, name: a, guaranteed: 40, weight: 2}, {namespace: ns, name: b, guaranteed: 10}, {namespace: ns, name: c}]";
        SharedQuota::read(yaml(&format!("{{limit: {limit}, members: {members}}}"))).unwrap()
    }

    fn claims(wanted: [u32; 3]) -> Claims {
        let claim = |wanted| Claim {
            per_replica: 1.into(),
            overlap: Share::Pods(0),
            least: 2,
            most: 500,
            wanted,
            replicas: 2,
            extra_pods: 0,
            granted: 2,
        };
        ["ns/a", "ns/b", "ns/c"].map(String::from).into_iter().zip(wanted.map(claim)).collect()
    }

    fn shares(limit: u32, wanted: [u32; 3]) -> Vec<u32> {
        entitlements(&quota(limit), &claims(wanted)).into_values().collect()
    }

    #[test]
    fn guarantees_come_first_then_weights_and_the_unused_is_lent() {
        assert_eq!(shares(90, [500, 500, 500]), [60, 20, 10]);
        assert_eq!(shares(90, [2, 2, 2]), [60, 20, 10]);
        assert_eq!(shares(90, [5, 2, 500]), [5, 2, 83]);
        assert_eq!(shares(52, [500, 500, 500]), [40, 10, 2]);
    }

    #[test]
    fn a_share_is_free_only_when_the_pods_that_used_it_are_gone() {
        let mut claims = claims([500, 2, 500]);
        let borrower = claims.get_mut("ns/c").unwrap();
        (borrower.replicas, borrower.granted, borrower.extra_pods) = (16, 16, 60);
        assert_eq!(grant(&quota(90), &claims, "ns/a"), Some((12, 72)));
        claims.get_mut("ns/c").unwrap().extra_pods = 0;
        assert_eq!(grant(&quota(90), &claims, "ns/a"), Some((72, 72)));
    }

    #[test]
    fn minimums_that_do_not_fit_are_kept() {
        let mut claims = claims([2; 3]);
        claims.values_mut().for_each(|claim| claim.least = 30);
        assert!(above_minimums(&quota(50), &claims) < Decimal::ZERO);
        assert_eq!(grant(&quota(50), &claims, "ns/c"), Some((30, 30)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn grants_in_any_order_never_exceed_the_limit(
            costs in prop::array::uniform3((1..4_u32, prop::sample::select(vec![0, 25, 100]))),
            turns in prop::collection::vec((0..3_usize, 0..80_u32, 0..30_u32), 1..80),
        ) {
            let (quota, mut claims) = (quota(120), claims([2; 3]));
            for (claim, (each, overlap)) in claims.values_mut().zip(costs) {
                (claim.per_replica, claim.overlap) = (each.into(), Share::Percent(overlap));
            }
            for (member, wanted, drained) in turns {
                let key = claims.keys().nth(member).unwrap().clone();
                let claim = claims.get_mut(&key).unwrap();
                (claim.wanted, claim.extra_pods) = (wanted, claim.extra_pods.saturating_sub(drained));
                let (ceiling, _) = grant(&quota, &claims, &key).unwrap();
                let claim = claims.get_mut(&key).unwrap();
                let replicas = wanted.max(2).min(ceiling);
                claim.extra_pods += claim.replicas.saturating_sub(replicas);
                (claim.granted, claim.replicas) = (ceiling, replicas);
                prop_assert!(ceiling >= 2 && Claim::total_in_use(&claims) <= quota.available);
            }
        }
    }
}
