//! Label selectors, in the text form that Kubernetes' own clients send.

use std::collections::BTreeMap;

pub fn matches(selector: &str, labels: &BTreeMap<String, String>) -> bool {
    let mut in_set = false;
    let ends_term = |character| {
        in_set = character == '(' || (in_set && character != ')');
        character == ',' && !in_set
    };
    selector.split(ends_term).filter(|term| !term.is_empty()).all(|term| holds(term, labels))
}

fn holds(term: &str, labels: &BTreeMap<String, String>) -> bool {
    for (operator, wanted) in [(" notin ", false), (" in ", true), ("!=", false), ("==", true), ("=", true)] {
        if let Some((key, values)) = term.split_once(operator) {
            let mut values = values.trim_matches(['(', ')']).split(',');
            return labels.get(key).is_some_and(|label| values.any(|value| value == label)) == wanted;
        }
    }
    term.strip_prefix('!').map_or_else(|| labels.contains_key(term), |key| !labels.contains_key(key))
}

#[test]
fn every_operator_selects() {
    let labels = BTreeMap::from([("app".into(), "web".into())]);
    for selector in ["", "app", "!tier", "app=web", "app!=db", "app in (db,web),tier notin (a,b)"] {
        assert!(matches(selector, &labels), "{selector}");
    }
    for selector in ["tier", "!app", "app=db", "app!=web", "app notin (db,web)", "app in (db,web),tier=a"] {
        assert!(!matches(selector, &labels), "{selector}");
    }
}
