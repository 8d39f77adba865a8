//! The policy to replay, and which column of the traffic feeds each of its parts.

use std::collections::BTreeMap;

use rust_decimal::Decimal;

use crate::api::workload::Workload;
use crate::cli::files::Files;
use crate::cli::targets::Inventory;
use crate::cli::{Failure, Outcome, connection};
use crate::formats::table::key;
use crate::formats::traffic::{Traffic, Use, Wanted};
use crate::plan::envelope::pace::TOLERANCE_PERCENT;
use crate::plan::shares::Allowance;
use crate::policy::amount::{percent_of, quantity};
use crate::policy::metric::{Metric, Source, Target, only};
use crate::policy::{DEFAULT_ZONES, Policy};
use crate::sim::{Feed, Load, Setup};

pub struct Subject {
    pub policy: Policy,
    pub zones: u32,
    target: Option<Workload>,
    allowances: BTreeMap<String, Allowance>,
    left_out: Vec<String>,
}

/// The names that a metric's column may have, best first.
fn column_names(metric: &Metric) -> impl Iterator<Item = &str> {
    let source = match &metric.source {
        Source::Resource(name) => Some(name),
        Source::Pods(named) | Source::External(named) => Some(&named.metric),
        Source::Object(object) => Some(&object.named.metric),
        Source::Own(_) => None,
    };
    [&metric.name].into_iter().chain(&metric.dimension).chain(source).map(String::as_str)
}

impl Subject {
    /// `name` chooses among several policies. An only one needs that name if `is_chosen_by_name`.
    pub fn read(
        files: &Files,
        name: Option<&str>,
        is_chosen_by_name: bool,
        flags: &connection::Flags,
    ) -> Outcome<Self> {
        let documents = files.read()?;
        let inventory = Inventory::sort(&documents, flags).sound()?;
        let homes = inventory.namespaces.iter();
        let all: Vec<_> = homes.flat_map(|home| home.1.policies.iter().map(move |placed| (home, placed))).collect();
        let full_name = |namespace: &str, policy: &Policy| format!("{namespace}/{}", policy.name);
        let name = name.filter(|_| is_chosen_by_name || all.len() > 1);
        let chosen = all.iter().map(|found @ ((namespace, _), placed)| {
            let is_named = |name: &str| name == placed.item.name || name == full_name(namespace, &placed.item);
            name.is_none_or(is_named).then_some(found)
        });
        let Some(((namespace, home), placed)) = only(chosen) else {
            let names: Vec<_> = all.iter().map(|((namespace, _), placed)| full_name(namespace, &placed.item)).collect();
            let names: Vec<_> = names.iter().map(|name| name.trim_start_matches('/')).collect();
            return Err(match names.is_empty() {
                true => "the files hold no GatewayScalingPolicy".into(),
                false => format!("choose one policy with --policy: {}", names.join(", ")).into(),
            });
        };
        let zones =
            placed.document.value.pointer("/spec/spread/zones").and_then(|zones| zones.as_u64()?.try_into().ok());
        Ok(Self {
            policy: placed.item.clone(),
            zones: zones.unwrap_or(DEFAULT_ZONES),
            target: home.target(&placed.item).map(|target| target.item.clone()),
            allowances: inventory.allowances(namespace, &placed.item),
            left_out: Vec::new(),
        })
    }

    /// A second version of a policy need not repeat the target.
    pub fn borrow_from(&mut self, other: &Self) {
        let (ours, theirs) = (&self.policy, &other.policy);
        if self.target.is_none() && (&ours.target_kind, &ours.target_name) == (&theirs.target_kind, &theirs.target_name)
        {
            self.target = other.target.clone();
        }
    }

    pub fn leave_out(&mut self, names: &[String]) -> Result<(), String> {
        let policy = &mut self.policy;
        self.left_out = policy.metrics.extract_if(.., |metric| names.contains(&metric.name)).map(|m| m.name).collect();
        // With nothing to say that there is demand, the gateway would sleep for ever.
        let sees_demand = policy.metrics.iter().any(Metric::exists_without_pods);
        policy.scale_to_zero = policy.scale_to_zero.filter(|zero| sees_demand || zero.outside_schedules);
        match policy.metrics.is_empty() && !self.left_out.is_empty() {
            true => Err(format!("--without leaves {} no metric", policy.name)),
            false => Ok(()),
        }
    }

    pub fn add_columns(&self, wanted: &mut Wanted) {
        for rail in &self.policy.guardrails {
            wanted.entry(key(&rail.name)).or_insert(Use::Level);
        }
        let dimensions = self.policy.capacity.per_replica.keys().map(String::as_str);
        let totals = self.policy.metrics.iter().flat_map(column_names).chain(dimensions);
        wanted.extend(totals.map(|name| (key(name), Use::Total)));
    }

    /// Its name, if the policy needs just one. Recorded traffic is seldom CPU or memory, so those are never guessed.
    pub fn only_column(&self) -> Option<&str> {
        let metric = only(self.policy.metrics.iter().map(Some))?;
        (!matches!(metric.source, Source::Resource(_))).then(|| metric.dimension.as_deref().unwrap_or(&metric.name))
    }

    /// A setup that still lacks its times, and what had to be assumed for it.
    pub fn bind<'a>(&'a self, traffic: &'a Traffic) -> Outcome<(Setup<'a>, Vec<String>)> {
        let (policy, mut notes) = (&self.policy, self.notes(traffic));
        let (mut metrics, mut problems) = (Vec::new(), Vec::new());
        for metric in &policy.metrics {
            match self.feed(metric, traffic, &mut notes) {
                Ok(feed) => metrics.push(feed),
                Err(problem) => problems.push(format!("policy {}: metric {} {problem}", policy.name, metric.name)),
            }
        }
        if !problems.is_empty() {
            return Err(Failure(problems));
        }
        let stand_in = || Workload::unseen(policy.target_kind.clone(), &policy.target_name);
        let setup = Setup {
            policy,
            target: self.target.clone().unwrap_or_else(stand_in),
            allowances: self.allowances.clone(),
            loads: self.loads(&metrics, traffic, &mut notes),
            metrics,
            guardrails: policy.guardrails.iter().filter_map(|rail| Some((rail, traffic.get(&rail.name)?))).collect(),
            start: Default::default(),
            end: Default::default(),
            sync_seconds: 1,
            replicas: None,
            zone_loss: None,
        };
        Ok((setup, notes))
    }

    fn feed<'a>(&self, metric: &'a Metric, traffic: &'a Traffic, notes: &mut Vec<String>) -> Result<Feed<'a>, String> {
        let series = column_names(metric).find_map(|name| traffic.get(name)).ok_or_else(|| {
            let (name, found) = (&metric.name, traffic.names.join(", "));
            let dimension = metric.dimension.as_ref().map(|dimension| format!(" or {dimension}")).unwrap_or_default();
            let flag = match self.policy.metrics.len() {
                1 => format!("--traffic {name}=FILE"),
                _ => format!("--without {name}"),
            };
            format!("has no column among {found}; name one {name}{dimension}, or pass {flag}")
        })?;
        let (Source::Resource(resource), Target::Utilization(_)) = (&metric.source, metric.target) else {
            return Ok(Feed { metric, series, request: Decimal::ONE });
        };
        let gateway = self.target.as_ref().and_then(|target| self.policy.gateway(target));
        let requested = gateway.and_then(|gateway| quantity(gateway.resources.request(resource)?));
        let tested = self.policy.capacity.tested_requests.iter().find(|(name, _)| name == resource);
        let request = match requested.or(tested.map(|(_, amount)| *amount)) {
            Some(request) if request > Decimal::ZERO => request,
            None if resource == "cpu" => {
                notes.push("a pod is taken to request 1 CPU; add the target with -f to use its own request".into());
                Decimal::ONE
            }
            _ => return Err(format!("needs the pods' {resource} request; add the target with -f")),
        };
        Ok(Feed { metric, series, request })
    }

    fn loads<'a>(&'a self, feeds: &[Feed<'a>], traffic: &'a Traffic, notes: &mut Vec<String>) -> Vec<Load<'a>> {
        let mut loads = Vec::new();
        for (name, per_replica) in &self.policy.capacity.per_replica {
            let of_metric = feeds.iter().find(|feed| feed.metric.dimension.as_ref() == Some(name));
            match traffic.get(name).or(of_metric.map(|feed| feed.series)) {
                Some(series) => loads.push(Load { name, series, per_replica: *per_replica }),
                None => notes.push(format!("dimension {name} has no column, so it is never over capacity")),
            }
        }
        if !loads.is_empty() {
            return loads;
        }
        notes.push(
            "no column is a dimension of spec.capacity, so each metric's request, or its target plus 10%, stands in"
                .into(),
        );
        let stand_in = |feed: &Feed<'a>| {
            let per_replica = match feed.metric.target {
                Target::PerReplica(target) => percent_of(target, 100 + TOLERANCE_PERCENT),
                Target::Utilization(_) => feed.request,
            };
            Load { name: &feed.metric.name, series: feed.series, per_replica }
        };
        feeds.iter().map(stand_in).collect()
    }

    fn notes(&self, traffic: &Traffic) -> Vec<String> {
        let policy = &self.policy;
        let left_out = self.left_out.iter().map(|name| format!("metric {name} is left out"));
        let rails = policy.guardrails.iter().filter(|rail| traffic.get(&rail.name).is_none());
        let rails = rails.map(|rail| format!("guardrail {} has no column, so it never holds", rail.name));
        let quotas = policy.shared_quotas().filter(|(_, name)| !self.allowances.contains_key(*name));
        let quotas =
            quotas.map(|(_, name)| format!("the files show no share of DownstreamQuota {name}, so it sets no ceiling"));
        let instant = (policy.capacity.startup_seconds == 0)
            .then(|| "spec.capacity.startupSeconds is 0, so new pods are Ready at once".into());
        let zone = (traffic.assumes_utc && !policy.schedules.is_empty())
            .then(|| "the traffic's times have no offset, and meet the schedules as UTC; see --time-zone".into());
        let is_rollout = policy.target_kind.known().is_some_and(|kind| kind.traits().releases);
        let strategy = (is_rollout && self.target.is_none() && !policy.quotas.is_empty())
            .then(|| "the Rollout is taken for a plain canary; add it with -f to use its own strategy".into());
        left_out.chain(strategy).chain(rails).chain(quotas).chain(instant).chain(zone).collect()
    }
}
