//! Pods that carry a gateway's labels, and are not the gateway's.

use serde_json::json;

use crate::harness::{Kind, Scenario};

#[test]
fn the_pod_of_a_job_blocks_no_eviction_unannounced() {
    let s = Scenario::with_gateway("job-pod", 3);
    let victim = s.pod_names().remove(0);
    let spec = json!({"restartPolicy": "Never", "containers": [{"name": "migrate", "image": "migrate"}]});
    s.apply(&format!(
        "apiVersion: batch/v1\nkind: Job\nmetadata: {{name: migrate}}\nspec: {{template: {{spec: {spec}}}}}"
    ));
    // No Job controller runs here. With no scheduler, the pod stays as it is made.
    let uid = s.kubectl(&["get", "job/migrate", "-o=jsonpath={.metadata.uid}"]);
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "migrate", "uid": uid, "controller": true});
    let mut pod =
        json!({"metadata": {"name": "migrate-1", "labels": {"app": "web"}, "ownerReferences": [owner]}, "spec": spec});
    pod["spec"]["schedulerName"] = json!("none");
    s.cluster.api().create(Kind::Pod, &s.namespace, &pod).unwrap();
    s.kubectl(&["patch", "pod/migrate-1", "--subresource=status", "-p", r#"{"status": {"phase": "Succeeded"}}"#]);
    let _operator = s.operator();

    s.set_policy("bounds: {minReplicas: 3, maxReplicas: 9}");

    assert!(s.get(Kind::Pdb, "edge").is_some());
    s.wait_until("an eviction, or a finding about the budget", || {
        s.evict(&victim).is_ok() || s.status()["findings"].to_string().contains("PodDisruptionBudget edge")
    });
}
