//! Every request to the API server but watches. Each has a deadline, and none is retried here.

use std::future::Future;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use kube::api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, Client};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::RwLock;
use tokio::time::Instant;

use crate::api::MANAGER;
use crate::api::kind::Kind;
use crate::signals::root_cause;

pub const DEADLINE: Duration = Duration::from_secs(5);
const PAGE_SIZE: u32 = 500;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct RequestError {
    /// The HTTP status, if the server answered.
    pub code: Option<u16>,
    pub message: String,
}

impl RequestError {
    pub fn other(message: impl ToString) -> Self {
        Self { code: None, message: message.to_string() }
    }

    /// What we knew was out of date. A fresh look mends it.
    pub fn is_stale(&self) -> bool {
        matches!(self.code, Some(404 | 409))
    }
}

impl From<kube::Error> for RequestError {
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self { code: Some(status.code), message: status.message };
        }
        Self::other(root_cause(&error))
    }
}

pub type Reply<T = DynamicObject> = Result<T, RequestError>;

/// One kind of object in one namespace, or in all if that is empty.
pub struct Objects {
    pub api: Api<DynamicObject>,
    permit: Permit,
}

/// Whether this process may write. The check comes with each write, so even a process that was frozen cannot
/// write after its term.
#[derive(Clone, Default)]
pub struct Permit {
    /// None for no limit.
    until: Arc<Mutex<Option<Instant>>>,
    in_flight: Arc<RwLock<()>>,
}

impl Permit {
    pub fn allow_until(&self, time: Instant) {
        *self.until.lock().unwrap_or_else(PoisonError::into_inner) = Some(time);
    }

    /// Refuses new writes, and waits for those that have begun.
    pub async fn withdraw(&self) {
        self.allow_until(Instant::now());
        drop(self.in_flight.write().await);
    }

    async fn write<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Reply<T> {
        let _in_flight = self.in_flight.read().await;
        if self.until.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(|until| until <= Instant::now()) {
            return Err(RequestError::other("this replica does not lead"));
        }
        timed(request).await
    }
}

#[derive(Clone)]
pub struct Cluster {
    client: Client,
    permit: Permit,
}

impl Cluster {
    pub fn connect(mut config: kube::Config) -> Result<Self, RequestError> {
        // Its retries can take minutes. Ours start from a fresh plan.
        config.default_retry = false;
        Ok(Self { client: Client::try_from(config)?, permit: Permit::default() })
    }

    pub fn with_permit(&self, permit: Permit) -> Self {
        Self { client: self.client.clone(), permit }
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub fn objects(&self, kind: Kind, namespace: &str) -> Objects {
        let api = match namespace {
            "" => Api::all_with(self.client.clone(), &kind.resource()),
            _ => Api::namespaced_with(self.client.clone(), namespace, &kind.resource()),
        };
        Objects { api, permit: self.permit.clone() }
    }
}

async fn timed<T>(request: impl Future<Output = kube::Result<T>>) -> Reply<T> {
    let reply = tokio::time::timeout(DEADLINE, Box::pin(request)).await;
    Ok(reply.map_err(|_| RequestError::other(format!("no answer in {} s", DEADLINE.as_secs())))??)
}

/// The items and the `continue` token of a list.
#[derive(serde::Deserialize)]
struct Page<T> {
    items: Option<Vec<T>>,
    metadata: kube::core::ListMeta,
}

impl Objects {
    pub async fn get(&self, name: &str) -> Reply<Option<DynamicObject>> {
        match timed(self.api.get(name)).await {
            Err(RequestError { code: Some(404), .. }) => Ok(None),
            reply => reply.map(Some),
        }
    }

    pub async fn can_list(&self) -> Reply<()> {
        timed(self.api.list(&ListParams::default().limit(1))).await.map(drop)
    }

    /// Calls `each` with every object that `filter` selects, a page at a time.
    pub async fn for_each<T: DeserializeOwned>(&self, filter: ListParams, mut each: impl FnMut(T)) -> Reply<()> {
        let (mut params, client) = (filter.limit(PAGE_SIZE), self.api.clone().into_client());
        loop {
            let request =
                kube::core::Request::new(self.api.resource_url()).list(&params).map_err(RequestError::other)?;
            let page: Page<T> = timed(client.request(request)).await?;
            page.items.into_iter().flatten().for_each(&mut each);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    pub async fn create(&self, manifest: Value) -> Reply {
        let object: DynamicObject = serde_json::from_value(manifest).map_err(RequestError::other)?;
        self.permit
            .write(self.api.create(&PostParams { field_manager: Some(MANAGER.into()), dry_run: false }, &object))
            .await
    }

    /// `path` is a name, or `name/subresource`.
    pub async fn patch(&self, path: &str, patch: Patch<&Value>) -> Reply {
        let params = PatchParams {
            field_manager: Some(MANAGER.into()),
            force: matches!(patch, Patch::Apply(_)),
            ..PatchParams::default()
        };
        match path.split_once('/') {
            Some((name, subresource)) => {
                self.permit.write(self.api.patch_subresource(subresource, name, &params, &patch)).await
            }
            None => self.permit.write(self.api.patch(path, &params, &patch)).await,
        }
    }

    pub async fn delete(&self, name: &str, uid: &str) -> Reply<()> {
        let preconditions = Preconditions { uid: Some(uid.into()), resource_version: None };
        match self.permit.write(self.api.delete(name, &DeleteParams::default().preconditions(preconditions))).await {
            Err(RequestError { code: Some(404), .. }) => Ok(()),
            reply => reply.map(drop),
        }
    }
}
