//! Reads manifests from files, folders and standard input.

mod limits;
mod lines;

use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;
use serde_saphyr::Spanned;
use walkdir::WalkDir;

use self::lines::Lines;
use super::{Failure, Outcome};

#[derive(clap::Args)]
pub struct Files {
    /// A YAML or JSON file, a folder of them, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", required = true, num_args = 1.., value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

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
}

impl Unreadable {
    fn new(path: &Path, line: Option<u64>, cause: impl ToString) -> Self {
        Self { file: display_name(path), line, cause: cause.to_string() }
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

pub fn display_name(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".into() } else { path.display().to_string() }
}

/// A file, or standard input for `-`, as text. A byte-order mark chooses the encoding.
pub fn read_text(path: &Path, most_bytes: u64) -> Result<String, Unreadable> {
    let read = || -> std::io::Result<Vec<u8>> {
        let source: Box<dyn Read> =
            if path == Path::new("-") { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(most_bytes + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let bytes = read().map_err(|error| Unreadable::new(path, None, error))?;
    if bytes.len() as u64 > most_bytes {
        return Err(Unreadable::new(path, None, format!("larger than the limit of {} MiB", most_bytes >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

impl Files {
    /// Every document, with each `List` opened.
    pub fn read(&self) -> Outcome<Vec<Document>> {
        self.try_read().map_err(|files| Failure(files.iter().map(Unreadable::to_string).collect()))
    }

    pub fn try_read(&self) -> Result<Vec<Document>, Vec<Unreadable>> {
        let (mut documents, mut problems) = (Vec::new(), Vec::new());
        let mut seen = std::collections::HashSet::new();
        for file in self.paths.iter().flat_map(|path| files_in(path)) {
            match file.and_then(|file| {
                if seen.insert(file.canonicalize().unwrap_or(file.clone())) { parse(&file) } else { Ok(Vec::new()) }
            }) {
                Ok(mut parsed) => documents.append(&mut parsed),
                Err(problem) => problems.push(problem),
            }
        }
        if problems.is_empty() { Ok(documents) } else { Err(problems) }
    }
}

fn files_in(path: &Path) -> Vec<Result<PathBuf, Unreadable>> {
    if !path.is_dir() {
        return vec![Ok(path.into())];
    }
    let is_manifest = |path: &Path| {
        path.extension().is_some_and(|e| ["yaml", "yml", "json"].iter().any(|known| e.eq_ignore_ascii_case(known)))
    };
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible);
    let paths = entries
        .map(|entry| entry.map(walkdir::DirEntry::into_path).map_err(|error| Unreadable::new(path, None, error)));
    paths.filter(|path| path.as_ref().map_or(true, |path| is_manifest(path) && path.is_file())).collect()
}

fn parse(path: &Path) -> Result<Vec<Document>, Unreadable> {
    let (file, text) = (display_name(path), read_text(path, limits::MOST_BYTES)?);
    let parsed: Vec<Spanned<Value>> = serde_saphyr::from_str_multiple_with_options(&text, limits::options())
        .map_err(|error| Unreadable::new(path, error.location().map(|at| at.line()), limits::explain(&error)))?;
    let (mut outlines, mut documents) = (Lines::of_documents(&text).into_iter().peekable(), Vec::new());
    for Spanned { value, referenced, .. } in parsed {
        // Empty documents have an outline and no value.
        let outline = std::iter::from_fn(|| outlines.next_if(|lines| lines.line <= referenced.line())).last();
        let lines = outline.unwrap_or_else(|| Lines::at(referenced.line()));
        if lines.repeats("kind") {
            let line = lines.find(&value, "kind");
            let cause = format!("a second kind at line {line}; put --- between objects");
            return Err(Unreadable::new(path, Some(line), cause));
        }
        let found = items(value, lines).into_iter();
        documents.extend(found.map(|(value, lines)| Document { file: file.clone(), line: lines.line, value, lines }));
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
