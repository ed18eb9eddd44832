//! A statement's signature: the columns and types that its source reported when it was saved.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cell::Cell;
use crate::model::item::definition::{ColumnKind, ColumnType};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signature {
    pub columns: Vec<String>,
    /// The type of each column. This is empty for SQLite, which reports none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<ValueType>,
    /// How to bind each use of a parameter. This is empty for SQLite, which needs none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bindings: Vec<Binding>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ValueType {
    #[default]
    Any,
    String,
    /// MySQL's ENUM and SET, which sort by their place in the type but compare as text.
    Label,
    /// MySQL's TIMESTAMP, which is returned with a time zone but does not accept one as input.
    Moment,
    Integer,
    Number,
    /// MySQL's FLOAT, which does not equal the double that is written the same.
    Single,
    Boolean,
    Array,
}

/// How a value is sent to the database at one use of a parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Binding {
    /// On Postgres, the built-in type to declare, or 0 to have one inferred.
    pub oid: u32,
    /// On Postgres, a list is sent as an array if this is set, and otherwise as JSON.
    pub array: bool,
    /// On Postgres, this is the same parameter as the first use of its name, which `GROUP BY` can need.
    pub shared: bool,
    /// On MySQL, a time written with a zone is converted to UTC before it is sent.
    pub moment: bool,
}

impl Signature {
    pub fn type_of(&self, column: &str) -> ValueType {
        self.columns
            .iter()
            .zip(&self.types)
            .find(|(name, _)| *name == column)
            .map_or(ValueType::Any, |(_, value_type)| *value_type)
    }

    /// Whether a result still has the columns and types that were recorded.
    pub fn describes(&self, columns: &[String], rows: &[Vec<Cell>]) -> bool {
        self.columns == columns
            && rows.iter().all(|row| {
                self.types
                    .iter()
                    .zip(row)
                    .all(|(value_type, cell)| value_type.admits(cell))
            })
    }
}

impl ValueType {
    /// Returns the type's JSON Schema. Any column can be null, and a number that JSON cannot hold is a string.
    pub fn schema(self) -> Value {
        match self {
            Self::Any => json!({}),
            Self::String | Self::Label | Self::Moment => json!({"type": ["string", "null"]}),
            Self::Integer => json!({"type": ["integer", "string", "null"]}),
            Self::Number | Self::Single => json!({"type": ["number", "string", "null"]}),
            Self::Boolean => json!({"type": ["boolean", "null"]}),
            Self::Array => json!({"type": ["array", "null"]}),
        }
    }

    fn admits(self, cell: &Cell) -> bool {
        match (self, cell) {
            (Self::Any, _) | (_, Cell::Null) => true,
            (Self::Boolean, cell) => matches!(cell, Cell::Flag(_)),
            (Self::Array, cell) => matches!(cell, Cell::List(_)),
            (_, Cell::Text(_) | Cell::Bytes(_))
            | (Self::Integer, Cell::Integer(_))
            | (Self::Number | Self::Single, Cell::Integer(_) | Cell::Float(_)) => true,
            _ => false,
        }
    }
}

impl ColumnType {
    /// Returns the type of the JSON that `into_typed_json` produces for this column.
    pub fn value_type(self) -> ValueType {
        match self.kind {
            ColumnKind::String | ColumnKind::Decimal => ValueType::String,
            ColumnKind::Integer => ValueType::Integer,
            ColumnKind::Number => ValueType::Number,
            ColumnKind::Boolean => ValueType::Boolean,
            ColumnKind::Json => ValueType::Any,
        }
    }
}
