//! The log of the verbs that run as servers: JSON, a line each.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::Outcome;

#[derive(clap::Args)]
pub struct Log {
    /// error, warn, info or debug
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: Level,
}

impl Log {
    pub fn start(&self) -> Outcome<()> {
        let format =
            tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).log_internal_errors(false);
        // Libraries log failures that we report ourselves, with the policy's name.
        let ours = Targets::new().with_target("gatescale", self.log_level);
        Ok(tracing_subscriber::registry().with(format).with(ours).try_init()?)
    }
}
