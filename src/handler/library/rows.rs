//! Shows the rows of tables as results of `search` and `fetch`.

use serde_json::Value;

use super::{
    ids::ROW_PREFIX,
    ranking::ResultKind,
    reply::{Draft, SearchResult},
};
use crate::model::workspace::{call::CallAction, usage::UseFault};
use crate::{
    catalog::{Item, TableIndex},
    handler::context::RequestContext,
    model::{
        item::{kind::Kind, plan::ReadPlan},
        json::coerce,
        search::{Sheet, words},
        sql::cell::Cell,
    },
    protocol::RpcError,
};

/// Returns what names a table's row, given the row as JSON.
pub(super) fn label_of(item: &Item, json: &str) -> Option<String> {
    let column = item.as_table()?.label.as_ref()?;
    let row: Value = serde_json::from_str(json).ok()?;
    Some(coerce::display(row.get(&column.name)?)).filter(|label| !label.is_empty())
}

impl RequestContext<'_> {
    /// Reads a row through the caller's row filter. Returns `None` if they may not see it.
    pub(super) async fn draft_of_row(
        &self,
        index: &TableIndex,
        row: usize,
        focus: usize,
    ) -> Result<Option<Draft>, RpcError> {
        let Some(item) = self.item(Kind::Table, index.table.exposed.name()) else {
            return Ok(None);
        };
        let caller = self.caller_attributes(item);
        let read = self
            .handler
            .search_indexes
            .read_row(index, row, self.caller.workspace, &caller)
            .await;
        let cells = read.map_err(|error| RpcError::Internal(format!("A row cannot be read: {error}")))?;
        Ok(cells.and_then(|cells| self.draft_from(index, row, &cells, focus)))
    }

    /// Reads a row by the id that search made up for it, and gives its table too. Such an id ends with its upload.
    pub(super) async fn row_without_key(&self, id: &str) -> Result<Option<(&Item, Draft)>, RpcError> {
        let parts = Vec::from_iter(id.strip_prefix(ROW_PREFIX).unwrap_or_default().split('/'));
        let [name, stamp, number] = parts[..] else {
            return Ok(None);
        };
        let Some((item, row)) = self.item(Kind::Table, name).zip(number.parse().ok()) else {
            return Ok(None);
        };
        let rows = self.handler.search_indexes.rows(&self.catalog).await?;
        let found = rows
            .iter()
            .flat_map(|rows| rows.tables(&self.catalog, &self.caller.grant))
            .find(|(table, _)| table.id == item.id);
        let Some(index) = found
            .and_then(|(_, index)| index.as_ref().ok())
            .filter(|index| index.stamp == stamp)
        else {
            return Ok(None);
        };
        let mut using = self.start_use(item, CallAction::Read).at(id);
        let draft = self.draft_of_row(index, row, 0).await?;
        using.may_fail_by(UseFault::NoRow);
        self.count_rows(usize::from(draft.is_some()));
        Ok(draft.map(|draft| using.succeeded((item, draft))))
    }

    /// Writes a row as a line for each value. Returns `None` if its key makes no address.
    fn draft_from(&self, index: &TableIndex, number: usize, row: &[Cell], focus: usize) -> Option<Draft> {
        let table = &index.table;
        let (columns, item) = (table.columns(), self.item(Kind::Table, table.exposed.name())?);
        let (_, key, values) = columns.split(row)?;
        let id = match item.as_readable().and_then(ReadPlan::template) {
            Some(template) => template.expand(|name| {
                key.get(template.variables().position(|(own, _)| own == name)?)?
                    .to_text()
            })?,
            None => format!("{ROW_PREFIX}{}/{}/{number}", item.name(), index.stamp),
        };
        let texts = columns.texts(values);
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
            key.iter()
                .filter_map(Cell::to_text)
                .fold(table.exposed.title().to_owned(), |title, part| {
                    format!("{title} {part}")
                })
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
