//! Shows the rows of tables as results of `search` and `fetch`.

use serde_json::Value;

use super::{
    ranking::ResultKind,
    reply::{Draft, SearchResult},
};
use crate::{
    catalog::{Item, SearchedTable},
    handler::{context::RequestContext, tables::cells},
    model::{
        item::kind::Kind,
        json::coerce,
        search::{Sheet, words},
        sql::cell::Cell,
        table::shape::TypedColumn,
    },
};

/// Returns what names a table's row, given the row as JSON.
pub(super) fn label_of(item: &Item, json: &str) -> Option<String> {
    let column = item.as_table()?.label.as_ref()?;
    let row: Value = serde_json::from_str(json).ok()?;
    Some(coerce::display(row.get(&column.name)?)).filter(|label| !label.is_empty())
}

fn as_text((cell, column): (&Cell, &&TypedColumn)) -> String {
    let mut cell = cell.clone();
    cells::normalise(&mut cell, column.data_type, false);
    cell.to_text().unwrap_or_default()
}

impl RequestContext<'_> {
    /// Writes a row as a line for each value. Returns `None` if its key makes no address.
    pub(super) fn draft_of_row(&self, table: &SearchedTable, row: &[Cell], focus: usize) -> Option<Draft> {
        let (columns, item) = (table.columns(), self.item(Kind::Table, table.exposed.name())?);
        let (_, key, values) = columns.split(row)?;
        let template = item.as_readable()?.template()?;
        let id = template.expand(|name| {
            key.get(template.variables().position(|(own, _)| own == name)?)?
                .to_text()
        })?;
        let texts = Vec::from_iter(values.iter().zip(&columns.values).map(as_text));
        let focused = Sheet::cell_at(&texts, columns.label(), focus);
        let (mut passage, mut focus) = (String::new(), 0);
        for (index, (text, column)) in texts.iter().zip(&columns.values).enumerate() {
            if text.is_empty() {
                continue;
            }
            passage += &format!("{}{}: ", if passage.is_empty() { "" } else { "\n" }, column.name);
            if let Some((_, word)) = focused.filter(|(cell, _)| *cell == index) {
                focus = words(&passage).len() + word;
            }
            passage += text;
        }
        let label = columns
            .label()
            .map(|index| texts[index].clone())
            .filter(|label| !label.is_empty());
        let by_key = || {
            format!(
                "{} {}",
                table.exposed.title(),
                Vec::from_iter(key.iter().filter_map(Cell::to_text)).join(", ")
            )
        };
        let result = SearchResult {
            table: Some(table.exposed.name().to_owned()),
            ..self.result(ResultKind::Row, id, &label.unwrap_or_else(by_key))
        };
        Some(Draft {
            result,
            passage,
            focus,
            matching_rows: 0,
        })
    }
}
