//! The lists of items that people see, with their filters.

use std::{collections::BTreeSet, sync::Arc};

use super::{ItemService, open::PAGE_SIZE};
use crate::{
    auth::WorkspaceActor,
    catalog::{Facet, IndexEntry, ListIndex, VersionSummary},
    model::{auth::rights::Role, item::kind::Kind, text::folding, timestamp::Timestamp},
    service::{authorize::require_etag, error::Result, etag::fingerprint},
    store::{ItemRecord, Used},
};

const MAX_TERMS: usize = 16;

/// The filters of an item list. An empty string turns that filter off.
#[derive(Clone, Default)]
pub struct ListFilter {
    pub words: String,
    pub folder: String,
    pub collection: String,
    pub state: Option<StateFilter>,
    pub trash: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StateFilter {
    Published,
    Draft,
    Waiting,
}

/// An item as one actor sees it: members get the published version, and editors the newest.
#[derive(Clone)]
pub struct ListedItem {
    entry: Arc<IndexEntry>,
    sees_drafts: bool,
}

pub struct ItemPage {
    pub rows: Vec<ListedRow>,
    /// The number of this page. A request for a page past the end gets the last one.
    pub page: usize,
    pub total: usize,
    /// A fingerprint of the id and version of every item that the filter matches, on any page.
    pub fingerprint: String,
    /// The folders that the list can be filtered by.
    pub folders: Vec<String>,
    /// The collections that the list can be filtered by.
    pub collections: Vec<String>,
}

pub struct ListedRow {
    pub listed: ListedItem,
    /// Why the published version fails, or else why the draft would.
    pub defect: Option<String>,
    pub last_used: Option<Timestamp>,
}

fn shown(entry: &IndexEntry, sees_drafts: bool) -> Option<&VersionSummary> {
    if sees_drafts {
        entry.draft.as_ref().or(entry.published.as_ref())
    } else {
        entry.published.as_ref()
    }
}

impl ListedItem {
    pub fn new(entry: &Arc<IndexEntry>, actor: &WorkspaceActor) -> Self {
        Self {
            entry: entry.clone(),
            sees_drafts: actor.role >= Role::Editor,
        }
    }

    pub fn item(&self) -> &ItemRecord {
        &self.entry.item
    }

    pub fn summary(&self) -> Option<&VersionSummary> {
        shown(&self.entry, self.sees_drafts)
    }

    /// Returns the collections that decide who gets the item today, or will once it is first published.
    pub fn served_in(&self) -> &[String] {
        self.entry
            .published
            .as_ref()
            .or(self.summary())
            .map_or(&[], |summary| &summary.collections)
    }

    /// Returns the draft's collections, if publishing it would change who gets the item.
    pub fn coming_collections(&self) -> Option<&[String]> {
        let coming = self.summary()?.collections.as_slice();
        (BTreeSet::from_iter(coming) != BTreeSet::from_iter(self.served_in())).then_some(coming)
    }

    pub fn label(&self) -> &str {
        self.summary().map_or(&self.item().name, |summary| &summary.label)
    }
}

/// Iterates over the entries that the actor may see, either in the trash or out of it.
pub(super) fn visible<'a>(
    index: &'a ListIndex,
    actor: &'a WorkspaceActor,
    trash: bool,
) -> impl Iterator<Item = (&'a Arc<IndexEntry>, &'a VersionSummary)> {
    let here = index
        .entries
        .iter()
        .filter(move |entry| entry.item.trashed_at.is_some() == trash);
    here.filter_map(|entry| Some((entry, shown(entry, actor.role >= Role::Editor)?)))
        .filter(|(_, summary)| actor.grant.reaches(&summary.collections))
}

fn is_shown(facet: &Facet, actor: &WorkspaceActor, trash: bool) -> bool {
    let is_version_for_role = if actor.role >= Role::Editor {
        facet.is_newest
    } else {
        !facet.is_draft
    };
    is_version_for_role && facet.in_trash == trash && actor.grant.reaches(&facet.collections)
}

pub(super) fn matching<'a>(
    index: &'a ListIndex,
    actor: &WorkspaceActor,
    filter: &ListFilter,
) -> Vec<&'a Arc<IndexEntry>> {
    let terms: Vec<String> = filter
        .words
        .split_whitespace()
        .take(MAX_TERMS)
        .map(folding::searchable)
        .collect();
    let fits = |facet: &Facet| {
        let in_state = match filter.state {
            None => true,
            Some(StateFilter::Published) => facet.item_is_published,
            Some(StateFilter::Draft) => facet.is_draft,
            Some(StateFilter::Waiting) => facet.is_waiting,
        };
        in_state
            && is_shown(facet, actor, filter.trash)
            && (filter.folder.is_empty() || facet.folder.as_ref() == Some(&filter.folder))
            && (filter.collection.is_empty()
                || facet
                    .collections
                    .iter()
                    .chain(&facet.served_in)
                    .any(|name| *name == filter.collection))
    };
    // SQL is searched only for those who are shown it.
    index.select(fits, &terms, actor.role >= Role::Developer)
}

fn versions_of(entries: &[&Arc<IndexEntry>]) -> Vec<(i64, Option<i64>)> {
    entries
        .iter()
        .map(|entry| (entry.item.id, entry.item.latest_id()))
        .collect()
}

impl ItemService {
    /// Returns the id and newest version of every item that a filter matches, on any page. Fails if their fingerprint
    /// is no longer the one that the actor saw.
    pub async fn all_matching(
        &self,
        actor: &WorkspaceActor,
        kind: Kind,
        filter: &ListFilter,
        etag: &str,
    ) -> Result<Vec<(i64, Option<i64>)>> {
        let index = self.list_index_for(actor, kind, filter).await?;
        let found = versions_of(&matching(&index, actor, filter));
        require_etag(&fingerprint(&found), Some(etag))?;
        Ok(found)
    }

    pub(super) async fn list_index_for(
        &self,
        actor: &WorkspaceActor,
        kind: Kind,
        filter: &ListFilter,
    ) -> Result<Arc<ListIndex>> {
        actor.require(if filter.trash { Role::Editor } else { Role::Member })?;
        let index = self.list_indexes.get(&actor.workspace, kind).await?;
        if !filter.words.trim().is_empty() {
            self.list_indexes
                .make_searchable(actor.workspace.id, index.clone())
                .await?;
        }
        Ok(index)
    }

    /// Returns one page of items, in the order that clients see. `page` counts from 0.
    pub async fn list_items(
        &self,
        actor: &WorkspaceActor,
        kind: Kind,
        filter: &ListFilter,
        page: usize,
    ) -> Result<ItemPage> {
        let index = self.list_index_for(actor, kind, filter).await?;
        let (mut folders, mut collections) = (BTreeSet::new(), BTreeSet::new());
        for facet in index.facets().filter(|facet| is_shown(facet, actor, filter.trash)) {
            folders.extend(&facet.folder);
            collections.extend(
                facet
                    .collections
                    .iter()
                    .chain(&facet.served_in)
                    .filter(|name| actor.grant.reaches([*name])),
            );
        }
        let found = matching(&index, actor, filter);
        let page = page.min(found.len().saturating_sub(1) / PAGE_SIZE);
        let entries = found.chunks(PAGE_SIZE).nth(page).unwrap_or_default();
        let uses = self
            .store
            .tenant_as(actor, Role::Member)?
            .last_uses(entries.iter().map(|entry| Used::Item(entry.item.id)))
            .await?;
        let diagnosis = self.diagnosis(actor).await?;
        let row = |entry: &&Arc<IndexEntry>| {
            let version = if filter.trash {
                None
            } else {
                entry.published.as_ref().or(entry.draft.as_ref())
            };
            ListedRow {
                listed: ListedItem::new(entry, actor),
                defect: version.and_then(|summary| diagnosis.explain(entry, summary, actor)),
                last_used: uses.get(&Used::Item(entry.item.id)).copied(),
            }
        };
        Ok(ItemPage {
            rows: entries.iter().map(row).collect(),
            page,
            total: found.len(),
            fingerprint: fingerprint(&versions_of(&found)),
            folders: folders.into_iter().cloned().collect(),
            collections: collections.into_iter().cloned().collect(),
        })
    }

    pub async fn listed_item(&self, actor: &WorkspaceActor, kind: Kind, id: i64) -> Result<Option<ListedItem>> {
        let index = self.list_index_for(actor, kind, &ListFilter::default()).await?;
        let found = visible(&index, actor, false).find(|(entry, _)| entry.item.id == id);
        Ok(found.map(|(entry, _)| ListedItem::new(entry, actor)))
    }

    /// Returns every item outside the trash that the actor may see, kind by kind.
    pub async fn all_items(&self, actor: &WorkspaceActor) -> Result<Vec<ListedItem>> {
        let mut all = Vec::new();
        for kind in Kind::ALL {
            all.extend(self.items_of(actor, kind, false).await?);
        }
        Ok(all)
    }

    pub async fn items_of(&self, actor: &WorkspaceActor, kind: Kind, trash: bool) -> Result<Vec<ListedItem>> {
        let index = self
            .list_index_for(
                actor,
                kind,
                &ListFilter {
                    trash,
                    ..ListFilter::default()
                },
            )
            .await?;
        Ok(visible(&index, actor, trash)
            .map(|(entry, _)| ListedItem::new(entry, actor))
            .collect())
    }
}
