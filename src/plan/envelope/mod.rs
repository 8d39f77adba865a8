//! The floor, the ceiling and the holds, and how they move.

pub mod ascent;
mod descent;
pub mod pace;

pub use self::descent::{Descent, ENVELOPE_ANNOTATION, Envelope, Reasons};
