//! What a watch does when it fails.

use crate::api::kind::Kind;
use crate::operator::backoff::Backoff;
use crate::operator::cluster::RequestError;
use crate::operator::context::Context;

/// With the back-off, about 6 s. One lost connection must not show in a policy's status.
const PATIENT_TRIES: u32 = 6;
/// The server no longer has the version that we go on from. That is routine, and a new list mends it.
pub const EXPIRED: Option<u16> = Some(410);

pub fn has_lasted(error: &RequestError, failures_before: u32) -> bool {
    matches!(error.code, Some(403 | 404)) || failures_before >= PATIENT_TRIES
}

pub async fn back_off(context: &Context, kind: Kind, scope: &str, error: &RequestError, backoff: &mut Backoff) {
    if error.code != EXPIRED {
        context.counters.watch_errors.inc();
        tracing::warn!(%kind, namespace = scope, %error, "cannot watch");
    }
    tokio::time::sleep(backoff.fail(error)).await;
}
