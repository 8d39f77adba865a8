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

impl<'a> Run<'a> {
    /// One that is yet to be played.
    pub fn of((setup, notes): (Setup<'a>, Vec<String>)) -> Self {
        Self { label: setup.policy.name.clone(), setup, report: Report::default(), notes }
    }
}

pub fn tell_apart(runs: &mut [Run]) {
    let mut seen = Vec::new();
    for run in runs {
        let earlier = seen.iter().filter(|label| **label == run.label).count();
        seen.push(run.label.clone());
        match earlier {
            0 => {}
            1 => run.label += " (compared)",
            _ => run.label += &format!(" (compared, {earlier})"),
        }
    }
}
