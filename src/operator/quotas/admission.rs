//! Whether a quota can be divided at all, and whether a policy may draw on it.

use crate::operator::cache::Cache;
use crate::operator::cache::gates::Gate;
use crate::operator::cache::store::namespace_of;
use crate::policy::shared_quota::SharedQuota;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Unreadable,
    Missing,
    Invalid,
    MembersNotWatched,
    NotListed,
}

impl Refusal {
    pub fn describe(self, quota: &str, member: &str) -> String {
        match self {
            Self::Unreadable => "the operator cannot read DownstreamQuotas".into(),
            Self::Missing => format!("there is no DownstreamQuota {quota}"),
            Self::Invalid => format!("DownstreamQuota {quota} is invalid"),
            Self::MembersNotWatched => {
                format!("DownstreamQuota {quota} has members in namespaces that this operator does not watch")
            }
            Self::NotListed => format!("DownstreamQuota {quota} does not list {member}"),
        }
    }
}

pub fn is_watched(cache: &Cache, member: &str) -> bool {
    let namespace = namespace_of(member);
    cache.gates.serves_policies_of(namespace) && !matches!(cache.gates.of(namespace), Gate::Shut(_))
}

fn spec<'a>(cache: &'a Cache, name: &str) -> Result<&'a SharedQuota, Refusal> {
    if cache.gates.of_quotas() != Gate::Open {
        return Err(Refusal::Unreadable);
    }
    let object = cache.objects.quotas.get("", name).ok_or(Refusal::Missing)?;
    Ok(&object.valid.as_ref().ok_or(Refusal::Invalid)?.quota)
}

pub fn divisible<'a>(cache: &'a Cache, name: &str) -> Result<&'a SharedQuota, Refusal> {
    let quota = spec(cache, name)?;
    quota.members.keys().all(|member| is_watched(cache, member)).then_some(quota).ok_or(Refusal::MembersNotWatched)
}

pub fn refusal(cache: &Cache, name: &str, member: &str) -> Option<Refusal> {
    match spec(cache, name) {
        Ok(quota) if !quota.members.contains_key(member) => Some(Refusal::NotListed),
        _ => divisible(cache, name).err(),
    }
}
