//! The flags that name recorded traffic, and the reading of its files.

use std::path::Path;

use crate::api::schema::suggestion;
use crate::cli::durations::positive_seconds;
use crate::cli::files::{display_name, read_text};
use crate::formats::table::{MOST_BYTES, key};
use crate::formats::times::Spelling;
use crate::formats::traffic::{Reader, Traffic, Wanted};

#[derive(clap::Args)]
pub struct Sources {
    /// A CSV file or a saved Prometheus range query. NAME= names its only column. May be repeated
    #[arg(long, required = true, value_name = "[NAME=]FILE")]
    traffic: Vec<String>,
    /// Rows that are further apart than this have a gap between them [default: 1.5 times the usual spacing]
    #[arg(long, value_parser = positive_seconds, value_name = "DURATION")]
    max_gap: Option<u32>,
    #[command(flatten)]
    spelling: Spelling,
}

impl Sources {
    pub fn read(&self, wanted: &Wanted, default_name: Option<&str>) -> Result<Traffic, String> {
        let reader = Reader { wanted, default_name, max_gap: self.max_gap, spelling: &self.spelling };
        let mut traffic = Traffic::default();
        for source in &self.traffic {
            let named = source.split_once('=').filter(|_| !Path::new(source).exists());
            let (name, path) = named.map_or((None, Path::new(source)), |(name, path)| (Some(name), Path::new(path)));
            if let Some(name) = name.filter(|name| !wanted.contains_key(&key(name))) {
                let hint = suggestion(name, wanted.keys().map(String::as_str));
                return Err(format!("--traffic: the policy has no metric, dimension or guardrail {name}{hint}"));
            }
            reader.add(&mut traffic, &display_name(path), &read_text(path, MOST_BYTES)?, name)?;
        }
        Ok(traffic)
    }
}
