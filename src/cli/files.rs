//! Reads files, folders and standard input.

use std::io::Read;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Failure, Outcome};
use crate::formats::manifests::{self, Document, Unreadable};

#[derive(clap::Args)]
pub struct Files {
    /// A YAML or JSON file, a folder of them, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", required = true, num_args = 1.., value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

pub fn display_name(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".into() } else { path.display().to_string() }
}

/// A file, or standard input for `-`, as text. A byte-order mark chooses the encoding. `.gz` is unpacked.
pub fn read_text(path: &Path, most_bytes: u64) -> Result<String, Unreadable> {
    let read = || -> std::io::Result<Vec<u8>> {
        let source: Box<dyn Read> =
            if path == Path::new("-") { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let is_packed = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
        let source = if is_packed { Box::new(flate2::read::MultiGzDecoder::new(source)) } else { source };
        let mut bytes = Vec::new();
        source.take(most_bytes + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let bytes = read().map_err(|error| unreadable(path, error))?;
    let too_large = || unreadable(path, format!("larger than the limit of {} MiB", most_bytes >> 20));
    if bytes.len() as u64 > most_bytes {
        return Err(too_large());
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    // Bytes that are no text grow threefold.
    if text.len() as u64 > most_bytes {
        return Err(too_large());
    }
    Ok(text.into_owned())
}

impl Files {
    /// Every document, with each `List` opened.
    pub fn read(&self) -> Outcome<Vec<Document>> {
        match self.read_each() {
            (documents, unreadable) if unreadable.is_empty() => Ok(documents),
            (_, unreadable) => Err(Failure(unreadable.iter().map(Unreadable::to_string).collect())),
        }
    }

    /// Those of the files that can be read, and the others.
    pub fn read_each(&self) -> (Vec<Document>, Vec<Unreadable>) {
        let (mut documents, mut problems, mut seen) = (Vec::new(), Vec::new(), std::collections::HashSet::new());
        let files = self.paths.iter().flat_map(|path| files_in(path));
        let real_path = |file: &PathBuf| file.canonicalize().unwrap_or(file.clone());
        for file in files.filter(|file| file.as_ref().map_or(true, |file| seen.insert(real_path(file)))) {
            match file.and_then(|file| documents_in(&file, !self.paths.contains(&file))) {
                Ok(mut parsed) => documents.append(&mut parsed),
                Err(problem) => problems.push(problem),
            }
        }
        (documents, problems)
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
    let paths = entries.map(|entry| entry.map(walkdir::DirEntry::into_path).map_err(|error| unreadable(path, error)));
    paths.filter(|path| path.as_ref().map_or(true, |path| is_manifest(path) && path.is_file())).collect()
}

fn documents_in(path: &Path, is_in_folder: bool) -> Result<Vec<Document>, Unreadable> {
    let text = read_text(path, manifests::MOST_BYTES)?;
    let is_in_chart = path.ancestors().any(|up| up.ends_with("templates") && up.with_file_name("Chart.yaml").exists());
    let template = || Unreadable {
        is_foreign: is_in_folder,
        ..unreadable(path, "it is a template; render it first, as helm template does")
    };
    match manifests::parse(&display_name(path), &text) {
        Ok(_) if is_in_chart && text.contains("{{") => Err(template()),
        Err(_) if text.contains("{{") && text.contains("}}") && !text.contains("gatescale.dev/") => Err(template()),
        Err(problem) => {
            let is_other = !text.contains("kind") && path.extension().is_some_and(|extension| extension == "json");
            Err(Unreadable { is_foreign: is_in_folder && is_other, ..problem })
        }
        documents => documents,
    }
}

fn unreadable(path: &Path, cause: impl ToString) -> Unreadable {
    Unreadable::new(&display_name(path), None, cause)
}
