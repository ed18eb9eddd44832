//! A value from a database, and its form in JSON.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::model::{
    item::definition::{ColumnKind, ColumnType},
    json::{
        bounded,
        coerce::{self, SAFE_INTEGER},
    },
};

/// One value of a row. It is kept exactly as the database gave it, so that a paging cursor can hand it back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cell {
    Null,
    Integer(i64),
    Float(#[serde(with = "float_bits")] f64),
    /// The bytes of a text value, which are not always valid UTF-8.
    Text(Vec<u8>),
    Bytes(Vec<u8>),
    Flag(bool),
    List(Vec<Cell>),
    /// A JSON document, as text.
    Json(Vec<u8>),
}

/// Serialises a float as its bits, because JSON cannot represent infinity or NaN.
mod float_bits {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(float: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(float.to_bits())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        u64::deserialize(deserializer).map(f64::from_bits)
    }
}

impl Cell {
    /// Returns a lower bound on the value's size in JSON, in bytes.
    pub fn least_size(&self) -> usize {
        match self {
            Self::Text(bytes) | Self::Bytes(bytes) => bytes.len(),
            Self::List(cells) => cells.iter().map(Self::least_size).sum(),
            Self::Json(text) => text.iter().filter(|byte| !byte.is_ascii_whitespace()).count(),
            _ => 1,
        }
    }

    /// Estimates the value's size in memory, in bytes.
    pub fn weight(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(bytes) | Self::Bytes(bytes) | Self::Json(bytes) => bytes.len(),
                Self::List(cells) => cells.iter().map(Self::weight).sum(),
                _ => 0,
            }
    }

    /// Estimates how many nested values converting this cell to JSON would allocate.
    pub fn inner_values(&self, declared: Option<ColumnType>) -> usize {
        match (self, declared.map(|declared| declared.kind)) {
            (Self::Json(text), _) | (Self::Text(text), Some(ColumnKind::Json)) => bounded::values_in(text),
            (Self::List(cells), _) => cells.iter().map(|cell| 1 + cell.inner_values(None)).sum(),
            _ => 0,
        }
    }

    /// Converts the value to JSON. Bytes become base64, and a number that JSON cannot hold exactly becomes a string.
    pub fn into_json(self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Integer(integer) => integer_json(integer),
            Self::Float(float) => float_json(float),
            Self::Text(bytes) => String::from_utf8(bytes).map_or_else(
                |invalid| String::from_utf8_lossy(invalid.as_bytes()).into(),
                Value::String,
            ),
            Self::Bytes(bytes) => Value::from(BASE64_STANDARD.encode(bytes)),
            Self::Flag(flag) => Value::from(flag),
            Self::List(cells) => cells.into_iter().map(Self::into_json).collect(),
            Self::Json(text) => parse_document(&text).unwrap_or_else(|| Self::Text(text).into_json()),
        }
    }

    /// Returns the value as a placeholder shows it, or `None` for NULL.
    pub fn to_text(&self) -> Option<String> {
        (*self != Self::Null).then(|| coerce::display(&self.clone().into_json()))
    }

    /// Converts the value to JSON of the declared type, or returns `None` if it does not fit.
    pub fn into_typed_json(self, declared: ColumnType) -> Option<Value> {
        match (declared.kind, self) {
            (_, Self::Null) => Some(Value::Null),
            (ColumnKind::String, cell) => cell.to_text().map(Value::from),
            (ColumnKind::Integer, Self::Float(float)) => coerce::exact_integer(float).map(Value::from),
            (ColumnKind::Integer, cell @ Self::Integer(_))
            | (ColumnKind::Number | ColumnKind::Json, cell @ (Self::Integer(_) | Self::Float(_))) => {
                Some(cell.into_json())
            }
            (ColumnKind::Boolean | ColumnKind::Json, cell @ Self::Flag(_))
            | (ColumnKind::Json, cell @ (Self::List(_) | Self::Json(_))) => Some(cell.into_json()),
            // On Postgres and MySQL a sum of integers can be a decimal, which arrives as text.
            (ColumnKind::Integer, Self::Text(text)) => str::from_utf8(&text).ok()?.parse().ok().map(integer_json),
            (ColumnKind::Number, Self::Text(text)) => str::from_utf8(&text).ok()?.parse().ok().map(float_json),
            (ColumnKind::Boolean, Self::Integer(flag @ (0 | 1))) => Some(Value::from(flag == 1)),
            (ColumnKind::Boolean, Self::Text(text)) => serde_json::from_slice::<bool>(&text.to_ascii_lowercase())
                .ok()
                .map(Value::from),
            (ColumnKind::Json, Self::Text(text)) => parse_document(&text),
            (ColumnKind::Decimal, cell) => decimal(&cell, declared.scale.map(usize::from)).map(Value::from),
            _ => None,
        }
    }
}

fn integer_json(integer: i64) -> Value {
    if (-SAFE_INTEGER..=SAFE_INTEGER).contains(&integer) {
        Value::from(integer)
    } else {
        Value::from(integer.to_string())
    }
}

fn float_json(float: f64) -> Value {
    match float {
        _ if float.is_nan() => Value::from("NaN"),
        f64::INFINITY => Value::from("Infinity"),
        f64::NEG_INFINITY => Value::from("-Infinity"),
        // Write a whole number without ".0". From 1e16 up, serde_json writes an exponent and needs no help.
        _ if float.fract() == 0.0 && float.abs() < 1e16 => Value::from(float as i64),
        _ => Value::from(float),
    }
}

/// Parses a JSON document. Returns `None` if it is invalid, has too many values, or is nested too deeply for common
/// JSON parsers.
fn parse_document(text: &[u8]) -> Option<Value> {
    const MAX_DEPTH: usize = 100;
    bounded::check_count(text, bounded::MAX_FILE_VALUES).ok()?;
    convert_raw(serde_json::from_slice(text).ok()?, MAX_DEPTH)
}

/// Converts raw JSON one level at a time and reads numbers from their digits, since parsing the whole document at once
/// would round long numbers.
fn convert_raw(raw: &RawValue, depth: usize) -> Option<Value> {
    let (text, inner) = (raw.get(), |raw| convert_raw(raw, depth.checked_sub(1)?));
    match text.bytes().next()? {
        b'[' => serde_json::from_str::<Vec<&RawValue>>(text)
            .ok()?
            .into_iter()
            .map(inner)
            .collect(),
        b'{' => {
            let fields: indexmap::IndexMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            fields.into_iter().map(|(key, raw)| Some((key, inner(raw)?))).collect()
        }
        b'-' | b'0'..=b'9' if !text.contains(['.', 'e', 'E']) => {
            Some(text.parse().map_or_else(|_| text.into(), integer_json))
        }
        b'-' | b'0'..=b'9' => Some(coerce::exact_float(text).map_or_else(|| text.into(), float_json)),
        _ => serde_json::from_str(text).ok(),
    }
}

/// Formats a cell as a decimal with `scale` fraction digits. A float is rounded. Text is already exact, so it is only
/// padded.
fn decimal(cell: &Cell, scale: Option<usize>) -> Option<String> {
    let text = match (cell, scale) {
        (Cell::Float(float), _) if !float.is_finite() => return cell.to_text(),
        (Cell::Float(float), Some(scale)) => format!("{float:.scale$}"),
        (Cell::Float(float), None) => float.to_string(),
        (Cell::Integer(_) | Cell::Text(_), _) => cell.to_text()?,
        _ => return None,
    };
    let unsigned = text.strip_prefix('-').unwrap_or(&text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let mut digits = whole.bytes().chain(fraction.bytes());
    if whole.is_empty() || !digits.clone().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let sign = if unsigned.len() < text.len() && digits.any(|digit| digit != b'0') {
        "-"
    } else {
        ""
    };
    let width = scale.unwrap_or(0);
    let point = if fraction.is_empty() && width == 0 { "" } else { "." };
    Some(format!("{sign}{whole}{point}{fraction:0<width$}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_arrive_whole() {
        let cases = [
            (Cell::Integer(SAFE_INTEGER), "9007199254740991"),
            (Cell::Integer(i64::MIN), "\"-9223372036854775808\""),
            (Cell::Float(5.0), "5"),
            (Cell::Float(0.1 + 0.2), "0.30000000000000004"),
            (Cell::Float(f64::NEG_INFINITY), "\"-Infinity\""),
            (Cell::Text(b"[1]\xff".to_vec()), "\"[1]\u{fffd}\""),
            (
                Cell::Json(br#"{"z": [1.50, 1e400, 0.12345678901234567890123], "a": null}"#.into()),
                r#"{"z":[1.5,"1e400","0.12345678901234567890123"],"a":null}"#,
            ),
            (Cell::Bytes(vec![0, 255]), "\"AP8=\""),
        ];
        for (cell, expected) in cases {
            assert_eq!(cell.into_json().to_string(), expected);
        }
        assert!(!Cell::Float(1e16).into_json().to_string().contains(".0"));
    }

    #[test]
    fn declared_types_convert_or_refuse() {
        let typed = |cell: Cell, kind, scale| cell.into_typed_json(ColumnType { kind, scale });
        let text = |text: &str| Cell::Text(text.into());
        assert_eq!(
            typed(Cell::Float(0.1 + 0.2), ColumnKind::Decimal, Some(2)),
            Some(json!("0.30"))
        );
        assert_eq!(
            typed(Cell::Float(-0.001), ColumnKind::Decimal, Some(2)),
            Some(json!("0.00"))
        );
        assert_eq!(
            typed(Cell::Integer(-7), ColumnKind::Decimal, Some(2)),
            Some(json!("-7.00"))
        );
        assert_eq!(
            typed(text("12345678901234567890.125"), ColumnKind::Decimal, Some(2)),
            Some(json!("12345678901234567890.125"))
        );
        assert_eq!(
            typed(text("[9007199254740993,2.0]"), ColumnKind::Json, None),
            Some(json!(["9007199254740993", 2]))
        );
        assert_eq!(typed(Cell::Integer(1), ColumnKind::Boolean, None), Some(json!(true)));
        for kind in [
            ColumnKind::Decimal,
            ColumnKind::Json,
            ColumnKind::Boolean,
            ColumnKind::Integer,
        ] {
            assert_eq!(typed(text("many"), kind, None), None);
        }
    }
}
