//! The pod template. It belongs to someone else, and each change restarts the gateway.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::additions::{Additions, Grace, Sleep, applier, constraints};
use super::shutdown::{Shutdown, is_indirect};
use super::{parameters, sidecar};
use crate::api::patch::{MetadataPatch, PodPatch, TemplatePatch};
use crate::api::status::OwnerNotes;
use crate::api::workload::{Authorship, Constraint, GRACE_FIELD, TEMPLATE_FIELD, Workload};
use crate::plan::write::Product;
use crate::plan::{Code, Finding, Plan, Snapshot, Write};
use crate::policy::Policy;
use crate::policy::fit::most_unavailable;

/// On the target: what we added. It is written with the additions, so the two cannot disagree after a crash.
const ADDED_ANNOTATION: &str = "gatescale.dev/added";
const MAX_TRIES: u32 = 2;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Ledger {
    #[serde(flatten)]
    added: Additions,
    settings: String,
    tries: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Aim {
    /// In full, since the owner's own grace period does not bind what the owner writes.
    Git,
    Write,
    /// The policy is as it was. An owner who now needs less of ours is no reason for a second rollout.
    Keep,
}

pub fn add(plan: &mut Plan, policy: &Policy, snapshot: &Snapshot) {
    let target = snapshot.target;
    if let Some(lacks) = parameters::lacks(policy, target) {
        return plan.findings.extend(lacks);
    }
    let (is_own, annotation) = (target.template == Authorship::Own, target.meta.annotation(ADDED_ANNOTATION));
    let ledger: Ledger = annotation.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let present = ledger.added.still_in(target);
    if target.template == Authorship::Unknown || (policy.drain.is_some() && policy.gateway(target).is_none()) {
        // The target has changed under the policy. Guessing at the container could cost a restart.
        return;
    }
    let settings = settings(policy);
    // An upgrade restarts no pod, so what only this release can read is reported, unless settings that we wrote change.
    let is_read_anew = snapshot.notes.target_uid.is_some()
        && snapshot.notes.reads_hooks_fully.is_none()
        && [&settings, ""].contains(&ledger.settings.as_str())
        && policy.drain.and(policy.gateway(target)).is_some_and(|gateway| is_indirect(gateway, policy.profile));
    let manages = policy.manages_template && is_own && !is_read_anew;
    let aim = match manages {
        false => Aim::Git,
        true if ledger.settings == settings => Aim::Keep,
        true => Aim::Write,
    };
    let additions = |aim, findings: &mut _| wanted(policy, target, &present, aim, findings);
    let wanted = additions(aim, &mut plan.findings);
    plan.findings.extend(sidecar::exits_early(policy, snapshot, wanted.sleep.as_ref()));
    if is_own && !wanted.is_empty() {
        plan.objects.push(workload_patch(target, wanted.patch_from(&Additions::default(), target)));
    }
    let change = wanted.patch_from(&present, target);
    if !manages {
        if !wanted.is_empty() && !change.is_empty() {
            plan.findings
                .push(Code::TemplateLacks.finding(format!("{target} lacks {wanted}"), put_in_git(&wanted, target)));
        }
        return;
    }

    let in_ledger = if ledger.settings == settings { ledger.tries } else { 0 };
    let in_status =
        snapshot.notes.template_writes.filter(|_| snapshot.notes.template_settings.as_ref() == Some(&settings));
    let tries = in_ledger.max(in_status.unwrap_or_default());
    let reverted = tries > 0 && (annotation.is_none() || was_reverted(&ledger.added, &present, &wanted));
    if change.is_empty() && (annotation.is_none() || !wanted.is_empty()) {
        // A server-side applier fails on any field that another manager owns, so ours are left without an owner.
        if target.meta.managers.iter().any(|manager| !manager.is_ours())
            && target.meta.managers.iter().any(|manager| manager.is_ours() && !manager.through_scale)
        {
            plan.writes.push(Write::Disown);
        }
    } else if reverted && tries >= MAX_TRIES && !wanted.is_empty() {
        let message = format!(
            "{} twice undid our change to {target}, so gatescale has stopped adding {wanted}",
            last_deployer(target)
        );
        let fix = put_in_git(&additions(Aim::Git, &mut Vec::new()), target);
        plan.findings.push(Code::TemplateReverted.finding(message, fix));
    } else if let Some(danger) = danger(plan, target).filter(|_| !change.is_empty()) {
        let fix = if wanted.is_empty() {
            "mend that, and gatescale will remove its additions".into()
        } else {
            format!("mend that, or {}", put_in_git(&wanted, target))
        };
        plan.findings.push(
            Code::RolloutUnsafe.finding(format!("the pod template of {target} is left as it is, since {danger}"), fix),
        );
    } else {
        let tries = if reverted { tries + 1 } else { tries.max(1) };
        plan.writes.push(write(target, change, Ledger { added: wanted, settings, tries }, &plan.notes));
    }
}

/// Why a rollout must not be ours to start.
fn danger(plan: &Plan, target: &Workload) -> Option<&'static str> {
    if (1..=most_unavailable(&target.rollout, target.replicas)).contains(&target.replicas) {
        return Some("its update strategy would stop every pod at once");
    }
    plan.findings
        .iter()
        .any(|finding| finding.code == Code::QuotaExceeded)
        .then_some("a rollout now could exceed a quota")
}

/// The additions that the policy asks for, given the template without those that are `present`.
fn wanted(policy: &Policy, target: &Workload, present: &Additions, aim: Aim, findings: &mut Vec<Finding>) -> Additions {
    let owners_keys = |key: &str| {
        let has = |constraints: &[Constraint]| constraints.iter().any(|constraint| constraint.topology_key == key);
        has(&target.pod.topology_spread_constraints) && !has(&present.spread)
    };
    let mut spread = policy.spread.map(|spread| constraints(spread, target)).unwrap_or_default();
    spread.retain(|constraint| !owners_keys(&constraint.topology_key));
    let (Some(drain), Some(gateway)) = (policy.drain, policy.gateway(target)) else {
        return Additions { spread, ..Additions::default() };
    };

    let hook_is_ours = present.sleep.as_ref().is_some_and(|sleep| sleep.container == gateway.name);
    let hook = gateway.lifecycle.pre_stop.as_ref().filter(|_| !hook_is_ours);
    let shutdown = Shutdown::read(policy.profile, target, gateway, hook, drain);
    findings.extend(shutdown.findings(policy.profile, drain, gateway, "spec.drain.requestSeconds"));
    let found = present.grace.map_or(target.grace_seconds(), |grace| grace.found);
    let full_sleep = shutdown.sleep_needed(drain);
    let full_grace = shutdown.grace_needed(drain, full_sleep);
    let settings = |sleep: u32, grace: u32| Additions {
        grace: (grace > found).then_some(Grace { seconds: grace, found }),
        sleep: (sleep > 0).then(|| Sleep { container: gateway.name.clone(), seconds: sleep }),
        spread: Vec::new(),
    };
    // With the sleep in Git too, a rollback takes out both. One that left a longer sleep behind would be refused.
    let in_git = put_in_git(&settings(full_sleep, full_grace), target);

    let (sleep, grace) = match applier(target, GRACE_FIELD) {
        _ if aim == Aim::Git => (full_sleep, full_grace),
        _ if full_sleep > 0 && !hook_is_ours && target.declared.null_hooks.contains(&gateway.name) => {
            let message = format!(
                "container {} needs a preStop sleep of {full_sleep} s, but its manifest declares a null there, \
                 so each deploy would remove it",
                gateway.name
            );
            findings.push(Code::TemplateFieldOwned.finding(message, in_git));
            (0, found)
        }
        _ if found >= full_grace => (full_sleep, full_grace),
        Some(owner) => {
            let message = format!("{target} needs a grace period of {full_grace} s, but {owner} declares {found} s");
            findings.push(Code::TemplateFieldOwned.finding(message, in_git));
            let spare = found.saturating_sub(shutdown.usable_grace(drain));
            (full_sleep.min(spare.max(drain.deregistration_seconds)).min(found), found)
        }
        None => {
            // The owner's next deploy may bring its grace period back, and the API server refuses a longer sleep.
            let sleep = full_sleep.min(found);
            if sleep < full_sleep {
                let message = format!(
                    "the preStop sleep should be {full_sleep} s, but must not exceed the owner's grace period of {found} s"
                );
                findings.push(Code::SleepCapped.finding(message, in_git));
            }
            (sleep, shutdown.grace_needed(drain, sleep))
        }
    };
    let ours = present.sleep.as_ref().filter(|_| hook_is_ours).map_or(0, |sleep| sleep.seconds);
    let grace_for_ours = if ours == sleep { grace } else { shutdown.grace_needed(drain, ours) };
    let suffices = (sleep..=found).contains(&ours) && grace_for_ours <= target.grace_seconds();
    if aim == Aim::Keep && suffices && spread == present.spread {
        return present.clone();
    }
    Additions { spread, ..settings(sleep, grace) }
}

/// The sections that the template follows from. Tries are counted anew when they change.
fn settings(policy: &Policy) -> String {
    let spread = policy.spread.map(|spread| if spread.enforce { "spread enforced".into() } else { "spread".into() });
    let drain = policy.drain.map(|drain| format!("drain {}+{}", drain.deregistration_seconds, drain.request_seconds));
    let accept = policy.drain.and_then(|drain| Some(format!("accept {}", drain.stated_accept_seconds?)));
    let limit = policy.drain.and_then(|drain| Some(format!("limit {}", drain.stated_limit?)));
    [spread, drain, accept, limit].into_iter().flatten().collect::<Vec<String>>().join(", ")
}

/// Whether something that we added is gone, though it is still needed.
fn was_reverted(added: &Additions, present: &Additions, wanted: &Additions) -> bool {
    let container = |additions: &Additions| additions.sleep.as_ref().map(|sleep| sleep.container.clone());
    let grace = added.grace.is_some() && present.grace.is_none() && wanted.grace.is_some();
    let sleep = added.sleep.is_some() && present.sleep.is_none() && container(wanted) == container(added);
    grace || sleep || added.spread.iter().any(|ours| !present.spread.contains(ours) && wanted.spread.contains(ours))
}

fn last_deployer(target: &Workload) -> &str {
    let deployers = target.meta.owners(TEMPLATE_FIELD).filter(|manager| !manager.is_ours());
    deployers
        .max_by_key(|manager| (manager.time, manager.owns(GRACE_FIELD)))
        .map_or("its owner", |manager| &manager.name)
}

/// A patch, not an apply: applying a hook would make us co-owner of the container, which then could not be renamed.
fn write(target: &Workload, change: PodPatch, ledger: Ledger, notes: &OwnerNotes) -> Write {
    let keeps = !ledger.added.is_empty();
    let summary = match (keeps, change.is_empty()) {
        (true, _) => format!("{} ({})", ledger.added, ledger.settings),
        (false, false) => "remove what spread and drain had added".into(),
        (false, true) => "nothing but the note of what was added".into(),
    };
    let metadata = MetadataPatch {
        resource_version: target.meta.resource_version.clone(),
        annotations: [(ADDED_ANNOTATION, keeps.then(|| json!(ledger).to_string()))].into(),
        ..MetadataPatch::default()
    };
    let notes = OwnerNotes {
        template_settings: keeps.then_some(ledger.settings),
        template_writes: keeps.then_some(ledger.tries),
        ..notes.clone()
    };
    Write::Template { patch: Box::new(TemplatePatch::new(metadata, change)), summary, notes }
}

fn workload_patch(target: &Workload, pod: PodPatch) -> Product {
    let (name, namespace) = (target.meta.name.clone(), target.meta.namespace.clone());
    let patch = Box::new(TemplatePatch::new(MetadataPatch { name, namespace, ..MetadataPatch::default() }, pod));
    Product::Target { api_version: target.kind.api_version(), kind: target.kind.to_string(), patch }
}

/// On one line, since a status holds one line for each finding. JSON is YAML too.
fn put_in_git(wanted: &Additions, target: &Workload) -> String {
    let place = match target.lender() {
        Some(lender) => format!("spec.template.spec of Deployment {lender} in Git"),
        None if target.is_generated() => "the pod's spec, through the Gateway's parameters".into(),
        None => "spec.template.spec in Git".into(),
    };
    format!("merge this into {place}: {}", json!(wanted.patch_from(&Additions::default(), target)))
}
