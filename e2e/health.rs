//! The Argo CD health check in `config/argocd`, run by Lua 5.1, the version that Argo CD embeds.

use std::fs;

use serde_json::{Value, json};

use crate::harness::process::outcome;
use crate::harness::{Kind, Scenario, crate_root, tools};
use crate::support::{policy, yaml};

const SCRIPT: &str = include_str!("../config/argocd/health.lua");

fn lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(", "));
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("\"{}\"", text.bytes().map(|byte| format!("\\{byte:03}")).collect::<String>()),
        Value::Array(items) => table(items.iter().map(lua).collect()),
        Value::Object(map) => {
            table(map.iter().map(|(key, v)| format!("[{}] = {}", lua(&json!(key)), lua(v))).collect())
        }
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

/// `status: message` for the live policy. The script sees no library.
fn health(s: &Scenario) -> String {
    let (script, object) = (lua(&json!(SCRIPT)), lua(&s.get(Kind::Policy, "edge").unwrap()));
    let program = format!(
        "local health = setfenv(assert(loadstring({script})), {{obj = {object}, ipairs = ipairs}})()\n\
         io.write(health.status, ': ', health.message)"
    );
    outcome(&s.run(&tools::program("lua=5.1.5", "lua"), &["-"], &program)).unwrap()
}

#[test]
fn health_follows_real_statuses() {
    const UNSEEN: &str = "Progressing: Waiting for gatescale to see this generation";
    const HEALTHY: &str = "Healthy: the HPA holds the floor and the ceiling";
    let s = Scenario::new("health");
    s.apply(&policy("bounds: {minReplicas: 1, maxReplicas: 3}"));
    assert_eq!(health(&s), UNSEEN);

    let operator = s.operator();
    s.wait_condition("edge", "Reconciling");
    assert_eq!(health(&s), "Progressing: Deployment web does not exist");

    s.add_gateway(1);
    s.wait_condition("edge", "Ready");
    assert_eq!(health(&s), HEALTHY);

    s.set_metric("queue", 500);
    assert_eq!(s.wait_trail(3), ["1->3 Metric/backlog Bounds/maxReplicas"]);
    assert_eq!(health(&s), HEALTHY);

    // The conditions still say Ready, but of the generation before.
    drop(operator);
    s.apply(&policy("container: absent"));
    assert_eq!(health(&s), UNSEEN);

    let _operator = s.operator();
    s.wait_condition("edge", "Stalled");
    assert!(health(&s).starts_with("Degraded: spec.container"), "{}", health(&s));
}

#[test]
fn the_component_adds_the_script_to_argocd_cm() {
    let (s, folder) = (Scenario::new("component"), tempfile::tempdir().unwrap());
    let root = folder.path();
    std::os::unix::fs::symlink(crate_root().join("config/argocd"), root.join("health")).unwrap();
    let config = "{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}, data: {url: kept}}";
    fs::write(root.join("argocd.yaml"), config).unwrap();
    fs::write(root.join("kustomization.yaml"), "{namespace: argocd, resources: [argocd.yaml], components: [health]}")
        .unwrap();

    let built: Value = yaml(&s.kubectl(&["kustomize", root.to_str().unwrap()]));

    assert_eq!(built["metadata"], json!({"name": "argocd-cm", "namespace": "argocd"}));
    let key = "resource.customizations.health.gatescale.dev_GatewayScalingPolicy";
    assert_eq!(built["data"], json!({"url": "kept", key: SCRIPT}));
}
