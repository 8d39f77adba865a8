//! What the operator knows of the cluster. It does no I/O: each change gives the keys that it concerns.

mod changes;
mod concerns;
pub mod demands;
pub mod gates;
mod inbox;
mod indexes;
mod objects;
pub mod pods;
pub mod quota;
pub mod store;
#[cfg(test)]
mod tests;
pub mod view;
mod whole;

pub use self::inbox::Observations;
pub use self::whole::Cache;
