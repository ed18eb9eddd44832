//! One workspace's own published items, compiled. A library's are compiled once, and shared by all its followers.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use super::{
    item::Item,
    kind_index::{KindIndex, ListPosition},
};
use crate::{
    model::{
        WorkspaceId,
        item::{
            definition::Definition,
            kind::{ByKind, Kind},
        },
        sql::engine::Engine,
        table::relations::Relations,
        workspace::follow::LibraryChoice,
    },
    protocol::Revision,
    source::SourceTarget,
    store::{Follow, PublishedRow, Snapshot, SourceRecord, Workspace},
};

/// A workspace's own published items, compiled and immutable.
pub struct Layer {
    pub workspace: Workspace,
    /// Each source, and whether it is writable.
    pub(super) sources: HashMap<String, (SourceTarget, bool)>,
    pub(super) kind_indexes: ByKind<KindIndex>,
    pub(super) joined_lists: ByKind<[OnceLock<Option<Arc<str>>>; Revision::ALL.len()]>,
    /// The links between the tables, which are worked out on first use and kept while no table changes.
    pub(super) relations: Arc<OnceLock<Relations>>,
    pub(super) has_limited_callers: bool,
    pub(super) has_listings: bool,
    /// Some items are drafts, for an editor's own app.
    pub(super) has_drafts: bool,
    pub(super) follows: Vec<Follow>,
    pub(super) library_choices: HashMap<i64, LibraryChoice>,
}

/// Returns the database that a stored source refers to: its upload, or else its location.
pub fn target_of(workspace: WorkspaceId, source: &SourceRecord) -> SourceTarget {
    match &source.upload {
        Some(upload) => SourceTarget::upload(workspace, &upload.file, upload.size),
        None => SourceTarget::new(workspace, source.engine, source.location.expose()),
    }
}

impl Layer {
    /// Builds a layer by applying the snapshot's changed items to the previous layer, if there is one.
    pub fn build(previous: Option<&Self>, snapshot: Snapshot) -> Self {
        let Snapshot {
            workspace,
            sources,
            items,
            has_limited_callers,
            follows,
            library_choices,
        } = snapshot;
        let sources: HashMap<_, _> = sources
            .into_iter()
            .map(|source| {
                let target = target_of(workspace.id, &source);
                (source.name, (target, source.writable))
            })
            .collect();
        let engine_of = |definition: &Definition| {
            let source = definition.query.source.as_ref().and_then(|name| sources.get(name));
            source.map_or(Engine::Sqlite, |(target, _)| target.engine)
        };
        let mut changed: ByKind<Vec<PublishedRow>> = ByKind::default();
        items.into_iter().for_each(|row| changed[row.kind].push(row));
        let unchanged = previous.filter(|_| changed[Kind::Table].is_empty());
        let relations = unchanged.map(|layer| layer.relations.clone()).unwrap_or_default();
        let mut kind_indexes = previous.map(|layer| layer.kind_indexes.clone()).unwrap_or_default();
        for kind in Kind::ALL {
            kind_indexes[kind].update(workspace.id, std::mem::take(&mut changed[kind]), engine_of);
        }
        let has_listings = kind_indexes.values().iter().any(|kind_index| kind_index.listings > 0);
        Self {
            workspace,
            sources,
            kind_indexes,
            joined_lists: Default::default(),
            relations,
            has_limited_callers,
            follows,
            library_choices,
            has_listings,
            has_drafts: false,
        }
    }

    pub(super) fn kind_index(&self, kind: Kind) -> &KindIndex {
        &self.kind_indexes[kind]
    }

    pub(super) fn size(&self) -> usize {
        4096 + 128 * self.library_choices.len()
            + self
                .kind_indexes
                .values()
                .iter()
                .map(|kind_index| kind_index.size)
                .sum::<usize>()
    }

    pub fn with_id(&self, kind: Kind, id: i64) -> Option<&Item> {
        self.kind_index(kind).with_id(id)
    }

    /// Returns the items of a kind whoever may see them, for an index that serves all callers.
    pub(super) fn every_item(&self, kind: Kind) -> impl Iterator<Item = (ListPosition, &Arc<Item>)> {
        self.kind_index(kind)
            .ordered
            .into_iter()
            .map(|(place, item)| (*place, item))
    }

    /// Returns every table of the workspace itself with its links. `Relations::reach` takes the grant.
    pub fn relations(&self) -> &Relations {
        self.relations.get_or_init(|| {
            let tables = self.kind_index(Kind::Table).ordered.into_iter();
            Relations::new(tables.filter_map(|(_, item)| item.as_table().cloned()))
        })
    }

    /// Returns the database that the statements of one of the workspace's own items run on, and whether it is writable.
    pub fn source_of(&self, definition: &Definition) -> Option<(SourceTarget, bool)> {
        match &definition.query.source {
            Some(name) => self.sources.get(name).cloned(),
            None => Some((SourceTarget::empty(self.workspace.id), false)),
        }
    }

    /// Returns the reason if a published item is left out of the catalog.
    pub fn why_left_out(&self, kind: Kind, id: i64) -> Option<&str> {
        self.kind_index(kind).broken.get(&id).map(String::as_str)
    }

    /// Returns a copy of the layer in which this source replaces the one of the same name.
    pub(super) fn with_source(&self, source: &SourceRecord) -> Self {
        let mut sources = self.sources.clone();
        sources.insert(
            source.name.clone(),
            (target_of(self.workspace.id, source), source.writable),
        );
        let (workspace, kind_indexes) = (self.workspace.clone(), self.kind_indexes.clone());
        Self {
            workspace,
            sources,
            kind_indexes,
            joined_lists: Default::default(),
            relations: self.relations.clone(),
            follows: self.follows.clone(),
            library_choices: self.library_choices.clone(),
            ..*self
        }
    }
}
