//! What JSON costs. A value takes about a hundred bytes in memory and can take two as text, so size alone is no limit.

use serde_json::Value;

/// In one request, or in the JSON that its arguments hold as text.
pub const MOST_IN_A_REQUEST: usize = 250_000;
/// In one file, or in the result of one query.
pub const MOST_IN_A_FILE: usize = 3_000_000;
/// How deep an item may be nested. A JSON bundle holds it further down, and JSON is read to 127 levels.
pub const DEEPEST_ITEM: usize = 120;
/// The smallest list or object has room for this many values.
const CONTAINER: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum Unread {
    #[error("more than {0} values, where a list or an object counts as {CONTAINER}")]
    TooMany(usize),
    #[error(transparent)]
    Invalid(#[from] serde_json::Error),
}

/// How many values parsing this text would make room for.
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

pub fn check_count(text: &[u8], most: usize) -> Result<(), Unread> {
    if text.len() > most / CONTAINER && values_in(text) > most { Err(Unread::TooMany(most)) } else { Ok(()) }
}

pub fn read(text: &[u8], most: usize) -> Result<Value, Unread> {
    if let Err(too_many) = check_count(text, most) {
        // Text that is wrong or too deep from its start is better told so.
        let start = serde_json::from_slice::<Value>(&text[..most / CONTAINER]);
        return Err(start.err().filter(serde_json::Error::is_syntax).map_or(too_many, Unread::Invalid));
    }
    Ok(serde_json::from_slice(text)?)
}

#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub values: usize,
    pub depth: u32,
    /// Of its strings and keys.
    pub text_bytes: usize,
}

impl Extent {
    pub fn of(value: &Value) -> Self {
        let keys = value.as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str));
        let own = Self { values: 1, depth: 0, text_bytes: keys.chain(value.as_str()).map(str::len).sum() };
        children(value).map(Self::of).fold(own, |whole, part| Self {
            values: whole.values + part.values,
            depth: whole.depth.max(part.depth + 1),
            text_bytes: whole.text_bytes + part.text_bytes,
        })
    }

    /// About what it takes in memory.
    pub fn bytes(self) -> usize {
        self.values * size_of::<Value>() + self.text_bytes
    }
}

pub fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    fields.chain(value.as_array().into_iter().flatten())
}
