//! A workspace's catalog, and the look-ups of its items by name, position and URI.

use std::{
    collections::HashMap,
    ops::Bound,
    sync::{Arc, OnceLock},
};

use super::{
    item::Item,
    kind_index::{KindIndex, ListPosition},
    skill::ServedSkill,
};
use crate::{
    model::{
        WorkspaceId,
        auth::rights::Grant,
        item::{
            defect::Defect,
            definition::Definition,
            kind::{ByKind, Kind},
            plan::ReadPlan,
        },
        skill::{self, tree::Node},
        sql::engine::Engine,
        table::relations::Relations,
        text::{
            uri,
            uri_template::{RequestedUri, Variables},
        },
    },
    protocol::Revision,
    source::SourceTarget,
    store::{PublishedRow, Snapshot, SourceRecord, Workspace},
};

/// In the list of another kind, this is added to the position of a table or a skill, so that those come last.
const GUESTS_FROM: i64 = 1 << 62;

/// A workspace's published items, compiled and immutable. Every look-up takes the caller's grant.
pub struct Catalog {
    pub workspace: Workspace,
    /// Each source, and whether it is writable.
    sources: HashMap<String, (SourceTarget, bool)>,
    kind_indexes: ByKind<KindIndex>,
    joined_lists: ByKind<[OnceLock<Option<Arc<str>>>; Revision::ALL.len()]>,
    /// The links between the tables, which are worked out on first use and kept while no table changes.
    relations: Arc<OnceLock<Relations>>,
    has_limited_callers: bool,
    pub has_listings: bool,
    /// Some items are drafts, for an editor's own app.
    pub(super) has_drafts: bool,
}

/// The item that a URI resolves to, with the values of its template's variables.
pub struct Resolved<'a> {
    pub item: &'a Item,
    pub plan: &'a ReadPlan,
    pub variables: Variables,
}

/// Returns the database that a stored source refers to: its upload, or else its location.
pub fn target_of(workspace: WorkspaceId, source: &SourceRecord) -> SourceTarget {
    match &source.upload {
        Some(upload) => SourceTarget::upload(workspace, &upload.file, upload.size),
        None => SourceTarget::new(workspace, source.engine, source.location.expose()),
    }
}

impl Catalog {
    /// Builds a catalog by applying the snapshot's changed items to the previous catalog, if there is one.
    pub fn build(previous: Option<&Self>, snapshot: Snapshot) -> Self {
        let Snapshot {
            workspace,
            sources,
            items,
            has_limited_callers,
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
        let relations = unchanged.map(|catalog| catalog.relations.clone()).unwrap_or_default();
        let mut kind_indexes = previous.map(|catalog| catalog.kind_indexes.clone()).unwrap_or_default();
        for kind in Kind::ALL {
            kind_indexes[kind].update(std::mem::take(&mut changed[kind]), engine_of);
        }
        let has_listings = kind_indexes.values().iter().any(|kind_index| kind_index.listings > 0);
        Self {
            workspace,
            sources,
            kind_indexes,
            joined_lists: Default::default(),
            relations,
            has_limited_callers,
            has_listings,
            has_drafts: false,
        }
    }

    fn kind_index(&self, kind: Kind) -> &KindIndex {
        &self.kind_indexes[kind]
    }

    pub(super) fn size(&self) -> usize {
        4096 + self
            .kind_indexes
            .values()
            .iter()
            .map(|kind_index| kind_index.size)
            .sum::<usize>()
    }

    /// Estimates the worst-case cost of `resolve` for each byte of a URI.
    pub fn steps_to_resolve_a_byte(&self) -> usize {
        1 + self.kind_index(Kind::Template).ordered.len() + self.kind_index(Kind::Table).ordered.len()
    }

    /// Whether two callers can be shown different items.
    pub fn has_collections(&self) -> bool {
        self.has_limited_callers
            || self
                .kind_indexes
                .values()
                .iter()
                .any(|kind_index| kind_index.in_collections > 0)
    }

    /// Whether a tool can be hidden from some caller because it writes.
    pub fn withholds_tools(&self) -> bool {
        let Workspace { anonymous, hosting, .. } = &self.workspace;
        self.kind_index(Kind::Tool).writers > 0 && (*anonymous || hosting.issuer.is_some())
    }

    pub fn named(&self, kind: Kind, name: &str, grant: &Grant) -> Option<&Item> {
        self.kind_index(kind)
            .by_name
            .get(name)
            .map(Arc::as_ref)
            .filter(|item| item.is_visible_to(grant))
    }

    pub(super) fn with_id(&self, kind: Kind, id: i64) -> Option<&Item> {
        self.kind_index(kind).with_id(id)
    }

    /// Finds a prompt, or else the skill that stands for one of this name.
    pub fn prompt(&self, name: &str, grant: &Grant) -> Option<&Item> {
        self.named(Kind::Prompt, name, grant)
            .or_else(|| self.named(Kind::Skill, name, grant))
    }

    /// Finds a resource whose content is stored.
    pub fn document(&self, name: &str, grant: &Grant) -> Option<&Item> {
        self.named(Kind::Resource, name, grant)
            .filter(|item| item.definition.document().is_some())
    }

    /// Finds the skill, and its file or folder, that a `skill://` URI names.
    pub fn in_skill(&self, uri: &str, grant: &Grant) -> Option<(&Item, &Node)> {
        let (name, path) = skill::uri::parse(uri).filter(|_| uri.len() <= uri::MAX_BYTES)?;
        let item = self.named(Kind::Skill, name, grant)?;
        Some((item, item.as_skill()?.1.tree.get(&path)?))
    }

    /// Returns a skill with all its files, or why a caller with this grant cannot have it.
    pub fn serve_skill<'a>(&'a self, item: &'a Item, grant: &Grant) -> Result<ServedSkill<'a>, Defect> {
        ServedSkill::new(item, |name| self.document(name, grant))
    }

    /// Returns the items that the grant can see, in list order, starting at `from`.
    pub fn items<'a>(
        &'a self,
        kind: Kind,
        from: Bound<ListPosition>,
        grant: &'a Grant,
    ) -> impl Iterator<Item = (ListPosition, &'a Item)> {
        self.kind_index(kind)
            .ordered
            .range((from, Bound::Unbounded))
            .map(|(place, item)| (*place, item.as_ref()))
            .filter(|(_, item)| item.is_visible_to(grant))
    }

    /// Returns the items of a kind whoever may see them, for an index that serves all callers.
    pub(super) fn every_item(&self, kind: Kind) -> impl Iterator<Item = (ListPosition, &Arc<Item>)> {
        self.kind_index(kind)
            .ordered
            .into_iter()
            .map(|(place, item)| (*place, item))
    }

    /// Returns what `items` does, except that the list of templates goes on with the tables, and the lists of prompts
    /// and resources with the skills.
    pub fn listed<'a>(
        &'a self,
        kind: Kind,
        from: Bound<ListPosition>,
        grant: &'a Grant,
    ) -> impl Iterator<Item = (ListPosition, &'a Item)> {
        let moved = move |place: ListPosition, by: i64| ListPosition {
            position: place.position.saturating_add(by),
            ..place
        };
        let guest_kind = match kind {
            Kind::Template => Some(Kind::Table),
            Kind::Prompt | Kind::Resource => Some(Kind::Skill),
            Kind::Tool | Kind::Table | Kind::Skill => None,
        };
        let guests = guest_kind
            .into_iter()
            .flat_map(move |guest| self.items(guest, from.map(|place| moved(place, -GUESTS_FROM)), grant));
        let is_hidden = move |guest: &Item| kind == Kind::Prompt && self.named(kind, guest.name(), grant).is_some();
        let guests = guests
            .filter(move |(_, guest)| !is_hidden(guest))
            .map(move |(place, guest)| (moved(place, GUESTS_FROM), guest));
        self.items(kind, from, grant).chain(guests)
    }

    /// Returns the templates, and then the tables.
    pub fn templates<'a>(&'a self, grant: &'a Grant) -> impl Iterator<Item = &'a Item> {
        self.listed(Kind::Template, Bound::Unbounded, grant)
            .map(|(_, item)| item)
    }

    /// Returns every table with its links. `Relations::reach` takes the grant.
    pub fn relations(&self) -> &Relations {
        self.relations.get_or_init(|| {
            let tables = self.kind_index(Kind::Table).ordered.into_iter();
            Relations::new(tables.filter_map(|(_, item)| item.as_table().cloned()))
        })
    }

    /// Returns the whole list as one string, which `join` computes once for each kind and revision. A caller whose
    /// grant may hide some items gets `None`.
    pub fn joined_list(
        &self,
        kind: Kind,
        revision: Revision,
        grant: &Grant,
        join: impl FnOnce() -> Option<Arc<str>>,
    ) -> Option<Arc<str>> {
        let cached = &self.joined_lists[kind][revision as usize];
        let reaches_all =
            grant.is_whole_workspace() && (grant.write_tools.is_none() || self.kind_index(kind).writers == 0);
        if reaches_all {
            cached.get_or_init(join).clone()
        } else {
            None
        }
    }

    pub fn resource_at(&self, uri: &str, grant: &Grant) -> Option<&Item> {
        let found = self.kind_index(Kind::Resource).by_uri.get(uri::normalize(uri).as_str());
        found.map(Arc::as_ref).filter(|item| item.is_visible_to(grant))
    }

    /// Finds the item that serves a URI. A resource wins over any template. Among templates, the one with the most
    /// literal text wins, and then the earliest in the list.
    pub fn resolve<'a>(&'a self, uri: &str, grant: &'a Grant) -> Option<Resolved<'a>> {
        if uri.len() > uri::MAX_BYTES {
            return None;
        }
        if let Some(item) = self.resource_at(uri, grant) {
            return Some(Resolved {
                item,
                plan: item.as_readable()?,
                variables: Variables::new(),
            });
        }
        let requested_uri = RequestedUri::new(uri);
        let matching = self.templates(grant).filter_map(|item| {
            let plan = item.as_readable()?;
            let template = plan.template()?;
            Some((
                std::cmp::Reverse(template.literal_length()),
                Resolved {
                    item,
                    plan,
                    variables: template.matches_requested(&requested_uri)?,
                },
            ))
        });
        matching.min_by_key(|(rank, _)| *rank).map(|(_, resolved)| resolved)
    }

    /// Returns the database that an item's statements run on, and whether it is writable.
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

    /// Returns a copy of the catalog in which this source replaces the one of the same name.
    pub fn with_source(&self, source: &SourceRecord) -> Self {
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
            ..*self
        }
    }
}
