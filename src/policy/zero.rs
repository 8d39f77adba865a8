//! The section `scaleToZero`.

use super::checker::Checker;
use super::metric::Metric;
use crate::api::signal::HoldSpec;
use crate::api::spec::PolicySpec;

#[derive(Clone, Debug, PartialEq)]
pub struct ScaleToZero {
    pub idle_seconds: u32,
    pub activation_replicas: u32,
    pub awake_replicas: u32,
    /// No metric says whether there is demand.
    pub outside_schedules: bool,
    pub holding: Option<Box<Holding>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Holding {
    pub service: String,
    pub max_seconds: u32,
    pub max_connections: u32,
}

impl ScaleToZero {
    /// Pods' own metrics can tell that they are idle, where something else will wake them.
    pub fn is_decided_by(&self, metric: &Metric) -> bool {
        metric.exists_without_pods() || (metric.scrape().is_some() && self.holding.is_some())
    }

    pub(super) fn read(policy: &PolicySpec, checker: &mut Checker) -> Option<Self> {
        let Some(spec) = &policy.scale_to_zero else {
            if policy.bounds.min_replicas == 0 {
                checker.refuse("spec.bounds.minReplicas", "can be 0 only with spec.scaleToZero");
            }
            return None;
        };
        if policy.bounds.min_replicas > 0 || policy.bounds.warm.is_some() {
            checker.refuse("spec.scaleToZero", "needs spec.bounds.minReplicas: 0, and no spec.bounds.warm");
        }
        let metrics = || policy.metrics.iter().flatten();
        let sees_demand = metrics().any(|m| m.external.is_some() || m.object.is_some() || m.prometheus.is_some());
        let has_floor = policy.schedules.iter().flatten().any(|s| s.min_replicas.is_some() || s.demand.is_some());
        let outside_schedules = spec.outside_schedules == Some(true);
        match (outside_schedules, sees_demand) {
            (false, false) if spec.hold_connections.is_none() => checker.refuse(
                "spec.scaleToZero",
                "needs holdConnections, or a metric that exists without pods: external, object or prometheus",
            ),
            (false, false) if metrics().all(|metric| metric.scrape.is_none()) => checker.refuse(
                "spec.scaleToZero",
                "needs a metric that can show idleness: scrape, external, object or prometheus",
            ),
            (true, _) if spec.hold_connections.is_some() => checker.refuse(
                "spec.scaleToZero.outsideSchedules",
                "cannot go with holdConnections: each connection would wake a gateway that sleeps whatever the load",
            ),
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
        let holding = spec.hold_connections.as_ref().map(Holding::read).map(Box::new);
        Some(Self { idle_seconds, activation_replicas, awake_replicas, outside_schedules, holding })
    }
}

impl Holding {
    fn read(spec: &HoldSpec) -> Self {
        Self {
            service: spec.service.clone(),
            max_seconds: spec.max_seconds.unwrap_or(60),
            max_connections: spec.max_connections.unwrap_or(10_000),
        }
    }
}
