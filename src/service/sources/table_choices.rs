//! What a table's page offers to choose from: the source's columns, the other tables, and the callers' values.

use std::{collections::BTreeSet, sync::Arc};

use indexmap::IndexMap;

use super::SourceService;
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::{attributes, rights::Role},
        item::{
            definition::{Definition, TableLink},
            kind::Kind,
        },
        sql::table::Table,
        table::{
            exposed::ExposedTable,
            resolve::{SourceSchema, find_table},
            shape::TypedColumn,
        },
    },
    service::error::Result,
};

#[derive(Default)]
pub struct TableChoices {
    /// The table as its source has it now. It is `None` if the actor has no rights to the source, or it cannot be read.
    pub table: Option<Table>,
    /// The actor may give apps more of the table.
    pub may_widen: bool,
    pub has_row_numbers: bool,
    pub can_be_downloaded: bool,
    /// The links that the item has now, written out even if they follow the foreign keys.
    pub links: Vec<TableLink>,
    /// The name and title of each published table that a link could lead to.
    pub targets: Vec<(String, String)>,
    /// The columns of linked tables that a row filter could test.
    pub linked_paths: Vec<String>,
    /// The `KEY` of each `caller_KEY` that some caller can have.
    pub caller_keys: BTreeSet<String>,
    /// The filters that it lacks, each as the title of the table that has it, a path and a caller value.
    pub missing_filters: Vec<(String, String, String)>,
    /// The id and title of each table that hangs on this one and lacks its filter.
    pub unfiltered_dependents: Vec<(i64, String)>,
}

impl SourceService {
    pub async fn table_choices(&self, actor: &WorkspaceActor, definition: &Definition) -> Result<TableChoices> {
        actor.require(Role::Editor)?;
        let (mut choices, catalog) = (
            TableChoices::default(),
            self.catalogs.latest(actor.workspace.id).await?.alone(),
        );
        let (Some(item), Some(source)) = (definition.table(), definition.query.source.as_deref()) else {
            return Ok(choices);
        };
        let published = catalog.relations().reach(&actor.grant);
        let of_source = || published.tables().filter(|table| table.source == source);
        let keyed = of_source().filter(|table| !table.key.is_empty());
        choices.targets = keyed
            .map(|table| (table.name().to_owned(), table.title().to_owned()))
            .collect();

        let mut own = catalog
            .named(Kind::Table, definition.name(), &actor.grant)
            .and_then(|item| item.as_table())
            .cloned();
        if let Ok(view) = self.source_named(actor, source).await {
            choices.may_widen = true;
            choices.caller_keys = self.caller_keys(actor).await?;
            let tables = self.source_tables(&view).await.unwrap_or_default();
            choices.table = find_table(&tables, &item.table).ok().cloned();
            choices.has_row_numbers = choices
                .table
                .as_ref()
                .is_some_and(|table| table.has_row_numbers(view.engine));
            choices.can_be_downloaded = choices.has_row_numbers && view.upload.is_some();
            let items = IndexMap::from_iter(of_source().map(|table| (table.name().to_owned(), table.item.clone())));
            let (schema, mut item) = (
                SourceSchema {
                    source,
                    engine: view.engine,
                    tables: &tables,
                    items: &items,
                },
                item.clone(),
            );
            if let Ok(shape) = schema.resolve(definition.name(), &mut item) {
                own = Some(Arc::new(ExposedTable::new(
                    &definition.about,
                    (source, view.engine),
                    &item,
                    &shape,
                )?));
            }
        }

        let Some(own) = own else { return Ok(choices) };
        let relations = catalog.relations().with([own.clone()]);
        let reach = relations.reach(&actor.grant);
        for link in reach.links(&own).filter(|link| !link.is_many) {
            if choices.links.iter().all(|known| known.name != link.name) {
                choices.links.push(link.written());
                let path = |column: &TypedColumn| format!("{}.{}", link.name, column.name);
                choices.linked_paths.extend(link.to.columns.iter().map(path));
            }
        }
        let missing = reach.missing_filters(&own).into_iter();
        choices.missing_filters = missing
            .map(|(link, path, value)| (link.to.title().to_owned(), path, value))
            .collect();
        let dependents = published
            .table(definition.name())
            .into_iter()
            .flat_map(|table| published.unfiltered_dependents(table));
        let with_id = |table: &ExposedTable| {
            Some((
                catalog.named(Kind::Table, table.name(), &actor.grant)?.id,
                table.title().to_owned(),
            ))
        };
        choices.unfiltered_dependents = dependents.filter_map(with_id).collect();
        Ok(choices)
    }

    async fn caller_keys(&self, actor: &WorkspaceActor) -> Result<BTreeSet<String>> {
        let (workspace, grants) = (&actor.workspace, self.items.grants(actor).await?);
        let claimed = workspace
            .hosting
            .issuer
            .iter()
            .flat_map(|issuer| issuer.attributes.keys());
        let given = grants.iter().flat_map(|grant| grant.attributes.keys());
        let known = workspace
            .settings
            .attributes
            .keys()
            .chain(claimed)
            .chain(given)
            .cloned();
        Ok(known.chain(attributes::BUILT_IN.map(str::to_owned)).collect())
    }
}
