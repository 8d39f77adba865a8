//! Real Prometheus, and a stand-in for the adapter that turns its answers into external metrics.

use std::time::Duration;

use axum::body::{Body, to_bytes};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};

use crate::harness::pages::PORT;
use crate::harness::process::Process;
use crate::harness::{Cluster, Scenario};
use crate::prometheus::{first_pod_ip, prometheus};

const QUERY: &str = "sum by (namespace) (rate(requests_total[1m]))";

pub struct Adapter {
    app: &'static str,
    url: String,
    client: Client<HttpConnector, Body>,
    cluster: Cluster,
    _prometheus: Process,
}

impl Adapter {
    /// Prometheus finds the model pods of each Deployment `app` in the cluster, and scrapes them at this interval.
    pub fn start(s: &Scenario, app: &'static str, interval: Duration) -> Self {
        let pods = json!({
            "role": "pod",
            "kubeconfig_file": s.kubeconfig,
            "selectors": [{"role": "pod", "label": format!("app={app}")}],
        });
        let job = json!({
            "job_name": app,
            "kubernetes_sd_configs": [pods],
            "relabel_configs": [
                {"source_labels": ["__meta_kubernetes_pod_ip"], "target_label": "__address__", "replacement": format!("$1:{PORT}")},
                {"source_labels": ["__meta_kubernetes_namespace"], "target_label": "namespace"},
            ],
        });
        let config =
            json!({"global": {"scrape_interval": format!("{}s", interval.as_secs())}, "scrape_configs": [job]});
        let address = format!("{}:9090", first_pod_ip(s));
        let query: String = form_urlencoded::byte_serialize(QUERY.as_bytes()).collect();
        Self {
            app,
            url: format!("http://{address}/api/v1/query?query={query}"),
            client: Client::builder(TokioExecutor::new()).build_http(),
            cluster: s.cluster.clone(),
            _prometheus: prometheus(s, &address, &config.to_string(), &[]),
        }
    }

    /// Asks once. Each namespace's rate becomes its metric of the Deployment's name.
    pub fn relay<'a>(&self, scenarios: impl Iterator<Item = &'a Scenario>) {
        let ask = async {
            let reply = self.client.get(self.url.parse().unwrap()).await.unwrap();
            to_bytes(Body::new(reply.into_body()), 1 << 20).await.unwrap()
        };
        let bounded = async { tokio::time::timeout(Duration::from_secs(15), ask).await.unwrap() };
        let reply: Value = serde_json::from_slice(&self.cluster.api().runtime.block_on(bounded)).unwrap();
        let vector = reply["data"]["result"].as_array().expect("a vector");
        for s in scenarios {
            if let Some(series) = vector.iter().find(|series| series["metric"]["namespace"] == s.namespace) {
                let rate: f64 = series["value"][1].as_str().unwrap().parse().unwrap();
                s.set_metric(self.app, format!("{:.0}m", rate * 1000.0));
            }
        }
    }
}
