//! Serialises query rows as JSON, within a byte limit.

use std::string::FromUtf8Error;

use indexmap::IndexMap;
use serde_json::Value;

use crate::{
    model::{
        item::definition::ColumnType,
        json::{bounded::MAX_FILE_VALUES, parameters::Arguments},
        sql::{cell::Cell, truncate},
        validation::quote,
    },
    source::Rows,
};

/// The rows of a result that fit the byte limit, with their JSON.
pub struct JsonTable {
    columns: Vec<JsonColumn>,
    pub rows: Vec<Vec<Cell>>,
    pub truncated: bool,
    /// Whether the first row was too large, so that its long values were shortened and it is the only row.
    pub is_cut: bool,
    /// The rows as JSON objects, joined by commas.
    json: String,
}

/// Why rows cannot be written as JSON.
#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("a value in the column {} does not fit its declared type", quote(.0))]
    WrongType(String),
    #[error(transparent)]
    NotUtf8(#[from] FromUtf8Error),
}

struct JsonColumn {
    name: String,
    declared: Option<ColumnType>,
    /// The JSON that precedes this column's value in a row: `{` or `,`, the quoted name, and `:`.
    key: String,
}

impl JsonColumn {
    fn value(&self, cell: &Cell) -> Option<Value> {
        // A shortened cell ignores its declared type, because the start of a JSON document is not valid JSON.
        match self.declared {
            Some(declared) if !truncate::is_marked(cell) => cell.clone().into_typed_json(declared),
            _ => Some(cell.clone().into_json()),
        }
    }

    fn write(&self, cell: &Cell, json: &mut Vec<u8>) -> Option<()> {
        json.extend_from_slice(self.key.as_bytes());
        // Most cells are plain text, which needs no copy.
        if let (Cell::Text(bytes), None) = (cell, self.declared)
            && let Ok(text) = str::from_utf8(bytes)
        {
            return serde_json::to_writer(json, text).ok();
        }
        serde_json::to_writer(json, &self.value(cell)?).ok()
    }
}

/// Appends the row and returns the number of values nested in its cells, or returns `None` if it does not fit.
fn append(
    row: &[Cell],
    columns: &[JsonColumn],
    json: &mut Vec<u8>,
    max_bytes: usize,
    max_values: usize,
) -> Result<Option<usize>, TableError> {
    let inner: usize = row
        .iter()
        .zip(columns)
        .map(|(cell, column)| cell.inner_values(column.declared))
        .sum();
    if inner > max_values {
        return Ok(None);
    }
    let length_before = json.len();
    if length_before > 0 {
        json.push(b',');
    }
    for (cell, column) in row.iter().zip(columns) {
        let type_error = || TableError::WrongType(column.name.clone());
        column.write(cell, json).ok_or_else(type_error)?;
    }
    json.push(b'}');
    if json.len() > max_bytes {
        json.truncate(length_before);
        return Ok(None);
    }
    Ok(Some(inner))
}

impl JsonTable {
    /// Drops the rows past the byte limit, but shortens the first row to fit. The error names a column with a value
    /// that does not fit its declared type.
    pub fn new(fetched: Rows, types: &IndexMap<String, ColumnType>, max_bytes: usize) -> Result<Self, TableError> {
        let Rows {
            columns,
            mut rows,
            truncated,
            mut is_cut,
            ..
        } = fetched;
        let column = |(index, name): (usize, String)| {
            let key = [
                if index == 0 { "{" } else { "," },
                &serde_json::to_string(&name).unwrap_or_default(),
                ":",
            ]
            .concat();
            JsonColumn {
                declared: types.get(&name).copied(),
                key,
                name,
            }
        };
        let columns = Vec::from_iter(columns.into_iter().enumerate().map(column));
        let (mut json, mut kept, mut values) = (Vec::with_capacity(256), 0, 0);
        let count = rows.len();
        for row in &mut rows {
            let mut bytes_left = max_bytes;
            let inner = loop {
                let added = append(row, &columns, &mut json, max_bytes, MAX_FILE_VALUES - values)?;
                if added.is_some() || kept > 0 || bytes_left == 0 {
                    break added;
                }
                // Shorten the row step by step: how much names and escapes add is known only once it is written.
                bytes_left = bytes_left * 7 / 8;
                is_cut |= truncate::row(row, bytes_left);
            };
            let Some(inner) = inner else { break };
            values += inner;
            if kept == 0 {
                // The other rows are likely about as long as the first.
                json.reserve(((count - 1) * (json.len() + 8)).min(max_bytes));
            }
            kept += 1;
            if is_cut {
                break;
            }
        }
        let truncated = truncated || is_cut || kept < count;
        rows.truncate(kept);
        Ok(Self {
            columns,
            rows,
            truncated,
            is_cut: is_cut && kept > 0,
            json: String::from_utf8(json)?,
        })
    }

    /// Returns the row as a JSON object. The query must have been limited to one row.
    pub fn row_json(&self) -> String {
        self.json.clone()
    }

    pub fn rows_json(&self) -> String {
        let end = format!(r#"],"count":{},"truncated":{}}}"#, self.rows.len(), self.truncated);
        [r#"{"rows":["#, &self.json, &end].concat()
    }

    /// Returns an object with the rows, followed by the keys of `rest`.
    pub fn rows_json_with(&self, rest: &Value) -> String {
        [r#"{"rows":["#, &self.json, "],", &rest.to_string()[1..]].concat()
    }

    pub fn fields(&self, row: &[Cell]) -> Arguments {
        let field = |(column, cell): (&JsonColumn, _)| (column.name.clone(), column.value(cell).unwrap_or_default());
        self.columns.iter().zip(row).map(field).collect()
    }
}
