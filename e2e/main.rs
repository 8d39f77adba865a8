//! End-to-end tests on a real Kubernetes control plane. See `docs/testing.md`.

mod control_plane;
mod fixtures;
mod harness;
