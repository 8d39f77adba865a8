//! Decodes as much of a value as can be.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::drop_nulls;

/// Each fault costs one more pass. After this many, a list or a map that has another goes whole.
const MOST_SINGLE_FAULTS: usize = 16;

/// `value` without the parts that cannot be decoded, and their paths. `name` is the path of `value` itself.
pub fn salvage<T: DeserializeOwned + Default>(name: &str, mut value: Value) -> (T, Vec<String>) {
    drop_nulls(&mut value);
    let (mut lost, mut faults) = (Vec::<String>::new(), 0);
    loop {
        let error = match serde_path_to_error::deserialize(&value) {
            Ok(decoded) => return (decoded, lost),
            Err(error) => error,
        };
        let mut steps: Vec<&Segment> = error.path().iter().collect();
        faults += 1;
        if faults > MOST_SINGLE_FAULTS {
            steps.truncate(steps.iter().take(2).take_while(|step| matches!(step, Segment::Map { .. })).count());
        }
        if remove(&mut value, &steps).is_none() {
            return (T::default(), vec![name.into()]);
        }
        let path = steps.iter().fold(name.to_string(), |path, step| match step {
            Segment::Seq { .. } => format!("{path}{step}"),
            _ => format!("{path}.{step}"),
        });
        lost.retain(|earlier| !earlier.strip_prefix(&path).is_some_and(|rest| rest.starts_with(['.', '['])));
        lost.push(path);
    }
}

fn remove(value: &mut Value, steps: &[&Segment]) -> Option<Value> {
    match (value, steps) {
        (Value::Object(fields), [Segment::Map { key }]) => fields.remove(key),
        (Value::Object(fields), [Segment::Map { key }, rest @ ..]) => remove(fields.get_mut(key)?, rest),
        (Value::Array(items), [Segment::Seq { index }]) => (*index < items.len()).then(|| items.remove(*index)),
        (Value::Array(items), [Segment::Seq { index }, rest @ ..]) => remove(items.get_mut(*index)?, rest),
        _ => None,
    }
}
