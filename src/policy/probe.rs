//! What the operator asks for when it reads a signal itself.

use super::checker::Checker;
use super::profile::{Match, Profile};
use crate::api::metric::{MetricSpec, NamedSource, ObjectSource};
use crate::api::signal::{PrometheusSpec, ScrapeSpec, SeriesKind};

#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Scrape(Scrape),
    Prometheus { server: String, query: String },
    External(NamedSource),
    Object(Box<ObjectSource>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Scrape {
    pub port: u16,
    pub path: String,
    pub series: String,
    pub labels: Vec<(String, Match)>,
    pub kind: SeriesKind,
    pub window_seconds: u32,
    /// How long the gateway serves the same page from a cache.
    pub cache_seconds: u32,
    /// False for a guardrail.
    pub is_load: bool,
}

/// Names a signal among a policy's readings.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SignalId {
    Metric(String),
    Guardrail(String),
}

impl Probe {
    pub fn prometheus(spec: &PrometheusSpec) -> Self {
        Self::Prometheus { server: spec.server.clone().unwrap_or("default".into()), query: spec.query.clone() }
    }

    pub fn scrape(
        spec: &ScrapeSpec,
        profile: &Profile,
        metric: Option<&MetricSpec>,
        path: &str,
        checker: &mut Checker,
    ) -> Option<Self> {
        let (metrics, dimension) = (profile.metrics.as_ref(), metric.and_then(|metric| metric.dimension.as_deref()));
        let known = metrics
            .and_then(|metrics| metrics.series.iter().find(|series| Some(series.dimension.as_str()) == dimension));
        let known = known.filter(|_| spec.series.is_none());
        let mut require = |field: &str, is_there: bool, why: &str| {
            if !is_there {
                checker.refuse(format!("{path}.{field}"), format!("is required, {why}"));
            }
        };
        let port = spec.port.and_then(|port| u16::try_from(port).ok()).or(metrics.map(|metrics| metrics.port));
        require("port", port.is_some(), &format!("since profile {} does not know it", profile.name));
        let series = spec.series.clone().or(known.map(|known| known.name.clone()));
        require("series", series.is_some(), &format!("since profile {} has none for this dimension", profile.name));
        let kind = spec.kind.or(known.map(|known| known.kind));
        require("type", kind.is_some() || series.is_none(), "since names do not tell a Gauge from a Rate");

        let page = spec.path.as_deref().or(metrics.map(|metrics| metrics.path.as_str())).unwrap_or("/metrics");
        if !page.starts_with('/') || !page.chars().all(|c| c.is_ascii_alphanumeric() || "/-._~%?&=:,+".contains(c)) {
            checker.refuse(format!("{path}.path"), "must start with /, and hold only letters, digits and /-._~%?&=:,+");
        }
        let given = spec.labels.iter().flatten().map(|(name, value)| (name.clone(), Match::Is(value.clone())));
        let is_overridden = |name: &str| spec.labels.as_ref().is_some_and(|labels| labels.contains_key(name));
        let defaults = known.iter().flat_map(|known| &known.labels).filter(|(name, _)| !is_overridden(name));
        Some(Self::Scrape(Scrape {
            port: port?,
            path: page.into(),
            series: series?,
            labels: defaults.map(|(name, wanted)| (name.clone(), wanted.clone())).chain(given).collect(),
            kind: kind?,
            is_load: metric.is_some(),
            window_seconds: spec.window_seconds.unwrap_or(15),
            cache_seconds: metrics
                .filter(|metrics| Some(metrics.port) == port)
                .map_or(0, |metrics| metrics.cache_seconds),
        }))
    }
}
