//! Other autoscalers' settings, as policies.

mod common;
pub mod draft;
pub mod eas;
pub mod hpa;
pub mod keda;
pub mod order;
#[cfg(test)]
mod tests;
