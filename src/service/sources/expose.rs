//! Exposing a source's tables as table items, several at a time.

use std::ops::Bound;

use super::{SourceService, databases::SourceView, proposals::Proposals};
use crate::{
    auth::WorkspaceActor,
    catalog::{Catalog, Item},
    model::{
        auth::rights::Role,
        item::{definition::Definition, kind::Kind, lifecycle::Effect},
        reason::Reason,
        sql::table::Table,
        table::{conversion, resolve::find_table},
        timestamp::Timestamp,
        validation::{ValidationError, quote},
    },
    service::{
        authorize::require_etag,
        error::{Result, ServiceError},
        etag::fingerprint,
        items::{
            tables::TableBatch,
            trash,
            validate::source_of,
            write::{self, Intent, VersionWrite},
        },
    },
};

/// A source's tables, and what has become of each.
pub struct Checklist {
    pub source: SourceView,
    pub entries: Vec<ChecklistEntry>,
    /// Stands for the tables and their columns, so that nothing is exposed that the list did not show.
    pub fingerprint: String,
}

pub struct ChecklistEntry {
    pub table: Table,
    pub state: Exposure,
}

pub enum Exposure {
    /// A table item reads it already. Its id is `None` if it is outside the actor's collections.
    Exposed {
        id: Option<i64>,
        is_published: bool,
    },
    /// A row template serves it, and can become this table item.
    Convertible {
        template: i64,
        definition: Box<Definition>,
    },
    /// Nothing serves it. The names are those of the links that the proposed item would have.
    Proposed {
        definition: Box<Definition>,
        links: Vec<String>,
    },
    Impossible(ValidationError),
}

#[derive(Default)]
pub struct ExposeRequest<'a> {
    /// The tables' names in the source. `None` means all.
    pub tables: Option<&'a [String]>,
    /// Whether row templates of those tables become table items.
    pub converts: bool,
    pub dry_run: bool,
    /// The checklist's fingerprint, if the actor chose from one.
    pub etag: Option<&'a str>,
}

#[derive(Default)]
pub struct ExposeReport {
    pub exposed: Vec<Definition>,
    /// What was exposed waits for review.
    pub submitted: bool,
    pub warnings: Vec<String>,
}

impl ChecklistEntry {
    /// Returns the item that exposing the table would make.
    pub fn definition(&self) -> Option<&Definition> {
        match &self.state {
            Exposure::Convertible { definition, .. } | Exposure::Proposed { definition, .. } => Some(definition),
            Exposure::Exposed { .. } | Exposure::Impossible(_) => None,
        }
    }
}

fn of_source<'a>(
    catalog: &'a Catalog,
    kind: Kind,
    actor: &'a WorkspaceActor,
    source: &'a str,
) -> impl Iterator<Item = &'a Item> {
    let items = catalog
        .items(kind, Bound::Unbounded, &actor.grant)
        .map(|(_, item)| item);
    items.filter(move |item| item.definition.query.source.as_deref() == Some(source))
}

impl SourceService {
    pub(super) async fn readable_tables(&self, source: &SourceView) -> Result<Vec<Table>> {
        let tables = self.source_tables(source).await;
        Ok(tables.map_err(|error| Reason::SourceUnreachable.error(error.to_string()))?)
    }

    /// Lists a source's tables, or only those that are named, with a proposal for each that is not exposed.
    pub async fn checklist(&self, actor: &WorkspaceActor, source: &str, named: Option<&[String]>) -> Result<Checklist> {
        let source = self.source_named(actor, source).await?;
        let (all, catalog) = (
            self.readable_tables(&source).await?,
            self.catalogs.latest(actor.workspace.id).await?.alone(),
        );
        let position = |written: &str| {
            let table = find_table(&all, written)?;
            Ok::<_, ValidationError>(
                all.iter()
                    .position(|other| std::ptr::eq(other, table))
                    .unwrap_or_default(),
            )
        };
        let mut states = Vec::from_iter(all.iter().map(|_| None));
        for item in of_source(&catalog, Kind::Template, actor, &source.name) {
            if let Some(definition) = conversion::as_table(&item.definition)
                && let Some(index) = definition.table().and_then(|item| position(&item.table).ok())
            {
                states[index].get_or_insert(Exposure::Convertible {
                    template: item.id,
                    definition: definition.into(),
                });
            }
        }
        let index = self.items.list_indexes.get(&actor.workspace, Kind::Table).await?;
        for entry in index
            .entries
            .iter()
            .rev()
            .filter(|entry| entry.item.trashed_at.is_none())
        {
            for summary in entry.summaries() {
                let read = summary.table.as_ref().filter(|(own, _)| *own == source.name);
                if let Some(index) = read.and_then(|(_, table)| position(table).ok()) {
                    let id = actor.grant.reaches(&summary.collections).then_some(entry.item.id);
                    states[index] = Some(Exposure::Exposed {
                        id,
                        is_published: entry.item.published_id.is_some(),
                    });
                }
            }
        }

        let converted = states.iter().filter_map(|state| match state {
            Some(Exposure::Convertible { definition, .. }) => Some(definition.as_ref().clone()),
            _ => None,
        });
        let converted = Vec::from_iter(converted);
        let named = named.map(|names| {
            names
                .iter()
                .map(|name| position(name))
                .collect::<std::result::Result<Vec<_>, _>>()
        });
        let named = named.transpose().map_err(|error| ValidationError {
            field: String::new(),
            ..error
        })?;
        let listed = all
            .iter()
            .zip(states)
            .enumerate()
            .filter(|(index, _)| named.as_ref().is_none_or(|named| named.contains(index)));
        let listed = Vec::from_iter(listed.map(|(_, entry)| entry));
        let new = Vec::from_iter(
            listed
                .iter()
                .filter(|(_, state)| state.is_none())
                .map(|(table, _)| *table),
        );
        let Proposals { tables, relations } = self.propose(actor, &catalog, (&source, &all), &new, &converted).await?;
        let mut proposed = tables.into_iter().map(|proposal| match proposal {
            Ok(table) => {
                let links = relations.reach(&actor.grant).links(&table).filter(|link| !link.is_many);
                let links = links.map(|link| link.name.clone()).collect();
                Exposure::Proposed {
                    definition: table.proposed_definition().into(),
                    links,
                }
            }
            Err(problem) => Exposure::Impossible(problem),
        });
        let entries = listed.into_iter().filter_map(|(table, state)| {
            Some(ChecklistEntry {
                table: table.clone(),
                state: state.or_else(|| proposed.next())?,
            })
        });
        let columns = |table: &Table| {
            (
                table.label(),
                Vec::from_iter(table.columns.iter().map(|column| column.name.clone())),
            )
        };
        Ok(Checklist {
            entries: entries.collect(),
            fingerprint: fingerprint(&Vec::from_iter(all.iter().map(columns))),
            source,
        })
    }

    /// Publishes the proposed items in one edit. A table that cannot be exposed is left out, with a warning.
    pub async fn expose(
        &self,
        actor: &WorkspaceActor,
        source: &str,
        request: ExposeRequest<'_>,
    ) -> Result<ExposeReport> {
        let checklist = self.checklist(actor, source, request.tables).await?;
        require_etag(&checklist.fingerprint, request.etag)?;
        let max_items = self.limits.max_import_items;
        Reason::TooManyItems.unless(
            actor.actor.operator || checklist.entries.len() <= max_items,
            "",
            format!("choose at most {max_items} tables at once"),
        )?;
        let (sources, mut report) = (
            self.store.tenant_as(actor, Role::Editor)?.sources().await?,
            ExposeReport::default(),
        );
        let mut batch = TableBatch::of(checklist.entries.iter().filter_map(ChecklistEntry::definition));
        let (mut versions, mut replaced) = (Vec::new(), Vec::new());
        for ChecklistEntry { table, state } in checklist.entries {
            let left_out =
                |why: &str| format!("{} was left out: {}.", quote(&table.label()), why.trim_end_matches('.'));
            let (definition, template) = match state {
                Exposure::Proposed { definition, .. } => (definition, None),
                Exposure::Convertible { template, definition } if request.converts => (definition, Some(template)),
                other => {
                    let why = match &other {
                        Exposure::Impossible(problem) => &problem.message,
                        Exposure::Exposed { .. } if request.tables.is_none() => continue,
                        Exposure::Exposed { .. } => "it is exposed already",
                        _ => "a row template serves it, which can be converted",
                    };
                    report.warnings.push(left_out(why));
                    continue;
                }
            };
            let checked = async {
                let version = self.items.check_among(actor, &sources, *definition, &mut batch).await?;
                write::check_address_is_free(
                    &mut self.store.tenant(actor.workspace.id),
                    Kind::Table,
                    template,
                    version.address.as_deref(),
                )
                .await?;
                Ok(version)
            };
            match checked.await {
                Ok(version) => {
                    versions.push(version);
                    replaced.extend(template);
                }
                Err(ServiceError::Invalid(problem)) => report.warnings.push(left_out(&problem.message)),
                Err(other) => return Err(other),
            }
        }
        report.exposed = versions.iter().map(|version| version.outline.clone()).collect();
        if versions.is_empty() {
            return Ok(report);
        }

        let replaced = self.with_their_search_tools(actor, source, &replaced).await?;
        let impact = self
            .items
            .impact(actor, (!replaced.is_empty()).then_some(Kind::Template))
            .await?;
        let (mut edit, moment) = (
            self.store.edit_of_size(actor, versions.len(), 0).await?,
            Timestamp::now(),
        );
        for (id, version) in replaced {
            let (item, _) = trash::trash(&mut edit, actor, id, moment).await?;
            let why = format!(
                "the {} has a draft, or has just changed; publish or discard that first",
                item.subject()
            );
            Reason::ChangedMeanwhile.unless(item.latest_id() == Some(version), "", why)?;
        }
        let (sources, mut published) = (edit.sources().await?, Vec::new());
        for version in &versions {
            source_of(&version.outline, &sources)?;
            let workspace = &actor.workspace;
            let is_withheld = workspace.is_library && !workspace.settings.offers_to_followers(&version.outline);
            if is_withheld {
                report.warnings.push(format!(
                    "The table {} stays a draft, because every follower would get the same rows. Give it a filter by \
                     tenant or mark it as shared, and then publish it.",
                    version.outline.name()
                ));
            }
            let intent = if is_withheld { Intent::Draft } else { Intent::Publish };
            let (item, effect) = write::put(
                &mut edit,
                actor,
                None,
                VersionWrite::new(version, intent, Some("Exposed")),
            )
            .await?;
            write::check_address_is_free(&mut edit, item.kind, Some(item.id), version.address.as_deref()).await?;
            report.submitted |= effect == Effect::Submitted;
            published.push(item);
        }
        edit.check_quotas().await?;
        if !request.dry_run {
            report.warnings.extend(impact.commit(edit, actor).await?);
            report
                .warnings
                .extend(self.items.reference_warnings(actor, &published).await);
        }
        Ok(report)
    }

    /// Returns the id and the published version of each of these templates, and of the tool that searched its rows.
    async fn with_their_search_tools(
        &self,
        actor: &WorkspaceActor,
        source: &str,
        templates: &[i64],
    ) -> Result<Vec<(i64, i64)>> {
        let (catalog, mut found) = (self.catalogs.latest(actor.workspace.id).await?.alone(), Vec::new());
        for template in of_source(&catalog, Kind::Template, actor, source).filter(|item| templates.contains(&item.id)) {
            let tools = of_source(&catalog, Kind::Tool, actor, source);
            let tools = tools.filter(|tool| conversion::is_search_of(&tool.definition, &template.definition));
            found.extend(tools.chain([template]).map(|item| (item.id, item.version)));
        }
        Ok(found)
    }
}
