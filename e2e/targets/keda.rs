//! From KEDA to a policy. The test plays KEDA's part: it makes the ScaledObject's HPA.

use serde_json::{Value, json};

use super::data_plane::owner;
use crate::harness::{Kind, Scenario, tools};
use crate::support::{text, yaml};

const SCALED_OBJECT: &str = "apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: edge}
spec:
  scaleTargetRef: {name: web}
  minReplicaCount: 2
  maxReplicaCount: 9
  triggers: [{type: cpu, metricType: Utilization, metadata: {value: '50'}}]
";

#[test]
fn the_steps_of_an_import_switch_over_with_no_dip() {
    let s = Scenario::with_gateway("from-keda", 6);
    s.set_metric("cpu", "50m");
    s.apply(SCALED_OBJECT);
    let mut owners = owner(&s.get(Kind::ScaledObject, "edge").unwrap());
    owners[0]["controller"] = true.into();
    let spec: Value = yaml(
        "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}\nminReplicas: 2\nmaxReplicas: 9\n\
         metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]",
    );
    let hpa = json!({"metadata": {"name": "keda-hpa-edge", "ownerReferences": owners}, "spec": spec});
    s.cluster.api().create(Kind::Hpa, &s.namespace, &hpa).unwrap();
    let (counts, _operator) = (s.watch_replicas("web"), s.operator());

    let exported = s.kubectl(&["get", "scaledobjects,hpa", "-o=yaml"]);
    let imported = s.run(&tools::gatescale(), &["import", "-f", "-"], &exported);
    assert!(text(&imported.stderr).contains("skipped: KEDA makes this HPA"), "{}", text(&imported.stderr));
    s.apply(&text(&imported.stdout));
    let stalled = s.wait_condition("edge", "Stalled");
    assert_eq!(stalled["message"], "KEDA's ScaledObject edge already scales Deployment web, from 2 to 9 replicas");

    s.delete(Kind::ScaledObject, "edge");
    s.wait_condition("edge", "Ready");
    s.wait_hpa_syncs(4);
    assert_eq!(counts.counts(), [6]);
    s.set_metric("cpu", "150m");
    assert_eq!(counts.wait_for(9), [6, 9]);
}

#[test]
fn a_paused_scaled_object_has_no_hpa_and_is_still_a_rival() {
    let s = Scenario::with_gateway("paused-keda", 1);
    s.apply(
        &SCALED_OBJECT.replace("{name: edge}", "{name: edge, annotations: {autoscaling.keda.sh/paused-replicas: '1'}}"),
    );
    s.apply(&crate::support::policy("bounds: {minReplicas: 3, maxReplicas: 9}"));
    let _operator = s.operator();

    assert!(s.wait_finding("HpaConflict").contains("from 1 to 1 replicas"));
    assert!(s.list(Kind::Hpa).is_empty());
    s.delete(Kind::ScaledObject, "edge");
    assert_eq!(s.wait_trail(3), ["1->3 Bounds/minReplicas"]);
}
