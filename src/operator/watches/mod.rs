//! Feeds the cache.

pub mod holders;
pub mod objects;
pub mod optional;
pub mod pods;
mod trouble;
