//! The floor, the ceiling and the holds, and how they move.

pub mod ascent;
mod ceiling;
mod descent;
mod floor;
mod in_force;
pub mod pace;

pub use self::descent::Descent;
pub use self::in_force::{ENVELOPE_ANNOTATION, Envelope, Reasons};
