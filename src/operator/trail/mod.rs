//! The audit trail's I/O: records are written, read back after a restart, and pruned.

mod journal;
pub mod prune;
mod records;
mod recovery;

pub use self::journal::Journal;
