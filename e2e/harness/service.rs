//! A stand-in for kube-proxy: it gives each connection to a ready endpoint of the Service's real EndpointSlices.
//!
//! It is stricter than kube-proxy, which falls back on pods that are terminating.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::runtime::{WatchStreamExt, reflector, watcher};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::time::{Instant, sleep_until};

use super::kubelet::behind_alias;
use super::{Kind, Scenario};

/// How late it acts on each change.
const LAG: Duration = Duration::from_millis(200);

/// By the name of the port.
type Routes = HashMap<String, Vec<SocketAddr>>;

/// It stops when dropped.
pub struct Service {
    /// Clients may run on it too.
    pub runtime: Runtime,
    addresses: HashMap<String, SocketAddr>,
    /// Each table that it has had.
    history: Arc<Mutex<Vec<Routes>>>,
}

/// One that selects `app`, with these names for these ports of the pods. Only IPv6 slices can name simulated pods.
pub fn manifest(name: &str, app: &str, ports: &[(&str, Value)]) -> Value {
    let port =
        |(number, (name, target)): (u16, &(&str, Value))| json!({"name": name, "port": number, "targetPort": target});
    let spec =
        json!({"selector": {"app": app}, "ipFamilies": ["IPv6"], "ports": Vec::from_iter((80..).zip(ports).map(port))});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
}

impl Service {
    /// Creates the Service `name` for the pods of the Deployment `name`.
    pub fn create(s: &Scenario, name: &str, ports: &[(&str, Value)]) -> Self {
        s.cluster.api().create(Kind::Service, &s.namespace, &manifest(name, name, ports)).expect("create a Service");
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("start a runtime");
        let (history, mut addresses) = (Arc::new(Mutex::new(vec![Routes::new()])), HashMap::new());
        runtime.spawn(follow(
            kube::Api::namespaced(s.cluster.api().client.clone(), &s.namespace),
            name.into(),
            history.clone(),
        ));
        for (port, _) in ports {
            let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).expect("listen");
            addresses.insert(port.to_string(), listener.local_addr().expect("a port"));
            runtime.spawn(forward(listener, port.to_string(), history.clone()));
        }
        Self { runtime, addresses, history }
    }

    pub fn address(&self, port: &str) -> SocketAddr {
        self.addresses[port]
    }

    pub fn endpoints(&self, port: &str) -> Vec<SocketAddr> {
        current(&self.history, port)
    }

    /// Whether it has had no endpoint at some time after its first.
    pub fn has_pointed_at_nothing(&self, port: &str) -> bool {
        let history = self.history.lock().unwrap();
        let is_empty = history.iter().map(|routes| routes.get(port).is_none_or(Vec::is_empty));
        is_empty.skip_while(|is_empty| *is_empty).any(|is_empty| is_empty)
    }
}

fn current(history: &Mutex<Vec<Routes>>, port: &str) -> Vec<SocketAddr> {
    history.lock().unwrap().last().and_then(|routes| routes.get(port)).cloned().unwrap_or_default()
}

async fn follow(api: kube::Api<EndpointSlice>, name: String, history: Arc<Mutex<Vec<Routes>>>) {
    let (store, writer) = reflector::store();
    let of_service = watcher::Config::default().labels(&format!("kubernetes.io/service-name={name}"));
    let (changes, mut pending) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(watcher(api, of_service).default_backoff().reflect(writer).for_each(move |_| {
        changes.send((Instant::now() + LAG, routes(&store.state()))).ok();
        async {}
    }));
    while let Some((due, routes)) = pending.recv().await {
        sleep_until(due).await;
        history.lock().unwrap().push(routes);
    }
}

fn routes(slices: &[Arc<EndpointSlice>]) -> Routes {
    let mut routes = Routes::new();
    for slice in slices {
        let ready =
            slice.endpoints.iter().filter(|endpoint| endpoint.conditions.as_ref().and_then(|c| c.ready) != Some(false));
        let ips =
            Vec::from_iter(ready.map(|endpoint| behind_alias(endpoint.addresses[0].parse().expect("an IPv6 address"))));
        for port in slice.ports.iter().flatten() {
            let addresses = ips.iter().map(|ip| SocketAddr::from((*ip, port.port.expect("a port") as u16)));
            routes.entry(port.name.clone().unwrap_or_default()).or_default().extend(addresses);
        }
    }
    routes
}

/// Like kube-proxy, it tries one endpoint and no other.
async fn forward(listener: TcpListener, port: String, history: Arc<Mutex<Vec<Routes>>>) {
    for turn in 0.. {
        let (mut client, _) = listener.accept().await.expect("accept");
        let endpoints = current(&history, &port);
        let Some(&endpoint) = endpoints.get(turn % endpoints.len().max(1)) else { continue };
        tokio::spawn(async move {
            tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(endpoint).await?).await
        });
    }
}
