//! The delay before trying again.

use std::time::Duration;

use super::cluster::RequestError;

const FIRST: Duration = Duration::from_millis(100);
/// A server that was down is noticed this soon after its return.
const LONGEST_IN_AN_OUTAGE: Duration = Duration::from_secs(4);
/// A refusal lasts until a person acts.
const LONGEST_WHEN_REFUSED: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn fail(&mut self, error: &RequestError) -> Duration {
        let longest = if error.is_outage() { LONGEST_IN_AN_OUTAGE } else { LONGEST_WHEN_REFUSED };
        let delay = FIRST.saturating_mul(2_u32.saturating_pow(self.failures)).min(longest);
        self.failures = self.failures.saturating_add(1);
        delay.max(error.retry_after)
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delays(error: &RequestError) -> Vec<u128> {
        let mut backoff = Backoff::default();
        (0..100).map(|_| backoff.fail(error).as_millis()).collect()
    }

    #[test]
    fn delays_double_up_to_a_limit_that_is_lower_in_an_outage() {
        let (outage, refusal) = (delays(&RequestError::other("down")), delays(&RequestError::new(403, "no")));
        assert_eq!(outage[..3], [100, 200, 400]);
        assert_eq!([outage[99], refusal[99]], [4_000, 30_000]);
    }

    #[test]
    fn no_delay_is_shorter_than_the_server_asks() {
        let busy = RequestError { retry_after: Duration::from_secs(7), ..RequestError::new(429, "busy") };
        assert_eq!(delays(&busy), [7_000; 100]);
    }
}
