//! End-to-end tests on a real Kubernetes control plane. See `docs/testing.md`.

mod children;
mod control_plane;
mod demo;
mod fixtures;
mod harness;
mod invalid;
mod offline;
mod scaling;
mod support;
