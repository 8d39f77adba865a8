//! What must be true once all is at rest, and what of it does not depend on the way there.

use serde_json::{Value, json};

use super::intent::{Intent, NAMES, key, quota_key};
use super::store::{BUDGETS, DEPLOYMENTS, HPAS, POLICIES, RECORDS, Store, number};

pub fn check(store: &Store, intent: &Intent) -> Result<(), String> {
    for (index, (member, (_, name))) in intent.members.iter().zip(NAMES).enumerate() {
        let (Some(policy), Some(target)) = (store.get(&key(POLICIES, index)), store.get(&key(DEPLOYMENTS, index)))
        else {
            continue;
        };
        let replicas = number(&target["spec"]["replicas"]);
        if intent.decides_shares() && replicas < member.entitled().max(member.least) {
            return Err(format!("{name} rests at {replicas}, below its guarantee or its minimum"));
        }
        let chain = chain(store, &policy);
        let is_whole = chain.windows(2).all(|pair| pair[0].1 == pair[1].0);
        if !is_whole || chain.last().is_some_and(|(_, last)| *last != replicas) {
            return Err(format!("the records of {name} do not lead to {replicas}: {chain:?}"));
        }
    }
    Ok(())
}

/// The counts before and after, in each record of this very policy.
fn chain(store: &Store, policy: &Value) -> Vec<(u32, u32)> {
    let [namespace, name, uid] = ["namespace", "name", "uid"].map(|field| policy["metadata"][field].as_str().unwrap());
    let prefix = format!("{name}-{}", &uid[..6]);
    let records = store.list(RECORDS, namespace).into_iter().filter(|(key, _)| key.name.starts_with(&prefix));
    records.map(|(_, record)| (number(&record["spec"]["from"]), number(&record["spec"]["to"]))).collect()
}

/// A line for each object, or none where the past has a say.
pub fn outcome(store: &Store, intent: &Intent) -> Vec<Value> {
    if !intent.decides_shares() {
        return Vec::new();
    }
    let part = |key, part: &str| store.get(&key).map(|object| object[part].clone()).unwrap_or_default();
    let (quota, mut lines) = (part(quota_key(), "status"), Vec::new());
    lines.push(json!({"used": quota["used"], "members": quota["members"], "conditions": conditions(&quota)}));
    for (index, (member, (_, name))) in intent.members.iter().zip(NAMES).enumerate() {
        let status = part(key(POLICIES, index), "status");
        lines.push(json!({"of": name, "conditions": conditions(&status)}));
        // Without a target, the children stay as they last were.
        if member.has_target {
            let mut codes = status["findingCodes"].as_array().cloned().unwrap_or_default();
            codes.retain(|code| code != "Flapping");
            let shown = ["replicas", "minReplicas", "maxReplicas", "floor", "ceiling"].map(|field| &status[field]);
            lines.push(json!({"of": name, "status": shown, "findings": codes}));
            lines.extend(
                [DEPLOYMENTS, HPAS, BUDGETS]
                    .map(|resource| json!({"of": name, resource: part(key(resource, index), "spec")})),
            );
        }
    }
    lines
}

fn conditions(status: &Value) -> Vec<Value> {
    let all = status["conditions"].as_array().into_iter().flatten();
    all.map(|condition| json!([condition["type"], condition["status"], condition["reason"]])).collect()
}
