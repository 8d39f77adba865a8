//! What a policy for a Gateway learns only from the Deployment behind it.

use super::gateways::recognise;
use super::profile::{PROFILES, Profile};
use crate::api::workload::{Authorship, Workload};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Binding {
    pub profile: Option<&'static Profile>,
    /// The policy's namespace, if the Deployment lies in another.
    pub home: Option<String>,
}

impl Binding {
    /// For a policy in `namespace`.
    pub fn of(namespace: &str, target: &Workload) -> Self {
        let Authorship::Generated(controller) = &target.template else { return Self::default() };
        // An administrator can give a controller another name.
        let is_writer = |profile: &&Profile| {
            let mut managers = target.meta.managers.iter();
            profile.controller.as_ref().is_some_and(|known| managers.any(|manager| manager.name == known.manager))
        };
        let profile = (controller.as_deref().and_then(Profile::of_controller))
            .or_else(|| PROFILES.iter().find(is_writer))
            .or_else(|| Some(recognise(target)?.0));
        let home = (namespace != target.meta.namespace).then(|| namespace.into());
        Self { profile: Some(profile.unwrap_or(Profile::named(None))), home }
    }
}
