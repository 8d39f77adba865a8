//! The audit trail's I/O: records and notes are written, read back after a restart, and pruned.

mod journal;
mod notes;
pub mod prune;
mod records;
mod recovery;

pub use self::journal::Journal;
pub use self::notes::Notebook;
