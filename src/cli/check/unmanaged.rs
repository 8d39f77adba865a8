//! The flags that stand in for a policy.

use clap::builder::PossibleValuesParser;

use crate::policy::Drain;
use crate::policy::profile::Profile;

#[derive(clap::Args)]
#[command(next_help_heading = "Workloads without a policy")]
pub struct Unmanaged {
    /// The Deployment, StatefulSet, DaemonSet or Rollout that is the gateway. May be repeated [default: told from the images]
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    pub target: Vec<String>,
    /// Which gateway it is [default: told from the image]
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(Profile::names()))]
    pub profile: Option<String>,
    /// How long load balancers go on sending to a pod that is stopping
    #[arg(long, default_value_t = Drain::DEFAULT.deregistration_seconds, value_name = "SECONDS")]
    pub deregistration_seconds: u32,
    /// How long the longest request takes
    #[arg(long, default_value_t = Drain::DEFAULT.request_seconds, value_name = "SECONDS")]
    pub request_seconds: u32,
}

impl Unmanaged {
    pub fn drain(&self) -> Drain {
        Drain {
            deregistration_seconds: self.deregistration_seconds,
            request_seconds: self.request_seconds,
            ..Drain::DEFAULT
        }
    }
}
