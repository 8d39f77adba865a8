//! Scaling rules with every default filled in.

use crate::api::behavior::{BehaviorSpec, RatePolicy, RateUnit, RulesSpec, Select};

#[derive(Clone, Debug, PartialEq)]
pub struct Behavior {
    pub up: Rules,
    pub down: Rules,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    pub window_seconds: u32,
    pub select: Select,
    pub policies: Vec<RatePolicy>,
}

impl Behavior {
    pub fn read(spec: Option<&BehaviorSpec>) -> Self {
        let per_minute = |unit, value| RatePolicy { unit, value, period_seconds: 60 };
        // Doubling alone would take a gateway of one replica minutes to grow.
        let up = [per_minute(RateUnit::Percent, 100), per_minute(RateUnit::Pods, 4)];
        let down = [per_minute(RateUnit::Percent, 25)];
        Self {
            up: Rules::read(spec.and_then(|spec| spec.scale_up.as_ref()), 0, &up),
            down: Rules::read(spec.and_then(|spec| spec.scale_down.as_ref()), 300, &down),
        }
    }
}

impl Rules {
    pub fn read(spec: Option<&RulesSpec>, window_seconds: u32, policies: &[RatePolicy]) -> Self {
        Self {
            window_seconds: spec.and_then(|spec| spec.stabilization_window_seconds).unwrap_or(window_seconds),
            select: spec.and_then(|spec| spec.select_policy).unwrap_or(Select::Max),
            policies: spec.and_then(|spec| spec.policies.clone()).unwrap_or_else(|| policies.to_vec()),
        }
    }

    pub fn longest_period(&self) -> u32 {
        self.policies.iter().map(|policy| policy.period_seconds).max().unwrap_or_default()
    }

    pub fn to_spec(&self, held: bool) -> RulesSpec {
        RulesSpec {
            stabilization_window_seconds: Some(self.window_seconds),
            select_policy: Some(if held { Select::Disabled } else { self.select }),
            policies: Some(self.policies.clone()),
        }
    }
}
