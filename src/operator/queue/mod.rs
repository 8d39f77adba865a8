//! The one work queue. News only names a key; the key's turn then reads all that it needs from the cache.
//!
//! It is kube-runtime's scheduler. Its `Controller` serves one kind, and keeps whole objects.

mod runner;
#[cfg(test)]
mod tests;

use std::time::Duration;

use kube::runtime::scheduler::ScheduleRequest;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::Instant;

pub use self::runner::Runner;
use self::turn::Key;

pub mod turn;

#[derive(Clone)]
pub struct Queue(UnboundedSender<ScheduleRequest<Key>>);

impl Queue {
    pub fn new() -> (Self, Runner) {
        let (sender, requests) = unbounded_channel();
        (Self(sender.clone()), Runner::new(sender, requests))
    }

    pub fn add(&self, keys: impl IntoIterator<Item = Key>) {
        keys.into_iter().for_each(|key| self.add_after(key, Duration::ZERO));
    }

    /// Of several requests for one key, the earliest counts.
    pub fn add_after(&self, key: Key, delay: Duration) {
        let _ = self.0.send(ScheduleRequest { message: key, run_at: Instant::now() + delay });
    }
}
