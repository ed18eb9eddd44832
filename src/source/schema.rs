//! Builds a database server's tables from the rows of its `COLUMNS` and `KEYS` queries.

use std::collections::HashMap;

use crate::model::sql::{
    cell::Cell,
    table::{Column, ForeignKey, Table, TableName},
};

/// Both queries start each row with the table's schema, if its name needs one, and its name.
pub(super) fn tables(columns: &[Vec<Cell>], keys: &[Vec<Cell>]) -> Vec<Table> {
    let mut tables = Vec::from_iter(
        columns
            .chunk_by(|one, next| one.get(..2) == next.get(..2))
            .filter_map(table),
    );
    let mut by_name = HashMap::<_, _>::from_iter(tables.iter_mut().map(|table| (table.full_name(), table)));
    for key in keys.chunk_by(|one, next| one.get(..3) == next.get(..3)) {
        if let Some(table) = name_at(&key[0], 0).and_then(|name| by_name.get_mut(&name)) {
            add_key(table, key);
        }
    }
    tables
}

fn name_at(row: &[Cell], index: usize) -> Option<TableName> {
    Some(TableName {
        schema: row.get(index)?.to_text(),
        name: row.get(index + 1)?.to_text()?,
    })
}

/// After the table, a row has its namespace, whether it is a view, and one column's name, type, position in the primary
/// key, and whether it can be NULL.
fn table(rows: &[Vec<Cell>]) -> Option<Table> {
    let column = |row: &Vec<Cell>| {
        let [.., name, declared, position, nullable] = row.as_slice() else {
            return None;
        };
        Some(Column {
            name: name.to_text()?,
            declared: declared.to_text()?,
            key_position: position.to_text().and_then(|text| text.parse().ok()),
            nullable: *nullable == Cell::Integer(1),
            is_scanned: false,
        })
    };
    let first = rows.first()?;
    let TableName { schema, name } = name_at(first, 0)?;
    Some(Table {
        schema,
        name,
        namespace: first.get(2)?.to_text()?,
        is_view: first.get(3) == Some(&Cell::Integer(1)),
        columns: rows.iter().filter_map(column).collect(),
        ..Table::default()
    })
}

/// After the table, a row has the key's name and one of its columns. For a foreign key, the other table and its column
/// follow.
fn add_key(table: &mut Table, rows: &[Vec<Cell>]) -> Option<()> {
    let texts = |index: usize| Option::<Vec<_>>::from_iter(rows.iter().map(|row| row.get(index)?.to_text()));
    let columns = texts(3).filter(|columns| columns.iter().all(|name| table.column(name).is_some()))?;
    match name_at(&rows[0], 4) {
        Some(other) => table.foreign_keys.push(ForeignKey {
            columns,
            table: other,
            targets: texts(6)?,
        }),
        None => table.unique.push(columns),
    }
    Some(())
}
