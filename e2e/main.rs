//! End-to-end tests on a real Kubernetes control plane. See `docs/testing.md`.

mod bench;
mod children;
mod control_plane;
mod explain;
mod fixtures;
mod harness;
mod history;
mod invalid;
mod offline;
mod scaling;
mod shedding;
mod support;
mod traffic;
mod trail;
