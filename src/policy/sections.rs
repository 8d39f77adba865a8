//! The small sections of a policy: disruption, spread, drain, load shedding, fallback and scale to zero.

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::capacity::{Capacity, INFLIGHT_REQUESTS, REQUESTS_PER_SECOND};
use super::checker::Checker;
use super::quota::Share;
use super::{Bounds, amount};
use crate::api::drain::{DrainSpec, TimeLimit};
use crate::api::signal::FallbackSpec;
use crate::api::spec::{DisruptionSpec, LoadSheddingSpec, PolicySpec, SpreadSpec};
use crate::api::target::TargetKind;

pub const DEFAULT_ZONES: u32 = 3;

pub fn max_unavailable(spec: &DisruptionSpec, checker: &mut Checker) -> Option<Share> {
    let share = match Share::read(spec.max_unavailable.as_ref()?) {
        Some(Share::Pods(0) | Share::Percent(0)) => Err("0 would block every eviction, and so every node drain"),
        Some(Share::Percent(101..)) => Err("must be at most 100%"),
        Some(share) => Ok(share),
        None => Err("must be a count such as 1, or a percentage such as 25%"),
    };
    checker.take("spec.disruption.maxUnavailable", share.map_err(Into::into))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub enforce: bool,
    pub balances_scale_in: bool,
}

impl Spread {
    pub(super) fn read(spec: &SpreadSpec, kind: &TargetKind, checker: &mut Checker) -> Self {
        let balances_scale_in = spec.balance_scale_in == Some(true);
        if balances_scale_in && kind.numbers_pods() {
            checker.refuse("spec.spread.balanceScaleIn", format!("cannot work: a {kind} always removes its last pod"));
        }
        Self { enforce: spec.enforce == Some(true), balances_scale_in }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Drain {
    pub deregistration_seconds: u32,
    pub request_seconds: u32,
    /// The gateway's own accept delay, where the policy states it.
    pub stated_accept_seconds: Option<u32>,
    /// The gateway's own drain limit, where the policy states it.
    pub stated_limit: Option<TimeLimit>,
}

impl Drain {
    pub const DEFAULT: Self =
        Self { deregistration_seconds: 5, request_seconds: 30, stated_accept_seconds: None, stated_limit: None };

    pub(super) fn read(spec: &DrainSpec) -> Self {
        Self {
            deregistration_seconds: spec.deregistration_seconds.unwrap_or(Self::DEFAULT.deregistration_seconds),
            request_seconds: spec.request_seconds.unwrap_or(Self::DEFAULT.request_seconds),
            stated_accept_seconds: spec.gateway.and_then(|gateway| gateway.accept_seconds),
            stated_limit: spec.gateway.and_then(|gateway| gateway.limit_seconds),
        }
    }
}

/// Limits for one replica, at its full capacity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shedding {
    pub rate: Option<u64>,
    pub concurrency: Option<u64>,
    pub body_bytes: Option<u64>,
    pub timeout_seconds: Option<u64>,
}

impl Shedding {
    pub(super) fn read(spec: &LoadSheddingSpec, capacity: &Capacity, checker: &mut Checker) -> Self {
        // Gateways take whole numbers, and most read 0 as no limit.
        let whole = |value: Decimal| value.floor().to_u64().map(|whole| whole.max(1));
        let limit = |dimension| capacity.per_replica.get(dimension).copied().and_then(whole);
        let (rate, concurrency) = (limit(REQUESTS_PER_SECOND), limit(INFLIGHT_REQUESTS));
        if rate.is_none() && concurrency.is_none() {
            let message = format!("needs {REQUESTS_PER_SECOND} or {INFLIGHT_REQUESTS} in spec.capacity.perReplica");
            checker.refuse("spec.loadShedding", message);
        }
        let body = spec.max_body_bytes.as_ref().map(amount::positive);
        let body_bytes = body.and_then(|body| checker.take("spec.loadShedding.maxBodyBytes", body)).and_then(whole);
        Self { rate, concurrency, body_bytes, timeout_seconds: spec.timeout_seconds.map(Into::into) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fallback {
    pub after_seconds: u32,
    pub replicas: u32,
}

impl Fallback {
    pub(super) fn read(spec: FallbackSpec, bounds: Bounds, checker: &mut Checker) -> Self {
        if spec.replicas > bounds.max {
            checker.refuse(
                "spec.fallback.replicas",
                format!("{} is above spec.bounds.maxReplicas, {}", spec.replicas, bounds.max),
            );
        }
        Self { after_seconds: spec.after_seconds.unwrap_or(120), replicas: spec.replicas }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScaleToZero {
    pub idle_seconds: u32,
    pub activation_replicas: u32,
    pub awake_replicas: u32,
    /// No metric says whether there is demand.
    pub outside_schedules: bool,
}

impl ScaleToZero {
    pub(super) fn read(policy: &PolicySpec, checker: &mut Checker) -> Option<Self> {
        let Some(spec) = policy.scale_to_zero else {
            if policy.bounds.min_replicas == 0 {
                checker.refuse("spec.bounds.minReplicas", "can be 0 only with spec.scaleToZero");
            }
            return None;
        };
        if policy.bounds.min_replicas > 0 || policy.bounds.warm.is_some() {
            checker.refuse("spec.scaleToZero", "needs spec.bounds.minReplicas: 0, and no spec.bounds.warm");
        }
        let mut metrics = policy.metrics.iter().flatten();
        let sees_demand = metrics.any(|m| m.external.is_some() || m.object.is_some() || m.prometheus.is_some());
        let has_floor = policy.schedules.iter().flatten().any(|s| s.min_replicas.is_some() || s.demand.is_some());
        let outside_schedules = spec.outside_schedules == Some(true);
        match (outside_schedules, sees_demand) {
            (false, false) => checker
                .refuse("spec.scaleToZero", "needs a metric that exists without pods: external, object or prometheus"),
            (true, _) if sees_demand || !has_floor => checker.refuse(
                "spec.scaleToZero.outsideSchedules",
                "needs a schedule that sets a floor, and no external, object or prometheus metric",
            ),
            _ => {}
        }
        let awake_replicas = spec.awake_replicas.unwrap_or(1);
        let activation_replicas = spec.activation_replicas.unwrap_or(awake_replicas);
        for (field, count) in [("activation", spec.activation_replicas), ("awake", spec.awake_replicas)] {
            if count > Some(policy.bounds.max_replicas) {
                checker.refuse(format!("spec.scaleToZero.{field}Replicas"), "is above spec.bounds.maxReplicas");
            }
        }
        let idle_seconds = spec.idle_seconds.unwrap_or(600);
        Some(Self { idle_seconds, activation_replicas, awake_replicas, outside_schedules })
    }
}
