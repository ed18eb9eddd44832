//! Answers `query_table`: plans the query, fetches a page, counts the rest, and writes the result.

use std::time::Instant;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{cells, error::TableToolError};
use crate::model::workspace::call::CallAction;
use crate::{
    catalog::Item,
    handler::{context::RequestContext, json_table::JsonTable, query::QueryError, read::row_name},
    model::{
        json::parameters::Arguments,
        limits::{Budget, size},
        sql::{cell::Cell, data_type::DataType, truncate},
        table::{
            query::{Fields, Mistake, Output, Path, QUERY_KEYS, TableQuery, find_table},
            relations::{Reach, Relations},
            sql::Position,
        },
        text::uri,
        workspace::usage::UseFault,
    },
    protocol::{Block, Link, Structured, ToolResult},
    source::{Rows, SourceError},
    store::digest,
};

/// A page has this many rows unless the query asks for another number.
const USUAL_ROWS: usize = 50;
/// A cursor holds the last row's key only up to this size. Otherwise the next page is found by its offset.
const MAX_CURSOR_KEY_BYTES: usize = 512;

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    position: Position,
    /// The first page's count, so that no later page counts again.
    total: Option<usize>,
}

/// One call, once its query has been checked.
struct TableCall<'a> {
    context: &'a RequestContext<'a>,
    item: &'a Item,
    query: TableQuery<'a>,
    caller: Arguments,
    budget: Budget,
    started: Instant,
}

impl RequestContext<'_> {
    pub(super) fn reach(&self) -> Reach<'_> {
        self.catalog.reach(&self.caller.grant)
    }

    pub async fn query_table(&self, arguments: Value) -> ToolResult {
        let result = self.answer(arguments, self.reach(), None).await;
        result.unwrap_or_else(|error| ToolResult::error(error.to_string()))
    }

    /// Gives the first rows of a table that may be a draft, as `query_table` would.
    pub(in crate::handler) async fn first_rows_of_table(&self, draft: &Item, rows: usize) -> ToolResult {
        let (alone, everything) = (Relations::new(draft.as_table().cloned()), Default::default());
        let arguments = json!({"table": draft.name(), "limit": rows});
        let result = self.answer(arguments, alone.reach(&everything), Some(draft)).await;
        result.unwrap_or_else(|error| ToolResult::error(error.to_string()))
    }

    async fn answer(
        &self,
        mut arguments: Value,
        reach: Reach<'_>,
        draft: Option<&Item>,
    ) -> Result<ToolResult, TableToolError> {
        let named = Fields::new(arguments.clone(), "The query", QUERY_KEYS).and_then(|mut fields| {
            let table = find_table(reach, &fields.text("table")?.unwrap_or_default())?;
            Ok((fields, table))
        });
        let (mut fields, table) = named.inspect_err(|_| self.record_miss(CallAction::Call, "query_table", None))?;
        let item = draft.or_else(|| self.catalog.item_of_table(table, &self.caller.grant));
        let item = item.ok_or_else(|| Mistake(format!("There is no table {}.", table.name())))?;
        let mut using = self.start_use(item, CallAction::Call).with(arguments.as_object());
        using.may_fail_by(UseFault::Arguments);

        let sealed = fields.text("cursor")?;
        let query = TableQuery::parse(reach, table, fields)?;
        let mut seal_context = || {
            if let Some(keys) = arguments.as_object_mut() {
                keys.retain(|key, value| !["cursor", "limit"].contains(&key.as_str()) && !value.is_null());
            }
            arguments.sort_all_objects();
            self.caller
                .seal_context(&format!("table {} {}", item.version, digest(arguments.to_string())))
        };
        let keys = self.handler.store.keys();
        let cursor = match sealed {
            Some(sealed) => {
                let opened = keys
                    .open(&seal_context(), &sealed)
                    .and_then(|json| serde_json::from_slice(&json).ok());
                let advice = "The cursor is of another query, or the table's item has changed. Send the very \
                 same query with it, or start without one.";
                opened.ok_or_else(|| Mistake(advice.to_owned()))?
            }
            None => Cursor::default(),
        };
        using.may_fail_by(UseFault::Content);
        let call = TableCall {
            context: self,
            item,
            caller: self.caller_attributes(item),
            budget: self.table_budget(item, query.limit),
            query,
            started: Instant::now(),
        };
        let result = call.run(cursor, |next| {
            keys.seal(&seal_context(), json!(next).to_string().as_bytes())
        });
        Ok(using.succeeded(result.await?))
    }

    fn table_budget(&self, item: &Item, limit: Option<usize>) -> Budget {
        let (limits, own) = (self.limits(), &item.definition.query);
        let max_rows = own.max_rows.unwrap_or(usize::MAX).min(limits.max_query_rows);
        Budget {
            rows: limit.unwrap_or(USUAL_ROWS.min(limits.query_rows)).min(max_rows),
            bytes: own
                .max_bytes
                .map_or(limits.query_bytes, |bytes| bytes.min(limits.max_query_bytes)),
            time: limits.time(own.timeout_ms),
        }
    }
}

impl TableCall<'_> {
    async fn run(&self, cursor: Cursor, seal: impl FnOnce(&Cursor) -> String) -> Result<ToolResult, TableToolError> {
        let Cursor { position, total } = cursor;
        let mut page = self.page(&position).await?;
        let extras = self.split_off_extras(&mut page);
        let rows = JsonTable::new(page, &IndexMap::new(), self.budget.bytes)?;
        let (count, mut notes) = (rows.rows.len(), Vec::new());
        self.context.count_rows(count);
        let seen = position.offset + count;

        let total = match (total, rows.truncated) {
            (_, false) => Some(seen),
            (Some(total), true) => Some(total.max(seen)),
            (None, true) if self.query.is_grouped => cells::as_count(extras.first().and_then(|extras| extras.last())),
            (None, true) => self.count(&mut notes).await?,
        };
        let has_more = rows.truncated && total.is_none_or(|total| total > seen);
        if rows.is_cut {
            let limit = size(self.budget.bytes);
            notes.push(format!(
                "The row is larger than {limit}, so its long values are cut at {}.",
                truncate::MARK
            ));
        }
        notes.extend(self.notes_on_nulls(&extras[..count]));
        if position.offset == 0 {
            let matched = match self.query.is_grouped {
                true => cells::as_count(extras.first().and_then(|extras| extras.first())).is_some_and(|rows| rows > 0),
                false => count > 0 || rows.truncated,
            };
            notes.extend(Box::pin(self.context.suggestions(&self.query, &self.caller, matched)).await);
        }

        let mut rest = json!({"count": count, "total": total, "truncated": has_more || rows.is_cut});
        if has_more && count > 0 {
            let ties = extras
                .get(count - 1)
                .and_then(|extras| extras.get(..self.query.tie_breaker_count()));
            let is_usable = |ties: &&[Cell]| {
                !rows.is_cut && ties.iter().map(Cell::least_size).sum::<usize>() <= MAX_CURSOR_KEY_BYTES
            };
            let last = ties
                .filter(|_| !self.query.is_grouped)
                .filter(is_usable)
                .unwrap_or_default()
                .to_vec();
            rest["nextCursor"] = seal(&Cursor {
                position: Position { offset: seen, last },
                total,
            })
            .into();
        }
        if !notes.is_empty() {
            rest["notes"] = notes.into();
        }
        if let Some(fields) = rest.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        Ok(ToolResult {
            structured: Some(Structured {
                json: rows.rows_json_with(&rest),
                bare: false,
                as_text: true,
            }),
            content: if self.query.is_grouped {
                Vec::new()
            } else {
                self.links(&extras[..count])
            },
            is_error: false,
        })
    }

    /// Returns the budget that is left when `rows` have been fetched. All of a call's statements share its time.
    fn budget_after(&self, rows: usize) -> Budget {
        Budget {
            rows: self.budget.rows - rows,
            time: self.budget.time.saturating_sub(self.started.elapsed()),
            ..self.budget
        }
    }

    async fn page(&self, position: &Position) -> Result<Rows, TableToolError> {
        let mut page = Rows::default();
        for sql in self.query.page(&self.caller, position, self.budget.rows + 1) {
            let rows = match self
                .context
                .run_table_sql(self.item, sql, self.budget_after(page.rows.len()))
                .await
            {
                Err(QueryError::Source(SourceError::TimedOut(_))) => {
                    return Err(TableToolError::TimedOut(self.budget.time.as_millis()));
                }
                other => other?,
            };
            page.truncated = rows.truncated;
            // A row is cut only if it is the first of its page.
            if page.rows.is_empty() || !rows.is_cut {
                page.is_cut = rows.is_cut;
                page.rows.extend(rows.rows);
            }
            if page.truncated {
                break;
            }
        }
        Ok(page)
    }

    /// Leaves only the outputs in each row, named as they were asked for, and returns what else each row had.
    fn split_off_extras(&self, page: &mut Rows) -> Vec<Vec<Cell>> {
        let outputs = &self.query.outputs;
        page.columns = outputs.iter().map(|output| output.name.clone()).collect();
        let typed = |output: &Output<'_>| match output.value.data_type() {
            // What has no order is grouped by its text.
            DataType::Other if self.query.is_grouped => (DataType::Text, false),
            data_type => (data_type, output.value.is_approximate()),
        };
        let types = Vec::from_iter(outputs.iter().map(typed));
        let split = |row: &mut Vec<Cell>| {
            let extras = row.split_off(outputs.len().min(row.len()));
            for (cell, (data_type, is_approximate)) in row.iter_mut().zip(&types) {
                cells::normalise(cell, *data_type, *is_approximate);
            }
            extras
        };
        page.rows.iter_mut().map(split).collect()
    }

    fn notes_on_nulls(&self, extras: &[Vec<Cell>]) -> Vec<String> {
        let note = |(index, path): (usize, &Path<'_>)| {
            let rows: usize = extras
                .iter()
                .filter_map(|extras| cells::as_count(extras.get(1 + index)))
                .sum();
            (rows > 0).then(|| {
                format!(
                    "{} is NULL in {rows} of the rows, so arithmetic with it leaves those \
                     rows out. If NULL means zero, measure them apart with is_null.",
                    path.written()
                )
            })
        };
        self.query
            .nullable_terms()
            .into_iter()
            .enumerate()
            .filter_map(note)
            .collect()
    }

    /// Counts the matching rows. A page that is there is worth more than its count, so running out of time is only noted.
    async fn count(&self, notes: &mut Vec<String>) -> Result<Option<usize>, QueryError> {
        let budget = Budget {
            rows: 1,
            ..self.budget_after(0)
        };
        match self
            .context
            .run_table_sql(self.item, self.query.count(&self.caller), budget)
            .await
        {
            Ok(counted) => Ok(cells::as_count(counted.rows.first().and_then(|row| row.first()))),
            Err(QueryError::Source(SourceError::TimedOut(_))) => {
                notes.push("Counting the rows took too long, so there is no total.".to_owned());
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn links(&self, extras: &[Vec<Cell>]) -> Vec<Block> {
        let Some(template) = self.item.as_readable().and_then(|plan| plan.template()) else {
            return Vec::new();
        };
        let (variables, ties) = (
            Vec::from_iter(template.variables().map(|(name, _)| name)),
            self.query.tie_breaker_count(),
        );
        let link = |extras: &Vec<Cell>| {
            let (key, label) = extras.get(ties..)?.split_at_checked(variables.len())?;
            let key = Option::<Vec<_>>::from_iter(
                key.iter()
                    .map(|cell| cell.to_text().filter(|_| !truncate::is_marked(cell))),
            )?;
            let value = |name: &str| Some(key[variables.iter().position(|variable| *variable == name)?].clone());
            Some(Block::ResourceLink(Link {
                uri: template.expand(value).filter(|uri| uri.len() <= uri::MAX_BYTES)?,
                name: row_name(self.item, key.into_iter()),
                title: label.first().and_then(Cell::to_text),
                ..Link::default()
            }))
        };
        extras.iter().filter_map(link).collect()
    }
}
