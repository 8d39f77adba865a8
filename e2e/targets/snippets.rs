//! The snippets for a controller's parameters, against the real CRDs.

use serde_json::{Value, json};

use super::data_plane::{DataPlane, ENVOY_GATEWAY, KGATEWAY, policy};
use super::gateways::operator;
use crate::harness::extensions::third_party;
use crate::harness::install::wait_for_crds;
use crate::harness::{Cluster, ClusterOptions, Kind, Scenario};

fn snippet(finding: &str) -> Value {
    serde_json::from_str(&finding[finding.find(": {").unwrap() + 2..]).unwrap()
}

#[test]
#[ignore = "needs the controllers' CRDs in ../shared/crds"]
fn stock_crds_take_the_snippets_whole() {
    let cluster = Cluster::start(ClusterOptions { extensions: true, ..ClusterOptions::default() });
    for (product, plural) in [(&ENVOY_GATEWAY, "envoyproxies"), (&KGATEWAY, "gatewayparameters")] {
        let crd = &third_party(plural).expect("the real CRD")[0];
        cluster.api().create(Kind::Crd, "", crd).unwrap();
        wait_for_crds(&cluster);
        let s = Scenario::on(&cluster, plural);
        let (mut plane, _operator) = (DataPlane::new(product, &s, &s), operator(&s, &s));
        plane.deployment["spec"]["replicas"] = 2.into();
        plane.reconcile();
        s.apply(&policy("spread: {}\ndrain: {requestSeconds: 400}"));

        let (mut parameters, kind) = (snippet(&s.wait_finding("TemplateLacks")), &crd["spec"]["names"]["kind"]);
        let wanted = parameters["spec"].clone();
        parameters["apiVersion"] = format!("{}/v1alpha1", crd["spec"]["group"].as_str().unwrap()).into();
        (parameters["kind"], parameters["metadata"]) = (kind.clone(), json!({"name": "edge"}));
        s.apply(&parameters.to_string());
        let patch = snippet(&s.wait_finding("CountReset")).to_string();
        let args = ["patch", plural, "edge", "--type=merge", "-p", &patch, "-o=json", "--warnings-as-errors"];
        let mut stored: Value = serde_json::from_str(&s.kubectl(&args)).unwrap();

        let unchanged = stored["spec"].clone();
        json_patch::merge(&mut stored["spec"], &wanted);
        assert_eq!(stored["spec"], unchanged);
    }
}
