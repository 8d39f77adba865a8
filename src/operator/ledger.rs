//! Who holds what of each `DownstreamQuota`. A grant is booked as it is worked out, so two cannot take the same room.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::DynamicObject;

use crate::api::meta::Meta;
use crate::api::shared_quota::QuotaStatus;
use crate::api::{Problem, decode};
use crate::plan::shares::Allowance;
use crate::plan::shares::{Claim, Claims, grant};
use crate::policy::shared_quota::SharedQuota;

pub struct QuotaObject {
    pub meta: Meta,
    /// The last valid spec, and its JSON.
    pub valid: Option<(SharedQuota, String)>,
    pub problems: Vec<Problem>,
    pub status: QuotaStatus,
}

#[derive(Default)]
pub struct Ledger {
    pub quotas: BTreeMap<String, QuotaObject>,
    pub is_listed: bool,
    /// The namespaces that the operator watches. Empty for all.
    pub scope: Vec<String>,
    /// By quota.
    claims: BTreeMap<String, Claims>,
    /// Policies that exist, and have yet to say what they hold.
    pub silent: BTreeSet<String>,
}

static NO_CLAIMS: Claims = Claims::new();

impl Ledger {
    pub fn update(&mut self, object: &DynamicObject) {
        let meta = Meta::read(&object.metadata, &[]);
        let status: QuotaStatus = decode(object.data["status"].clone()).unwrap_or_default();
        let read =
            |spec: serde_json::Value| Ok::<_, Vec<Problem>>((SharedQuota::read(spec.clone())?, spec.to_string()));
        let (valid, problems) = match read(object.data["spec"].clone()) {
            Ok(valid) => (Some(valid), Vec::new()),
            Err(problems) => {
                let known =
                    self.quotas.remove(&meta.name).filter(|old| old.meta.uid == meta.uid).and_then(|old| old.valid);
                (known.or_else(|| read(serde_json::from_str(status.stored_spec.as_ref()?).ok()?).ok()), problems)
            }
        };
        self.quotas.insert(meta.name.clone(), QuotaObject { meta, valid, problems, status });
    }

    pub fn claims(&self, quota: &str) -> &Claims {
        self.claims.get(quota).unwrap_or(&NO_CLAIMS)
    }

    pub fn claimants(&self) -> impl Iterator<Item = &String> {
        self.claims.values().flat_map(Claims::keys)
    }

    pub fn sees(&self, member: &str) -> bool {
        self.scope.is_empty() || self.scope.iter().any(|namespace| member.split('/').next() == Some(namespace))
    }

    /// The quota that `member` may draw on, or why it may not.
    pub fn admit(&self, name: &str, member: &str) -> Result<&SharedQuota, String> {
        if !self.is_listed {
            return Err("the operator cannot read DownstreamQuotas".into());
        }
        let object = self.quotas.get(name).ok_or_else(|| format!("there is no DownstreamQuota {name}"))?;
        let (quota, _) = object.valid.as_ref().ok_or_else(|| format!("DownstreamQuota {name} is invalid"))?;
        quota.admit(name, member)?;
        if !quota.members.keys().all(|other| self.sees(other)) {
            return Err(format!("DownstreamQuota {name} has members in namespaces that this operator does not watch"));
        }
        Ok(quota)
    }

    /// Replaces all of a policy's claims, by quota. Returns whether that may change another's grant.
    pub fn post(&mut self, member: &str, claims: &BTreeMap<String, Claim>) -> bool {
        let mut changed = self.silent.remove(member) && !self.quotas.is_empty();
        for (_, of_quota) in self.claims.iter_mut().filter(|(quota, _)| !claims.contains_key(*quota)) {
            changed |= of_quota.remove(member).is_some();
        }
        for (quota, claim) in claims {
            changed |= self.claims.entry(quota.clone()).or_default().insert(member.into(), *claim) != Some(*claim);
        }
        self.claims.retain(|_, claims| !claims.is_empty());
        changed
    }

    /// Works out a ceiling for a member whose claim is posted, and books it.
    pub fn allow(&mut self, name: &str, member: &str) -> Option<Allowance> {
        let claim = *self.claims(name).get(member)?;
        let allowance = match self.admit(name, member) {
            // It keeps what runs, and gets nothing more.
            Err(detail) => Allowance {
                replicas: if claim.granted == 0 { claim.replicas } else { claim.replicas.min(claim.granted) },
                detail,
            },
            Ok(quota) if quota.members.keys().any(|other| self.silent.contains(other)) => {
                Allowance::share(claim.granted.saturating_sub(claim.extra_pods).max(claim.replicas), name)
            }
            Ok(quota) => match grant(quota, self.claims(name), member)? {
                (replicas, share) if replicas < share => Allowance {
                    replicas,
                    detail: format!("rising to its share of DownstreamQuota {name} as other pods go"),
                },
                (replicas, _) => Allowance::share(replicas, name),
            },
        };
        self.claims.get_mut(name)?.get_mut(member)?.granted = claim.granted.max(allowance.replicas);
        Some(allowance)
    }
}
