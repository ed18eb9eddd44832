//! A short text in a definition, which a file may have written without quotes.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

use crate::model::json::coerce::{self, JsonType};

/// Text that YAML may have read as a number or a boolean, as in `choices: [1, 2]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(extend("type" = ["string", "integer", "boolean"]))]
pub struct Word(pub String);

impl<'de> Deserialize<'de> for Word {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            // A float is rejected because its spelling is already lost: 1.10 and 1.1 parse to the same number.
            Value::Number(number) if number.is_f64() => Err(D::Error::custom(format!("put {number} in quotes"))),
            value => match coerce::towards(value, JsonType::String) {
                Ok(Value::String(text)) => Ok(Self(text)),
                _ => Err(D::Error::custom("expected text")),
            },
        }
    }
}
