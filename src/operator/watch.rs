//! Feeds the cache from raw watch streams. A `Controller` would skip the version that holds an HPA's decision.

use std::collections::HashSet;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::ResourceExt;
use kube::core::DynamicObject;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, Event, watcher};

use super::store::key;
use super::world::Source;
use super::{Shared, worker};
use crate::api::POLICY_LABEL;
use crate::api::kind::Kind;

pub const KINDS: [Kind; 6] = [
    Kind::Policy,
    Kind::Target(crate::api::spec::TargetKind::Deployment),
    Kind::Target(crate::api::spec::TargetKind::StatefulSet),
    Kind::Autoscaler,
    Kind::Budget,
    Kind::ConfigMap,
];
/// A page is decoded whole, so its size sets the peak memory.
const PAGE_SIZE: u32 = 50;

/// Never ends. Failures are logged, and retried with a growing delay.
pub fn events(shared: &Shared, kind: Kind, namespace: &str, labels: &str) -> BoxStream<'static, Event<DynamicObject>> {
    let mut config = Config::default().page_size(PAGE_SIZE);
    config.label_selector = Some(labels.to_string()).filter(|labels| !labels.is_empty());
    let events = watcher(shared.cluster.objects(kind, namespace).api, config).default_backoff();
    let (namespace, errors) = (namespace.to_string(), shared.metrics.watch_errors.clone());
    let logged = events.filter_map(move |event| {
        if let Err(error) = &event {
            errors.inc();
            tracing::warn!(%kind, namespace, %error, "cannot watch");
        }
        std::future::ready(event.ok())
    });
    logged.boxed()
}

pub async fn run(shared: Arc<Shared>, kind: Kind, scope: String) {
    let mut events = events(&shared, kind, &scope, if kind == Kind::ConfigMap { POLICY_LABEL } else { "" });
    let (mut listed, mut synced) = (HashSet::new(), false);
    while let Some(event) = events.next().await {
        let mut world = shared.world();
        let mut update = |object: DynamicObject, source| {
            let (namespace, name) = (object.namespace(), object.name_any());
            if let Err(problem) = world.update(kind, object, source) {
                tracing::warn!(%kind, namespace, name, %problem, "cannot read an object");
            }
        };
        match event {
            Event::Init => listed.clear(),
            Event::InitApply(object) => {
                listed.insert(key(&object.namespace().unwrap_or_default(), &object.name_any()));
                update(object, Source::List);
            }
            Event::InitDone => {
                world.keep_only(kind, &scope, &std::mem::take(&mut listed));
                if !std::mem::replace(&mut synced, true) {
                    shared.mark_synced();
                    world.quota_news.notify_one();
                }
            }
            Event::Apply(object) => update(object, Source::Watch),
            Event::Delete(object) => world.remove(kind, &object.namespace().unwrap_or_default(), &object.name_any()),
        }
        // A plan from half a cache could double an HPA.
        if shared.is_synced() {
            world.assign_new().into_iter().for_each(|assignment| worker::start(&shared, assignment));
        }
    }
}
