//! One kind in one scope, as a raw stream: a `Controller` would skip the version that holds an HPA's decision.

use std::collections::HashSet;
use std::sync::Arc;

use futures::StreamExt;
use kube::ResourceExt;
use kube::core::DynamicObject;
use kube::runtime::watcher::{Config, Event, watcher};

use super::trouble::Trouble;
use crate::api::POLICY_LABEL;
use crate::api::kind::Kind;
use crate::operator::cache::store::{Gone, Source, key};
use crate::operator::cluster::WATCH_SECONDS;
use crate::operator::context::Context;

/// A page is decoded whole, so its size sets the peak memory.
const PAGE_SIZE: u32 = 50;

fn key_of(object: &DynamicObject) -> String {
    key(&object.namespace().unwrap_or_default(), &object.name_any())
}

pub async fn run(context: Arc<Context>, kind: Kind, scope: String) {
    let mut config = Config::default().page_size(PAGE_SIZE).timeout(WATCH_SECONDS);
    config.label_selector = (kind == Kind::ConfigMap).then(|| POLICY_LABEL.into());
    let mut events = watcher(context.cluster.objects(kind, &scope).api, config).boxed();
    let (mut listed, mut trouble) = (HashSet::new(), Trouble::new(&context, kind, &scope));
    loop {
        match tokio::time::timeout(trouble.probation(), events.next()).await {
            Ok(None) => return,
            Ok(Some(Err(error))) => {
                trouble.fail(&error.into()).await;
                continue;
            }
            // It comes before each try to list.
            Ok(Some(Ok(Event::Init))) => {
                listed.clear();
                continue;
            }
            Ok(Some(Ok(Event::InitApply(object)))) => {
                listed.insert(key_of(&object));
                context.absorb(kind, object, Source::List);
            }
            Ok(Some(Ok(Event::InitDone))) => {
                let gone = Gone::Unlisted { scope: &scope, listed: &std::mem::take(&mut listed) };
                context.queue.add(context.cache().remove(kind, gone));
                trouble.note_listed();
            }
            Ok(Some(Ok(Event::Apply(object)))) => context.absorb(kind, object, Source::Watch),
            Ok(Some(Ok(Event::Delete(object)))) => {
                context.queue.add(context.cache().remove(kind, Gone::One(&key_of(&object))));
            }
            Err(_quiet) => {}
        }
        trouble.succeed();
    }
}
