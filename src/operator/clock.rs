//! The time of day. Tests tie it to tokio's clock, so that hours pass in an instant.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

/// The default is the system's.
#[derive(Clone, Copy, Default)]
pub struct Clock {
    origin: Option<(Timestamp, Instant)>,
}

impl Clock {
    #[cfg(test)]
    pub fn starting_at(time: Timestamp) -> Self {
        Self { origin: Some((time, Instant::now())) }
    }

    pub fn now(&self) -> Timestamp {
        match self.origin {
            Some((time, instant)) => time.checked_add(instant.elapsed()).unwrap_or(Timestamp::MAX),
            None => Timestamp::now(),
        }
    }

    /// Zero for a time that has passed.
    pub fn until(&self, time: Timestamp) -> Duration {
        Duration::try_from(time.duration_since(self.now())).unwrap_or_default()
    }
}
