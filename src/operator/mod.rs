//! The operator: watches feed one cache, and each policy has a worker that reconciles from it.

pub mod accepted;
mod apply;
mod backoff;
pub mod cluster;
mod endpoints;
mod enforcer;
mod events;
mod finalizer;
mod journal;
mod lease;
mod ledger;
mod metrics;
pub mod pods;
mod prune;
mod quota_status;
mod records;
mod sharing;
mod store;
mod watch;
mod worker;
mod world;

use std::io::Error;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::OptionFuture;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use self::cluster::{Cluster, Permit};
use self::lease::Election;
use self::metrics::Metrics;
pub use self::prune::Retention;
use self::world::World;
use crate::api::kind::Kind;
use crate::signals::{self, Signals};

const CONCURRENT_RECONCILES: usize = 8;
/// If writes or the Lease take longer at shutdown, the Lease is left to expire.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(3);

pub struct Settings {
    /// Empty for all.
    pub namespaces: Vec<String>,
    pub retention: Retention,
    pub signals: signals::Settings,
    pub shares_quotas: bool,
    /// Where the Lease is. None to act without an election.
    pub lease_namespace: Option<String>,
    pub listen: Option<SocketAddr>,
}

struct Shared {
    cluster: Cluster,
    signals: Arc<Signals>,
    world: Mutex<World>,
    turns: Semaphore,
    metrics: Metrics,
    leads: AtomicBool,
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

/// Runs until SIGTERM or SIGINT, or until the Lease is lost. It may die at any moment: every write is safe to repeat.
pub async fn run(cluster: Cluster, settings: Settings) -> std::io::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut scopes = if settings.namespaces.is_empty() { vec![String::new()] } else { settings.namespaces.clone() };
    scopes.sort();
    scopes.dedup();
    let (mut world, permit) = (World::default(), Permit::default());
    world.ledger.scope = settings.namespaces;
    let shared = Arc::new(Shared {
        cluster: cluster.with_permit(permit.clone()),
        signals: Signals::start(settings.signals, cluster.client())?,
        world: Mutex::new(world),
        turns: Semaphore::new(CONCURRENT_RECONCILES),
        metrics: Metrics::default(),
        leads: AtomicBool::new(false),
        unsynced_watches: AtomicUsize::new(scopes.len() * watch::KINDS.len() + usize::from(settings.shares_quotas)),
    });
    let mut tasks = JoinSet::new();
    if let Some(address) = settings.listen {
        let listener = tokio::net::TcpListener::bind(address)
            .await
            .map_err(|error| Error::other(format!("--listen {address}: {error}")))?;
        tracing::info!(address = %listener.local_addr()?, "listening");
        tasks.spawn(endpoints::serve(listener, shared.clone()));
    }

    let mut election = settings.lease_namespace.map(|namespace| Election::new(&cluster, &namespace, permit.clone()));
    let lead = async {
        if let Some(election) = &mut election {
            election.campaign().await;
            tracing::info!("leading");
        }
        // A follower watches nothing, so it costs nothing, and a new leader starts from a fresh list.
        shared.leads.store(true, Ordering::SeqCst);
        if settings.shares_quotas {
            tasks.spawn(watch::run(shared.clone(), Kind::SharedQuota, String::new()));
            tasks.spawn(quota_status::run(shared.clone()));
        }
        for scope in scopes {
            watch::KINDS.into_iter().for_each(|kind| _ = tasks.spawn(watch::run(shared.clone(), kind, scope.clone())));
            tasks.spawn(prune::run(shared.clone(), scope, settings.retention));
        }
        tokio::select! {
            Some(()) = OptionFuture::from(election.as_mut().map(Election::hold)) => Error::other("the lease was lost, so another replica may lead"),
            _ = tasks.join_next() => Error::other("a watch ended"),
        }
    };
    tokio::select! {
        failure = lead => return Err(failure),
        _ = terminate.recv() => {}
        interrupted = tokio::signal::ctrl_c() => interrupted?,
    }
    let hand_over = async {
        permit.withdraw().await;
        OptionFuture::from(election.as_ref().map(Election::resign)).await
    };
    if !matches!(tokio::time::timeout(HANDOVER_PATIENCE, hand_over).await, Ok(None | Some(Ok(_)))) {
        tracing::warn!("stopping without a handover");
    }
    Ok(())
}
