use super::{Outcome, output};
use crate::api::crd;
use crate::policy::profile::Profile;

pub fn run() -> Outcome {
    output::print(&output::yaml(&crd::all(&Profile::names()))?)
}
