//! Reads the cluster's external and custom metrics APIs, for guardrails and for a target at zero.

use std::time::Duration;

use kube::client::Body;
use kube::core::{ApiResource, GroupVersionKind, Selector};
use rust_decimal::Decimal;
use serde::Deserialize;

use super::http::{read_body, root_cause};
use crate::api::Amount;
use crate::api::metric::{NamedSource, ObjectSource};
use crate::policy::amount::quantity;

const DEADLINE: Duration = Duration::from_secs(3);
const MEBIBYTES: usize = 1;

#[derive(Deserialize)]
struct Refusal {
    message: String,
}

#[derive(Deserialize)]
struct Values {
    items: Option<Vec<Item>>,
}

#[derive(Deserialize)]
struct Item {
    value: Amount,
}

fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

fn metric_path(source: &NamedSource, selector_parameter: &str) -> String {
    let selector = source.selector.clone().and_then(|selector| Selector::try_from(selector).ok());
    let query = selector.map(|selector| format!("?{selector_parameter}={}", encoded(&selector.to_string())));
    encoded(&source.metric) + &query.unwrap_or_default()
}

pub async fn external(client: &kube::Client, namespace: &str, source: &NamedSource) -> Result<Decimal, String> {
    total(
        client,
        format!(
            "/apis/external.metrics.k8s.io/v1beta1/namespaces/{namespace}/{}",
            metric_path(source, "labelSelector")
        ),
    )
    .await
}

pub async fn object(client: &kube::Client, namespace: &str, source: &ObjectSource) -> Result<Decimal, String> {
    let described = &source.described_object;
    let group =
        described.api_version.as_ref().and_then(|version| version.split_once('/')).map_or("", |(group, _)| group);
    let plural = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "", &described.kind)).plural;
    let object = match (group, described.kind.as_str()) {
        ("", "Namespace") => "metrics".into(),
        ("", _) => format!("{plural}/{}", described.name),
        _ => format!("{plural}.{group}/{}", described.name),
    };
    let metric = metric_path(&source.named, "metricLabelSelector");
    total(client, format!("/apis/custom.metrics.k8s.io/v1beta2/namespaces/{namespace}/{object}/{metric}")).await
}

/// Several series are added up, and none is unknown, as for the HPA.
async fn total(client: &kube::Client, path: String) -> Result<Decimal, String> {
    let reply = tokio::time::timeout(DEADLINE, get(client, path)).await;
    let values = reply.map_err(|_| format!("the metrics API gave no answer in {} s", DEADLINE.as_secs()))??;
    let amounts: Option<Vec<Decimal>> = values.items.iter().flatten().map(|item| quantity(&item.value)).collect();
    amounts.into_iter().flatten().reduce(Decimal::saturating_add).ok_or("the metrics API has no value for it".into())
}

async fn get(client: &kube::Client, path: String) -> Result<Values, String> {
    let request = http::Request::get(path).body(Body::empty()).map_err(|error| error.to_string())?;
    let (head, body) = client.send(request).await.map_err(|error| root_cause(&error))?.into_parts();
    let mut bytes = Vec::new();
    let keep = |part: &[u8]| {
        bytes.extend_from_slice(part);
        Ok(())
    };
    read_body(body, MEBIBYTES, keep).await?;
    if !head.status.is_success() {
        let message =
            serde_json::from_slice(&bytes).map_or(head.status.to_string(), |refusal: Refusal| refusal.message);
        return Err(format!("the metrics API answered: {message}"));
    }
    serde_json::from_slice(&bytes).map_err(|error| format!("the metrics API's reply is not a list of values: {error}"))
}
