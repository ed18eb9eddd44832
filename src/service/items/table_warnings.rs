//! What a table's author should know of its place among the others: rows left unfiltered, and links that lead nowhere.

use std::sync::Arc;

use super::ItemService;
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::{attributes::CALLER_PREFIX, rights::Grant},
        item::kind::Kind,
        table::{exposed::ExposedTable, relations::Relations},
        validation::quote,
    },
    service::{concerns::Concern, error::Result},
    store::NewVersion,
};

/// Names a table, unless it is outside the actor's collections.
fn named(table: &ExposedTable, grant: &Grant) -> String {
    if grant.reaches(&table.about.collections) {
        quote(table.title())
    } else {
        "another table".to_owned()
    }
}

/// Says where this table gives every caller rows that another table keeps to some.
fn gaps(relations: &Relations, table: &ExposedTable, grant: &Grant) -> Vec<String> {
    let everything = Grant::default();
    let (reach, own) = (relations.reach(&everything), named(table, grant));
    let of_parents = reach.missing_filters(table).into_iter().map(|(link, _, value)| {
        let (parent, key) = (named(&link.to, grant), value.trim_start_matches(CALLER_PREFIX));
        format!(
            "Each caller gets only the rows of {parent} for their {key}, but all the rows of {own} that \
             belong to it. Give {own} the same filter."
        )
    });
    let twins = reach
        .tables()
        .filter(|other| other.name() != table.name() && other.reads_the_same_as(table));
    let of_twins = twins
        .filter(|other| other.item.only.is_empty() != table.item.only.is_empty())
        .map(|other| {
            let (open, filtered) = if table.item.only.is_empty() {
                (table, other)
            } else {
                (other, table)
            };
            let (open, filtered) = (named(open, grant), named(filtered, grant));
            format!(
                "The same rows are exposed twice. Whoever reaches {open} gets them all, whatever the filter of \
                 {filtered} says."
            )
        });
    of_parents.chain(of_twins).collect()
}

/// Returns the warnings about a table that has just been published.
pub(super) fn warnings(relations: &Relations, table: &ExposedTable, grant: &Grant) -> Vec<String> {
    let everything = Grant::default();
    let reach = relations.reach(&everything);
    let mut found = gaps(relations, table, grant);
    found.extend(
        reach
            .unfiltered_dependents(table)
            .flat_map(|dependent| gaps(relations, dependent, grant)),
    );
    if let (Some(label), None) = (&table.item.label, &table.label) {
        found.push(format!(
            "The rows of {} are named by their key, because the column {} is not shown.",
            named(table, grant),
            quote(label)
        ));
    }
    for link in table.item.links() {
        if reach.links(table).all(|known| known.is_many || known.name != link.name) {
            let why = match relations
                .reach(grant)
                .table(&link.to)
                .filter(|other| other.name() == link.to)
            {
                None => "is not published",
                Some(other) if other.source != table.source => "reads another source",
                Some(_) => "has no key that fits the link's columns",
            };
            found.push(format!(
                "The link {} of {} leads nowhere, because {} {why}.",
                link.name,
                named(table, grant),
                link.to
            ));
        }
    }
    found
}

impl ItemService {
    /// Returns the gaps that publishing these versions together would open, which a person must choose deliberately.
    pub(super) async fn table_concerns(
        &self,
        actor: &WorkspaceActor,
        versions: &[&NewVersion],
    ) -> Result<Vec<Concern>> {
        if versions.iter().all(|version| version.outline.table().is_none()) {
            return Ok(Vec::new());
        }
        let (catalog, mut coming) = (self.catalogs.latest(actor.workspace.id).await?.alone(), Vec::new());
        for version in versions {
            let definition = &version.outline;
            let published = catalog
                .named(Kind::Table, definition.name(), &Grant::default())
                .map(|item| &item.definition);
            if let (Some(item), Some(shape), Some((target, _))) = (
                definition.table(),
                version.metadata()?.table,
                catalog.source_of(definition),
            ) && definition.widens(published)
            {
                let source = definition.query.source.as_deref().unwrap_or_default();
                coming.push(Arc::new(ExposedTable::new(
                    &definition.about,
                    (source, target.engine),
                    item,
                    &shape,
                )?));
            }
        }
        let relations = catalog.relations().with(coming.iter().cloned());
        Ok(coming
            .iter()
            .flat_map(|table| gaps(&relations, table, &actor.grant))
            .map(Concern::general)
            .collect())
    }
}
