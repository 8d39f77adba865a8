//! A field of an object under test, and the tests that several kinds share.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use serde_json::Value;

use crate::api::Problem;
use crate::api::schema::{brief, suggestion};

pub const MOST: i64 = i32::MAX as i64;
const MOST_PROBLEMS: usize = 20;

#[derive(Clone)]
pub struct Field<'a> {
    pub value: &'a Value,
    path: String,
    problems: &'a RefCell<Vec<Problem>>,
}

/// Up to `most` characters: letters and digits, with `inner` ones between.
fn is_word(text: &str, most: usize, inner: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.len() <= most
        && text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || inner.contains(c))
}

pub fn is_dns_label(text: &str) -> bool {
    is_word(text, 63, "-") && text == text.to_lowercase()
}

fn is_dns_name(text: &str) -> bool {
    text.len() <= 253 && text == text.to_lowercase() && text.split('.').all(|part| is_word(part, 253, "-"))
}

fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').unwrap_or(("a", text));
    is_dns_name(prefix) && is_word(name, 63, "-_.")
}

impl<'a> Field<'a> {
    pub fn root(value: &'a Value, problems: &'a RefCell<Vec<Problem>>) -> Self {
        Self { value, path: String::new(), problems }
    }

    pub fn get(&self, key: &str) -> Self {
        let path = if self.path.is_empty() { key.into() } else { format!("{}.{key}", self.path) };
        Self { value: &self.value[key], path, problems: self.problems }
    }

    pub fn items(&self) -> Vec<Self> {
        self.must(!self.is_set() || self.value.is_array(), "must be a list");
        let item = |(index, value)| Self { value, path: format!("{}[{index}]", self.path), problems: self.problems };
        self.value.as_array().into_iter().flatten().enumerate().map(item).collect()
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    /// Empty for what is no text.
    pub fn text(&self) -> &'a str {
        self.value.as_str().unwrap_or_default()
    }

    pub fn refuse(&self, message: impl Into<String>) {
        let mut problems = self.problems.borrow_mut();
        // What lies within a refused field is not a second problem.
        let is_within = |first: &Problem| {
            self.path.strip_prefix(&first.path).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        if problems.len() < MOST_PROBLEMS && !problems.iter().any(is_within) {
            problems.push(Problem::new(&self.path, message));
        }
    }

    pub fn must(&self, holds: bool, message: &str) {
        if !holds {
            self.refuse(message);
        }
    }

    pub fn required(&self) -> &Self {
        self.must(self.is_set() && *self.value != "", "is required");
        self
    }

    /// A mapping with no other keys than these, which have spaces between.
    pub fn has_only(&self, known: &str) {
        self.must(!self.is_set() || self.value.is_object(), "must be a mapping");
        for key in self.value.as_object().into_iter().flat_map(|fields| fields.keys()) {
            if known.split(' ').all(|name| name != key) {
                self.get(key).refuse(format!("unknown field{}", suggestion(key, known.split(' '))));
            }
        }
    }

    pub fn is_one_of(&self, words: &[&str]) {
        if self.is_set() && !words.contains(&self.text()) {
            self.refuse(format!("must be {}, not {}", words.join(" or "), brief(self.value)));
        }
    }

    /// kubectl sends 2.0 as 2.
    pub fn whole(&self) -> Option<i64> {
        self.value.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as i64)
    }

    pub fn is_within(&self, range: RangeInclusive<i64>) {
        if self.is_set() && self.whole().is_none_or(|number| !range.contains(&number)) {
            let most = if *range.end() == MOST { "up".into() } else { format!("to {}", range.end()) };
            self.refuse(format!("must be a whole number from {} {most}, not {}", range.start(), brief(self.value)));
        }
    }

    pub fn is_count_or_percent(&self, most_percent: u64) {
        let Some(text) = self.value.as_str() else { return self.is_within(0..=MOST) };
        let percent = text.strip_suffix('%').filter(|digits| digits.chars().all(|c| c.is_ascii_digit()));
        let is_valid =
            percent.and_then(|digits| digits.parse().ok()).is_some_and(|percent: u64| percent <= most_percent);
        self.must(is_valid, "must be a whole number without quotes, or a percentage up to 100%");
    }

    /// With the fields that every object has.
    pub fn is_object_with(&self, spec_fields: &str) -> Self {
        self.has_only("apiVersion kind metadata spec status");
        let (name, spec) = (self.get("metadata").get("name"), self.get("spec"));
        if !self.get("metadata").get("generateName").is_set() {
            name.required();
        }
        spec.has_only(spec_fields);
        spec
    }

    pub fn is_dns_name(&self) {
        self.must(!self.is_set() || is_dns_name(self.text()), "must be lower-case letters, digits, - and .");
    }

    /// As a part of a URL's path.
    pub fn is_segment(&self) {
        let text = self.required().text();
        self.must(!["", ".", ".."].contains(&text) && !text.contains(['/', '%']), "must be a name without / or %");
    }

    fn is_label_value(&self) {
        let is_valid = self.value.as_str().is_some_and(|text| text.is_empty() || is_word(text, 63, "-_."));
        self.must(is_valid || !self.is_set(), "must be text of up to 63 letters, digits, -, _ and .");
    }

    pub fn is_selector(&self) {
        self.has_only("matchLabels matchExpressions");
        let labels = self.get("matchLabels");
        for key in labels.value.as_object().into_iter().flat_map(|fields| fields.keys()) {
            labels.get(key).must(is_label_key(key), "is no label's name");
            labels.get(key).is_label_value();
        }
        for rule in self.get("matchExpressions").items() {
            let [key, operator, values] = ["key", "operator", "values"].map(|name| rule.get(name));
            rule.has_only("key operator values");
            key.must(is_label_key(key.text()), "is no label's name");
            operator.required().is_one_of(&["In", "NotIn", "Exists", "DoesNotExist"]);
            values.must(
                values.items().is_empty() != operator.text().ends_with("In"),
                "go with In and NotIn, and only with them",
            );
            values.items().iter().for_each(Self::is_label_value);
        }
    }
}
