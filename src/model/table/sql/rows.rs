//! Spells the statements by which a table's rows are read and listed as resources.

use super::writer::{Writer, parameter};
use crate::model::{
    sql::{data_type::DataType, keyset::SortKey, statement::Statement},
    table::exposed::ExposedTable,
};

/// These statements are the same for every caller. They take the row filter's values from `listed_filter_values`.
pub struct RowStatements;

impl RowStatements {
    /// Reads every column that the item uses. Preparing it shows whether the source still has them.
    pub fn used(table: &ExposedTable) -> Statement {
        let mut writer = Writer::new(table.engine, None);
        let from = writer.rows_of(table);
        let columns = table.used_columns().collect::<std::collections::BTreeSet<_>>();
        let quoted = columns
            .iter()
            .enumerate()
            .map(|(index, name)| format!("{}.{} AS c{index}", from.alias, table.engine.dialect().quote(name)));
        writer
            .finish(&format!(
                "SELECT {} {}",
                Vec::from_iter(quoted).join(", "),
                from.clauses()
            ))
            .statement
    }

    /// Reads the row whose key is in these variables.
    pub fn one(table: &ExposedTable, variables: &[&str]) -> Statement {
        let (mut writer, dialect) = (Writer::new(table.engine, None), table.engine.dialect());
        let mut from = writer.rows_of(table);
        for (column, variable) in table.key.iter().zip(variables) {
            let (value, given) = (writer.column(&from.alias, column), parameter(variable));
            from.tests.push(match column.data_type {
                DataType::Bytes => format!("{} = {}", value.sql, (dialect.from_hex)(&given)),
                // SQLite converts a value to the column's type before comparing, and this column has none.
                DataType::Label if !dialect.enforces_types => format!("{} = {given}", writer.text(&value)),
                DataType::Single | DataType::Other => format!("{} = {given}", writer.text(&value)),
                _ => format!("{} = {given}", value.sql),
            });
        }
        let shown = table.columns.iter().map(|column| {
            format!(
                "{} AS {}",
                writer.column(&from.alias, column).sql,
                dialect.quote(&column.name)
            )
        });
        let text = format!("SELECT {} {}", Vec::from_iter(shown).join(", "), from.clauses());
        writer.finish(&text).statement
    }

    /// Lists the rows with their variables and their title, and returns the order to list them in.
    pub fn all(table: &ExposedTable, variables: &[&str]) -> (Statement, Vec<SortKey>) {
        let mut writer = Writer::new(table.engine, None);
        let from = writer.rows_of(table);
        let mut named = Vec::from_iter(table.key.iter().zip(variables.iter().map(|name| (*name).to_owned())));
        named.extend(table.label.iter().map(|label| (label, "title".to_owned())));
        let mut order = Vec::new();
        for (index, term) in table.item.list_order.iter().enumerate() {
            let name = term.strip_prefix('-').unwrap_or(term);
            let known = named
                .iter()
                .find(|(column, _)| column.name == name)
                .map(|(_, alias)| alias.clone());
            let alias = known.clone().unwrap_or_else(|| format!("_order{index}"));
            named.extend(
                table
                    .shape
                    .column(name)
                    .filter(|_| known.is_none())
                    .map(|column| (column, alias.clone())),
            );
            order.push(SortKey {
                column: alias,
                descending: name.len() < term.len(),
            });
        }
        for variable in variables {
            if order.iter().all(|key| key.column != *variable) {
                order.push(SortKey {
                    column: (*variable).to_owned(),
                    descending: false,
                });
            }
        }
        let selected = named.iter().map(|(column, alias)| {
            format!(
                "{} AS {}",
                writer.in_uri(writer.column(&from.alias, column)),
                table.engine.dialect().quote(alias)
            )
        });
        let text = format!("SELECT {} {}", Vec::from_iter(selected).join(", "), from.clauses());
        (writer.finish(&text).statement, order)
    }
}
