//! The error for input that cannot be accepted, and helpers for writing error messages.

use std::fmt;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::reason::Reason;

/// What is wrong with some input. `field` is a path such as `arguments[1].name`, and is empty if the error is about the
/// input as a whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ValidationError {
    pub reason: Reason,
    pub field: String,
    pub message: String,
}

impl Reason {
    /// Returns an error about the input as a whole. A caller that knows the field adds it with `within`.
    pub fn error(self, message: impl Into<String>) -> ValidationError {
        self.at("", message)
    }

    pub fn at(self, field: impl Into<String>, message: impl Into<String>) -> ValidationError {
        ValidationError {
            reason: self,
            field: field.into(),
            message: message.into(),
        }
    }

    /// Fails for this reason unless the condition holds.
    pub fn unless(
        self,
        condition: bool,
        field: impl Into<String>,
        message: impl Into<String>,
    ) -> Result<(), ValidationError> {
        if condition {
            Ok(())
        } else {
            Err(self.at(field, message))
        }
    }
}

impl ValidationError {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Reason::InvalidField.at(field, message)
    }

    /// Returns whether the error is about the field at `path`, or about one inside it.
    pub fn is_at(&self, path: &str) -> bool {
        let rest = self.field.strip_prefix(path);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }

    /// Prefixes the field's path with `parent`, the path of the object that holds it.
    pub fn within(mut self, parent: &str) -> Self {
        self.field = if self.field.is_empty() {
            parent.to_owned()
        } else {
            format!("{parent}.{}", self.field)
        };
        self
    }
}

impl fmt::Display for ValidationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.field.as_str() {
            "" => f.write_str(&self.message),
            field => write!(f, "{field}: {}", self.message),
        }
    }
}

impl std::error::Error for ValidationError {}

pub fn require(condition: bool, field: impl Into<String>, message: impl Into<String>) -> Result<(), ValidationError> {
    Reason::InvalidField.unless(condition, field, message)
}

/// Deserialises a value. The error names the field that does not fit.
pub fn read<T: DeserializeOwned>(value: Value) -> Result<T, ValidationError> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = error.path().to_string();
        ValidationError::new(
            if path == "." { String::new() } else { path },
            error.into_inner().to_string(),
        )
    })
}

/// Quotes, escapes and truncates user input for use in a message.
pub fn quote(text: &str) -> String {
    const MAX_CHARS: usize = 80;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

pub fn shortened(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
    }
}
