//! How a verb ends.

use std::process::ExitCode;

/// Why a verb could not do its job: one line for each problem.
pub struct Failure(pub Vec<String>);

impl<T: std::fmt::Display> From<T> for Failure {
    fn from(problem: T) -> Self {
        Self(vec![problem.to_string()])
    }
}

pub type Outcome<T = ExitCode> = Result<T, Failure>;
