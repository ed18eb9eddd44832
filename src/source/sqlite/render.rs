//! Renders a statement in SQLite's dialect, with the values to bind.

use std::collections::HashMap;

use rusqlite::types::{ToSqlOutput, Value as Owned, ValueRef};
use serde_json::Value;

use crate::{
    model::sql::cell::Cell,
    source::{
        compose::{Composed, Part},
        error::SourceError,
    },
};

pub struct Rendered<'a> {
    pub sql: String,
    values: HashMap<String, ToSqlOutput<'a>>,
}

impl<'a> Rendered<'a> {
    pub fn of(composed: &'a Composed) -> Self {
        let mut rendered = Self {
            sql: String::new(),
            values: HashMap::new(),
        };
        for (index, part) in composed.0.iter().enumerate() {
            match part {
                Part::Sql(text) => rendered.sql.push_str(text),
                Part::Value(used) => rendered.push_value(format!(":{}", used.name), scalar(&used.value)),
                Part::List(used, negated) => {
                    rendered.sql.push_str(if *negated { "NOT IN" } else { "IN" });
                    // This SQL serves a list of any length, even an empty one. The + lets the column's affinity apply.
                    rendered.sql.push_str(" (SELECT +value FROM json_each(");
                    rendered.push_value(
                        format!("${}", used.name),
                        Value::from(used.members()).to_string().into(),
                    );
                    rendered.sql.push_str("))");
                }
                Part::Cell(cell) => rendered.push_value(format!("@own{index}"), ToSqlOutput::Borrowed(stored(cell))),
            }
        }
        rendered
    }

    fn push_value(&mut self, name: String, value: ToSqlOutput<'a>) {
        self.sql.push_str(&name);
        self.values.insert(name, value);
    }

    /// Rejects any parameter that is not written as `:name`. SQLite has other spellings, which would silently bind
    /// NULL.
    pub fn check_parameters(&self, prepared: &rusqlite::Statement<'_>) -> Result<(), SourceError> {
        let mut names = (1..=prepared.parameter_count()).map(|index| prepared.parameter_name(index).unwrap_or("?"));
        match names.find(|name| !self.values.contains_key(*name)) {
            Some(name) => Err(SourceError::Rejected(format!("write parameters as :name, not {name}"))),
            None => Ok(()),
        }
    }

    pub fn bind(&self, prepared: &mut rusqlite::Statement<'_>) -> rusqlite::Result<()> {
        self.values
            .iter()
            .try_for_each(|(name, value)| prepared.raw_bind_parameter(name.as_str(), value))
    }
}

fn scalar(value: &Value) -> ToSqlOutput<'_> {
    ToSqlOutput::Owned(match value {
        Value::String(text) => return ToSqlOutput::from(text.as_str()),
        Value::Null => Owned::Null,
        Value::Bool(flag) => Owned::from(*flag),
        Value::Number(number) => number
            .as_i64()
            .map_or_else(|| Owned::from(number.as_f64()), Owned::from),
        Value::Array(_) | Value::Object(_) => Owned::from(value.to_string()),
    })
}

/// Converts a cell to a SQLite value.
pub fn stored(cell: &Cell) -> ValueRef<'_> {
    match cell {
        Cell::Null | Cell::List(_) => ValueRef::Null,
        Cell::Flag(flag) => ValueRef::Integer((*flag).into()),
        Cell::Integer(integer) => ValueRef::Integer(*integer),
        Cell::Float(float) => ValueRef::Real(*float),
        Cell::Text(bytes) | Cell::Json(bytes) => ValueRef::Text(bytes),
        Cell::Bytes(bytes) => ValueRef::Blob(bytes),
    }
}
