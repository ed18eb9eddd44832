//! Spells the statements by which the rows of an uploaded table are indexed for search, and read again as results.

use super::writer::{Sql, Writer, numbered};
use crate::model::{
    json::parameters::Arguments,
    sql::{
        cell::Cell,
        data_type::{DataType, Family},
        keyset::SortKey,
        table::ROW_NUMBER,
    },
    table::{exposed::ExposedTable, shape::TypedColumn},
};

/// A longer text is searched only this far. It is as much as a spreadsheet's cell can hold.
const SEARCHED_CHARS: usize = 32_767;

/// The columns of one table that search reads. A row has its locator, then its key, and then its values.
pub struct SearchedColumns<'a> {
    table: &'a ExposedTable,
    /// The columns by which a row is found again. Two rows that agree in them pass the same row filters.
    locator: Vec<&'a TypedColumn>,
    pub values: Vec<&'a TypedColumn>,
}

impl<'a> SearchedColumns<'a> {
    pub fn of(table: &'a ExposedTable) -> Self {
        let mut locator = Vec::from_iter(table.shape.column(ROW_NUMBER).filter(|_| table.shape.has_row_numbers));
        if locator.is_empty() {
            locator.extend(if table.key.is_empty() {
                &table.columns
            } else {
                &table.key
            });
            for filter in &table.shape.filters {
                match filter.hops.first() {
                    Some(hop) => locator.extend(hop.pairs.iter().map(|(own, _)| own)),
                    None => locator.push(&filter.column),
                }
            }
        }
        let unshown_label = table.label.iter().filter(|label| !table.item.shows(&label.name));
        let values = unshown_label
            .chain(&table.columns)
            .filter(|column| column.data_type != DataType::Bytes);
        Self {
            table,
            locator,
            values: values.collect(),
        }
    }

    /// Returns which of the values names a row.
    pub fn label(&self) -> Option<usize> {
        self.values
            .iter()
            .position(|column| Some(*column) == self.table.label.as_ref())
    }

    /// Returns a row's values as they are indexed and shown.
    pub fn texts(&self, values: &[Cell]) -> Vec<String> {
        let text = |(cell, column): (&Cell, &&TypedColumn)| match (cell, column.data_type.family()) {
            (Cell::Integer(flag @ (0 | 1)), Family::Boolean) => (*flag == 1).to_string(),
            _ => cell.to_text().unwrap_or_default(),
        };
        values.iter().zip(&self.values).map(text).collect()
    }

    /// Returns the order in which the statements below are read, page by page.
    pub fn order(&self) -> Vec<SortKey> {
        let by = |index| SortKey {
            column: format!("c{index}"),
            descending: false,
        };
        (0..self.locator.len()).map(by).collect()
    }

    /// Splits a row into its locator, its key and its values.
    pub fn split<'r, T>(&self, row: &'r [T]) -> Option<(&'r [T], &'r [T], &'r [T])> {
        let (locator, rest) = row.split_at_checked(self.locator.len())?;
        let (key, values) = rest.split_at_checked(self.table.key.len())?;
        Some((locator, key, values))
    }

    /// Reads whole rows. Without a caller it reads all of them, and what it finds must not be shown to anyone.
    pub fn rows(&self, caller: Option<&Arguments>) -> Sql {
        self.select(caller, true)
    }

    /// Reads the locators of the rows that this caller may see.
    pub fn locators(&self, caller: &Arguments) -> Sql {
        self.select(Some(caller), false)
    }

    fn select(&self, caller: Option<&Arguments>, is_whole: bool) -> Sql {
        let mut writer = Writer::new(self.table.engine, caller);
        let mut from = writer.rows_of(self.table);
        if caller.is_none() {
            from.tests.clear();
        }
        let stored = |column: &TypedColumn| writer.column(&from.alias, column);
        let mut selected = Vec::from_iter(self.locator.iter().map(|column| stored(column).sql));
        if is_whole {
            selected.extend(self.table.key.iter().map(|column| writer.in_uri(stored(column))));
            selected.extend(self.values.iter().map(|column| {
                format!(
                    "CASE typeof({0}) WHEN 'text' THEN substr({0}, 1, {SEARCHED_CHARS}) WHEN 'blob' THEN NULL \
                     ELSE {0} END",
                    stored(column).sql
                )
            }));
        }
        // A row whose key is NULL has no address to give.
        let has_key = Vec::from_iter(
            self.table
                .key
                .iter()
                .map(|column| format!("{} IS NOT NULL", stored(column).sql)),
        );
        from.tests.extend(has_key);
        writer.finish(&format!("SELECT {} {}", numbered(&selected), from.clauses()))
    }
}
