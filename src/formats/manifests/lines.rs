//! The line of each field in a YAML or JSON document.

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser};

#[derive(Default)]
pub struct Lines {
    /// For a field, that of its key.
    pub line: u64,
    /// Sorted by key, and then by line.
    fields: Vec<(Box<str>, Lines)>,
    items: Vec<Lines>,
}

/// A mapping or a list whose end is still to come.
struct Open {
    lines: Lines,
    is_mapping: bool,
    key: Option<(Box<str>, u64)>,
}

impl Open {
    fn add(&mut self, node: Lines, text: &str) {
        match self.key.take() {
            Some((key, line)) => self.lines.fields.push((key, Lines { line, ..node })),
            None if self.is_mapping => self.key = Some((text.into(), node.line)),
            None => self.lines.items.push(node),
        }
    }
}

impl Lines {
    pub fn at(line: u64) -> Self {
        Self { line, ..Self::default() }
    }

    /// `text` must have been read within the limits already, since this applies none.
    pub fn of_documents(text: &str) -> Vec<Self> {
        let (mut documents, mut open) = (Vec::new(), Vec::<Open>::new());
        for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
            let here = Self::at(span.start.line() as u64);
            let (node, scalar) = match &event {
                Event::MappingStart(..) | Event::SequenceStart(..) => {
                    open.push(Open { lines: here, is_mapping: matches!(event, Event::MappingStart(..)), key: None });
                    continue;
                }
                Event::MappingEnd | Event::SequenceEnd => {
                    let mut lines = open.pop().map_or(here, |closed| closed.lines);
                    lines.fields.sort_by(|a, b| a.0.cmp(&b.0));
                    (lines, "")
                }
                Event::Scalar(scalar, ..) => (here, scalar.as_ref()),
                Event::Alias(..) => (here, ""),
                _ => continue,
            };
            match open.last_mut() {
                Some(parent) => parent.add(node, scalar),
                None => documents.push(node),
            }
        }
        documents
    }

    /// Of a repeated key, the last, whose value counts.
    fn field(&self, key: &str) -> Option<&Self> {
        let end = self.fields.partition_point(|(known, _)| **known <= *key);
        self.fields.get(end.checked_sub(1)?).filter(|(known, _)| **known == *key).map(|(_, lines)| lines)
    }

    /// Follows `path` as far as the document has it. `value` is what these lines were read as.
    pub fn find(&self, value: &Value, path: &str) -> u64 {
        self.step(value, path).map_or(self.line, |(lines, value, rest)| lines.find(value, rest))
    }

    fn step<'a>(&'a self, value: &'a Value, path: &'a str) -> Option<(&'a Self, &'a Value, &'a str)> {
        if let Some((entry, rest)) = path.strip_prefix('[').and_then(|path| path.split_once(']')) {
            let named = || value.as_array()?.iter().position(|item| item["name"] == entry);
            let index = entry.parse().ok().or_else(named)?;
            return Some((self.items.get(index)?, value.get(index)?, rest));
        }
        // A key may hold dots itself.
        let path = path.strip_prefix('.').unwrap_or(path);
        let ends = path.match_indices(['.', '[']).map(|(end, _)| end).chain([path.len()]);
        ends.filter_map(|end| path.split_at_checked(end))
            .find_map(|(key, rest)| Some((self.field(key)?, value.get(key)?, rest)))
    }

    pub fn repeats(&self, key: &str) -> bool {
        self.fields.iter().filter(|(known, _)| **known == *key).count() > 1
    }

    /// The path of each repeated key, given that these lines are at `path`.
    pub fn repeated(&self, path: &str) -> Vec<String> {
        let mut paths = Vec::new();
        for namesakes in self.fields.chunk_by(|a, b| a.0 == b.0) {
            let [earlier @ .., (key, lines)] = namesakes else { continue };
            let path = if path.is_empty() { key.to_string() } else { format!("{path}.{key}") };
            paths.extend(lines.repeated(&path));
            paths.extend((!earlier.is_empty() && **key != *"<<").then_some(path));
        }
        paths
            .extend(self.items.iter().enumerate().flat_map(|(index, item)| item.repeated(&format!("{path}[{index}]"))));
        paths
    }

    pub fn into_field(self, key: &str) -> Self {
        self.fields.into_iter().rfind(|(known, _)| **known == *key).map_or(Self::at(self.line), |(_, lines)| lines)
    }

    /// Never ends: the items of an alias are all at the alias.
    pub fn into_items(self) -> impl Iterator<Item = Self> {
        self.items.into_iter().chain(std::iter::repeat_with(move || Self::at(self.line)))
    }
}
