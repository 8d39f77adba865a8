//! Sorts manifests into policies and what stands beside them, as the operator would find them in a cluster.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use kube::core::DynamicObject;
use serde_json::Value;

use super::manifests::Document;
use super::{Failure, Outcome, connection};
use crate::api::autoscaler::Autoscaler;
use crate::api::budget::Budget;
use crate::api::schema::suggestion;
use crate::api::spec::TargetKind;
use crate::api::workload::Workload;
use crate::api::{API_VERSION, POLICY_KIND, Problem, decode};
use crate::plan::{self, Plan, Snapshot};
use crate::policy::Policy;

pub struct Placed<'a, T> {
    pub document: &'a Document,
    pub item: T,
}

/// What the files hold for one namespace.
#[derive(Default)]
pub struct Namespace<'a> {
    pub policies: Vec<Placed<'a, Policy>>,
    pub workloads: BTreeMap<(String, String), Placed<'a, Workload>>,
    pub autoscalers: Vec<Placed<'a, Autoscaler>>,
    pub budgets: Vec<Placed<'a, Budget>>,
}

fn group(document: &Value) -> &str {
    document["apiVersion"].as_str().and_then(|version| version.split_once('/')).map_or("", |(group, _)| group)
}

fn kind(document: &Value) -> &str {
    document["kind"].as_str().unwrap_or_default()
}

fn namespace(document: &Value) -> Option<&str> {
    document["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
}

/// A slip in the kind or the group must not make a policy look like something that is not ours.
fn is_ours(document: &Value) -> bool {
    group(document).eq_ignore_ascii_case("gatescale.dev") || kind(document).eq_ignore_ascii_case(POLICY_KIND)
}

fn is_needed(document: &Value) -> bool {
    is_ours(document)
        || matches!(
            (group(document), kind(document)),
            ("apps", "Deployment" | "StatefulSet")
                | ("autoscaling", "HorizontalPodAutoscaler")
                | ("policy", "PodDisruptionBudget")
        )
}

/// Objects that name no namespace are in that of `-n`, or else in the only one that the others name.
pub fn sort<'a>(documents: &'a [Document], flags: &connection::Flags) -> Outcome<BTreeMap<String, Namespace<'a>>> {
    let needed = || documents.iter().filter(|document| is_needed(&document.value));
    let named: HashSet<&str> = needed().filter_map(|document| namespace(&document.value)).collect();
    let only_named = named.iter().next().copied().filter(|_| named.len() == 1);
    let default = flags.namespace.last().map(String::as_str).or(only_named).unwrap_or_default();

    let (mut namespaces, mut problems) = (BTreeMap::<String, Namespace>::new(), Vec::new());
    let mut seen = BTreeMap::new();
    for document in needed() {
        let (value, name) = (&document.value, document.value["metadata"]["name"].as_str().unwrap_or_default());
        let namespace = namespace(value).unwrap_or(default);
        let found = match seen.insert((namespace, kind(value), name), document) {
            Some(first) => vec![Problem::new("metadata.name", format!("is also defined at {}", first.place()))],
            None => namespaces.entry(namespace.into()).or_default().add(document, namespace).err().unwrap_or_default(),
        };
        problems.extend(found.iter().map(|problem| describe(document, problem)));
    }
    for namespace in namespaces.values() {
        for policy in &namespace.policies {
            let misfits =
                namespace.target(&policy.item).map(|target| policy.item.misfits(&target.item)).unwrap_or_default();
            problems.extend(misfits.iter().map(|problem| describe(policy.document, problem)));
        }
    }
    if problems.is_empty() { Ok(namespaces) } else { Err(Failure(problems)) }
}

pub fn describe(document: &Document, problem: &Problem) -> String {
    let name = document.value["metadata"]["name"].as_str().unwrap_or_default();
    format!("{}: {} {name}: {problem}", document.place(), kind(&document.value))
}

impl<'a> Namespace<'a> {
    fn add(&mut self, document: &'a Document, namespace: &str) -> Result<(), Vec<Problem>> {
        let one = |problem| vec![problem];
        let mut object: DynamicObject = decode(document.value.clone()).map_err(one)?;
        object.metadata.namespace = Some(namespace.into());
        match kind(&document.value) {
            "ScalingRecord" => {}
            _ if is_ours(&document.value) => self.policies.push(Placed { document, item: policy(&document.value)? }),
            "HorizontalPodAutoscaler" => {
                self.autoscalers.push(Placed { document, item: Autoscaler::read(object).map_err(one)? })
            }
            "PodDisruptionBudget" => self.budgets.push(Placed { document, item: Budget::read(object).map_err(one)? }),
            kind => {
                let target_kind = if kind == "Deployment" { TargetKind::Deployment } else { TargetKind::StatefulSet };
                let item = Workload::read(target_kind, object).map_err(one)?;
                self.workloads.insert((kind.into(), item.meta.name.clone()), Placed { document, item });
            }
        }
        Ok(())
    }

    pub fn target(&self, policy: &Policy) -> Option<&Placed<'a, Workload>> {
        self.workloads.get(&(policy.target_kind.to_string(), policy.target_name.clone()))
    }

    /// The settled plan, if the policy's target is among the files.
    pub fn plan(&self, policy: &Policy, now: Timestamp) -> Option<Plan> {
        let target = &self.target(policy)?.item;
        let autoscalers: Vec<_> = self.autoscalers.iter().map(|placed| &placed.item).collect();
        let budgets: Vec<_> = self.budgets.iter().map(|placed| &placed.item).collect();
        let shares_target = |other: &&Policy| {
            !other.observes_only && (other.target_kind, &other.target_name) == (policy.target_kind, &policy.target_name)
        };
        let senior = self
            .policies
            .iter()
            .map(|placed| &placed.item)
            .find(shares_target)
            .filter(|first| first.name != policy.name);
        let senior_policy = senior.map(|senior| senior.name.as_str());
        Some(plan::plan(
            policy,
            &Snapshot { autoscalers: &autoscalers, budgets: &budgets, senior_policy, ..Snapshot::of(target) },
            now,
        ))
    }
}

fn policy(document: &Value) -> Result<Policy, Vec<Problem>> {
    let mut problems = Vec::new();
    for (field, expected) in [("apiVersion", API_VERSION), ("kind", POLICY_KIND)] {
        if document[field] != expected {
            problems.push(Problem::new(field, format!("must be {expected}")));
        }
    }
    let known = ["apiVersion", "kind", "metadata", "spec", "status"];
    for field in document
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys())
        .filter(|field| !known.contains(&field.as_str()))
    {
        problems.push(Problem::new(field, format!("unknown field{}", suggestion(field, known.into_iter()))));
    }
    let name = document["metadata"]["name"].as_str().unwrap_or_default();
    problems.extend(connection::name(name).err().map(|message| Problem::new("metadata.name", message)));
    match Policy::read(name, document["spec"].clone()) {
        Ok(policy) if problems.is_empty() => Ok(policy),
        result => Err([problems, result.err().unwrap_or_default()].concat()),
    }
}
