//! Collects every problem of a spec, so that a user can fix them all in one edit.

use std::collections::BTreeSet;

use crate::api::Problem;

#[derive(Default)]
pub struct Checker {
    pub problems: Vec<Problem>,
}

impl Checker {
    pub fn refuse(&mut self, path: impl Into<String>, message: impl Into<String>) {
        self.problems.push(Problem::new(path, message));
    }

    pub fn take<T>(&mut self, path: impl Into<String>, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.refuse(path, message)).ok()
    }

    /// Reads each entry of a list whose names must differ.
    pub fn named_list<S, T>(
        &mut self,
        path: &str,
        entries: &[S],
        name: impl Fn(&S) -> &str,
        read: impl Fn(&S, &str, &mut Self) -> Option<T>,
    ) -> Vec<T> {
        let mut names = BTreeSet::new();
        let mut valid = Vec::with_capacity(entries.len());
        for (index, entry) in entries.iter().enumerate() {
            let path = format!("{path}[{index}]");
            if !names.insert(name(entry)) {
                self.refuse(format!("{path}.name"), format!("{:?} is used twice", name(entry)));
            }
            valid.extend(read(entry, &path, self));
        }
        valid
    }
}
