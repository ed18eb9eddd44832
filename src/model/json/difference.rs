//! Field-by-field differences between two JSON values, and the merging of two sets of changes.

use std::fmt;

use indexmap::IndexSet;
use serde_json::Value;

use super::coerce;
use crate::model::validation::quote;

/// One field whose value differs between two versions.
pub struct Difference {
    /// The object keys that lead from the root to the field.
    pub path: Vec<String>,
    pub before: Value,
    pub after: Value,
}

/// Lists the differences between two values. Objects are compared key by key, and anything else as a whole.
pub fn between(before: &Value, after: &Value) -> Vec<Difference> {
    let (Value::Object(old), Value::Object(new)) = (before, after) else {
        if before == after {
            return Vec::new();
        }
        return vec![Difference {
            path: Vec::new(),
            before: before.clone(),
            after: after.clone(),
        }];
    };
    let within = |key: &String| {
        let mut found = between(&before[key], &after[key]);
        found
            .iter_mut()
            .for_each(|difference| difference.path.insert(0, key.clone()));
        found
    };
    IndexSet::<&String>::from_iter(old.keys().chain(new.keys()))
        .into_iter()
        .flat_map(within)
        .collect()
}

/// Applies `own` changes to a value that already has `theirs`. Returns the conflicts: those of `theirs` that were
/// overwritten.
pub fn merge(value: &mut Value, own: Vec<Difference>, mut theirs: Vec<Difference>) -> Vec<Difference> {
    theirs.retain(|other| {
        let overlaps = |own: &Difference| other.path.iter().zip(&own.path).all(|(one, other)| one == other);
        own.iter()
            .any(|own| overlaps(own) && (&own.path, &own.after) != (&other.path, &other.after))
    });
    own.into_iter().for_each(|own| set(value, &own.path, own.after));
    theirs
}

/// Sets the field at `path`, creating objects on the way. A null value removes the field.
fn set(whole: &mut Value, path: &[String], value: Value) {
    let Some((key, rest)) = path.split_first() else {
        return *whole = value;
    };
    let mut fields = if let Value::Object(fields) = whole.take() {
        fields
    } else {
        serde_json::Map::new()
    };
    if rest.is_empty() && value.is_null() {
        fields.shift_remove(key);
    } else {
        set(fields.entry(key).or_insert(Value::Null), rest, value);
    }
    *whole = fields.into();
}

impl Difference {
    /// Describes the change as "LABEL from OLD to NEW".
    pub fn named(&self, label: &str) -> String {
        format!("{label} from {} to {}", in_words(&self.before), in_words(&self.after))
    }
}

fn in_words(value: &Value) -> String {
    match value {
        Value::Null => "none".to_owned(),
        Value::Bool(is_on) => if *is_on { "on" } else { "off" }.to_owned(),
        Value::Number(number) => number.to_string(),
        Value::Array(members) if members.is_empty() => "none".to_owned(),
        Value::Array(members) => quote(&Vec::from_iter(members.iter().map(coerce::display)).join(", ")),
        _ => quote(&coerce::display(value)),
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.named(&self.path.join(".")))
    }
}
