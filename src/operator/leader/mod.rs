//! Leader election on a Lease.
//!
//! Written by hand because the crates for it go on leading when renewals fail. Only local clocks are compared.

use std::time::Duration;

use jiff::Timestamp;
use kube::api::Patch;
use kube::core::DynamicObject;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use crate::api::kind::Kind;
use crate::operator::cluster::{Cluster, DEADLINE, Objects, Permit, Reply};

const NAME: &str = "gatescale";
/// How long a follower waits for a renewal.
const LEASE: Duration = Duration::from_secs(15);
/// How long a renewal lets the leader start writes. The last one has ended before a follower may take over.
const TERM: Duration = LEASE.saturating_sub(DEADLINE).saturating_sub(Duration::from_secs(1));
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct Election {
    leases: Objects,
    identity: String,
    permit: Permit,
    term_ends: Instant,
}

fn holder(lease: &DynamicObject) -> &str {
    lease.data["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

/// The host name of the one that leads, and when it last said so. None if there is no Lease.
pub async fn current(cluster: &Cluster, namespace: &str) -> Reply<Option<(String, Option<Timestamp>)>> {
    let read = |lease: DynamicObject| {
        let renewed = lease.data["spec"]["renewTime"].as_str().and_then(|time| time.parse().ok());
        (holder(&lease).split('_').next().unwrap_or_default().into(), renewed)
    };
    Ok(cluster.objects(Kind::Lease, namespace).get(NAME).await?.map(read))
}

fn now() -> String {
    format!("{:.6}", Timestamp::now())
}

impl Election {
    /// Writes through `permit` are refused until this leads.
    pub fn new(cluster: &Cluster, namespace: &str, permit: Permit) -> Self {
        permit.allow_until(Instant::now());
        // A container that restarts has the same host name, and must not take the old process's lease for its own.
        let identity =
            format!("{}_{:x}", std::env::var("HOSTNAME").unwrap_or_default(), Timestamp::now().as_nanosecond());
        Self { leases: cluster.objects(Kind::Lease, namespace), identity, permit, term_ends: Instant::now() }
    }

    /// Returns once this process leads.
    pub async fn campaign(&mut self) {
        let mut last_change = None;
        loop {
            let asked = Instant::now();
            match self.try_to_take(&mut last_change).await {
                Ok(true) => return self.begin_term(asked),
                Err(error) if error.code != Some(409) => tracing::warn!(%error, "cannot stand for election"),
                _ => {}
            }
            sleep(LOOK_EVERY).await;
        }
    }

    async fn try_to_take(&self, last_change: &mut Option<(Option<String>, Instant)>) -> Reply<bool> {
        let claim = |transitions: i64| json!({"holderIdentity": self.identity, "leaseDurationSeconds": LEASE.as_secs(), "acquireTime": now(), "renewTime": now(), "leaseTransitions": transitions});
        let Some(lease) = self.leases.get(NAME).await? else {
            // A leader whose Lease was deleted writes until its term ends.
            if last_change.as_ref().is_some_and(|(_, seen)| seen.elapsed() < LEASE) {
                return Ok(false);
            }
            let manifest = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": NAME}, "spec": claim(0)});
            return self.leases.create(manifest).await.map(|_| true);
        };
        last_change.take_if(|(version, _)| *version != lease.metadata.resource_version);
        let (_, seen) = last_change.get_or_insert((lease.metadata.resource_version.clone(), Instant::now()));
        if !["", &self.identity].contains(&holder(&lease)) && seen.elapsed() < LEASE {
            return Ok(false);
        }
        let transitions = lease.data["spec"]["leaseTransitions"].as_i64().unwrap_or_default();
        self.write(&lease, claim(transitions.saturating_add(1))).await.map(|()| true)
    }

    fn begin_term(&mut self, asked: Instant) {
        self.term_ends = asked + TERM;
        self.permit.allow_until(self.term_ends);
    }

    /// Renews the Lease, and returns once it is lost.
    pub async fn hold(&mut self) {
        loop {
            let term_ends = self.term_ends;
            let renewal = async {
                sleep(RENEW_EVERY).await;
                (Instant::now(), self.update_own(json!({"renewTime": now()})).await)
            };
            tokio::select! {
                biased;
                () = sleep_until(term_ends) => return,
                (asked, result) = renewal => match result {
                    Ok(true) => self.begin_term(asked),
                    Ok(false) => return,
                    Err(error) => tracing::warn!(%error, "cannot renew the lease"),
                },
            }
        }
    }

    /// Lets a follower take over at once.
    pub async fn resign(&self) -> Reply<bool> {
        self.update_own(json!({"holderIdentity": null})).await
    }

    /// False if the Lease is no longer ours.
    async fn update_own(&self, spec: Value) -> Reply<bool> {
        match self.leases.get(NAME).await?.filter(|lease| holder(lease) == self.identity) {
            Some(lease) => self.write(&lease, spec).await.map(|()| true),
            None => Ok(false),
        }
    }

    async fn write(&self, seen: &DynamicObject, spec: Value) -> Reply<()> {
        let patch = json!({"metadata": {"resourceVersion": seen.metadata.resource_version}, "spec": spec});
        self.leases.patch(NAME, Patch::Merge(&patch)).await.map(drop)
    }
}
