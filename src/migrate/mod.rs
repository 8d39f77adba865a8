//! Other autoscalers' settings, as policies.

mod common;
pub mod draft;
pub mod eas;
pub mod hpa;
pub mod keda;
pub mod order;
#[cfg(test)]
mod tests;

use serde_json::Value;

use self::draft::{Draft, Target};

pub fn recognizes(input: &Value) -> bool {
    hpa::recognizes(input) || keda::recognizes(input) || eas::recognizes(input)
}

pub fn convert(input: Value, target: Option<&Target>, servers: &mut keda::Servers) -> Draft {
    match input {
        _ if hpa::recognizes(&input) => hpa::convert(input, target),
        _ if keda::recognizes(&input) => keda::convert(input, target, servers),
        _ => eas::convert(input, target),
    }
}
