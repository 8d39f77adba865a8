//! The validated policy. Nothing below this module sees a raw spec.

pub mod amount;
pub mod behavior;
pub mod capacity;
mod checker;
pub mod fit;
#[cfg(test)]
pub mod fixtures;
pub mod metric;
pub mod profile;
pub mod quota;
pub mod schedule;
mod sections;
#[cfg(test)]
mod tests;
pub mod time;

use std::sync::LazyLock;

use serde_json::Value;

use self::behavior::Behavior;
use self::capacity::Capacity;
use self::checker::Checker;
use self::metric::Metric;
use self::profile::Profile;
use self::quota::{Quota, Share};
use self::schedule::Schedule;
pub use self::sections::{Drain, Shedding, Spread};
use crate::api::spec::{DeletionPolicy, Mode, PolicySpec, TargetKind, TemplateMode};
use crate::api::{Problem, crd, decode, drop_nulls, schema};

static SPEC_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let pointer = format!("{}/properties/spec", crd::ROOT_SCHEMA);
    crd::policy(&Profile::names()).pointer_mut(&pointer).map(Value::take).unwrap_or_default()
});

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub name: String,
    pub target_kind: TargetKind,
    pub target_name: String,
    pub profile: &'static Profile,
    pub container: Option<String>,
    pub observes_only: bool,
    pub manages_template: bool,
    pub adopts: bool,
    pub orphans: bool,
    pub capacity: Capacity,
    pub bounds: Bounds,
    pub warm_floor: Option<u32>,
    pub metrics: Vec<Metric>,
    pub behavior: Behavior,
    pub schedules: Vec<Schedule>,
    pub quotas: Vec<Quota>,
    pub max_unavailable: Option<Share>,
    pub spread: Option<Spread>,
    pub drain: Option<Drain>,
    pub shedding: Option<Shedding>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub min: u32,
    pub max: u32,
}

impl Policy {
    /// Validates a spec once, and reports every problem with its field path.
    pub fn read(name: &str, mut spec: Value) -> Result<Self, Vec<Problem>> {
        let mut problems = Vec::new();
        drop_nulls(&mut spec);
        if !schema::check(&SPEC_SCHEMA, &mut spec, "spec", &mut problems) {
            return Err(problems);
        }
        let spec: PolicySpec = decode(spec).map_err(|p| vec![Problem::new(format!("spec.{}", p.path), p.message)])?;
        let mut checker = Checker::default();
        let policy = Self::validate(name, &spec, &mut checker);
        // A field that the schema refused is gone by now, and its absence is not a second problem.
        let follows = |later: &Problem| problems.iter().any(|first| first.path.starts_with(&later.path));
        checker.problems.retain(|problem| !follows(problem));
        problems.append(&mut checker.problems);
        if problems.is_empty() { Ok(policy) } else { Err(problems) }
    }

    fn validate(name: &str, spec: &PolicySpec, checker: &mut Checker) -> Self {
        let bounds = Bounds { min: spec.bounds.min_replicas, max: spec.bounds.max_replicas };
        if bounds.min > bounds.max {
            checker.refuse("spec.bounds.minReplicas", format!("{} is above maxReplicas, {}", bounds.min, bounds.max));
        }
        let capacity = Capacity::read(spec.capacity.as_ref(), checker);
        let target_kind = spec.target_ref.kind;
        let zones = spec.spread.as_ref().and_then(|spread| spread.zones).unwrap_or(sections::DEFAULT_ZONES);
        Self {
            name: name.into(),
            target_kind,
            target_name: spec.target_ref.name.clone(),
            profile: Profile::named(spec.profile.as_deref()),
            container: spec.container.clone(),
            observes_only: spec.mode == Some(Mode::Observe),
            manages_template: spec.pod_template != Some(TemplateMode::Report),
            adopts: spec.adopt_existing == Some(true),
            orphans: spec.deletion_policy == Some(DeletionPolicy::Orphan),
            bounds,
            warm_floor: spec.bounds.warm.as_ref().map(|warm| capacity.warm_floor(warm, zones, checker)),
            metrics: checker.named_list(
                "spec.metrics",
                &spec.metrics,
                |metric| &metric.name,
                |metric, path, checker| Metric::read(metric, &capacity, path, checker),
            ),
            behavior: Behavior::read(spec.behavior.as_ref()),
            schedules: checker.named_list(
                "spec.schedules",
                spec.schedules.as_deref().unwrap_or_default(),
                |schedule| &schedule.name,
                |schedule, path, checker| Schedule::read(schedule, &capacity, bounds, path, checker),
            ),
            quotas: checker.named_list(
                "spec.quotas",
                spec.quotas.as_deref().unwrap_or_default(),
                |quota| &quota.name,
                |quota, path, checker| Quota::read(quota, target_kind, bounds.min, path, checker),
            ),
            max_unavailable: spec.disruption.as_ref().and_then(|section| sections::max_unavailable(section, checker)),
            spread: spec.spread.as_ref().map(|section| Spread::read(section, target_kind, checker)),
            drain: spec.drain.as_ref().map(Drain::read),
            shedding: spec.load_shedding.as_ref().map(|section| Shedding::read(section, &capacity, checker)),
            capacity,
        }
    }

    /// The floor that holds at all times.
    pub fn standing_floor(&self) -> u32 {
        self.bounds.min.max(self.warm_floor.unwrap_or_default()).min(self.bounds.max)
    }
}
