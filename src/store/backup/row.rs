//! A row of any table, in a form that is the same for both engines.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sqlx::{Column, FromRow, Row as _, TypeInfo, postgres::PgRow, sqlite::SqliteRow};

use crate::{
    model::item::definition::Blob,
    store::sql::{Param, Sql, sql},
};

/// A row's values by column name. A column that is NULL is left out.
#[derive(Serialize, Deserialize)]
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
