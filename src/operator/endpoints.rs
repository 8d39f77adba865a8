//! The operator's own HTTP endpoints: health, readiness and metrics.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;

use super::Shared;
use crate::api::kind::Kind;

pub async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    // It shares a thread with every reconcile, so an answer shows that none of them is stuck.
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics));
    let _ = axum::serve(listener, routes.with_state(shared)).await;
}

/// A follower is ready if it could take over, and the leader once its cache is complete too.
async fn ready(State(shared): State<Arc<Shared>>) -> (StatusCode, String) {
    let scope = shared.world().ledger.scope.first().cloned().unwrap_or_default();
    match shared.cluster.objects(Kind::Policy, &scope).can_list().await {
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("cannot list policies: {error}\n")),
        Ok(()) if !shared.leads.load(Ordering::SeqCst) => (StatusCode::OK, "standing by\n".into()),
        Ok(()) if !shared.is_synced() => {
            (StatusCode::SERVICE_UNAVAILABLE, "the cache is not complete; see the log\n".into())
        }
        Ok(()) => (StatusCode::OK, "leading\n".into()),
    }
}

async fn metrics(State(shared): State<Arc<Shared>>) -> Result<impl IntoResponse, StatusCode> {
    let page = shared
        .metrics
        .page(&shared.world(), shared.leads.load(Ordering::SeqCst))
        .or(Err(StatusCode::INTERNAL_SERVER_ERROR))?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], page))
}
