//! Reads manifests from files, folders and standard input.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;
use serde_saphyr::Spanned;
use walkdir::WalkDir;

use super::{Failure, Outcome};

const MOST_BYTES: u64 = 32 << 20;
const MOST_DEPTH: usize = 64;
const MOST_NODES: usize = 2_000_000;

#[derive(clap::Args)]
pub struct Files {
    /// A YAML or JSON file, a folder of them, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

pub struct Document {
    pub file: String,
    pub line: u64,
    pub value: Value,
}

impl Document {
    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}

pub fn display_name(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".into() } else { path.display().to_string() }
}

/// A file, or standard input for `-`, as text. A byte-order mark chooses the encoding.
pub fn read_text(path: &Path, most_bytes: u64) -> Result<String, String> {
    let read = || -> std::io::Result<Vec<u8>> {
        let source: Box<dyn Read> =
            if path == Path::new("-") { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(most_bytes + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let bytes = read().map_err(|error| format!("{}: {error}", display_name(path)))?;
    if bytes.len() as u64 > most_bytes {
        return Err(format!("{}: larger than the limit of {} MiB", display_name(path), most_bytes >> 20));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

impl Files {
    /// Every document, with each `List` opened.
    pub fn read(&self) -> Outcome<Vec<Document>> {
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
        if problems.is_empty() { Ok(documents) } else { Err(Failure(problems)) }
    }
}

fn files_in(path: &Path) -> Vec<Result<PathBuf, String>> {
    if !path.is_dir() {
        return vec![Ok(path.into())];
    }
    let is_manifest = |path: &Path| {
        path.extension().is_some_and(|e| ["yaml", "yml", "json"].iter().any(|known| e.eq_ignore_ascii_case(known)))
    };
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible);
    let paths = entries.map(|entry| entry.map(walkdir::DirEntry::into_path).map_err(|error| error.to_string()));
    paths.filter(|path| path.as_ref().map_or(true, |path| is_manifest(path) && path.is_file())).collect()
}

fn parse(path: &Path) -> Result<Vec<Document>, String> {
    let (file, text) = (display_name(path), read_text(path, MOST_BYTES)?);
    let options = serde_saphyr::options! {
        with_snippet: false,
        // Charts repeat keys, and kubectl takes the last.
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        budget: serde_saphyr::budget! {
            max_depth: MOST_DEPTH,
            max_nodes: MOST_NODES,
            max_events: 2 * MOST_NODES,
            max_documents: 100_000,
        },
    };
    let parsed: Vec<Spanned<Value>> =
        serde_saphyr::from_str_multiple_with_options(&text, options).map_err(|error| {
            format!("{file}: {error}").replace("budget breached", "past a limit on size, nesting or aliases")
        })?;
    let mut documents = Vec::new();
    for Spanned { value, referenced, .. } in parsed {
        documents.extend(items(value).into_iter().map(|value| Document {
            file: file.clone(),
            line: referenced.line(),
            value,
        }));
    }
    Ok(documents)
}

fn items(mut document: Value) -> Vec<Value> {
    if document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"))
        && let Some(items) = document.get_mut("items")
    {
        document = items.take();
    }
    match document {
        Value::Array(list) => list.into_iter().flat_map(items).collect(),
        single => vec![single],
    }
}
