//! The types that Lectern tells columns apart by, on every engine.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::cell::Cell;

/// Matches an ISO date with an optional time, and captures the time and its zone.
static ISO_DATE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^\d{4}-[01]\d-[0-3]\d([T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$";
    Regex::new(pattern).expect("a valid pattern")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DataType {
    Text,
    /// A value that is compared as the text that it is written as, such as an enum or a time of day.
    Label,
    Uuid,
    Integer,
    Decimal,
    Money,
    Float,
    /// A float of four bytes, which does not equal the double that is written the same.
    Single,
    Boolean,
    Date,
    Timestamp,
    ZonedTimestamp,
    /// A text column that held only ISO dates when its table was published.
    TextDate,
    Bytes,
    /// JSON, an array or anything else that has no order.
    Other,
}

/// The types that take the same operators.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Text,
    Number,
    Boolean,
    Time,
    Other,
}

fn first_word(declared: &str) -> &str {
    declared.split([' ', '(']).next().unwrap_or_default()
}

impl DataType {
    pub fn of_postgres(declared: &str) -> Self {
        match first_word(declared) {
            _ if declared.ends_with(']') => Self::Other,
            _ if declared.ends_with("ignoring case") => Self::Label,
            "text" | "character" => Self::Text,
            "uuid" => Self::Uuid,
            "smallint" | "integer" | "bigint" => Self::Integer,
            "numeric" => Self::Decimal,
            "money" => Self::Money,
            "double" => Self::Float,
            "real" => Self::Single,
            "boolean" => Self::Boolean,
            "date" => Self::Date,
            "timestamp" if declared.ends_with("without time zone") => Self::Timestamp,
            "timestamp" => Self::ZonedTimestamp,
            "time" if declared.ends_with("without time zone") => Self::Label,
            "enum" | "name" | "\"char\"" | "inet" | "cidr" | "macaddr" => Self::Label,
            other if other.ends_with("citext") => Self::Label,
            "bytea" => Self::Bytes,
            _ => Self::Other,
        }
    }

    pub fn of_mysql(declared: &str) -> Self {
        match first_word(declared) {
            _ if declared == "tinyint(1)" || declared == "bit(1)" => Self::Boolean,
            "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => Self::Text,
            "enum" | "set" | "time" | "uuid" | "inet4" | "inet6" => Self::Label,
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "year" | "bit" => Self::Integer,
            "decimal" => Self::Decimal,
            "double" => Self::Float,
            "float" => Self::Single,
            "date" => Self::Date,
            "datetime" => Self::Timestamp,
            "timestamp" => Self::ZonedTimestamp,
            "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => Self::Bytes,
            _ => Self::Other,
        }
    }

    /// SQLite takes any name as a type and enforces none, so `by_sample` has the last word.
    pub fn of_sqlite(declared: &str) -> Self {
        let declared = declared.to_lowercase();
        let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
        match first_word(&declared) {
            "bool" | "boolean" => Self::Boolean,
            "date" => Self::Date,
            "datetime" | "timestamp" | "timestamptz" => Self::Timestamp,
            "numeric" | "decimal" | "number" | "money" => Self::Decimal,
            _ if has(&["int"]) => Self::Integer,
            _ if has(&["char", "clob", "text"]) => Self::Text,
            _ if has(&["blob", "binary", "bytea"]) => Self::Bytes,
            _ if has(&["real", "floa", "doub"]) => Self::Float,
            _ => Self::Label,
        }
    }

    /// Corrects a declared type by some of the column's values. `is_enforced` is false on SQLite.
    pub fn by_sample<'a>(self, values: impl Iterator<Item = &'a Cell>, is_enforced: bool) -> Self {
        let values = Vec::from_iter(values.filter(|cell| **cell != Cell::Null && cell.least_size() > 0));
        let all = |test: fn(&Cell) -> bool| values.iter().all(|cell| test(cell));
        let dates = Option::<Vec<_>>::from_iter(values.iter().map(|cell| match cell {
            Cell::Text(text) => ISO_DATE.captures(text),
            _ => None,
        }));
        match (self, dates) {
            _ if values.is_empty() => self,
            (Self::Text, Some(_)) => Self::TextDate,
            (Self::Boolean, _) if all(|cell| matches!(cell, Cell::Flag(_) | Cell::Integer(0 | 1))) => self,
            (Self::Boolean, _) if is_enforced => Self::Integer,
            _ if is_enforced => self,
            (Self::Text | Self::Bytes, _) => self,
            // Moments with zones, or with both a T and a space before the time, do not sort as text.
            (_, Some(dates))
                if dates.iter().any(|date| date.get(2).is_some())
                    || [b'T', b' ']
                        .iter()
                        .all(|mark| dates.iter().any(|date| date[0].contains(mark))) =>
            {
                Self::ZonedTimestamp
            }
            (_, Some(dates)) if dates.iter().any(|date| date.get(1).is_some()) => Self::Timestamp,
            (Self::Timestamp, Some(_)) => self,
            (_, Some(_)) => Self::Date,
            _ if all(|cell| matches!(cell, Cell::Text(_))) => Self::Text,
            (Self::Integer | Self::Decimal | Self::Float, _) => self,
            _ if all(|cell| matches!(cell, Cell::Integer(_))) => Self::Integer,
            _ if all(|cell| matches!(cell, Cell::Integer(_) | Cell::Float(_))) => Self::Float,
            _ => Self::Label,
        }
    }

    pub fn family(self) -> Family {
        match self {
            Self::Text | Self::Label | Self::Uuid => Family::Text,
            Self::Integer | Self::Decimal | Self::Money | Self::Float | Self::Single => Family::Number,
            Self::Boolean => Family::Boolean,
            Self::Date | Self::Timestamp | Self::ZonedTimestamp | Self::TextDate => Family::Time,
            Self::Bytes | Self::Other => Family::Other,
        }
    }

    /// Whether the column holds text, and so is searched.
    pub fn holds_text(self) -> bool {
        self.family() == Family::Text || self == Self::TextDate
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Single)
    }

    /// Returns the word by which a model or a person is told of the type.
    pub fn word(self) -> &'static str {
        match self {
            Self::Text | Self::Label | Self::Uuid => "text",
            Self::Integer => "integer",
            Self::Decimal | Self::Money | Self::Float | Self::Single => "number",
            Self::Boolean => "boolean",
            Self::Date | Self::TextDate => "date",
            Self::Timestamp | Self::ZonedTimestamp => "timestamp",
            Self::Bytes => "bytes",
            Self::Other => "other",
        }
    }
}
