//! Reads the keys of one Toolbox entry. Each key is consumed once, and those left over are reported as ignored.

use serde_json::{Map, Value};

use super::variables::Variables;
use crate::{
    formats::importers::found::{ImportedItem, left_out},
    model::{item::kind::Kind, json::coerce, text::names, validation::ValidationError},
};

pub(super) struct Fields<'a> {
    variables: &'a Variables,
    rest: Map<String, Value>,
    unfilled: Option<ValidationError>,
}

impl<'a> Fields<'a> {
    pub fn new(variables: &'a Variables, body: Value) -> Self {
        let rest = match body {
            Value::Object(fields) => fields,
            // A toolset may be written as a bare list of tools.
            other => Map::from_iter([("tools".to_owned(), other)]),
        };
        Self {
            variables,
            rest,
            unfilled: None,
        }
    }

    pub fn fill(&mut self, text: &str) -> String {
        self.variables.fill(text, &mut self.unfilled)
    }

    fn filled(&mut self, value: Value) -> Value {
        match value {
            Value::String(text) => self.fill(&text).into(),
            Value::Array(list) => list.into_iter().map(|entry| self.filled(entry)).collect(),
            Value::Object(map) => map
                .into_iter()
                .map(|(key, entry)| (self.fill(&key), self.filled(entry)))
                .collect(),
            other => other,
        }
    }

    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.rest
            .shift_remove(key)
            .filter(|value| !value.is_null())
            .map(|value| self.filled(value))
    }

    pub fn text(&mut self, key: &str) -> Option<String> {
        self.take(key).as_ref().map(coerce::display)
    }

    pub fn list(&mut self, key: &str) -> Vec<Value> {
        list_of(self.take(key))
    }

    /// Takes the entry's type, which the older layout calls `kind` and the newer one `type`.
    pub fn kind(&mut self) -> String {
        self.text("kind").or_else(|| self.text("type")).unwrap_or_default()
    }

    /// Returns the error of the first variable that had no value, among the keys that have been read.
    pub fn unfilled(&self) -> Option<ValidationError> {
        self.unfilled.clone()
    }

    pub fn remarks(&self) -> impl Iterator<Item = String> + use<> {
        left_out(self.rest.keys().map(String::as_str)).into_iter()
    }

    pub fn finish(&self, kind: Kind, item: Value, mut remarks: Vec<String>) -> Result<ImportedItem, ValidationError> {
        remarks.extend(self.remarks());
        self.unfilled()
            .map_or_else(|| ImportedItem::of_value(kind, item, remarks), Err)
    }
}

/// Returns the value as a list. A single value counts as a list of one, so that it is not mistaken for an empty list.
pub(super) fn list_of(value: Option<Value>) -> Vec<Value> {
    match value {
        Some(Value::Array(list)) => list,
        other => other.into_iter().filter(|value| !value.is_null()).collect(),
    }
}

/// Converts a Toolbox name into a valid item name. Toolbox allows dots, and names of twice the length.
pub(super) fn fitting_name(name: &str) -> String {
    name.chars()
        .map(|c| if names::is_name_char(c) { c } else { '_' })
        .take(names::MAX_NAME_CHARS)
        .collect()
}
