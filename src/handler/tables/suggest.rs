//! Finds the texts in a query that match nothing, and the nearest values that the caller may see.

use std::time::{Duration, Instant};

use serde_json::json;

use super::cells;
use crate::{
    handler::context::RequestContext,
    model::{
        json::parameters::Arguments,
        limits::Budget,
        sql::{cell::Cell, data_type::DataType},
        table::{
            exposed::ExposedTable,
            query::{Condition, Literal, Path, TableQuery, Test},
            sql::{Sql, TableSql},
        },
        text::lookup,
        validation::quote,
    },
};

/// The answer is there already, so looking for better values gets only this long.
const TIME_TO_LOOK: Duration = Duration::from_secs(2);
const MAX_TESTED: usize = 20;
const MAX_NOTES: usize = 3;
/// The database picks this many values that share pieces with the text, and they are ranked more carefully here.
const CANDIDATES: usize = 200;
const NEAREST: usize = 5;

/// A text that a condition looks for in a column.
struct Sought<'q> {
    path: &'q Path<'q>,
    text: &'q str,
    test: Test,
}

/// Collects the texts of the conditions. If `have_matched`, each condition held for some row, so a sole text was found.
fn collect<'q>(conditions: &'q [Condition<'q>], have_matched: bool, found: &mut Vec<Sought<'q>>) {
    for condition in conditions {
        match condition {
            Condition::Related {
                conditions, negated, ..
            } => collect(conditions, have_matched && !negated, found),
            Condition::Column(path, _) if !path.column.data_type.holds_text() => {}
            Condition::Column(path, test @ Test::Contains { text, .. }) if !have_matched => {
                found.push(Sought {
                    path,
                    text,
                    test: test.clone(),
                });
            }
            Condition::Column(path, Test::Among { values, negated })
                if !have_matched || *negated || values.len() > 1 =>
            {
                for value in values {
                    if let Literal::Text(text) = value {
                        let test = Test::Among {
                            values: vec![value.clone()],
                            negated: false,
                        };
                        found.push(Sought { path, text, test });
                    }
                }
            }
            Condition::Column(..) | Condition::Computed(..) => {}
        }
    }
}

impl RequestContext<'_> {
    /// Returns notes on the texts that match no row. `has_rows` says whether the query's conditions left any.
    pub(super) async fn suggestions(&self, query: &TableQuery<'_>, caller: &Arguments, has_rows: bool) -> Vec<String> {
        let (mut sought, mut notes, deadline) = (Vec::new(), Vec::new(), Instant::now() + TIME_TO_LOOK);
        collect(&query.all, has_rows, &mut sought);
        collect(&query.any, has_rows && query.any.len() == 1, &mut sought);
        for Sought { path, text, test } in sought.iter().take(MAX_TESTED) {
            let rows = || TableSql::for_caller(path.table, caller);
            let passing = self
                .look_at(path.table, rows().passing(path.column, test), 1, deadline)
                .await;
            if notes.len() == MAX_NOTES || passing.is_none_or(|rows| !rows.is_empty()) {
                continue;
            }
            let verb = match test {
                Test::Contains { at_start: true, .. } => "starts with",
                Test::Contains { .. } => "contains",
                _ => "is",
            };
            let values = self
                .look_at(
                    path.table,
                    rows().resembling(path.column, text, CANDIDATES),
                    CANDIDATES,
                    deadline,
                )
                .await;
            notes.push(format!(
                "No {} {verb} {}.{}",
                path.written(),
                quote(text),
                nearest(text, values)
            ));
        }
        if !has_rows && !query.search.is_empty() && notes.is_empty() {
            notes.push(self.search_note(query, caller, deadline).await);
        }
        notes
    }

    async fn search_note(&self, query: &TableQuery<'_>, caller: &Arguments, deadline: Instant) -> String {
        let (table, words) = (query.table, query.search.join(" "));
        let mut note = format!(
            "No row has all these words. search minds accents, and looks only in the text columns of {} itself.",
            table.name()
        );
        if let Some(link) = self.reach().links(table).find(|link| !link.is_many) {
            note += &format!(
                " For a linked row, use where with contains on a path such as {}.column.",
                link.name
            );
        }
        let label = table
            .columns
            .iter()
            .find(|column| Some(*column) == table.label.as_ref());
        if let Some(label) = label.filter(|_| query.all.is_empty() && query.any.is_empty()) {
            let sql = TableSql::for_caller(table, caller).resembling(label, &words, CANDIDATES);
            let values = self.look_at(table, sql, CANDIDATES, deadline).await;
            note += &nearest(&words, values).replacen("values", &format!("values of {}", label.name), 1);
        }
        note
    }

    /// Runs a statement that is not needed for an answer, and gives up at the deadline or on any error.
    pub(super) async fn look_at(
        &self,
        table: &ExposedTable,
        sql: Sql,
        rows: usize,
        deadline: Instant,
    ) -> Option<Vec<Vec<Cell>>> {
        let item = self.catalog.item_of_table(table, &self.caller.grant)?;
        let left = deadline.checked_duration_since(Instant::now())?;
        let budget = Budget {
            rows,
            bytes: self.limits().max_query_bytes,
            time: left.min(self.limits().time(item.definition.query.timeout_ms)),
        };
        let found = self.run_table_sql(item, sql, budget).await.ok()?;
        (!found.truncated).then_some(found.rows)
    }
}

fn nearest(text: &str, rows: Option<Vec<Vec<Cell>>>) -> String {
    let as_text = |mut cell: Cell| {
        cells::normalise(&mut cell, DataType::Text, false);
        cell.to_text()
    };
    let values = Vec::from_iter(rows.into_iter().flatten().flatten().filter_map(as_text));
    let ranked = lookup::ranked(text, values.iter().map(String::as_str));
    let Some((best, _)) = ranked.first() else {
        return String::new();
    };
    // Beside a close value, distant ones would only distract.
    let near = ranked
        .iter()
        .take(NEAREST)
        .filter(|(similarity, _)| *best < 0.7 || *similarity >= best - 0.25);
    format!(
        " The nearest values: {}",
        json!(Vec::from_iter(near.map(|(_, value)| value)))
    )
}
