//! Keeps long-lived tasks alive.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use tokio::task::JoinSet;

use super::counters::Counters;

const PAUSE_BEFORE_RESTART: Duration = Duration::from_secs(1);

/// Its tasks end when it is dropped.
pub struct Supervisor {
    tasks: JoinSet<()>,
    counters: Counters,
}

impl Supervisor {
    pub fn new(counters: Counters) -> Self {
        Self { tasks: JoinSet::new(), counters }
    }

    /// Calls `start` again whenever its task returns or panics.
    pub fn keep<Task>(&mut self, name: String, start: impl Fn() -> Task + Send + 'static)
    where
        Task: Future<Output = ()> + Send,
    {
        let counters = self.counters.clone();
        self.tasks.spawn(async move {
            loop {
                let _ = AssertUnwindSafe(start()).catch_unwind().await;
                counters.count_restart(&name);
                tokio::time::sleep(PAUSE_BEFORE_RESTART).await;
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use prometheus_client::metrics::counter::Counter;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_task_that_panics_or_ends_is_restarted_and_counted() {
        let (counters, starts) = (Counters::default(), Counter::<u64>::default());
        let (mut supervisor, counted) = (Supervisor::new(counters.clone()), starts.clone());
        supervisor.keep("watch".into(), move || {
            let earlier = counted.inc();
            async move {
                match earlier {
                    0 => panic!("on purpose"),
                    1 => {}
                    _ => std::future::pending().await,
                }
            }
        });
        tokio::time::sleep(Duration::from_secs(60)).await;
        assert_eq!((starts.get(), counters.restarts.get()), (3, 2));
    }
}
