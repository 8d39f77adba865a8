//! End-to-end tests on a real Kubernetes control plane. See `docs/testing.md`.

mod adoption;
mod balance;
mod bench;
mod check;
mod children;
mod control_plane;
mod demo;
mod explain;
mod fixtures;
mod gateways;
mod harness;
mod health;
mod history;
mod invalid;
mod offline;
mod overrides;
mod owners;
mod prometheus;
mod scaling;
mod scraping;
mod shared_quota;
mod shedding;
mod support;
mod traffic;
mod trail;
mod zero;
