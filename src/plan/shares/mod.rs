//! Divides a shared quota. Each member is entitled to a share, and is granted it as far as others have let go.

mod allocate;
mod allowance;
mod claim;
#[cfg(test)]
mod tests;

pub use self::allocate::{Grant, allocate};
pub use self::allowance::Allowance;
pub use self::claim::{Claim, Claims, Cost};
