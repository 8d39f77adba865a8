//! A PodDisruptionBudget.

use super::field::Field;

pub fn check(pdb: &Field) {
    let spec = pdb.is_object_with("minAvailable maxUnavailable selector unhealthyPodEvictionPolicy");
    let (least, most) = (spec.get("minAvailable"), spec.get("maxUnavailable"));
    most.must(!(least.is_set() && most.is_set()), "cannot be set beside minAvailable");
    least.is_count_or_percent(100);
    most.is_count_or_percent(100);
    spec.get("selector").is_selector();
    spec.get("unhealthyPodEvictionPolicy").is_one_of(&["IfHealthyBudget", "AlwaysAllow"]);
}
