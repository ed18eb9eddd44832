//! Answers `describe_tables`, in as much detail as the number of tables allows.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{cells, error::TableToolError};
use crate::{
    handler::context::RequestContext,
    model::{
        item::definition::ShownColumn,
        json::parameters::Arguments,
        sql::{
            cell::Cell,
            data_type::{DataType, Family},
        },
        table::{
            exposed::ExposedTable,
            proposal,
            query::{Fields, find_table},
            shape::TypedColumn,
            sql::{SAMPLED_CHARS, TableSql},
        },
        text::folding,
    },
    protocol::ToolResult,
};

/// Columns come unasked for this many tables, if they have no more than this many together.
const FEW_TABLES: usize = 16;
const FEW_COLUMNS: usize = 200;
const MAX_NAMED_TABLES: usize = 30;
/// Every table of a large database may link to its users.
const MAX_LINKS: usize = 100;
/// An overview of many tables gives less about each until it fits in this.
const MAX_OVERVIEW_BYTES: usize = 16 * 1024;
/// A column with more different values than this has them left out.
const FEW_VALUES: usize = 25;
/// The first rows show which columns have many values, so that only the others need the whole table read.
const SAMPLED_ROWS: usize = 300;
const TIME_FOR_VALUES: Duration = Duration::from_secs(3);

/// Returns the tables that have any of the words, those with the most in their names first.
fn search<'a>(tables: impl Iterator<Item = &'a ExposedTable>, words: &str) -> Vec<&'a ExposedTable> {
    let words = Vec::from_iter(
        proposal::words(words)
            .into_iter()
            .take(10)
            .map(|word| folding::searchable(&word)),
    );
    // A plural should find its singular.
    let stems = Vec::from_iter(
        words
            .iter()
            .map(|word| word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word)),
    );
    let score = |table: &ExposedTable| {
        let columns = table
            .item
            .columns()
            .iter()
            .flat_map(|column| [Some(&column.name), column.description.as_ref()]);
        let texts = columns
            .chain([table.about.title.as_ref(), table.about.description.as_ref()])
            .flatten();
        let rest = folding::searchable(&Vec::from_iter(texts.map(String::as_str)).join(" "));
        let name = table.name().to_lowercase();
        stems
            .iter()
            .map(|stem| 3 * usize::from(name.contains(stem)) + usize::from(rest.contains(stem)))
            .sum::<usize>()
    };
    let mut scored = Vec::from_iter(
        tables
            .map(|table| (score(table), table))
            .filter(|(score, _)| *score > 0),
    );
    scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    scored.into_iter().map(|(_, table)| table).collect()
}

fn are_few(tables: &[&ExposedTable]) -> bool {
    tables.len() <= FEW_TABLES && tables.iter().map(|table| table.columns.len()).sum::<usize>() <= FEW_COLUMNS
}

/// Returns as many of the entries as fit in an overview.
fn fitting(entries: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut bytes = 0;
    let fits = |entry: &Value| {
        bytes += entry.to_string().len() + 1;
        bytes <= MAX_OVERVIEW_BYTES
    };
    entries.take_while(fits).collect()
}

impl RequestContext<'_> {
    pub(super) async fn describe_tables(&self, arguments: Value) -> Result<ToolResult, TableToolError> {
        let (mut fields, reach) = (Fields::new(arguments, "The call", &["tables", "search"])?, self.reach());
        let named = fields.texts("tables", MAX_NAMED_TABLES)?;
        let mut tables = named
            .iter()
            .map(|name| find_table(reach, name))
            .collect::<Result<Vec<_>, _>>()?;
        let words = fields.text("search")?;
        if named.is_empty() {
            tables = match &words {
                Some(words) => search(reach.tables(), words),
                None => reach.tables().collect(),
            };
        }

        let mut result = json!({"tables": []});
        if !named.is_empty() || are_few(&tables) {
            let deadline = Instant::now() + TIME_FOR_VALUES;
            let mut described = Vec::new();
            for table in &tables {
                let item = self.catalog.item_of_table(table, &self.caller.grant);
                let caller = item.map(|item| self.caller_attributes(item)).unwrap_or_default();
                described.push(self.in_full(table, &caller, deadline).await);
            }
            result["tables"] = described.into();
            if tables.is_empty() {
                result["note"] = "No table has any of these words. Call again without search to see them all.".into();
            }
            return Ok(ToolResult::of_object(&result));
        }

        let mut entries = fitting(tables.iter().map(|table| self.in_brief(table)));
        let mut note = "Name tables to get their columns.".to_owned();
        if entries.len() < tables.len() {
            // The best matches of a search are worth more than the names of all.
            if words.is_none() {
                entries = fitting(tables.iter().map(|table| json!({"name": table.name()})));
            }
            let (given, all) = (entries.len(), tables.len());
            note = format!(
                "These are {given} of {all} tables. Name tables to get their columns and links, or find them with search."
            );
        }
        (result["tables"], result["note"]) = (entries.into(), note.into());
        Ok(ToolResult::of_object(&result))
    }

    fn in_brief(&self, table: &ExposedTable) -> Value {
        let links = self.reach().links(table).map(|link| match link.is_many {
            true => json!({"name": link.name, "to": link.to.name(), "many": true, "by": link.reverse}),
            false => json!({"name": link.name, "to": link.to.name()}),
        });
        let description = table.about.description.as_ref().or(table.about.title.as_ref());
        let more = links.clone().count().saturating_sub(MAX_LINKS);
        let mut entry = json!({"name": table.name(), "description": description.map_or("", String::as_str)});
        entry["links"] = links.take(MAX_LINKS).collect();
        if more > 0 {
            entry["note"] = format!("{more} more tables link to it. Each one's description has the link.").into();
        }
        entry
    }

    async fn in_full(&self, table: &ExposedTable, caller: &Arguments, deadline: Instant) -> Value {
        let column = |(column, shown): (&TypedColumn, &ShownColumn)| {
            let mut entry = json!({"name": column.name, "type": column.data_type.word()});
            if let Some(description) = &shown.description {
                entry["description"] = description.as_str().into();
            }
            entry
        };
        let mut columns = Vec::from_iter(table.columns.iter().zip(table.item.columns()).map(column));
        self.add_values(table, &mut columns, caller, deadline).await;
        self.add_ranges(table, &mut columns, caller, deadline).await;

        let mut entry = self.in_brief(table);
        if !table.key.is_empty() && table.key.iter().all(|column| table.item.shows(&column.name)) {
            entry["key"] = table.item.key().into();
        }
        entry["columns"] = columns.into();
        entry
    }

    /// Adds all the values of each column that has only a few, and that are not merely one for each row.
    async fn add_values(
        &self,
        table: &ExposedTable,
        entries: &mut [Value],
        caller: &Arguments,
        deadline: Instant,
    ) -> Option<()> {
        let links = Vec::from_iter(
            self.reach()
                .links(table)
                .filter(|link| !link.is_many)
                .flat_map(|link| &link.hop.pairs),
        );
        let may_have_few = |(column, _): &(&TypedColumn, &mut Value)| match column.data_type {
            DataType::Integer => !table.key.contains(column) && links.iter().all(|(own, _)| own != *column),
            other => other.family() == Family::Text,
        };
        let (columns, entries): (Vec<_>, Vec<_>) = table.columns.iter().zip(entries).filter(may_have_few).unzip();
        columns.first()?;
        let rows = || TableSql::for_caller(table, caller);
        let sample = self
            .look_at(
                table,
                rows().sample(&columns, SAMPLED_ROWS + 1),
                SAMPLED_ROWS + 1,
                deadline,
            )
            .await?;
        for (index, (column, entry)) in columns.iter().zip(entries).enumerate() {
            let present = Vec::from_iter(
                sample
                    .iter()
                    .filter_map(|row| row.get(index))
                    .filter(|cell| **cell != Cell::Null),
            );
            let Some(mut values) = few_values(column, present.iter().copied()) else {
                continue;
            };
            if sample.len() > SAMPLED_ROWS {
                let all = self
                    .look_at(table, rows().distinct(column, FEW_VALUES + 1), FEW_VALUES + 1, deadline)
                    .await;
                let Some(all) = all.and_then(|all| few_values(column, all.iter().flatten())) else {
                    continue;
                };
                values = all;
            } else if values.len() == present.len() && table.label.as_ref() != Some(column) {
                continue;
            }
            if !values.is_empty() {
                entry["values"] = values.into();
            }
        }
        Some(())
    }

    /// Adds the first and last of each column of dates, which tell what "last year" can mean.
    async fn add_ranges(
        &self,
        table: &ExposedTable,
        entries: &mut [Value],
        caller: &Arguments,
        deadline: Instant,
    ) -> Option<()> {
        let dates = table
            .columns
            .iter()
            .zip(entries)
            .filter(|(column, _)| column.data_type.family() == Family::Time);
        let (columns, entries): (Vec<_>, Vec<_>) = dates.unzip();
        columns.first()?;
        let ends = self
            .look_at(table, TableSql::for_caller(table, caller).ranges(&columns), 1, deadline)
            .await?
            .pop()?;
        for (entry, ends) in entries.into_iter().zip(ends.chunks(2)) {
            if let Some(ends) = Option::<Vec<_>>::from_iter(ends.iter().map(Cell::to_text)) {
                entry["range"] = ends.into();
            }
        }
        Some(())
    }
}

/// Returns the different values in order, or `None` if they are many or one is long.
fn few_values<'a>(column: &TypedColumn, cells: impl Iterator<Item = &'a Cell>) -> Option<Vec<Value>> {
    let mut values = Vec::new();
    for cell in cells {
        let mut cell = cell.clone();
        cells::normalise(&mut cell, column.data_type, false);
        let value = cell.into_json();
        if !values.contains(&value) {
            let is_long = value
                .as_str()
                .is_some_and(|text| text.chars().count() >= SAMPLED_CHARS / 2);
            if is_long || values.len() == FEW_VALUES {
                return None;
            }
            values.push(value);
        }
    }
    values.sort_by(|one, other| (one.as_i64(), one.as_str()).cmp(&(other.as_i64(), other.as_str())));
    Some(values)
}
