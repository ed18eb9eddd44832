//! A row of any table, in a form that is the same for both engines.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sqlx::{Column, FromRow, Row as _, TypeInfo, postgres::PgRow, sqlite::SqliteRow};

use crate::{
    model::item::definition::Blob,
    store::sql::{Param, Sql, sql},
};

/// A row's values by column name. A column that is NULL is left out.
#[derive(Default, Serialize, Deserialize)]
pub struct Row(IndexMap<String, Stored>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Flag(bool),
    Integer(i64),
    Text(String),
    Bytes { base64: Blob },
}

macro_rules! from_rows {
    ($($row:ty),*) => {
        $(impl FromRow<'_, $row> for Row {
            fn from_row(row: &$row) -> sqlx::Result<Self> {
                let mut values = IndexMap::new();
                for (index, column) in row.columns().iter().enumerate() {
                    let value = match column.type_info().name() {
                        "BOOL" | "BOOLEAN" => row.try_get::<Option<_>, _>(index)?.map(Stored::Flag),
                        "INTEGER" | "INT8" => row.try_get::<Option<_>, _>(index)?.map(Stored::Integer),
                        "BLOB" | "BYTEA" => {
                            row.try_get::<Option<_>, _>(index)?.map(|bytes| Stored::Bytes { base64: Blob(bytes) })
                        }
                        _ => row.try_get::<Option<_>, _>(index)?.map(Stored::Text),
                    };
                    values.extend(value.map(|value| (column.name().to_owned(), value)));
                }
                Ok(Self(values))
            }
        })*
    };
}

from_rows!(SqliteRow, PgRow);

impl Row {
    pub fn has_only(&self, columns: &[String]) -> bool {
        self.0.keys().all(|name| columns.contains(name))
    }

    pub fn integer(&self, column: &str) -> Option<i64> {
        if let Some(Stored::Integer(number)) = self.0.get(column) {
            Some(*number)
        } else {
            None
        }
    }

    pub fn flag(&self, column: &str) -> bool {
        matches!(self.0.get(column), Some(Stored::Flag(true)))
    }

    /// Returns an empty text for NULL.
    pub fn text(&self, column: &str) -> &str {
        if let Some(Stored::Text(text)) = self.0.get(column) {
            text
        } else {
            ""
        }
    }

    pub fn set_integer(&mut self, column: &str, number: Option<i64>) {
        self.set(column, number.map(Stored::Integer));
    }

    pub fn set_text(&mut self, column: &str, text: Option<String>) {
        self.set(column, text.map(Stored::Text));
    }

    pub fn set_flag(&mut self, column: &str, flag: bool) {
        self.set(column, Some(Stored::Flag(flag)));
    }

    fn set(&mut self, column: &str, value: Option<Stored>) {
        match value {
            Some(value) => self.0.insert(column.to_owned(), value),
            None => self.0.shift_remove(column),
        };
    }

    pub fn insert_into(&self, table: &str) -> Sql<'_> {
        let opening = |index| if index == 0 { " (" } else { ", " };
        let start = sql("INSERT INTO ").push_name(table);
        let named = self.0.keys().enumerate().fold(start, |insert, (index, name)| {
            insert.push(opening(index)).push_name(name)
        });
        let values = self.0.values().map(|value| match value {
            Stored::Flag(flag) => Param::from(*flag),
            Stored::Integer(number) => (*number).into(),
            Stored::Text(text) => text.as_str().into(),
            Stored::Bytes { base64 } => base64.0.as_slice().into(),
        });
        let filled = values
            .enumerate()
            .fold(named.push(") VALUES"), |insert, (index, value)| {
                insert.push(opening(index)).push_with("$?", value)
            });
        filled.push(")")
    }
}
