//! Chooses what in the files is judged, and gathers the findings.

use jiff::Timestamp;

use super::report::{Checked, Entry, Report};
use super::unmanaged::Unmanaged;
use crate::api::decode;
use crate::api::kind::Kind;
use crate::api::schema::suggestion;
use crate::api::strategy::Rollout;
use crate::api::target::TargetKind;
use crate::api::workload::{Container, Resources, Workload};
use crate::cli::connection;
use crate::cli::targets::{self, Inventory, Namespace, Placed};
use crate::formats::manifests::Document;
use crate::plan::findings::unmanaged::{self, Gateway};
use crate::plan::{Code, Finding, Object};
use crate::policy::gateways;
use crate::policy::profile::{PROFILES, Profile};
use crate::policy::{Drain, Policy};

/// What holds for a policy whatever its target looks like.
const TRUE_OF_ANY_TARGET: [Code; 11] = [
    Code::HoldTooShort,
    Code::SheddingIsLate,
    Code::SheddingNotApplied,
    Code::TargetClaimed,
    Code::HpaConflict,
    Code::FloorAboveCeiling,
    Code::LimitNotExpressible,
    Code::BodyLimitBuffers,
    Code::ScalesToZero,
    Code::QuotaNotFound,
    Code::NoHpaMetric,
];

/// Bounds the search for a misspelt name, which is made once for each policy.
const MOST_NAMES_COMPARED: usize = 50;

/// A workload, with its namespace.
type Candidate<'a> = (&'a Namespace<'a>, &'a Placed<'a, Workload>);

pub fn all(documents: &[Document], flags: &connection::Flags, options: &Unmanaged, now: Timestamp) -> Report {
    let (inventory, mut report) = (Inventory::sort(documents, flags), Report::default());
    for Placed { document, item: problem } in &inventory.problems {
        let code = if targets::is_ours(&document.value) { Code::InvalidSpec } else { Code::UnusableInput };
        let finding = code.finding(format!("{}: {problem}", targets::title(document)), "correct that field");
        report.findings.push(Entry::new(finding, document, &problem.path));
    }
    for (name, home) in &inventory.namespaces {
        for placed @ Placed { document, item: policy } in &home.policies {
            let findings = match inventory.plan(name, policy, now) {
                Some(plan) => [plan.findings, left_to_owner(home, policy, options)].concat(),
                None => without_target(&inventory, name, home, policy, now),
            };
            for (finding, document, path) in inventory.faulty_parameters(name, policy) {
                report.findings.push(Entry::new(finding, document, &path));
            }
            report.checked.push(Checked::new(document, Some(policy.profile).filter(|profile| !profile.is_pending())));
            report.add(findings, |finding| home.site(placed, finding));
        }
    }
    // An object that could not be read may be the very policy, HPA or budget that a workload seems to lack.
    if inventory.problems.is_empty() {
        without_policy(&inventory, options, &mut report);
    }
    if report.checked.is_empty() {
        let quotas = documents.iter().filter(|document| document.value["kind"] == Kind::SharedQuota.name());
        report.checked.extend(quotas.map(|quota| Checked::new(quota, None)));
    }
    if report.checked.is_empty() && report.findings.is_empty() {
        report.findings.push(Entry::of_no_file(Code::UnusableInput.finding(
            "the files hold no GatewayScalingPolicy, no HPA or ScaledObject, and no workload that looks like a gateway",
            "add the gateway's manifests with -f, or name its workload with --target",
        )));
    }
    report
}

fn without_target(
    inventory: &Inventory,
    namespace: &str,
    home: &Namespace,
    policy: &Policy,
    now: Timestamp,
) -> Vec<Finding> {
    let unseen = Workload::unseen(policy.target_kind.clone(), &policy.target_name);
    let stand_in = Workload { replicas: policy.standing_floor(), rollout: Rollout::default(), ..unseen };
    let mut findings = inventory.plan_on(namespace, home, policy, &stand_in, now).findings;
    findings.retain(|finding| TRUE_OF_ANY_TARGET.contains(&finding.code));
    let (lacking, fix) = inventory.lack(namespace, policy);
    let finding = match home.stall(policy) {
        Some(stall) => stall.clone(),
        None if lacking == stand_in.to_string() && policy.target_kind.known().is_some() => {
            not_in_files(home, policy.target_kind.name(), &policy.target_name)
        }
        None => unchecked(&lacking, fix),
    };
    findings.push(finding.at(Object::Policy, "spec.targetRef.name"));
    findings
}

fn unchecked(lacking: &str, fix: &str) -> Finding {
    let message =
        format!("{lacking} is not among the files for this namespace, so its pods and budgets are not checked");
    Code::TargetNotInFiles.finding(message, fix)
}

/// Also in the wrong letter case, which the HPA controller does not forgive.
fn is_meant_as_known(api_version: &str, kind: &str) -> bool {
    let usual = TargetKind::usual().find(|usual| usual.name().eq_ignore_ascii_case(kind));
    usual.is_some_and(|usual| TargetKind::named(api_version, usual.name()).known().is_some())
}

fn not_in_files(home: &Namespace, kind: &str, name: &str) -> Finding {
    let is_unscaled =
        |workload: &&Workload| home.autoscalers_on(workload).is_empty() && home.first_policy(workload).is_none();
    let workloads = home.workloads.values().take(MOST_NAMES_COMPARED).map(|placed| &placed.item);
    let unscaled: Vec<_> = workloads.filter(is_unscaled).collect();
    let hint = match unscaled.iter().find(|workload| workload.meta.name == name) {
        Some(namesake) => format!("; did you mean {namesake}?"),
        None => suggestion(name, unscaled.iter().map(|workload| workload.meta.name.as_str())),
    };
    let missing = format!("{kind} {name} is not among the files for this namespace");
    match hint.is_empty() {
        true => unchecked(&format!("{kind} {name}"), "add it with -f"),
        false => Code::TargetMisspelt.finding(
            format!("{missing}, but a workload with a name like it is, and nothing scales that"),
            format!("correct the target, or add it with -f{hint}"),
        ),
    }
}

/// The faults of a policy's target that it has no section to mend.
fn left_to_owner(home: &Namespace, policy: &Policy, options: &Unmanaged) -> Vec<Finding> {
    let Some(target) = home.target(policy) else { return Vec::new() };
    if let TargetKind::Other(_) = target.item.kind {
        return vec![unchecked(&format!("the /scale of {}", target.item), "apply the policy with mode: Observe")];
    }
    if !home.shows_pods_of(&target.item) {
        return Vec::new();
    }
    let given = Some(policy.profile).filter(|profile| *profile != Profile::named(None));
    let unmended = |finding: Finding| {
        let section = match finding.code {
            Code::NoSpread if policy.spread.is_none() => "spread",
            Code::HookTooShort | Code::DrainLimitTooShort | Code::GraceTooShort if policy.drain.is_none() => "drain",
            _ => return None,
        };
        Some(Finding { message: format!("{}; the policy has no spec.{section}", finding.message), ..finding })
    };
    as_it_stands((home, target), given, options, policy.bounds.max).1.into_iter().filter_map(unmended).collect()
}

fn without_policy<'a>(inventory: &'a Inventory<'a>, options: &Unmanaged, report: &mut Report) {
    let is_given =
        |profile: &&Profile| options.profile.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(&profile.name));
    let profile = PROFILES.iter().find(is_given);
    let homes = || inventory.namespaces.values();
    let candidates: Vec<Candidate> =
        homes().flat_map(|home| home.unclaimed().map(move |placed| (home, placed))).collect();
    let those = |test: &dyn Fn(&Namespace, &Workload) -> bool| -> Vec<Candidate> {
        candidates.iter().copied().filter(|(home, placed)| test(home, &placed.item)).collect()
    };
    let mut chosen = match options.target.as_slice() {
        [] => those(&|_, workload| gateways::is_gateway(workload, profile)),
        names => those(&|_, workload| names.contains(&workload.meta.name)),
    };
    if chosen.is_empty() && options.target.is_empty() {
        chosen = those(&|_, workload| gateways::has_container_of(workload, profile));
    }
    // No gateway is known, so the user must mean what is autoscaled, or the only workload.
    let means_any = chosen.is_empty() && options.target.is_empty() && report.checked.is_empty();
    if means_any {
        chosen = those(&|home, workload| candidates.len() == 1 || !home.autoscalers_on(workload).is_empty());
    }
    homes().for_each(|home| lone_autoscalers(home, means_any, report));
    let names = || homes().flat_map(|home| home.workloads.values()).map(|placed| placed.item.meta.name.as_str());
    for name in options.target.iter().filter(|name| !names().any(|known| known == *name)) {
        let message = format!("--target: the files hold no Deployment, StatefulSet or Rollout {name}");
        let fix = format!("add it with -f{}", suggestion(name, names()));
        report.findings.push(Entry::of_no_file(Code::UnusableInput.finding(message, fix)));
    }
    report.skipped = candidates.len().saturating_sub(chosen.len());
    for candidate @ (home, placed @ Placed { document, item: target }) in chosen {
        let most = home.autoscalers_on(target).iter().map(|hpa| hpa.spec.max_replicas).max();
        let (profile, findings) = as_it_stands(candidate, profile, options, most.unwrap_or(target.replicas));
        report.checked.push(Checked::new(document, Some(profile)));
        report.add(findings, |finding| home.site_among(document, Some(placed), finding));
    }
}

/// The HPAs whose targets the files lack. Beside a known gateway, only a likely typo is our business.
fn lone_autoscalers(home: &Namespace, means_any: bool, report: &mut Report) {
    for Placed { document, item: hpa } in &home.autoscalers {
        let target = &hpa.spec.scale_target_ref;
        let missing = match home.workloads.get(&target.key()).map(|placed| &placed.item) {
            Some(workload) if home.shows_pods_of(workload) => continue,
            Some(workload) => unchecked(&format!("the pod template of {workload}"), "add its workloadRef with -f"),
            None if !is_meant_as_known(&target.api_version, &target.kind) => {
                unchecked(&format!("the /scale of {} {}", target.kind, target.name), "none needed")
            }
            None => not_in_files(home, &target.kind, &target.name),
        };
        if means_any || missing.code == Code::TargetMisspelt {
            let mut findings = unmanaged::autoscaler(hpa);
            findings.push(missing.at(Object::of(hpa), "spec.scaleTargetRef.name"));
            report.checked.push(Checked::new(document, None));
            report.add(findings, |finding| home.site_among(document, None, finding));
        }
    }
}

fn as_it_stands(
    (home, placed): Candidate,
    given: Option<&'static Profile>,
    options: &Unmanaged,
    most_replicas: u32,
) -> (&'static Profile, Vec<Finding>) {
    let (document, target) = (home.template_of(placed), &placed.item);
    let (profile, proxy) = gateways::identify(target, given);
    // The operator's cache has no use for these, so a `Workload` leaves them out.
    let pod = &document.value["spec"]["template"]["spec"];
    let sidecars =
        pod["initContainers"].as_array().into_iter().flatten().filter(|init| init["restartPolicy"] == "Always");
    let sidecars: Vec<Container> = sidecars.filter_map(|sidecar| decode(sidecar.clone()).ok()).collect();
    let pod_resources: Resources = decode(pod["resources"].clone()).unwrap_or_default();
    let mut constraints = pod["topologySpreadConstraints"].as_array().into_iter().flatten();
    let gateway = Gateway {
        target,
        profile,
        proxy,
        sidecars: &sidecars,
        pod_resources: &pod_resources,
        autoscalers: &home.autoscalers_on(target),
        budgets: &home.budgets_on(target),
        pods_under_budget: home.pods_under_budget(target),
        most_replicas,
        spread_counts_pods: constraints.any(|constraint| !constraint["labelSelector"].is_null()),
        drain: Drain {
            deregistration_seconds: options.deregistration_seconds,
            request_seconds: options.request_seconds,
            ..Drain::DEFAULT
        },
    };
    (profile, gateway.findings())
}
