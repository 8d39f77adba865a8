//! Counts of the operator's own work.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;

/// Clones count together.
#[derive(Clone)]
pub struct Counters {
    pub reconciles: Counter,
    pub reconcile_errors: Counter,
    pub reconcile_seconds: Histogram,
    pub watch_errors: Counter,
    pub restarts: Counter,
}

impl Default for Counters {
    fn default() -> Self {
        Self {
            reconciles: Counter::default(),
            reconcile_errors: Counter::default(),
            reconcile_seconds: Histogram::new([0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0]),
            watch_errors: Counter::default(),
            restarts: Counter::default(),
        }
    }
}

impl Counters {
    pub fn count_restart(&self, task: &str) {
        self.restarts.inc();
        tracing::error!(task, "a task died, and starts again");
    }
}
