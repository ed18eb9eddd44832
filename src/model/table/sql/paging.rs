//! The order of a query's rows, and where a page of them starts.

use serde::{Deserialize, Serialize};

use crate::model::{
    sql::{
        cell::Cell,
        data_type::DataType,
        keyset::{self, Condition, SortKey},
        table::ROW_NUMBER,
    },
    table::{
        query::{Sort, TableQuery},
        shape::TypedColumn,
    },
};

/// Where a page starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Position {
    /// How many rows came before.
    pub offset: usize,
    /// The last row's values of the columns that break ties. In key order, the next page is sought by them.
    pub last: Vec<Cell>,
}

/// Tests on the columns that break ties, by their index.
pub(super) type Range = Vec<(usize, Condition)>;

impl<'a> TableQuery<'a> {
    /// Returns the columns that break ties between rows, and whether they break them all.
    pub(super) fn tie_breakers(&self) -> (Vec<&'a TypedColumn>, bool) {
        let table = self.table;
        let mut columns = Vec::from_iter(&table.key);
        let is_unique = table.shape.keeps_unique(table.item.key());
        // SQLite leaves rows whose keys are NULL in the order in which it stores them.
        if is_unique && (columns.iter().all(|column| !column.nullable) || table.engine.dialect().has_row_numbers) {
            return (columns, true);
        }
        columns.extend(table.shape.column(ROW_NUMBER).filter(|_| table.shape.has_row_numbers));
        (columns, table.shape.has_row_numbers)
    }

    /// Returns whether the key descends, if the rows are in the order of their key and nothing else.
    pub(super) fn key_direction(&self) -> Option<bool> {
        let descending = self.order.first().is_some_and(|(_, descending)| *descending);
        let key = &self.table.key;
        let is_key = |((sort, own_direction), column): (&(Sort<'_>, bool), &TypedColumn)| {
            let is_it = matches!(sort, Sort::Column(path) if path.links.is_empty() && path.column.name == column.name);
            // A text that is named in the order sorts by its code points, and not by the collation of its index.
            is_it && *own_direction == descending && !matches!(column.data_type, DataType::Text | DataType::Label)
        };
        let is_whole = self.order.len() == key.len() || (self.order.len() < key.len() && !descending);
        (is_whole && self.order.iter().zip(key).all(is_key)).then_some(descending)
    }

    /// Returns the ranges of keys after a position, in order. Returns `None` if the page must be found by its offset.
    pub(super) fn ranges_after(&self, position: &Position) -> Option<Vec<Range>> {
        let ((columns, is_total), descending) = (self.tie_breakers(), self.key_direction()?);
        let can_be_bound = |(column, cell): (&&TypedColumn, &Cell)| match (column.data_type, cell) {
            (DataType::Integer, Cell::Integer(_)) => true,
            (
                DataType::Text | DataType::TextDate | DataType::Uuid | DataType::Date | DataType::Timestamp,
                Cell::Text(text),
            ) => str::from_utf8(text).is_ok(),
            _ => false,
        };
        if !is_total || columns.len() != position.last.len() || !columns.iter().zip(&position.last).all(can_be_bound) {
            return None;
        }
        let order = Vec::from_iter(columns.iter().map(|column| SortKey {
            column: column.name.clone(),
            descending,
        }));
        let indexed = |(name, condition): (&str, Condition)| {
            let index = columns.iter().position(|column| column.name == name)?;
            (condition != Condition::IsNull || columns[index].nullable).then_some((index, condition))
        };
        let ranges = keyset::ranges_after(&order, Some(&position.last), !descending);
        Some(
            ranges
                .into_iter()
                .filter_map(|range| range.into_iter().map(indexed).collect())
                .collect(),
        )
    }
}
