//! The delay before trying again.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn fail(&mut self) -> Duration {
        self.failures = self.failures.saturating_add(1);
        FIRST.saturating_mul(2_u32.saturating_pow(self.failures - 1)).min(LONGEST)
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }
}
