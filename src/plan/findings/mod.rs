//! Findings that change nothing: about a policy and its target, or about a gateway that has no policy.

pub mod features;
pub mod metrics;
pub mod neighbours;
pub mod placement;
pub mod review;
pub mod state;
pub mod unmanaged;
pub mod validity;
