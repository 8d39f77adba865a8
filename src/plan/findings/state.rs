//! Findings about what the operator stored, and could not read back.

use crate::api::policy_object::PolicyObject;
use crate::api::stored::FORMAT;
use crate::plan::finding::{Code, Finding};

pub fn unreadable_state(object: &PolicyObject) -> Option<Finding> {
    let format = object.status.stored.format;
    let lost = (!object.unreadable.is_empty())
        .then(|| format!("{} could not be read, and started afresh", object.unreadable.join(", ")));
    if format <= FORMAT {
        return Some(Code::StateUnreadable.finding(lost?, "find what else writes this policy's status"));
    }
    let lost = lost.map(|lost| format!("; {lost}")).unwrap_or_default();
    let message =
        format!("status.stored has format {format}, and what that adds to format {FORMAT} is kept but not used{lost}");
    Some(Code::StateUnreadable.finding(message, "run the later version of gatescale that wrote it"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::fixtures::yaml;

    fn message(stored: &str) -> Option<String> {
        let object = PolicyObject::read(&yaml(&format!("{{metadata: {{}}, status: {{stored: {{{stored}}}}}}}")));
        unreadable_state(&object).map(|finding| finding.message)
    }

    #[test]
    fn lost_fields_and_later_formats_are_reported() {
        assert_eq!(message("blindFrom: 3"), None);
        assert!(message("unknownSince: yesterday").unwrap().starts_with("status.stored.unknownSince could not"));
        assert!(message("format: 9").unwrap().starts_with("status.stored has format 9"));
    }
}
