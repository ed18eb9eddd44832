//! Takes a tool's arguments apart, and forgives what models often do: JSON in a string, or one value in place of a list.

use serde_json::{Map, Value};

use crate::model::{
    json::coerce::{self, JsonType},
    text::lookup,
    validation::quote,
};

/// What is wrong with a query, in sentences for the model that wrote it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Mistake(pub String);

pub(super) fn ensure(condition: bool, message: impl FnOnce() -> String) -> Result<(), Mistake> {
    if condition { Ok(()) } else { Err(Mistake(message())) }
}

/// The keys of one object. A null counts as absent, except as a condition's value.
pub struct Fields(Map<String, Value>);

impl Fields {
    /// Reads an object that may have only these keys. `what` names it in an error.
    pub fn new(value: Value, what: &str, keys: &[&str]) -> Result<Self, Mistake> {
        let known = || keys.join(", ");
        let Ok(Value::Object(fields)) = coerce::towards(value, JsonType::Object) else {
            return Err(Mistake(format!("{what} is an object with the keys {}.", known())));
        };
        match fields.keys().find(|key| !keys.contains(&key.as_str())) {
            Some(key) => {
                let meant = lookup::did_you_mean(key, keys.iter().copied());
                Err(Mistake(format!(
                    "{what} has no key {}.{meant} Its keys are {}.",
                    quote(key),
                    known()
                )))
            }
            None => Ok(Self(fields)),
        }
    }

    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.0.swap_remove(key)
    }

    /// Takes a text without the spaces around it. An empty one counts as absent.
    pub fn text(&mut self, key: &str) -> Result<Option<String>, Mistake> {
        match self.take(key) {
            None | Some(Value::Null) => Ok(None),
            Some(value) => Ok(Some(text_of(key, value)?).filter(|text| !text.is_empty())),
        }
    }

    pub fn list(&mut self, key: &str, max: usize) -> Result<Vec<Value>, Mistake> {
        let members = self.take(key).map(members).unwrap_or_default();
        ensure(members.len() <= max, || format!("{key} takes at most {max} entries."))?;
        Ok(members)
    }

    pub fn texts(&mut self, key: &str, max: usize) -> Result<Vec<String>, Mistake> {
        self.list(key, max)?
            .into_iter()
            .map(|value| text_of(key, value))
            .collect()
    }
}

fn text_of(key: &str, value: Value) -> Result<String, Mistake> {
    const MAX_BYTES: usize = 4096;
    let Ok(Value::String(text)) = coerce::towards(value, JsonType::String) else {
        return Err(Mistake(format!("{key} takes text.")));
    };
    ensure(text.len() <= MAX_BYTES, || {
        format!("A text in {key} has at most {MAX_BYTES} bytes.")
    })?;
    Ok(text.trim().to_owned())
}

pub(super) fn members(value: Value) -> Vec<Value> {
    match coerce::towards(value, JsonType::Array) {
        Ok(Value::Array(members)) => members,
        Ok(Value::Null) | Err(Value::Null) => Vec::new(),
        Ok(single) | Err(single) => vec![single],
    }
}
