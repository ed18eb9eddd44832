//! The id of a JSON-RPC request.

use std::fmt;

use serde_json::Value;

/// An id is repeated in every notification of a stream, so it is kept short.
pub(super) const MAX_ID_BYTES: usize = 1024;

/// A request id: a string or an integer, kept as JSON. Progress tokens have the same form.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct RequestId(Value);

impl Default for RequestId {
    fn default() -> Self {
        Self(1.into())
    }
}

impl RequestId {
    pub fn from_value(value: &Value) -> Option<Self> {
        let fits = value.is_i64() || value.is_u64() || value.as_str().is_some_and(|text| text.len() <= MAX_ID_BYTES);
        fits.then(|| Self(value.clone()))
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
