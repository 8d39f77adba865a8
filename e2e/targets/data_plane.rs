//! A stand-in for a Gateway controller. It forces its applies, and deletes by label, as the real ones do.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::Router;
use serde_json::{Value, json};

use crate::harness::api::name_of;
use crate::harness::extensions::third_party;
use crate::harness::pages::Pages;
use crate::harness::process::outcome;
use crate::harness::{Kind, Scenario, tools};
use crate::support::{named_policy, yaml};

pub const OWNING_NAME: &str = "gateway.envoyproxy.io/owning-gateway-name";
pub const OWNING_NAMESPACE: &str = "gateway.envoyproxy.io/owning-gateway-namespace";
const GATEWAY_NAME: &str = "gateway.networking.k8s.io/gateway-name";

pub struct Product {
    pub controller: &'static str,
    pub manager: &'static str,
    /// Its real Deployment among the third-party files, and a small one of ours.
    deployment: (&'static str, &'static str),
    port: u16,
    /// Its count of requests, with `{}` for the value.
    page: &'static str,
}

pub const ENVOY_GATEWAY: Product = Product {
    controller: "gateway.envoyproxy.io/gatewayclass-controller",
    manager: "envoy-gateway",
    deployment: ("deployment-envoy-gateway", include_str!("../fixtures/gateways/EnvoyGateway.yaml")),
    port: 19001,
    page: "envoy_http_downstream_rq_total{envoy_http_conn_manager_prefix=\"http-10080\"} {}\n",
};
pub const ISTIO: Product = Product {
    controller: "istio.io/gateway-controller",
    manager: "istio.io/gateway-controller",
    deployment: ("deployment-istio", include_str!("../fixtures/gateways/Istio.yaml")),
    port: 15020,
    page: "istio_requests_total{reporter=\"source\"} {}\n",
};
pub const KGATEWAY: Product = Product {
    controller: "kgateway.dev/kgateway",
    manager: "kgateway.dev/kgateway",
    deployment: ("deployment-kgateway", include_str!("../fixtures/gateways/Kgateway.yaml")),
    port: 9091,
    page: "envoy_http_downstream_rq_total{envoy_http_conn_manager_prefix=\"http\"} {}\n",
};

/// It names nothing but the Gateway `public`. A replica's target is 100 requests a second.
pub fn policy(sections: &str) -> String {
    let own = "targetRef: {kind: Gateway, name: public}\n\
               capacity: {perReplica: {requestsPerSecond: 200}, targetPercent: 50}\n\
               metrics: [{name: rate, scrape: {windowSeconds: 2}, dimension: requestsPerSecond}]\n\
               bounds: {minReplicas: 2, maxReplicas: 5}";
    let mut spec: serde_json::Map<_, _> = yaml(own);
    spec.extend(yaml::<serde_json::Map<_, _>>(sections));
    named_policy("edge", &json!(spec).to_string())
}

pub fn owner(object: &Value) -> Value {
    let Value::Object(object) = object else { panic!("an object") };
    let (name, uid) = (&object["metadata"]["name"], &object["metadata"]["uid"]);
    json!([{"apiVersion": object["apiVersion"], "kind": object["kind"], "name": name, "uid": uid}])
}

pub fn create_class(s: &Scenario, name: &str, controller: &str) -> Value {
    let class = json!({
        "apiVersion": "gateway.networking.k8s.io/v1", "kind": "GatewayClass",
        "metadata": {"name": name}, "spec": {"controllerName": controller},
    });
    s.cluster.api().create(Kind::GatewayClass, "", &class).unwrap()
}

pub fn create_gateway(s: &Scenario, class: &Value) -> Value {
    let listeners = json!([{"name": "http", "port": 80, "protocol": "HTTP"}]);
    let gateway = json!({
        "apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway",
        "metadata": {"name": "public"}, "spec": {"gatewayClassName": name_of(class), "listeners": listeners},
    });
    s.cluster.api().create(Kind::Gateway, &s.namespace, &gateway).unwrap()
}

impl Product {
    /// With the labels that say whose it is.
    pub fn deployment(&self, name: &str, labels: &Value, owners: Value) -> Value {
        let real = third_party(self.deployment.0).and_then(|all| all.into_iter().find(|d| d["kind"] == "Deployment"));
        let mut deployment: Value = real.unwrap_or_else(|| yaml(self.deployment.1));
        deployment["metadata"] = json!({"name": name, "labels": labels, "ownerReferences": owners});
        let spec = &mut deployment["spec"];
        (spec["selector"], spec["template"]["metadata"]["labels"]) = (json!({"matchLabels": labels}), labels.clone());
        // Nothing here makes the account, and the sample's sysctl is not a safe one.
        _ = ["serviceAccountName", "securityContext"]
            .map(|key| spec["template"]["spec"].as_object_mut().unwrap().remove(key));
        deployment
    }
}

/// The Gateway `public` of one namespace, and what its controller makes of it in `site`.
pub struct DataPlane<'a> {
    pub product: &'static Product,
    pub site: &'a Scenario,
    pub class: Value,
    pub deployment: Value,
}

impl<'a> DataPlane<'a> {
    /// With a class of its own. Nothing is applied yet.
    pub fn new(product: &'static Product, tenant: &Scenario, site: &'a Scenario) -> Self {
        Self::of_class(product, tenant, site, create_class(tenant, &tenant.namespace, product.controller))
    }

    pub fn of_class(product: &'static Product, tenant: &Scenario, site: &'a Scenario, class: Value) -> Self {
        let gateway = create_gateway(tenant, &class);
        let (labels, owners) = match tenant.namespace == site.namespace {
            true => (json!({GATEWAY_NAME: "public"}), owner(&gateway)),
            false => (json!({OWNING_NAME: "public", OWNING_NAMESPACE: tenant.namespace}), owner(&class)),
        };
        let deployment = product.deployment(&format!("proxy-{}", tenant.namespace), &labels, owners);
        Self { product, site, class, deployment }
    }

    pub fn name(&self) -> &str {
        name_of(&self.deployment)
    }

    pub fn replicas(&self) -> Value {
        self.site.spec_of(Kind::Deployment, self.name())["replicas"].take()
    }

    #[track_caller]
    pub fn reconcile(&self) {
        let manager = format!("--field-manager={}", self.product.manager);
        let args = ["apply", "--server-side", "--force-conflicts", &manager, "-f", "-"];
        outcome(&self.site.run(&tools::kubectl(), &args, &self.deployment.to_string())).unwrap();
        for (key, value) in self.deployment["metadata"]["labels"].as_object().unwrap() {
            for kind in [Kind::Hpa, Kind::Pdb] {
                let strangers = self.site.list(kind).into_iter().filter(|o| o["metadata"]["labels"][key] == *value);
                strangers.for_each(|stranger| self.site.delete(kind, name_of(&stranger)));
            }
        }
    }

    /// Each Ready pod of the site counts its share of the rate that is returned.
    pub fn serve(&self, per_second: f64) -> (Arc<Mutex<f64>>, Pages) {
        let (rate, counter) = (Arc::new(Mutex::new(per_second)), Arc::new(Mutex::new((Instant::now(), 0.0))));
        let (offered, ready, template) = (rate.clone(), self.site.ready_pods(), self.product.page);
        let page = move || {
            let (since, count) = &mut *counter.lock().unwrap();
            let seconds = std::mem::replace(since, Instant::now()).elapsed().as_secs_f64();
            *count += seconds * *offered.lock().unwrap() / ready().max(1) as f64;
            std::future::ready(template.replace("{}", &format!("{count:.0}")))
        };
        (rate, self.site.serve_pages_on(self.product.port, Router::new().fallback(page)))
    }
}
