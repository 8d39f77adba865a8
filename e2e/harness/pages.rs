//! Gives a namespace's simulated pods something to scrape: an HTTP server on each one's loopback address.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use tokio::task::{JoinHandle, JoinSet};

use super::Scenario;
use super::kubelet::is_ready;

pub const PORT: u16 = 9100;

/// Stops when dropped.
pub struct Pages(JoinHandle<()>);

impl Drop for Pages {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// A load that the Ready pods share evenly, and show as the gauge `inflight`.
pub struct Load {
    total: Arc<AtomicU64>,
    scrapes: Arc<AtomicU64>,
    _pages: Pages,
}

impl Load {
    pub fn set(&self, total: u64) {
        self.total.store(total, Ordering::Relaxed);
    }

    /// Waits until so many more pages have been served.
    #[track_caller]
    pub fn wait_scrapes(&self, count: u64) {
        let goal = self.scrapes.load(Ordering::Relaxed) + count;
        super::wait::wait_until("scrapes", || self.scrapes.load(Ordering::Relaxed) >= goal);
    }
}

impl Scenario {
    pub fn serve_pages(&self, router: Router) -> Pages {
        self.serve_pages_on(PORT, router)
    }

    /// Counts them when it is called.
    pub fn ready_pods(&self) -> impl Fn() -> usize + Clone + use<> {
        let (kubelet, namespace) = (self.cluster.kubelet().clone(), self.namespace.clone());
        move || kubelet.running_pods(&namespace).iter().filter(|pod| is_ready(pod)).count()
    }

    pub fn serve_pages_on(&self, port: u16, router: Router) -> Pages {
        let (kubelet, namespace) = (self.cluster.kubelet().clone(), self.namespace.clone());
        Pages(self.cluster.api().runtime.spawn(async move {
            let (mut servers, mut served) = (JoinSet::new(), HashSet::new());
            loop {
                for address in
                    kubelet.running_pods(&namespace).iter().filter_map(|pod| pod.status.as_ref()?.pod_ip.clone())
                {
                    if served.insert(address.clone()) {
                        let listener = tokio::net::TcpListener::bind((address, port)).await.expect("listen as a pod");
                        servers.spawn(axum::serve(listener, router.clone()).into_future());
                    }
                }
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }))
    }

    pub fn serve_load(&self, total: u64) -> Load {
        let (total, scrapes) = (Arc::new(AtomicU64::new(total)), Arc::<AtomicU64>::default());
        let shared = (total.clone(), scrapes.clone(), self.ready_pods());
        let page = move || {
            let (total, scrapes, ready_pods) = &shared;
            scrapes.fetch_add(1, Ordering::Relaxed);
            let ready = ready_pods().max(1);
            std::future::ready(format!("inflight {}\n", total.load(Ordering::Relaxed) as f64 / ready as f64))
        };
        Load { _pages: self.serve_pages(Router::new().route("/metrics", get(page))), total, scrapes }
    }
}
