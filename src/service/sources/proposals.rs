//! Proposes a table item for each of a source's tables: its key and label, its links, and the filters that it inherits.

use std::{collections::HashSet, sync::Arc, time::Duration};

use indexmap::IndexMap;

use super::{SourceService, databases::SourceView};
use crate::{
    auth::WorkspaceActor,
    catalog::Catalog,
    model::{
        auth::rights::Grant,
        item::{
            definition::{About, Body, Definition, Query, TableItem, TableLink},
            kind::Kind,
        },
        sql::{
            cell::Cell,
            data_type::{DataType, Family},
            table::{ROW_NUMBER, Table},
        },
        table::{
            exposed::ExposedTable,
            proposal,
            relations::Relations,
            resolve::{MAX_LINK_DEPTH, SourceSchema},
            shape::TypedColumn,
            sql::TableSql,
        },
        validation::ValidationError,
    },
    service::{error::Result, items::tables::TableProbe},
};

/// A key or a link is tried on this many rows first.
const SAMPLED_ROWS: usize = 1000;
/// A link between sheets is proposed if this share of its values finds a row. Real sheets have a few strays.
const LEAST_PERCENT_FOUND: usize = 90;
const MAX_LINKS_TRIED: usize = 500;
/// A slow view must not hold up the page that lists all tables.
const TIME_TO_TRY: Duration = Duration::from_secs(2);

/// The table items that would expose some tables.
pub struct Proposals {
    /// One for each table, in order, or why it cannot be exposed.
    pub tables: Vec<std::result::Result<Arc<ExposedTable>, ValidationError>>,
    /// The published tables with the proposed ones among them.
    pub relations: Relations,
}

impl ExposedTable {
    /// Returns the definition to save. Its address is left out, so that it follows a change of name or key.
    pub fn proposed_definition(&self) -> Definition {
        Definition {
            about: self.about.clone(),
            query: Query {
                source: Some(self.source.clone()),
                ..Query::default()
            },
            body: Body::Table(TableItem {
                uri_template: None,
                ..self.item.clone()
            }),
        }
    }

    fn changed(&self, change: impl FnOnce(&mut TableItem)) -> std::result::Result<Self, ValidationError> {
        let mut item = self.item.clone();
        change(&mut item);
        Self::new(&self.about, (&self.source, self.engine), &item, &self.shape)
    }
}

/// Orders columns by how likely they are to be a key that lasts.
fn rank_as_key((index, column): &(usize, &TypedColumn)) -> u8 {
    let last = proposal::words(&column.name).pop().unwrap_or_default();
    let is_code = ["id", "key", "code", "sku", "number", "no", "nr", "ref", "email"].contains(&last.as_str());
    match column.data_type {
        _ if column.name.eq_ignore_ascii_case("id") => 0,
        DataType::Text | DataType::Integer | DataType::Uuid if is_code => 1,
        DataType::Text | DataType::Integer | DataType::Uuid if *index == 0 => 2,
        DataType::Text | DataType::Uuid => 3,
        _ => 4,
    }
}

/// Finds a key for a table that has no primary key: a unique index, else a column whose values all differ, and only then
/// the row number, which changes its meaning when a row is inserted.
async fn find_key(probe: &TableProbe<'_>, table: &ExposedTable) -> Vec<String> {
    let usual = |name: &String| table.item.shows(name);
    if let Some(unique) = table.shape.unique.iter().find(|set| set.iter().all(usual)) {
        return unique.clone();
    }
    let mut candidates = Vec::from_iter(table.columns.iter().enumerate());
    candidates.retain(|(_, column)| !matches!(column.data_type.family(), Family::Boolean | Family::Other));
    candidates.sort_by_key(rank_as_key);
    let candidates = Vec::from_iter(candidates.into_iter().map(|(_, column)| column));
    let found = async |sql, rows| {
        probe
            .rows(sql, rows, Some(TIME_TO_TRY).filter(|_| !table.shape.has_row_numbers))
            .await
    };
    let rows = || TableSql::unfiltered(table);
    let sample = match candidates.is_empty() {
        true => None,
        false => found(rows().sample(&candidates, SAMPLED_ROWS), SAMPLED_ROWS).await.ok(),
    };
    for (index, column) in candidates.iter().enumerate() {
        let Some(sample) = &sample else { break };
        let mut seen = HashSet::new();
        let is_new = |row: &Vec<Cell>| {
            row.get(index)
                .and_then(Cell::to_text)
                .is_some_and(|text| !text.is_empty() && seen.insert(text))
        };
        if !sample.iter().all(is_new) {
            continue;
        }
        let column = std::slice::from_ref(*column);
        match (
            found(rows().lacking(column), 1).await,
            found(rows().repeating(column), 1).await,
        ) {
            (Ok(lacking), Ok(repeating)) if lacking.is_empty() && repeating.is_empty() => {
                return vec![column[0].name.clone()];
            }
            (Ok(_), Ok(_)) => {}
            _ => break,
        }
    }
    Vec::from_iter(table.shape.has_row_numbers.then(|| ROW_NUMBER.to_owned()))
}

/// Whether a column's name says that it holds the key of this table, as `customer_id` does for `customers`.
fn names_table(column: &str, other: &ExposedTable, key: &TypedColumn) -> bool {
    let (words, table) = (
        proposal::words(column),
        proposal::words(&other.shape.name.name).concat(),
    );
    let is_stem = |word: &String| word.len() > 2 && word != "id" && table.starts_with(word.trim_end_matches('y'));
    words.iter().any(is_stem) || (column == key.name && words != ["id"])
}

/// Finds the columns whose values are keys of another sheet. Small whole numbers fit any key, so those must be named
/// for it.
async fn find_links(
    probe: &TableProbe<'_>,
    table: &ExposedTable,
    others: &[Arc<ExposedTable>],
    tries: &mut usize,
) -> Vec<TableLink> {
    let (mut links, mut taken) = (Vec::new(), HashSet::new());
    for column in &table.columns {
        let keyed = others.iter().filter(|other| !other.reads_the_same_as(table));
        let keyed = keyed.filter_map(|other| match other.key.as_slice() {
            [key] if key.name != ROW_NUMBER => Some((other, key, names_table(&column.name, other, key))),
            _ => None,
        });
        let mut keyed = Vec::from_iter(keyed);
        keyed.sort_by_key(|(.., is_named)| !is_named);
        for (other, key, is_named) in keyed {
            let is_own_key = table.key.len() == 1 && table.key[0] == *column;
            let may_fit = match (column.data_type, key.data_type) {
                // Two sheets with the same key would otherwise each link to the other.
                _ if is_own_key && (!is_named || column.name == key.name) => false,
                (DataType::Text, DataType::Text) => true,
                (DataType::Text | DataType::Integer, DataType::Text | DataType::Integer) => is_named,
                _ => false,
            };
            let columns = vec![column.name.clone()];
            let Some(hop) = table
                .shape
                .hop(&columns, &other.shape, other.item.key())
                .filter(|_| may_fit && *tries < MAX_LINKS_TRIED)
            else {
                continue;
            };
            *tries += 1;
            let found = probe.rows(
                TableSql::unfiltered(table).leading(&hop, SAMPLED_ROWS),
                SAMPLED_ROWS,
                Some(TIME_TO_TRY),
            );
            let found = found.await.unwrap_or_default().concat();
            let leading = found.iter().filter(|cell| **cell == Cell::Integer(1)).count();
            if leading > 0 && 100 * leading >= LEAST_PERCENT_FOUND * found.len() {
                let name = proposal::link_name(&columns, &other.shape.name.name, other.item.key());
                let (name, to) = (proposal::take_free(name, &mut taken), other.name().to_owned());
                links.push(TableLink {
                    name,
                    columns,
                    to,
                    back: None,
                });
                break;
            }
        }
    }
    links
}

impl SourceService {
    /// Proposes an item for each of the `wanted` tables. `all` are the source's tables. `converted` are the items that
    /// its row templates would become, whose filters are handed down too.
    pub(super) async fn propose(
        &self,
        actor: &WorkspaceActor,
        catalog: &Catalog,
        (source, all): (&SourceView, &[Table]),
        wanted: &[&Table],
        converted: &[Definition],
    ) -> Result<Proposals> {
        let index = self.items.list_indexes.get(&actor.workspace, Kind::Table).await?;
        let live = index.entries.iter().filter(|entry| entry.item.trashed_at.is_none());
        let mut taken = HashSet::from_iter(live.map(|entry| entry.item.name.clone()));
        let (probe, no_items) = (self.items.probe(actor, &source.target), IndexMap::new());
        let schema = SourceSchema {
            source: &source.name,
            engine: source.engine,
            tables: all,
            items: &no_items,
        };

        let as_table = |definition: &Definition| {
            let mut item = definition.table()?.clone();
            let shape = schema.resolve(definition.name(), &mut item).ok()?;
            ExposedTable::new(&definition.about, (&source.name, source.engine), &item, &shape)
                .ok()
                .map(Arc::new)
        };
        let converted = Vec::from_iter(
            converted
                .iter()
                .filter_map(as_table)
                .filter(|table| taken.insert(table.name().to_owned())),
        );
        let mut tables = Vec::new();
        for table in wanted {
            let about = About {
                name: proposal::take_free(proposal::item_name(&table.label()), &mut taken),
                title: Some(proposal::title(&table.name)),
                collections: actor.grant.collections.iter().cloned().collect(),
                ..About::default()
            };
            let propose = async {
                let mut item = TableItem {
                    table: table.label(),
                    ..TableItem::default()
                };
                let shape = schema.resolve(&about.name, &mut item)?;
                let mut proposed = ExposedTable::new(&about, (&source.name, source.engine), &item, &shape)?;
                if proposed.key.is_empty() {
                    proposed.shape = probe.sample_types(&proposed).await;
                    proposed = proposed.changed(|_| ())?;
                    let key = find_key(&probe, &proposed).await;
                    proposed = proposed.changed(|item| item.key = Some(key))?;
                }
                let label = proposal::label(&proposed.shape, proposed.item.key());
                proposed.changed(|item| item.label = label).map(Arc::new)
            };
            tables.push(propose.await);
        }

        let everything = Grant::default();
        if source.upload.is_some() && all.iter().all(|table| table.foreign_keys.is_empty()) {
            let published = catalog.items(Kind::Table, std::ops::Bound::Unbounded, &actor.grant);
            let published = published
                .filter_map(|(_, item)| item.as_table())
                .filter(|table| table.source == source.name);
            let (others, mut tries) = (Vec::from_iter(published.chain(tables.iter().flatten()).cloned()), 0);
            for table in tables.iter_mut().flatten() {
                let links = find_links(&probe, table, &others, &mut tries).await;
                if !links.is_empty() {
                    *table = Arc::new(table.changed(|item| item.links = Some(links))?);
                }
            }
        }

        // Each round hands the filters one link further down.
        let mut relations = catalog
            .relations()
            .with(tables.iter().flatten().cloned().chain(converted));
        for _ in 0..MAX_LINK_DEPTH {
            let reach = relations.reach(&everything);
            let items = IndexMap::from_iter(
                reach
                    .tables()
                    .filter(|table| table.source == source.name)
                    .map(|table| (table.name().to_owned(), table.item.clone())),
            );
            let (schema, mut inherits) = (
                SourceSchema {
                    items: &items,
                    ..schema
                },
                false,
            );
            for table in tables.iter_mut().flatten() {
                let missing = reach.missing_filters(table);
                if !missing.is_empty() {
                    let mut item = table.item.clone();
                    item.only
                        .extend(missing.into_iter().map(|(_, path, value)| (path, value)));
                    let shape = schema.resolve(table.name(), &mut item)?;
                    *table = Arc::new(ExposedTable::new(
                        &table.about,
                        (&source.name, source.engine),
                        &item,
                        &shape,
                    )?);
                    inherits = true;
                }
            }
            if !inherits {
                break;
            }
            relations = relations.with(tables.iter().flatten().cloned());
        }
        Ok(Proposals { tables, relations })
    }
}
