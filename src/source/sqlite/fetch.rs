//! Steps through a SQLite statement and collects its rows.

use rusqlite::types::ValueRef;

use super::{render::Rendered, sandbox::Sandbox};
use crate::{
    model::{
        limits::Budget,
        sql::{cell::Cell, truncate},
    },
    source::{error::SourceError, job::Rows},
};

/// Adds the statement's rows to `into`, and stops stepping as soon as the budget is spent.
pub(super) fn fetch(
    sandbox: &Sandbox,
    rendered: &Rendered<'_>,
    budget: &Budget,
    into: &mut Rows,
) -> Result<(), SourceError> {
    let explain = |error| sandbox.explain(error);
    let mut prepared = sandbox.prepare(&rendered.sql)?;
    rendered.bind(&mut prepared).map_err(explain)?;
    let mut cursor = prepared.raw_query();
    while let Some(row) = cursor.next().map_err(explain)? {
        let mut values = Vec::with_capacity(row.as_ref().column_count());
        values.extend((0..row.as_ref().column_count()).filter_map(|index| row.get_ref(index).ok()));
        // Measure the row before copying it, because its values may be far larger than the budget.
        let lengths = values.iter().map(|value| value.as_bytes().map_or(0, <[u8]>::len));
        if lengths.clone().sum::<usize>() > budget.bytes {
            if into.may_cut(budget) {
                let max_bytes = truncate::share(lengths, budget.bytes);
                into.admit_cut(values.iter().map(|value| cut_cell(*value, max_bytes)).collect(), budget);
            }
            into.truncated = true;
        }
        let wants_more = !into.truncated && into.admit(values.into_iter().map(cell).collect(), budget);
        // A write runs to its end, where its last constraints are checked.
        if !wants_more && !sandbox.writes {
            break;
        }
    }
    drop(cursor);
    // Read the column names last, because stepping prepares the statement again if the schema has changed.
    into.columns = prepared.column_names().map(str::to_owned).collect();
    Ok(())
}

pub(super) fn cut_cell(value: ValueRef<'_>, max_bytes: usize) -> Cell {
    match value {
        ValueRef::Text(text) if text.len() > max_bytes => truncate::text(text, max_bytes),
        ValueRef::Blob(bytes) if bytes.len() > max_bytes => truncate::bytes(bytes, max_bytes),
        short => cell(short),
    }
}

pub(super) fn cell(value: ValueRef<'_>) -> Cell {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(integer) => Cell::Integer(integer),
        ValueRef::Real(float) => Cell::Float(float),
        ValueRef::Text(bytes) => Cell::Text(bytes.to_vec()),
        ValueRef::Blob(bytes) => Cell::Bytes(bytes.to_vec()),
    }
}
