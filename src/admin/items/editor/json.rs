//! Helpers for changing the JSON document that an editor's form edits.

use serde_json::Value;

pub fn remove(object: &mut Value, key: &str) -> Option<Value> {
    object.as_object_mut()?.shift_remove(key)
}

/// Iterates over the elements of the array at `key`, if there is one.
pub fn entries<'a>(json: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    json.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}
