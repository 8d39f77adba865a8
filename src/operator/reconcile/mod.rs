//! A policy's turn: observe, plan, apply, report. It never sleeps: to wait, it asks to be queued again.

mod apply;
mod events;
mod finalizer;
mod front;
mod inputs;
mod kinds;
mod leftovers;
mod notes;
mod observe;
mod pass;
mod planning;
mod report;
mod requests;
mod specs;
mod state;
mod strays;
mod writes;
mod zones;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::time::Instant;

use self::pass::{Pass, Pause, Services};
use self::state::State;
use super::cluster::Reply;
use super::context::{Context, lock};
use super::holders::ports::Ports;
use super::queue::turn::{RESYNC, Turn};
use super::quotas::Quotas;
use crate::api::live::AllLive;
use crate::api::policy_object::PolicyObject;
use crate::audit::report::Usage;
use crate::signals::Signals;

/// A stage that has to wait ends the pass, and the next one starts from the top.
async fn reconcile(pass: &mut Pass<'_>) -> Result<Reply<()>, Pause> {
    let seen = observe::observe(pass).await?;
    let mut plan = planning::plan(pass, &seen);
    let applied = apply::apply(pass, &seen, plan.as_mut()).await?;
    Ok(report::report(pass, &seen, plan.as_ref(), applied).await)
}

pub struct Reconciler {
    services: Services,
    /// By policy.
    slots: Mutex<HashMap<Box<str>, Slot>>,
}

#[derive(Default)]
struct Slot {
    /// A turn takes it out, so one that panics leaves nothing half done: the next starts as after a restart.
    state: Option<Box<State>>,
    usage: Usage,
}

impl Reconciler {
    pub fn new(context: Arc<Context>, quotas: Arc<Quotas>, signals: Arc<Signals>) -> Self {
        Self { services: Services { context, quotas, signals, ports: Ports::default() }, slots: Mutex::default() }
    }

    pub async fn turn(&self, key: &str, failures: u32) -> Turn {
        let (context, began) = (&self.services.context, Instant::now());
        let object = context.cache().objects.policies.by_key(key).cloned();
        let Some(object) = object else {
            lock(&self.slots).remove(key);
            self.services.quotas.forget(key);
            return Box::pin(leftovers::clear(context, key)).await.map_or_else(Turn::failed, |()| Turn::Last);
        };
        let mut state = self.take_state(key, &object);
        let mut pass = Pass::begin(&self.services, key, object, &mut state, failures);
        // Boxed, so that a turn of another kind does not hold a reconcile's worth of memory.
        let result = Box::pin(reconcile(&mut pass)).await;
        let (wake, usage) = pass.end();
        if let Some(slot) = lock(&self.slots).get_mut(key) {
            slot.state = Some(state);
            usage.into_iter().for_each(|usage| slot.usage = usage);
        }

        context.counters.reconciles.inc();
        context.counters.reconcile_seconds.observe(began.elapsed().as_secs_f64());
        let wait = wake.map_or(RESYNC, |wake| context.clock.until(wake));
        match result {
            Ok(Ok(())) | Err(Pause::Waiting) => Turn::Again(wait),
            Ok(Err(error)) | Err(Pause::Failed(error)) => {
                if error.is_worth_reporting(failures) {
                    let (namespace, policy) = key.split_once('/').unwrap_or_default();
                    context.counters.reconcile_errors.inc();
                    tracing::warn!(namespace, policy, %error, "will try again");
                }
                Turn::Failed(error, wait)
            }
        }
    }

    /// A policy that is made again under the same name is another one.
    fn take_state(&self, key: &str, object: &PolicyObject) -> Box<State> {
        let left = lock(&self.slots).entry(key.into()).or_default().state.take();
        left.filter(|state| state.uid == object.meta.uid).unwrap_or_else(|| Box::new(State::new(object)))
    }

    pub fn live(&self, key: Option<&str>) -> AllLive {
        let slots = lock(&self.slots);
        let wanted = slots.iter().filter(|(own, _)| key.is_none_or(|key| key == &***own));
        wanted.filter_map(|(key, slot)| Some((key.to_string(), slot.usage.live.as_deref()?.clone()))).collect()
    }

    pub fn usage(&self, key: &str) -> Usage {
        lock(&self.slots).get(key).map(|slot| slot.usage.clone()).unwrap_or_default()
    }
}
