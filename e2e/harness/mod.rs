//! A real control plane with simulated nodes and metrics, behind a blocking API. Tests start from [`Scenario`].

pub mod api;
pub mod audit;
pub mod cluster;
mod components;
pub mod credentials;
pub mod decisions;
pub mod extensions;
pub mod fleet;
pub mod gateway;
pub mod holders;
pub mod install;
pub mod kubelet;
mod metrics;
mod nodes;
pub mod operator;
pub mod pages;
pub mod postgres;
pub mod process;
pub mod proxy;
pub mod replicas;
pub mod scenario;
mod selector;
pub mod service;
pub mod tools;
pub mod traefik;
pub mod wait;

pub use api::Kind;
pub use cluster::{Cluster, ClusterOptions};
pub use scenario::Scenario;

/// The folder that holds `Cargo.toml`.
pub fn crate_root() -> &'static std::path::Path {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
}
