//! Findings about what the operator stored, and could not read back.

use crate::api::policy_object::PolicyObject;
use crate::plan::finding::{Code, Finding};

pub fn unreadable_state(object: &PolicyObject) -> Option<Finding> {
    (!object.unreadable.is_empty()).then(|| {
        Code::StateUnreadable.finding(
            format!("{} could not be read, and started afresh", object.unreadable.join(", ")),
            "find what else writes this policy's status",
        )
    })
}
