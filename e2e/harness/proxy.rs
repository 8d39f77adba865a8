//! A loopback proxy between the operator and the real API server, which breaks what a test tells it to.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde_json::json;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::Cluster;

#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    pub is_write: bool,
    pub is_watch: bool,
    pub time: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Answer with this status, and forward nothing.
    Refuse(u16),
    /// Answer 429, with a `Retry-After` of so many seconds.
    Throttle(u64),
    /// Forward nothing, and never answer.
    Hang,
    /// Forward it, and answer 502.
    LoseReply,
    /// Forward it, and never answer.
    HangAfter,
    /// End a watch after this time.
    Cut(Duration),
    /// End a watch after this time, saying that its version is too old.
    Expire(Duration),
    /// Deliver each part of a watch this late.
    Lag(Duration),
}

type Rule = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

struct Inner {
    upstream: kube::Client,
    rule: Mutex<Rule>,
    /// With its fault, once that has been carried out as far as it will be.
    calls: Mutex<Vec<(Call, Option<Fault>)>>,
    mishaps: watch::Sender<Mishap>,
}

/// What befalls the watches that are open at one moment.
#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    End,
    Silence,
}

/// Stops when dropped.
pub struct Proxy {
    pub url: String,
    inner: Arc<Inner>,
    server: JoinHandle<()>,
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Proxy {
    pub fn start(cluster: &Cluster) -> Self {
        let runtime = &cluster.api().runtime;
        // It adds no identity, so each request keeps the operator's own token.
        let mut config = cluster.credentials().admin_config(&cluster.url());
        config.auth_info.token = None;
        let upstream = runtime.block_on(async { kube::Client::try_from(config) }).expect("make a client");
        let inner = Arc::new(Inner {
            upstream,
            rule: Mutex::new(Box::new(|_| None)),
            calls: Mutex::default(),
            mishaps: watch::Sender::new(Mishap::End),
        });
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).expect("listen");
        let url = format!("http://{}", listener.local_addr().expect("a port"));
        let router = axum::Router::new().fallback(relay).with_state(inner.clone());
        Self { url, inner, server: runtime.spawn(async { drop(axum::serve(listener, router).await) }) }
    }

    pub fn set_rule(&self, rule: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        *self.inner.rule.lock().unwrap() = Box::new(rule);
    }

    pub fn end_open_watches(&self) {
        self.inner.mishaps.send_replace(Mishap::End);
    }

    /// They stay open, and deliver nothing more.
    pub fn silence_open_watches(&self) {
        self.inner.mishaps.send_replace(Mishap::Silence);
    }

    pub fn calls(&self) -> Vec<(Call, Option<Fault>)> {
        self.inner.calls.lock().unwrap().clone()
    }

    /// Writes, but not those to Leases.
    pub fn writes(&self) -> Vec<Call> {
        self.calls()
            .into_iter()
            .map(|(call, _)| call)
            .filter(|call| call.is_write && !call.path.contains("/leases"))
            .collect()
    }
}

fn status(code: u16) -> serde_json::Value {
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": "injected"})
}

async fn relay(State(inner): State<Arc<Inner>>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let is_watch = head.uri.query().is_some_and(|query| query.contains("watch=true"));
    let call =
        Call { path: head.uri.path().into(), is_write: head.method != Method::GET, is_watch, time: Instant::now() };
    let fault = inner.rule.lock().unwrap()(&call);
    let mishaps = inner.mishaps.subscribe();
    head.headers.remove("host");
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let reply = match fault {
        Some(Fault::Refuse(_) | Fault::Throttle(_) | Fault::Hang) => None,
        _ => inner.upstream.send(Request::from_parts(head, body.into())).await.ok(),
    };
    inner.calls.lock().unwrap().push((call, fault));

    let refusal = |code| (StatusCode::from_u16(code).expect("a status"), axum::Json(status(code))).into_response();
    match (fault, reply) {
        (Some(Fault::Refuse(code)), _) => refusal(code),
        (Some(Fault::Throttle(seconds)), _) => {
            // The API server says it in both places.
            let mut status = status(429);
            status["details"] = json!({"retryAfterSeconds": seconds});
            (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, seconds)], axum::Json(status)).into_response()
        }
        (Some(Fault::Hang | Fault::HangAfter), _) => std::future::pending().await,
        (Some(Fault::LoseReply), _) | (_, None) => refusal(502),
        (fault, Some(reply)) if is_watch => reply.map(|body| until_mishap(disturb(Body::new(body), fault), mishaps)),
        (fault, Some(reply)) => reply.map(|body| disturb(Body::new(body), fault)),
    }
}

fn until_mishap(body: Body, mishaps: watch::Receiver<Mishap>) -> Body {
    let parts = futures::stream::unfold((body.into_data_stream(), mishaps), async |(mut parts, mut mishaps)| {
        tokio::select! {
            biased;
            Ok(()) = mishaps.changed() => {
                let is_silenced = *mishaps.borrow() == Mishap::Silence;
                if is_silenced { std::future::pending().await } else { None }
            }
            part = parts.next() => Some((part?, (parts, mishaps))),
        }
    });
    Body::from_stream(parts)
}

fn disturb(body: Body, fault: Option<Fault>) -> Body {
    match fault {
        Some(Fault::Cut(after)) => Body::from_stream(body.into_data_stream().take_until(tokio::time::sleep(after))),
        Some(Fault::Expire(after)) => {
            let gone = Bytes::from(format!("\n{}\n", json!({"type": "ERROR", "object": status(410)})));
            Body::from_stream(
                body.into_data_stream().take_until(tokio::time::sleep(after)).chain(futures::stream::iter([Ok(gone)])),
            )
        }
        Some(Fault::Lag(delay)) => {
            let late = move |part| async move {
                tokio::time::sleep(delay).await;
                part
            };
            Body::from_stream(body.into_data_stream().map(late).buffered(1000))
        }
        _ => body,
    }
}
