//! Other autoscalers' settings, as policies.

pub mod draft;
pub mod eas;
pub mod hpa;
pub mod order;
#[cfg(test)]
mod tests;
