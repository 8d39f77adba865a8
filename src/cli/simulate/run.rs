//! One policy's replay.

use crate::sim::Setup;
use crate::sim::report::Report;

pub struct Run<'a> {
    pub label: String,
    pub setup: Setup<'a>,
    pub report: Report,
    /// What had to be assumed.
    pub notes: Vec<String>,
}
