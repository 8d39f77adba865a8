//! The holder's own HTTP endpoints: probes, metrics, and its report to the operator.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::time::timeout;

use super::counts::Outcome;
use super::site::Site;
use crate::api::holding::{REPORT_PATH, Report};

/// An answer without news shows that the holder is still there.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

type Labels = Vec<(&'static str, String)>;

#[derive(Deserialize)]
struct Question {
    seen: Option<u64>,
}

pub async fn serve(listener: TcpListener, site: Arc<Site>) -> std::io::Result<()> {
    let ready = async |State(site): State<Arc<Site>>| match site.obstacle() {
        Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, format!("{obstacle}\n")),
        None => (StatusCode::OK, "ok\n".into()),
    };
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .route(REPORT_PATH, get(report));
    axum::serve(listener, routes.with_state(site)).await
}

async fn report(State(site): State<Arc<Site>>, Query(Question { seen }): Query<Question>) -> Json<Report> {
    _ = timeout(LONGEST_WAIT, site.shared.news.subscribe().wait_for(|version| Some(*version) != seen)).await;
    Json(site.report())
}

/// Their names are a promise; `docs/scale-to-zero.md` lists them.
async fn metrics(State(site): State<Arc<Site>>) -> Result<impl IntoResponse, StatusCode> {
    let mut registry = Registry::with_prefix("gatescale_hold");
    let (waiting, joined): (Family<Labels, Gauge>, Family<Labels, Gauge>) = Default::default();
    let outcomes = Family::<Labels, Counter>::default();
    registry.register("waiting_connections", "Connections that wait for a Ready pod", waiting.clone());
    registry.register("joined_connections", "Open connections that pass through to a pod", joined.clone());
    registry.register("connections", "Connections that have stopped waiting, by outcome", outcomes.clone());
    for gateway in site.gateways() {
        let (counts, (namespace, policy)) = (gateway.counts().clone(), gateway.key.split_once('/').unwrap_or_default());
        let labels = vec![("namespace", namespace.to_string()), ("policy", policy.into())];
        waiting.get_or_create(&labels).set(counts.waiting.into());
        joined.get_or_create(&labels).set(counts.joined.into());
        for (outcome, name) in Outcome::ALL {
            outcomes
                .get_or_create(&[labels.clone(), vec![("outcome", name.into())]].concat())
                .inc_by(counts.of(outcome));
        }
    }
    let mut page = String::new();
    prometheus_client::encoding::text::encode(&mut page, &registry).or(Err(StatusCode::INTERNAL_SERVER_ERROR))?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], page))
}
