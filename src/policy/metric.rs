//! A validated metric: one source and one target.

use kube::core::Selector;
use rust_decimal::Decimal;

use super::amount;
use super::capacity::Capacity;
use super::checker::Checker;
use crate::api::metric::{MetricSpec, NamedSource, ObjectSource};

#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub name: String,
    pub source: Source,
    pub target: Target,
    pub dimension: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Resource(String),
    Pods(NamedSource),
    External(NamedSource),
    Object(Box<ObjectSource>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    PerReplica(Decimal),
    Utilization(u32),
}

impl Metric {
    pub fn read(spec: &MetricSpec, capacity: &Capacity, path: &str, checker: &mut Checker) -> Option<Self> {
        let source = source(spec, path, checker);
        let target = target(spec, capacity, path, checker);
        Some(Self { name: spec.name.clone(), source: source?, target: target?, dimension: spec.dimension.clone() })
    }
}

fn source(spec: &MetricSpec, path: &str, checker: &mut Checker) -> Option<Source> {
    let mut named = |field: &str, source: &NamedSource| {
        check_named(source, &format!("{path}.{field}"), checker);
        source.clone()
    };
    let sources = [
        spec.resource.as_ref().map(|resource| Source::Resource(resource.name.clone())),
        spec.pods.as_ref().map(|pods| Source::Pods(named("pods", pods))),
        spec.external.as_ref().map(|external| Source::External(named("external", external))),
        spec.object
            .as_ref()
            .map(|o| Source::Object(ObjectSource { named: named("object", &o.named), ..o.clone() }.into())),
    ];
    checker.take(path, only(sources).ok_or("needs exactly one of resource, pods, external and object".into()))
}

/// The one that is set, if just one is.
pub fn only<T>(choices: impl IntoIterator<Item = Option<T>>) -> Option<T> {
    let mut set = choices.into_iter().flatten();
    set.next().filter(|_| set.next().is_none())
}

pub fn check_named(source: &NamedSource, path: &str, checker: &mut Checker) {
    // The name becomes a segment of a URL path.
    if source.metric.contains(['/', '%']) || matches!(source.metric.as_str(), "." | "..") {
        checker.refuse(format!("{path}.metric"), "must not contain / or %, or be . or ..");
    }
    if let Some(Err(error)) = source.selector.clone().map(Selector::try_from) {
        checker.refuse(format!("{path}.selector"), error.to_string());
    }
}

fn target(spec: &MetricSpec, capacity: &Capacity, path: &str, checker: &mut Checker) -> Option<Target> {
    let utilization = |percent| match spec.resource {
        Some(_) => Ok(Target::Utilization(percent)),
        None => Err("is for a resource metric only".into()),
    };
    let targets = [
        spec.dimension.as_ref().map(|dimension| ("dimension", capacity.target(dimension).map(Target::PerReplica))),
        spec.target.as_ref().map(|target| ("target", amount::positive(target).map(Target::PerReplica))),
        spec.utilization.map(|percent| ("utilization", utilization(percent))),
    ];
    let chosen = only(targets).ok_or("needs exactly one of dimension, target and utilization".into());
    let (field, target) = checker.take(path, chosen)?;
    checker.take(format!("{path}.{field}"), target)
}
