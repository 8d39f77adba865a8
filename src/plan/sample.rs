//! What the operator has read of a signal, and the count that it asks for.

use std::collections::BTreeMap;

use rust_decimal::Decimal;

use super::pace::proposal;
use crate::policy::probe::SignalId;

/// An error says why the value is unknown. Unknown is never zero.
pub type Reading = Result<Sample, String>;
pub type Readings = BTreeMap<SignalId, Reading>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub total: Decimal,
    /// None for a total that does not come from pods.
    pub pods: Option<PodCounts>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PodCounts {
    /// Those whose values make the total.
    pub reporting: u32,
    /// Ready, but without a value.
    pub silent: u32,
}

impl Sample {
    /// The value that a guardrail judges: the average over pods, or else the total.
    pub fn level(&self) -> Decimal {
        self.per_replica(1)
    }

    pub fn per_replica(&self, replicas: u32) -> Decimal {
        self.total / Decimal::from(self.pods.map_or(replicas, |pods| pods.reporting).max(1))
    }

    /// The HPA's rules: pods without a value count as idle on the way up and as at the target on the way down,
    /// so that neither a slow start nor a silent pod can move the count.
    pub fn proposal(&self, target: Decimal, current: u32) -> u32 {
        let Some(PodCounts { reporting, silent }) = self.pods else {
            return proposal(self.total, target, current, current);
        };
        if self.total > target.saturating_mul(reporting.into()) {
            return proposal(self.total, target, current.max(reporting.saturating_add(silent)), current).max(current);
        }
        let filled = self.total.saturating_add(target.saturating_mul(silent.into()));
        proposal(filled, target, reporting.saturating_add(silent), current).min(current)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pods_without_a_value_move_nothing() {
        let wants = |total: u32, reporting, silent, current| {
            Sample { total: total.into(), pods: Some(PodCounts { reporting, silent }) }.proposal(10.into(), current)
        };
        assert_eq!(wants(46, 2, 0, 2), 5);
        assert_eq!(wants(46, 2, 0, 5), 5, "three pods are still starting");
        assert_eq!(wants(46, 2, 0, 8), 8);
        assert_eq!(wants(10, 5, 0, 5), 1);
        assert_eq!(wants(4, 2, 3, 5), 4, "three pods are silent");
    }
}
