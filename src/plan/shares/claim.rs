//! What one policy needs of a shared quota, and holds of it.

use std::collections::BTreeMap;

use rust_decimal::Decimal;

use crate::policy::amount::fits;
use crate::policy::quota::Share;

/// What a gateway's pods use, by its own policy's word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    pub per_replica: Decimal,
    /// The extra pods at the peak of a rollout.
    pub overlap: Share,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Claim {
    pub cost: Cost,
    /// The last cost and minimum that fitted.
    pub fitted: Option<(Cost, u32)>,
    /// The range that its other bounds allow.
    pub least: u32,
    pub most: u32,
    pub wanted: u32,
    pub replicas: u32,
    /// Its pods beyond `replicas`.
    pub extra_pods: u32,
    /// Those of them that would stay beside a rollout's peak.
    pub stragglers: u32,
    /// The most that its HPA may scale to, or might still act on.
    pub granted: u32,
}

/// By `member_key`. One under a key that the quota does not list is only counted.
pub type Claims = BTreeMap<String, Claim>;

pub(super) fn sum(amounts: impl Iterator<Item = Decimal>) -> Decimal {
    amounts.fold(Decimal::ZERO, Decimal::saturating_add).normalize()
}

impl Cost {
    fn of(&self, pods: u32) -> Decimal {
        self.per_replica.saturating_mul(pods.into()).normalize()
    }

    pub fn peak(&self, replicas: u32) -> Decimal {
        self.of(replicas.saturating_add(self.overlap.of(replicas)))
    }
}

impl Claim {
    /// It runs `replicas`, and asks for nothing else.
    pub fn running(cost: Cost, replicas: u32) -> Self {
        let (least, most, wanted) = (replicas, replicas, replicas);
        Self { cost, fitted: None, least, most, wanted, replicas, extra_pods: 0, stragglers: 0, granted: 0 }
    }

    pub fn in_use(&self) -> Decimal {
        self.cost.of(self.replicas.saturating_add(self.extra_pods))
    }

    pub fn total_in_use(claims: &Claims) -> Decimal {
        sum(claims.values().map(Self::in_use))
    }

    /// What it would use if a rollout began now.
    pub(super) fn in_a_rollout(&self) -> Decimal {
        self.cost.peak(self.replicas).saturating_add(self.cost.of(self.stragglers)).max(self.in_use())
    }

    /// What it could come to use without asking. Only the rest is free for others.
    pub(super) fn held(&self) -> Decimal {
        Self { replicas: self.replicas.max(self.granted), ..*self }.in_a_rollout()
    }

    /// The most replicas that `amount` bears in a rollout, and beside its extra pods.
    pub(super) fn replicas_within(&self, amount: Decimal) -> u32 {
        let pods = fits(amount.max(Decimal::ZERO), self.cost.per_replica);
        self.cost
            .overlap
            .replicas_within(pods.saturating_sub(self.stragglers))
            .min(pods.saturating_sub(self.extra_pods))
    }

    /// Whether a grant that was worked out for `earlier` may be too much for this one.
    pub fn outdates(&self, earlier: &Self) -> bool {
        (self.cost, self.least) != (earlier.cost, earlier.least)
            || self.extra_pods > earlier.extra_pods
            || self.stragglers > earlier.stragglers
    }
}
