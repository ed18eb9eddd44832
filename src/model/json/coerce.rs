//! Converts values towards their declared types when nothing is lost. Models often send `"12"` for 12.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::bounded;

/// The largest whole number that every JSON reader keeps exactly.
pub const SAFE_INTEGER: i64 = (1 << 53) - 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum JsonType {
    #[default]
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
}

/// Converts `value` to the wanted type. If that is impossible or lossy, the error is the unchanged value.
pub fn towards(value: Value, wanted: JsonType) -> Result<Value, Value> {
    match (&value, wanted) {
        (Value::String(_), JsonType::String)
        | (Value::Number(_), JsonType::Number)
        | (Value::Bool(_), JsonType::Boolean)
        | (Value::Array(_), JsonType::Array)
        | (Value::Object(_), JsonType::Object) => Ok(value),
        (Value::Number(number), JsonType::Integer) => {
            let whole = number.as_i64().or_else(|| number.as_f64().and_then(exact_integer));
            whole.map(Value::from).ok_or(value)
        }
        (Value::Number(number), JsonType::String) if number.is_f64() => {
            // Past this size the JSON reader has already rounded what was sent.
            let exact = number.as_f64().filter(|float| float.abs() <= SAFE_INTEGER as f64);
            exact.map(|float| Value::from(float.to_string())).ok_or(value)
        }
        (Value::Number(_) | Value::Bool(_), JsonType::String) => Ok(Value::from(value.to_string())),
        (Value::String(text), JsonType::Array | JsonType::Object) => {
            let inner = bounded::read(text.as_bytes(), bounded::MAX_REQUEST_VALUES)
                .ok()
                .filter(|inner| !inner.is_string());
            inner.and_then(|inner| towards(inner, wanted).ok()).ok_or(value)
        }
        (Value::String(text), _) if text.contains(['[', '{']) => Err(value),
        (Value::String(text), _) => match serde_json::from_str::<Value>(text) {
            Ok(inner)
                if inner.is_number()
                    && (inner.is_f64() || wanted == JsonType::Number)
                    && exact_float(text).is_none() =>
            {
                Err(value)
            }
            Ok(inner) if !inner.is_string() => towards(inner, wanted).map_err(|_| value),
            _ => Err(value),
        },
        _ => Err(value),
    }
}

/// Returns a number's digits without its sign, point, exponent, and leading or trailing zeros.
pub fn significant_digits(number: &str) -> String {
    let digits: String = number
        .chars()
        .take_while(|c| !matches!(c, 'e' | 'E'))
        .filter(char::is_ascii_digit)
        .collect();
    digits.trim_matches('0').to_owned()
}

/// Parses a float, or returns `None` if that would change any of its significant digits.
pub fn exact_float(number: &str) -> Option<f64> {
    number
        .trim()
        .parse()
        .ok()
        .filter(|float: &f64| significant_digits(&format!("{float:e}")) == significant_digits(number))
}

pub fn exact_integer(float: f64) -> Option<i64> {
    (float.fract() == 0.0 && float.abs() <= SAFE_INTEGER as f64).then_some(float as i64)
}

/// Formats a value as a placeholder shows it.
pub fn display(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        // A `number` parameter is stored as a float, but an argument sent as 5 should not be shown as 5.0.
        other => other
            .as_f64()
            .and_then(exact_integer)
            .map_or_else(|| other.to_string(), |whole| whole.to_string()),
    }
}

/// Folds case for comparison. It works letter by letter, so that a prefix folds to a prefix.
pub fn folded(text: &str) -> String {
    text.chars()
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{JsonType::*, *};

    #[test]
    fn converts_when_nothing_is_lost() {
        let cases = [
            (json!("12"), Integer, json!(12)),
            (json!(12.0), Integer, json!(12)),
            (json!("9223372036854775807"), Integer, json!(i64::MAX)),
            (json!("[3,4]"), Array, json!([3, 4])),
            (json!("true"), Boolean, json!(true)),
            (json!(12), String, json!("12")),
            (json!("1.5"), Number, json!(1.5)),
        ];
        for (given, wanted, converted) in cases {
            assert_eq!(towards(given, wanted), Ok(converted));
        }
    }

    #[test]
    fn leaves_the_rest_alone() {
        let cases = [
            (json!(2.5), Integer),
            (json!("007"), Integer),
            (json!("123456789012345678.91"), Number),
            (json!(1e30), Integer),
            (json!(1e30), String),
            (json!("yes"), Boolean),
            (json!(1), Boolean),
            (json!(null), String),
            (json!("\"1\""), Integer),
        ];
        for (given, wanted) in cases {
            assert_eq!(towards(given.clone(), wanted), Err(given));
        }
    }
}
