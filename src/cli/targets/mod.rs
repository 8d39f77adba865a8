//! Sorts manifests into policies and what stands beside them, as the operator would find them in a cluster.

mod namespace;
mod sites;

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use kube::core::DynamicObject;
use rust_decimal::Decimal;
use serde_json::Value;

pub use self::namespace::{Namespace, Placed};
use super::{Failure, Outcome, connection};
use crate::api::autoscaler::Autoscaler;
use crate::api::budget::Budget;
use crate::api::schema::suggestion;
use crate::api::shared_quota::QUOTA_KIND;
use crate::api::spec::TargetKind;
use crate::api::workload::Workload;
use crate::api::{API_VERSION, POLICY_KIND, Problem, decode};
use crate::formats::manifests::Document;
use crate::plan::shares::{Allowance, Claim, Claims, Cost, Grant, allocate};
use crate::plan::{self, Code, Object, Plan, Snapshot};
use crate::policy::Policy;
use crate::policy::fit::max_surge;
use crate::policy::quota::Share;
use crate::policy::shared_quota::{SharedQuota, member_key};

/// What the files hold, but for what is wrong with them.
#[derive(Default)]
pub struct Inventory<'a> {
    pub namespaces: BTreeMap<String, Namespace<'a>>,
    quotas: BTreeMap<String, SharedQuota>,
    pub problems: Vec<Placed<'a, Problem>>,
}

fn group(document: &Value) -> &str {
    document["apiVersion"].as_str().and_then(|version| version.split_once('/')).map_or("", |(group, _)| group)
}

fn kind(document: &Value) -> &str {
    document["kind"].as_str().unwrap_or_default()
}

fn name(document: &Value) -> &str {
    document["metadata"]["name"].as_str().unwrap_or_default()
}

fn namespace(document: &Value) -> Option<&str> {
    document["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
}

/// A slip in the kind or the group must not make a policy look like something that is not ours.
pub fn is_ours(document: &Value) -> bool {
    group(document).eq_ignore_ascii_case("gatescale.dev")
        || [POLICY_KIND, QUOTA_KIND].iter().any(|ours| ours.eq_ignore_ascii_case(kind(document)))
}

fn is_needed(document: &Value) -> bool {
    is_ours(document)
        || TargetKind::find(group(document), kind(document)).is_some()
        || matches!(
            (group(document), kind(document)),
            ("autoscaling", "HorizontalPodAutoscaler") | ("policy", "PodDisruptionBudget")
        )
}

pub fn describe(document: &Document, problem: &Problem) -> String {
    format!("{}: {}: {problem}", document.place_of(&problem.path), title(document))
}

/// Such as `Deployment web`.
pub fn title(document: &Document) -> String {
    format!("{} {}", kind(&document.value), name(&document.value))
}

impl<'a> Inventory<'a> {
    /// Objects that name no namespace are in that of `-n`, or else in the only one that the others name.
    pub fn sort(documents: &'a [Document], flags: &connection::Flags) -> Self {
        let needed = || documents.iter().filter(|document| is_needed(&document.value));
        let named: HashSet<&str> = needed().filter_map(|document| namespace(&document.value)).collect();
        let only_named = named.iter().next().copied().filter(|_| named.len() == 1);
        let default = flags.namespace.last().map(String::as_str).or(only_named).unwrap_or_default();

        let (mut inventory, mut seen) = (Self::default(), BTreeMap::new());
        for document in needed() {
            let namespace = namespace(&document.value).unwrap_or(default);
            let found = match seen.insert((namespace, kind(&document.value), name(&document.value)), document) {
                Some(first) => vec![Problem::new("metadata.name", format!("is also defined at {}", first.place()))],
                None => inventory.add(document, namespace).err().unwrap_or_default(),
            };
            inventory.problems.extend(found.into_iter().map(|item| Placed { document, item }));
        }
        inventory.namespaces.values_mut().for_each(Namespace::index);
        for (name, namespace) in &inventory.namespaces {
            for Placed { document, item: policy } in &namespace.policies {
                let misfits = namespace.target(policy).map(|target| policy.misfits(&target.item)).unwrap_or_default();
                let member = member_key(name, &policy.name);
                let refusals = policy.refusals(|quota| match inventory.quotas.get(quota) {
                    Some(listing) if !name.is_empty() => listing.admit(quota, &member),
                    _ => Ok(()),
                });
                inventory.problems.extend(misfits.into_iter().chain(refusals).map(|item| Placed { document, item }));
            }
        }
        inventory
    }

    /// Fails with every problem, if there is one.
    pub fn sound(self) -> Outcome<Self> {
        let problems: Vec<String> =
            self.problems.iter().map(|problem| describe(problem.document, &problem.item)).collect();
        if problems.is_empty() { Ok(self) } else { Err(Failure(problems)) }
    }

    fn add(&mut self, document: &'a Document, namespace: &str) -> Result<(), Vec<Problem>> {
        let (value, one) = (&document.value, |problem| vec![problem]);
        let mut object: DynamicObject = decode(value.clone()).map_err(one)?;
        object.metadata.namespace = Some(namespace.into());
        let home = self.namespaces.entry(namespace.into()).or_default();
        match kind(value) {
            "ScalingRecord" => {}
            kind if kind.eq_ignore_ascii_case(QUOTA_KIND) => {
                self.quotas
                    .insert(name(value).into(), ours(document, QUOTA_KIND, SharedQuota::read(value["spec"].clone()))?);
            }
            _ if is_ours(value) => {
                home.policies.push(Placed {
                    document,
                    item: ours(document, POLICY_KIND, Policy::read(name(value), value["spec"].clone()))?,
                });
            }
            "HorizontalPodAutoscaler" => {
                let item = Autoscaler::read(object).map_err(one)?;
                let (least, most) = (item.spec.min_replicas, item.spec.max_replicas);
                if least > most {
                    return Err(one(Problem::new("spec.minReplicas", format!("{least} is above maxReplicas, {most}"))));
                }
                home.autoscalers.push(Placed { document, item });
            }
            "PodDisruptionBudget" => home.budgets.push(Placed { document, item: Budget::read(object).map_err(one)? }),
            kind => {
                let target_kind = TargetKind::find(group(value), kind).unwrap_or_default();
                let item = Workload::read(target_kind, object).map_err(one)?;
                home.workloads.insert((kind.into(), item.meta.name.clone()), Placed { document, item });
            }
        }
        Ok(())
    }

    /// A policy's share of each quota in the files, if every member there wants its maximum and every other member
    /// its guarantee.
    pub fn allowances(&self, namespace: &str, policy: &Policy) -> BTreeMap<String, Allowance> {
        let allowance = |name: &str| {
            let (mut quota, mut claims) = (self.quotas.get(name)?.clone(), Claims::new());
            claims.extend(quota.members.keys().filter_map(|key| Some((key.clone(), self.claim(key, name)?))));
            let absent = quota.members.extract_if(.., |key, _| !claims.contains_key(key));
            let promised: Decimal = absent.map(|(_, member)| member.guaranteed).sum();
            quota.available = quota.available.saturating_sub(promised).max(Decimal::ZERO);
            let grant = *allocate(&quota, &claims).get(&member_key(namespace, &policy.name))?;
            // Files do not say what runs.
            let settled = Grant { replicas: grant.share, overdrawn_at: None, ..grant };
            Some((name.to_string(), Allowance::granted(&settled, name)))
        };
        policy.shared_quotas().filter_map(|(_, name)| allowance(name)).collect()
    }

    fn claim(&self, member: &str, quota_name: &str) -> Option<Claim> {
        let (namespace, name) = member.split_once('/')?;
        let home = self.namespaces.get(namespace)?;
        let policy = home.policy_named(name)?;
        let (quota, _) = policy.shared_quotas().find(|(_, name)| *name == quota_name)?;
        let overlap = quota.extra(home.target(policy).map_or(Share::Percent(25), |target| max_surge(&target.item)));
        let (least, most) = (policy.bounds.min.max(1), policy.bounds.max);
        Some(Claim { most, wanted: most, ..Claim::running(Cost { per_replica: quota.per_replica, overlap }, least) })
    }

    /// The settled plan, if the policy's target is among the files.
    pub fn plan(&self, namespace: &str, policy: &Policy, now: Timestamp) -> Option<Plan> {
        let home = self.namespaces.get(namespace)?;
        Some(self.plan_on(namespace, home, policy, &home.target(policy)?.item, now))
    }

    /// The settled plan for `target`, which may stand in for one that the files lack.
    pub fn plan_on(
        &self,
        namespace: &str,
        home: &Namespace,
        policy: &Policy,
        target: &Workload,
        now: Timestamp,
    ) -> Plan {
        let (autoscalers, budgets) = (home.autoscalers_near(policy, target), home.budgets_near(policy, target));
        let senior = home.first_policy(target).filter(|first| first.name != policy.name);
        let (senior_policy, allowances) =
            (senior.map(|senior| senior.name.as_str()), &self.allowances(namespace, policy));
        let mut plan = plan::plan(
            policy,
            &Snapshot {
                autoscalers: &autoscalers,
                budgets: &budgets,
                senior_policy,
                allowances,
                ..Snapshot::of(target)
            },
            now,
        );
        plan.findings.extend(policy.shared_quotas().filter(|(_, name)| !allowances.contains_key(*name)).map(
            |(quota, name)| {
                Code::QuotaNotFound.finding(
                format!(
                    "the files do not show this policy's share of DownstreamQuota {name}, so its ceiling is left out"
                ),
                "add the quota with -f, and give the policy's namespace",
            ).at(Object::Policy, format!("spec.quotas[{}].shared", quota.name))
            },
        ));
        plan
    }
}

/// Checks what the API server would of one of our objects, around its `spec`.
fn ours<T>(document: &Document, kind: &str, spec: Result<T, Vec<Problem>>) -> Result<T, Vec<Problem>> {
    let repeated = document.repeated_keys().into_iter();
    let mut problems: Vec<_> = repeated.map(|path| Problem::new(path, "is given twice")).collect();
    let document = &document.value;
    for (field, expected) in [("apiVersion", API_VERSION), ("kind", kind)] {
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
    problems.extend(connection::name(name(document)).err().map(|message| Problem::new("metadata.name", message)));
    match spec {
        Ok(valid) if problems.is_empty() => Ok(valid),
        result => Err([problems, result.err().unwrap_or_default()].concat()),
    }
}
