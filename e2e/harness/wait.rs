//! Waiting on conditions.

use std::thread;
use std::time::{Duration, Instant};

const DEADLINE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(100);

/// Polls until `check` gives a value. Panics at the deadline.
#[track_caller]
pub fn wait<T>(description: &str, mut check: impl FnMut() -> Option<T>) -> T {
    wait_ok(description, || check().ok_or_else(String::new))
}

#[track_caller]
pub fn wait_until(description: &str, mut check: impl FnMut() -> bool) {
    wait(description, || check().then_some(()));
}

/// Like [`wait`], and a time-out shows the last error.
#[track_caller]
pub fn wait_ok<T>(description: &str, mut check: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match check() {
            Ok(value) => return value,
            Err(last) if start.elapsed() > DEADLINE => panic!("waited {DEADLINE:?} for: {description}\n{last}"),
            Err(_) => thread::sleep(POLL),
        }
    }
}
