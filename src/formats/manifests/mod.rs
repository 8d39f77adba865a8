//! Manifests in YAML or JSON, with the line of each field.

mod limits;
mod lines;

use serde_json::Value;
use serde_saphyr::Spanned;

pub use self::limits::MOST_BYTES;
use self::lines::Lines;

pub struct Document {
    pub file: String,
    pub line: u64,
    pub value: Value,
    lines: Lines,
}

impl Document {
    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    /// The line of the field at `path`, or of the nearest one around it that the file has.
    pub fn line_of(&self, path: &str) -> u64 {
        self.lines.find(&self.value, path)
    }

    pub fn place_of(&self, path: &str) -> String {
        format!("{}:{}", self.file, self.line_of(path))
    }

    /// The paths of the keys that a mapping has more than once.
    pub fn repeated_keys(&self) -> Vec<String> {
        self.lines.repeated("")
    }
}

/// A file that gave no documents, and why.
pub struct Unreadable {
    pub file: String,
    pub line: Option<u64>,
    pub cause: String,
    /// It only lies in a folder, and is not meant as a manifest.
    pub is_foreign: bool,
}

impl Unreadable {
    pub fn new(file: &str, line: Option<u64>, cause: impl ToString) -> Self {
        Self { file: file.into(), line, cause: cause.to_string(), is_foreign: false }
    }
}

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.file, self.cause)
    }
}

impl From<Unreadable> for String {
    fn from(unreadable: Unreadable) -> Self {
        unreadable.to_string()
    }
}

/// Every document, with each `List` opened.
pub fn parse(file: &str, text: &str) -> Result<Vec<Document>, Unreadable> {
    let parsed: Vec<Spanned<Value>> = serde_saphyr::from_str_multiple_with_options(text, limits::options())
        .map_err(|error| Unreadable::new(file, error.location().map(|at| at.line()), limits::explain(&error)))?;
    let (mut outlines, mut documents) = (Lines::of_documents(text).into_iter().peekable(), Vec::new());
    for Spanned { value, referenced, .. } in parsed {
        // Empty documents have an outline and no value.
        let outline = std::iter::from_fn(|| outlines.next_if(|lines| lines.line <= referenced.line())).last();
        let lines = outline.unwrap_or_else(|| Lines::at(referenced.line()));
        if lines.repeats("kind") {
            let line = lines.find(&value, "kind");
            let cause = format!("a second kind at line {line}; put --- between objects");
            return Err(Unreadable::new(file, Some(line), cause));
        }
        let found = items(value, lines).into_iter();
        documents.extend(found.map(|(value, lines)| Document { file: file.into(), line: lines.line, value, lines }));
    }
    Ok(documents)
}

fn items(mut document: Value, mut lines: Lines) -> Vec<(Value, Lines)> {
    if document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"))
        && let Some(items) = document.get_mut("items")
    {
        (document, lines) = (items.take(), lines.into_field("items"));
    }
    match document {
        Value::Array(list) => {
            list.into_iter().zip(lines.into_items()).flat_map(|(item, lines)| items(item, lines)).collect()
        }
        single => vec![(single, lines)],
    }
}
