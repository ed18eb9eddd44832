//! Limits on the number of values in JSON. A value can take two bytes as text but about a hundred in memory, so a limit
//! on the text's size is not enough.

use serde_json::Value;

/// The most values in one request, or in the JSON that its arguments hold as text.
pub const MAX_REQUEST_VALUES: usize = 250_000;
/// The most values in one file, or in the result of one query.
pub const MAX_FILE_VALUES: usize = 3_000_000;
/// How deeply an item may be nested. The JSON parser stops at 127 levels, and a bundle adds some around the item.
pub const DEEPEST_ITEM: usize = 120;
/// A list or object counts as this many values, because the smallest allocation has room for that many.
const CONTAINER: usize = 4;

/// Why JSON text could not be parsed.
#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("more than {0} values, where a list or an object counts as {CONTAINER}")]
    TooMany(usize),
    #[error(transparent)]
    Invalid(#[from] serde_json::Error),
}

/// Estimates, without parsing, how many values parsing this text would allocate.
pub fn values_in(text: &[u8]) -> usize {
    let (mut count, mut in_string, mut bytes) = (0, false, text.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b',' if !in_string => count += 1,
            b'[' | b'{' if !in_string => count += CONTAINER,
            _ => {}
        }
    }
    count
}

pub fn check_count(text: &[u8], max_values: usize) -> Result<(), JsonError> {
    if text.len() > max_values / CONTAINER && values_in(text) > max_values {
        Err(JsonError::TooMany(max_values))
    } else {
        Ok(())
    }
}

/// Parses JSON unless it holds more than `max_values` values.
pub fn read(text: &[u8], max_values: usize) -> Result<Value, JsonError> {
    if let Err(too_many) = check_count(text, max_values) {
        // If the start of the text is already invalid or too deep, that is the more useful error.
        let start = serde_json::from_slice::<Value>(&text[..max_values / CONTAINER]);
        return Err(start
            .err()
            .filter(serde_json::Error::is_syntax)
            .map_or(too_many, JsonError::Invalid));
    }
    Ok(serde_json::from_slice(text)?)
}

/// The size and depth of a parsed JSON value.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub values: usize,
    pub depth: u32,
    /// The total length of the value's strings and keys.
    pub text_bytes: usize,
}

impl Extent {
    pub fn of(value: &Value) -> Self {
        let keys = value
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys().map(String::as_str));
        let own = Self {
            values: 1,
            depth: 0,
            text_bytes: keys.chain(value.as_str()).map(str::len).sum(),
        };
        children(value).map(Self::of).fold(own, |whole, part| Self {
            values: whole.values + part.values,
            depth: whole.depth.max(part.depth + 1),
            text_bytes: whole.text_bytes + part.text_bytes,
        })
    }

    /// Estimates the value's size in memory.
    pub fn bytes(self) -> usize {
        self.values * size_of::<Value>() + self.text_bytes
    }
}

pub fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    fields.chain(value.as_array().into_iter().flatten())
}
