//! Asks a table item's source what the item leaves open: its columns, their types, and whether its key will do.

use std::{collections::HashMap, sync::Arc, time::Duration};

use indexmap::IndexMap;
use serde_json::Value;

use super::ItemService;
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::{attributes, rights::Grant},
        item::{
            definition::{Body, Definition, TableItem},
            kind::Kind,
        },
        json::coerce::JsonType,
        limits::Budget,
        reason::Reason,
        sql::{
            cell::Cell,
            data_type::{DataType, Family},
            signature::Signature,
            table::Table,
        },
        table::{
            exposed::ExposedTable,
            proposal::MAX_LISTED_ROWS,
            query::literal,
            resolve::SourceSchema,
            shape::{RowFilter, TableShape, TypedColumn},
            sql::{Sql, TableSql},
        },
        validation::{quote, require},
    },
    service::error::Result,
    source::{Job, Mode, Rows, SourceError, SourceTarget},
};

const SAMPLED_ROWS: usize = 200;

/// What the table items that are checked together share.
#[derive(Default)]
pub struct TableBatch {
    /// The table items that are saved together, each after its source's name. A row filter may lead through them.
    coming: Vec<(String, String, TableItem)>,
    /// Each source's tables, so that they are read once.
    schemas: HashMap<String, Arc<Vec<Table>>>,
    /// Nothing will be saved, so the key need not be checked. The rows will be shown, though.
    pub(super) is_preview: bool,
}

impl TableBatch {
    pub fn of<'a>(definitions: impl IntoIterator<Item = &'a Definition>) -> Self {
        let entry = |one: &Definition| Some((one.query.source.clone()?, one.name().to_owned(), one.table()?.clone()));
        Self {
            coming: definitions.into_iter().filter_map(entry).collect(),
            ..Self::default()
        }
    }

    pub(super) fn for_preview() -> Self {
        Self {
            is_preview: true,
            ..Self::default()
        }
    }
}

/// Runs Lectern's own statements on one source, with the actor as the caller.
pub struct TableProbe<'a> {
    service: &'a ItemService,
    actor: &'a WorkspaceActor,
    target: &'a SourceTarget,
}

impl TableProbe<'_> {
    pub async fn rows(
        &self,
        sql: Sql,
        rows: usize,
        time: Option<Duration>,
    ) -> std::result::Result<Vec<Vec<Cell>>, SourceError> {
        Ok(self.read(sql, rows, time).await?.rows)
    }

    pub async fn read(
        &self,
        Sql { statement, mut values }: Sql,
        rows: usize,
        time: Option<Duration>,
    ) -> std::result::Result<Rows, SourceError> {
        let limits = &self.service.limits;
        values.extend(self.actor.as_caller().values(&self.actor.workspace.settings.attributes));
        let job = Job {
            statement: &statement,
            signature: &Signature::default(),
            values: &values,
            budget: Budget {
                rows,
                bytes: limits.max_query_bytes,
                time: time.unwrap_or_else(|| limits.time(None)),
            },
            mode: &Mode::Read,
        };
        self.service.runner.run(self.target, job).await
    }

    pub async fn finds_any(&self, sql: Sql) -> std::result::Result<bool, SourceError> {
        Ok(!self.rows(sql, 1, None).await?.is_empty())
    }

    /// Corrects the declared types by the first rows. Where those cannot be read, the declared types stand.
    pub async fn sample_types(&self, table: &ExposedTable) -> TableShape {
        let (mut shape, is_enforced) = (table.shape.clone(), table.engine.dialect().enforces_types);
        let is_uncertain = |declared| match declared {
            DataType::Text | DataType::Boolean => true,
            DataType::Bytes => false,
            _ => !is_enforced,
        };
        let columns = Vec::from_iter(
            table
                .shape
                .columns
                .iter()
                .filter(|column| is_uncertain(column.declared)),
        );
        if columns.is_empty() {
            return shape;
        }
        let sql = TableSql::unfiltered(table).sample(&columns, SAMPLED_ROWS);
        let rows = self.rows(sql, SAMPLED_ROWS, None).await.unwrap_or_default();
        for (index, column) in shape
            .columns
            .iter_mut()
            .filter(|column| is_uncertain(column.declared))
            .enumerate()
        {
            column.data_type = column
                .declared
                .by_sample(rows.iter().filter_map(|row| row.get(index)), is_enforced);
        }
        shape
    }

    /// Marks the columns of numbers and dates that hold empty texts, as SQLite's own import of a CSV file leaves them.
    async fn find_blanks(&self, table: &ExposedTable, shape: &mut TableShape) {
        let is_enforced = table.engine.dialect().enforces_types;
        let may_have = |column: &&mut TypedColumn| {
            let family = column.data_type.family();
            let is_typed = column.data_type == DataType::TextDate
                || (!is_enforced && ![Family::Text, Family::Other].contains(&family));
            is_typed && table.item.shows(&column.name) && !table.item.key().contains(&column.name)
        };
        let columns = Vec::from_iter(shape.columns.iter_mut().filter(may_have));
        if columns.is_empty() {
            return;
        }
        let sql = TableSql::unfiltered(table).blanks(&Vec::from_iter(columns.iter().map(|column| &**column)));
        let found = self.rows(sql, 1, None).await.unwrap_or_default().concat();
        for (column, _) in columns
            .into_iter()
            .zip(found)
            .filter(|(_, cell)| *cell == Cell::Integer(1))
        {
            (column.has_blanks, column.nullable) = (true, true);
        }
    }
}

impl ItemService {
    pub fn probe<'a>(&'a self, actor: &'a WorkspaceActor, target: &'a SourceTarget) -> TableProbe<'a> {
        TableProbe {
            service: self,
            actor,
            target,
        }
    }

    /// Completes a table item from its source, and returns its shape. Any other kind has none.
    pub(super) async fn complete_table(
        &self,
        actor: &WorkspaceActor,
        (target, is_upload): (&SourceTarget, bool),
        definition: &mut Definition,
        batch: &mut TableBatch,
    ) -> Result<Option<TableShape>> {
        let (Body::Table(item), Some(source)) = (&mut definition.body, &definition.query.source) else {
            return Ok(None);
        };
        if !batch.schemas.contains_key(source) {
            let tables = self.runner.tables(target).await;
            let tables = tables.map_err(|error| Reason::SourceUnreachable.at("source", error.to_string()))?;
            batch.schemas.insert(source.clone(), Arc::new(tables));
        }
        let has_paths = item.only.keys().any(|path| path.contains('.'));
        let items = if has_paths {
            self.table_items(actor, source, batch).await?
        } else {
            IndexMap::new()
        };
        let schema = SourceSchema {
            source,
            engine: target.engine,
            tables: &batch.schemas[source],
            items: &items,
        };
        let mut shape = schema.resolve(&definition.about.name, item)?;
        if is_upload {
            shape.forget_constraints();
        }
        for filter in &shape.filters {
            self.check_caller_value(actor, filter).await?;
        }

        let table = ExposedTable::new(&definition.about, (source, target.engine), item, &shape)?;
        let probe = self.probe(actor, target);
        if item.listed.is_none() {
            let is_long = probe
                .finds_any(TableSql::unfiltered(&table).longer_than(MAX_LISTED_ROWS))
                .await;
            item.listed = Some(is_long == Ok(false) && !table.key.is_empty());
        }
        if !batch.is_preview && !table.key.is_empty() && !shape.keeps_unique(item.key()) {
            // A key that cannot be checked in time is let through, since no link counts on it.
            let repeats = probe
                .finds_any(TableSql::unfiltered(&table).repeating(&table.key))
                .await;
            require(
                repeats != Ok(true),
                "key",
                "some rows have the same key; choose another column, or more than one",
            )?;
        }
        for hop in shape
            .filters
            .iter()
            .flat_map(|filter| &filter.hops)
            .filter(|hop| !hop.is_unique && !batch.is_preview)
        {
            let is_ambiguous = probe.finds_any(TableSql::unfiltered(&table).ambiguous(hop)).await;
            let why = format!(
                "some rows of {} have the same key, so the link cannot say whose a row is. Filter by a column \
                 of this table",
                hop.table.label()
            );
            require(is_ambiguous != Ok(true), "only", why)?;
        }
        let mut shape = probe.sample_types(&table).await;
        if !batch.is_preview {
            probe.find_blanks(&table, &mut shape).await;
        }
        Ok(Some(shape))
    }

    /// Returns the source's published table items, and over them those of the batch.
    async fn table_items(
        &self,
        actor: &WorkspaceActor,
        source: &str,
        batch: &TableBatch,
    ) -> Result<IndexMap<String, TableItem>> {
        let (catalog, everything) = (
            self.catalogs.latest(actor.workspace.id).await?.alone(),
            Grant::default(),
        );
        let published = catalog.items(Kind::Table, std::ops::Bound::Unbounded, &everything);
        let published = published.filter_map(|(_, item)| item.as_table());
        let published = published.map(|table| (&table.source, &table.about.name, &table.item));
        let all = published.chain(batch.coming.iter().map(|(source, name, item)| (source, name, item)));
        Ok(all
            .filter(|(own, ..)| *own == source)
            .map(|(_, name, item)| (name.clone(), item.clone()))
            .collect())
    }

    /// Refuses a filter whose value could never equal its column, which would silently give everyone no rows.
    async fn check_caller_value(&self, actor: &WorkspaceActor, filter: &RowFilter) -> Result<()> {
        let (key, data_type, workspace) = (filter.caller_key.as_str(), filter.column.data_type, &actor.workspace);
        let declared = workspace.settings.attributes.get(key);
        let fits = match (
            key,
            declared.map(|declared| declared.items.as_deref().unwrap_or(declared).kind),
        ) {
            ("email" | "workspace", _) => matches!(data_type, DataType::Text | DataType::Label),
            // An outside issuer's users have whatever ids it gives them.
            ("id", _) => matches!(data_type, DataType::Text | DataType::Label) || workspace.hosting.issuer.is_some(),
            (_, Some(JsonType::Boolean)) => data_type.family() != Family::Number,
            (_, Some(JsonType::Integer | JsonType::Number)) => !matches!(data_type, DataType::Uuid | DataType::Boolean),
            _ if data_type.family() == Family::Text => true,
            _ => {
                let grants = self.grants(actor).await?;
                let values = grants
                    .iter()
                    .filter_map(|grant| attributes::value(&grant.attributes, &workspace.settings.attributes, key));
                // The bundle that brings the table may be about to declare the attribute as a list.
                let members = |value: Value| match value {
                    Value::Array(members) => members,
                    Value::String(text) => text.split(',').map(|part| part.trim().into()).collect(),
                    single => vec![single],
                };
                let mut values = values.flat_map(members).peekable();
                values.peek().is_none() || values.any(|value| literal(key, data_type, &value).is_ok())
            }
        };
        let message = format!(
            "the caller's {key} cannot equal {}, whose type is {}",
            quote(&filter.column.name),
            data_type.word()
        );
        Ok(require(fits, "only", message)?)
    }

    /// Returns the grants of all of the workspace's tokens and members.
    pub async fn grants(&self, actor: &WorkspaceActor) -> Result<Vec<Grant>> {
        let mut tenant = self.store.tenant(actor.workspace.id);
        let tokens = tenant.tokens().await?.into_iter().map(|token| token.grant);
        Ok(tokens
            .chain(tenant.memberships().await?.into_iter().map(|member| member.grant))
            .collect())
    }
}
