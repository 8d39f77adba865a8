//! Feeds the cache.

pub mod objects;
pub mod pods;
mod trouble;
