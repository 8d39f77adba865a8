//! How much YAML is read, and what a user is told of a file that has more.

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, Error, Options};

pub const MOST_BYTES: u64 = 32 << 20;
const MOST_DEPTH: usize = 64;
const MOST_NODES: usize = 2_000_000;
const MOST_DOCUMENTS: usize = 100_000;
const MOST_ALIASES: usize = 50_000;
const MOST_REPEATED: usize = 100_000;

pub fn options() -> Options {
    serde_saphyr::options! {
        with_snippet: false,
        // Charts repeat keys, and kubectl takes the last.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MOST_REPEATED },
        budget: serde_saphyr::budget! {
            max_depth: MOST_DEPTH,
            max_nodes: MOST_NODES,
            max_events: 3 * MOST_NODES,
            max_documents: MOST_DOCUMENTS,
            max_aliases: MOST_ALIASES,
            max_anchors: MOST_ALIASES,
            max_merge_keys: MOST_ALIASES,
            max_total_scalar_bytes: MOST_BYTES as usize,
            // One anchor that is used often is harmless.
            enforce_alias_anchor_ratio: false,
        },
    }
}

pub fn explain(error: &Error) -> String {
    let too_deep = || format!("nested deeper than the limit of {MOST_DEPTH} levels");
    let too_repetitive = || format!("aliases repeat more than the limit of {MOST_REPEATED} values");
    match error {
        Error::AliasError { error, .. } => explain(error),
        Error::AliasReplayLimitExceeded { .. } => too_repetitive(),
        Error::AliasReplayStackDepthExceeded { .. } => too_deep(),
        Error::Budget { breach, .. } => match breach {
            BudgetBreach::Depth { .. } => too_deep(),
            BudgetBreach::Documents { .. } => format!("holds more than the limit of {MOST_DOCUMENTS} documents"),
            BudgetBreach::Aliases { .. } | BudgetBreach::Anchors { .. } | BudgetBreach::MergeKeys { .. } => {
                format!("holds more than the limit of {MOST_ALIASES} anchors or aliases")
            }
            BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. } => {
                format!("larger than the limit of {} MiB once its aliases are expanded", MOST_BYTES >> 20)
            }
            BudgetBreach::RecordedAnchorEvents { .. } => too_repetitive(),
            _ => format!("holds more than the limit of {MOST_NODES} keys and values"),
        },
        // The scanner looks ahead through brackets, and so meets its own limit before ours.
        other if other.to_string().contains("recursion limit") => too_deep(),
        other => other.to_string(),
    }
}
