//! Reads a SQLite database's tables, with their columns, unique indexes and foreign keys.

use super::sandbox::Sandbox;
use crate::{
    model::sql::table::{Column, ForeignKey, Table, TableName},
    source::error::Result,
};

const TABLES: &str = "SELECT name, type = 'view' FROM sqlite_schema WHERE type IN ('table', 'view') AND name \
                      NOT GLOB 'sqlite_*' ORDER BY name";
const COLUMNS: &str = "SELECT name, type, nullif(pk, 0), \"notnull\" FROM pragma_table_xinfo(?1) WHERE hidden <> 1";
/// A column that is an expression has no name.
const INDEXES: &str = "SELECT l.name, l.\"unique\", i.name FROM pragma_index_list(?1) l, pragma_index_info(l.name) i \
                       WHERE NOT l.partial ORDER BY l.name, i.seqno";
const FOREIGN_KEYS: &str =
    "SELECT id, \"table\", \"from\", \"to\" FROM pragma_foreign_key_list(?1) ORDER BY id DESC, seq";

pub(super) fn tables(sandbox: &Sandbox) -> Result<Vec<Table>> {
    let mut tables = sandbox.own_query(TABLES, &[], |row| {
        Ok(Table {
            name: row.get(0)?,
            namespace: "main".to_owned(),
            is_view: row.get(1)?,
            ..Table::default()
        })
    })?;
    for table in &mut tables {
        // A view can name a table that is gone. It is still worth listing.
        table.columns = columns(sandbox, &table.name).unwrap_or_default();
        add_indexes(sandbox, table)?;
    }
    for index in 0..tables.len() {
        tables[index].foreign_keys = foreign_keys(sandbox, &tables[index], &tables)?;
    }
    Ok(tables)
}

fn columns(sandbox: &Sandbox, table: &str) -> Result<Vec<Column>> {
    sandbox.own_query(COLUMNS, &[table], |row| {
        Ok(Column {
            name: row.get(0)?,
            declared: row.get(1)?,
            key_position: row.get(2)?,
            nullable: !row.get::<_, bool>(3)?,
            is_scanned: true,
        })
    })
}

fn add_indexes(sandbox: &Sandbox, table: &mut Table) -> Result<()> {
    let rows: Vec<(String, bool, Option<String>)> = sandbox.own_query(INDEXES, &[&table.name], |row| row.try_into())?;
    for index in rows.chunk_by(|one, next| one.0 == next.0) {
        let (_, is_unique, first) = &index[0];
        if let Some(column) = table
            .columns
            .iter_mut()
            .find(|column| Some(&column.name) == first.as_ref())
        {
            column.is_scanned = false;
        }
        if *is_unique {
            table
                .unique
                .extend(Option::from_iter(index.iter().map(|(.., column)| column.clone())));
        }
    }
    // A primary key without an index of its own is the row's number, which is never NULL.
    let key = table.primary_key();
    if key.len() == 1 && !table.unique.contains(&key) {
        for column in table.columns.iter_mut().filter(|column| column.key_position.is_some()) {
            (column.nullable, column.is_scanned) = (false, false);
        }
        table.unique.push(key);
    }
    Ok(())
}

/// SQLite keeps the names as they were typed, in any case, and lets a key name a table that is not there.
fn foreign_keys(sandbox: &Sandbox, table: &Table, all: &[Table]) -> Result<Vec<ForeignKey>> {
    type Row = (i64, String, String, Option<String>);
    let rows: Vec<Row> = sandbox.own_query(FOREIGN_KEYS, &[&table.name], |row| row.try_into())?;
    let spelt = |table: &Table, name: &str| {
        let column = table
            .columns
            .iter()
            .find(|column| column.name.eq_ignore_ascii_case(name));
        column.map(|column| column.name.clone())
    };
    let key = |rows: &[Row]| {
        let other = all.iter().find(|other| other.name.eq_ignore_ascii_case(&rows[0].1))?;
        let targets = match rows[0].3 {
            None => other.primary_key(),
            Some(_) => Option::from_iter(rows.iter().map(|(.., to)| spelt(other, to.as_deref()?)))?,
        };
        Some(ForeignKey {
            columns: Option::from_iter(rows.iter().map(|(_, _, from, _)| spelt(table, from)))?,
            table: TableName {
                schema: None,
                name: other.name.clone(),
            },
            targets,
        })
    };
    Ok(rows.chunk_by(|one, next| one.0 == next.0).filter_map(key).collect())
}
