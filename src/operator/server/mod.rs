//! The operator's own HTTP endpoints: health, readiness, metrics and readings.

mod metrics;
mod readiness;

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use tokio::net::TcpListener;

use super::dispatch::Operator;
use crate::api::live::{AllLive, LIVE_PATH};

pub async fn serve(listener: TcpListener, operator: Arc<Operator>) -> std::io::Result<()> {
    // It shares a thread with every reconcile, so an answer shows that none of them is stuck.
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async |State(operator): State<Arc<Operator>>| readiness::answer(&operator).await))
        .route("/metrics", get(metrics))
        .route(LIVE_PATH, get(readings));
    axum::serve(listener, routes.with_state(operator)).await
}

#[derive(serde::Deserialize)]
struct Choice {
    /// As `namespace/name`. None is all.
    policy: Option<String>,
}

async fn readings(
    State(operator): State<Arc<Operator>>,
    Query(choice): Query<Choice>,
) -> Result<Json<AllLive>, StatusCode> {
    operator
        .leads()
        .then(|| Json(operator.reconciler.live(choice.policy.as_deref())))
        .ok_or(StatusCode::SERVICE_UNAVAILABLE)
}

async fn metrics(State(operator): State<Arc<Operator>>) -> Result<impl IntoResponse, StatusCode> {
    let page = metrics::page(&operator, operator.leads()).or(Err(StatusCode::INTERNAL_SERVER_ERROR))?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], page))
}
