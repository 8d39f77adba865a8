//! The flags that name recorded traffic, and the reading of its files.

use std::path::Path;

use super::prometheus;
use super::subject::Subject;
use crate::cli::durations::positive_seconds;
use crate::cli::files::{display_name, read_text};
use crate::formats::table::MOST_BYTES;
use crate::formats::times::Spelling;
use crate::formats::traffic::{Reader, Traffic, Wanted};

#[derive(clap::Args)]
pub struct Sources {
    /// A CSV file or a saved Prometheus range query, also as .gz. NAME= names its only column. May be repeated
    #[arg(long, required_unless_present = "prometheus", value_name = "[NAME=]FILE")]
    traffic: Vec<String>,
    /// Rows that are further apart than this have a gap between them [default: 1.5 times the usual spacing]
    #[arg(long, value_parser = positive_seconds, value_name = "DURATION")]
    max_gap: Option<u32>,
    #[command(flatten)]
    pub spelling: Spelling,
    #[command(flatten)]
    server: prometheus::Flags,
}

impl Sources {
    pub fn read(&self, subjects: &[Subject]) -> Result<Traffic, String> {
        let mut wanted = Wanted::new();
        subjects.iter().for_each(|subject| subject.add_columns(&mut wanted));
        let reader = Reader {
            wanted: &wanted,
            default_name: subjects.first().and_then(Subject::only_column),
            is_only_file: self.traffic.len() == 1,
            max_gap: self.max_gap,
            spelling: &self.spelling,
        };
        let mut traffic = Traffic::default();
        for source in &self.traffic {
            let named = source.split_once('=').filter(|_| !Path::new(source).exists());
            let (name, path) = named.map_or((None, Path::new(source)), |(name, path)| (Some(name), Path::new(path)));
            name.map_or(Ok(()), |name| reader.check_name(name)).map_err(|problem| format!("--traffic: {problem}"))?;
            reader.add(&mut traffic, &display_name(path), read_text(path, MOST_BYTES)?, name)?;
        }
        self.server.read(subjects, &reader, &mut traffic)?;
        Ok(traffic)
    }
}
