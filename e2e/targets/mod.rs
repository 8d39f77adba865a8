//! Targets that other projects' controllers look after. Those controllers do not run: stand-ins do what they would.

mod absent;
mod data_plane;
mod gateways;
mod keda;
mod offline;
mod others;
mod replicator;
mod rollouts;
mod snippets;
mod tenants;
