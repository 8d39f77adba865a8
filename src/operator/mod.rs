//! The operator: watches feed one cache, and each policy has a worker that reconciles from it.

pub mod accepted;
mod apply;
mod backoff;
pub mod cluster;
mod enforcer;
mod events;
mod finalizer;
mod journal;
mod ledger;
pub mod pods;
mod prune;
mod quota_status;
mod records;
mod report;
mod sharing;
mod store;
mod watch;
mod worker;
mod world;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use self::cluster::Cluster;
pub use self::prune::Retention;
use self::world::World;
use crate::api::kind::Kind;
use crate::signals::{self, Signals};

const CONCURRENT_RECONCILES: usize = 8;

pub struct Settings {
    /// Empty for all.
    pub namespaces: Vec<String>,
    pub retention: Retention,
    pub signals: signals::Settings,
    pub shares_quotas: bool,
}

struct Shared {
    cluster: Cluster,
    signals: Arc<Signals>,
    world: Mutex<World>,
    turns: Semaphore,
    unsynced_watches: AtomicUsize,
}

impl Shared {
    fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn mark_synced(&self) {
        if self.unsynced_watches.fetch_sub(1, Ordering::SeqCst) == 1 {
            tracing::info!("watching");
        }
    }

    fn is_synced(&self) -> bool {
        self.unsynced_watches.load(Ordering::SeqCst) == 0
    }
}

/// A task that ends with its owner.
struct Task(tokio::task::JoinHandle<()>);

impl Task {
    fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Runs until SIGTERM or SIGINT. It may stop at any moment: every write is safe to repeat.
pub async fn run(cluster: Cluster, settings: Settings) -> std::io::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut world = World::default();
    world.ledger.scope = settings.namespaces.clone();
    let mut scopes = if settings.namespaces.is_empty() { vec![String::new()] } else { settings.namespaces };
    scopes.sort();
    scopes.dedup();
    let shared = Arc::new(Shared {
        signals: Signals::start(settings.signals, cluster.client())?,
        cluster,
        world: Mutex::new(world),
        turns: Semaphore::new(CONCURRENT_RECONCILES),
        unsynced_watches: AtomicUsize::new(scopes.len() * watch::KINDS.len() + usize::from(settings.shares_quotas)),
    });
    let mut tasks = JoinSet::new();
    if settings.shares_quotas {
        tasks.spawn(watch::run(shared.clone(), Kind::SharedQuota, String::new()));
        tasks.spawn(quota_status::run(shared.clone()));
    }
    for scope in scopes {
        for kind in watch::KINDS {
            tasks.spawn(watch::run(shared.clone(), kind, scope.clone()));
        }
        tasks.spawn(prune::run(shared.clone(), scope, settings.retention));
    }
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        interrupted = tokio::signal::ctrl_c() => interrupted,
        _ = tasks.join_next() => Err(std::io::Error::other("a watch ended")),
    }
}
