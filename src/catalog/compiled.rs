//! A workspace's catalog, and the look-ups of its items by name, position and URI.

use std::{
    ops::{Bound, Deref},
    sync::Arc,
};

use super::{item::Item, kind_index::ListPosition, layer::Layer, skill::ServedSkill};
use crate::{
    model::{
        auth::rights::Grant,
        item::{defect::Defect, kind::Kind},
        skill::{self, tree::Node},
        table::{
            exposed::ExposedTable,
            relations::{Reach, Relations, Tables},
        },
        text::uri,
    },
    protocol::Revision,
    source::SourceTarget,
    store::{Snapshot, SourceRecord, Workspace},
};

/// In the list of another kind, this is added to the position of a table or a skill, so that those come last.
const GUESTS_FROM: i64 = 1 << 62;

/// What a workspace's apps get: its own published items, and those of its libraries. It is immutable, and every look-up
/// takes the caller's grant.
pub struct Catalog {
    pub(super) own: Arc<Layer>,
    /// There is one for each of the workspace's `follows`, in the same order, or else there are none.
    pub(super) libraries: Vec<Arc<Layer>>,
}

impl Deref for Catalog {
    type Target = Layer;

    fn deref(&self) -> &Layer {
        &self.own
    }
}

impl Catalog {
    /// Returns the catalog that there would be with the snapshot's changes to the workspace's own items.
    pub fn after(&self, snapshot: Snapshot) -> Self {
        let own = Layer::build(Some(&self.own), snapshot);
        // The libraries stay those of this catalog, even if the operator has just changed them.
        self.with_own(Layer {
            follows: self.own.follows.clone(),
            ..own
        })
    }

    /// Returns the catalog in which this source replaces the one of the same name.
    pub fn with_source(&self, source: &SourceRecord) -> Self {
        self.with_own(self.own.with_source(source))
    }

    fn with_own(&self, own: Layer) -> Self {
        Self {
            own: Arc::new(own),
            libraries: self.libraries.clone(),
        }
    }

    /// Returns the catalog without the libraries, for work on the workspace's own items and sources.
    pub fn alone(&self) -> Arc<Self> {
        Arc::new(Self {
            own: self.own.clone(),
            libraries: Vec::new(),
        })
    }

    pub(super) fn layers(&self) -> impl Iterator<Item = &Arc<Layer>> {
        [&self.own].into_iter().chain(&self.libraries)
    }

    pub fn has_listings(&self) -> bool {
        self.layers().any(|layer| layer.has_listings)
    }

    /// Estimates the worst-case cost of `resolve` for each byte of a URI.
    pub fn steps_to_resolve_a_byte(&self) -> usize {
        let templates = |layer: &Arc<Layer>| {
            layer.kind_index(Kind::Template).ordered.len() + layer.kind_index(Kind::Table).ordered.len()
        };
        1 + self.layers().map(templates).sum::<usize>()
    }

    /// Whether two callers can be shown different items.
    pub fn has_collections(&self) -> bool {
        let mut indexes = self.layers().flat_map(|layer| layer.kind_indexes.values());
        self.has_limited_callers
            || indexes.any(|kind_index| kind_index.in_collections > 0)
            || self
                .library_choices
                .values()
                .any(|choice| !choice.collections.is_empty())
    }

    /// Whether a tool can be hidden from some caller because it writes.
    pub fn withholds_tools(&self) -> bool {
        let Workspace { anonymous, hosting, .. } = &self.workspace;
        self.layers().any(|layer| layer.kind_index(Kind::Tool).writers > 0) && (*anonymous || hosting.issuer.is_some())
    }

    pub fn named(&self, kind: Kind, name: &str, grant: &Grant) -> Option<&Item> {
        self.with_name(kind, name)
            .filter(|item| self.has_its_address(item) && self.reaches(item, grant))
    }

    /// Finds the item of this very table, and not one that only has its name.
    pub fn item_of_table(&self, table: &ExposedTable, grant: &Grant) -> Option<&Item> {
        let is_it = |item: &&Item| item.as_table().is_some_and(|own| std::ptr::eq(&**own, table));
        self.named(Kind::Table, table.name(), grant).filter(is_it)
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

    /// Finds the document that an item includes by name.
    pub fn included_by(&self, item: &Item, name: &str, grant: &Grant) -> Option<&Item> {
        let Some(library) = self.locking_library(item) else {
            return self.document(name, grant);
        };
        let found = library.layer.kind_index(Kind::Resource).by_name.get(name)?.as_ref();
        Some(found).filter(|found| {
            library.offers(found) && found.definition.document().is_some() && self.reaches(found, grant)
        })
    }

    /// Finds the skill, and its file or folder, that a `skill://` URI names.
    pub fn in_skill(&self, uri: &str, grant: &Grant) -> Option<(&Item, &Node)> {
        let (name, path) = skill::uri::parse(uri).filter(|_| uri.len() <= uri::MAX_BYTES)?;
        let item = self.named(Kind::Skill, name, grant)?;
        Some((item, item.as_skill()?.1.tree.get(&path)?))
    }

    /// Returns a skill with all its files, or why a caller with this grant cannot have it.
    pub fn serve_skill<'a>(&'a self, item: &'a Item, grant: &Grant) -> Result<ServedSkill<'a>, Defect> {
        ServedSkill::new(item, |name| self.included_by(item, name, grant))
    }

    /// Returns the items that the grant can see, in list order, starting at `from`.
    pub fn items<'a>(
        &'a self,
        kind: Kind,
        from: Bound<ListPosition>,
        grant: &'a Grant,
    ) -> impl Iterator<Item = (ListPosition, &'a Item)> {
        self.layers_from(from)
            .flat_map(move |(follow, layer, from)| self.items_in(follow, layer, kind, from, grant))
    }

    /// Yields the layers that have items at or after `from`, each with its id in a position and where to start in it.
    fn layers_from(&self, from: Bound<ListPosition>) -> impl Iterator<Item = (i64, &Layer, Bound<ListPosition>)> {
        let ids = [0].into_iter().chain(self.follows.iter().map(|follow| follow.id));
        ids.zip(self.layers()).filter_map(move |(follow, layer)| {
            let start = match from {
                Bound::Included(place) | Bound::Excluded(place) if place.follow > follow => return None,
                Bound::Included(place) | Bound::Excluded(place) if place.follow == follow => {
                    from.map(|place| ListPosition { follow: 0, ..place })
                }
                _ => Bound::Unbounded,
            };
            Some((follow, &**layer, start))
        })
    }

    fn items_in<'a>(
        &'a self,
        follow: i64,
        layer: &'a Layer,
        kind: Kind,
        from: Bound<ListPosition>,
        grant: &'a Grant,
    ) -> impl Iterator<Item = (ListPosition, &'a Item)> {
        let all = layer.kind_index(kind).ordered.range((from, Bound::Unbounded));
        all.map(move |(place, item)| (ListPosition { follow, ..*place }, item.as_ref()))
            .filter(|(_, item)| self.reaches(item, grant) && self.serves(item))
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
        let is_hidden = move |guest: &Item| kind == Kind::Prompt && self.named(kind, guest.name(), grant).is_some();
        self.layers_from(from).flat_map(move |(follow, layer, from)| {
            let guests_from = from.map(|place| moved(place, -GUESTS_FROM));
            let guests = guest_kind
                .into_iter()
                .flat_map(move |guest| self.items_in(follow, layer, guest, guests_from, grant));
            let guests = guests
                .filter(move |(_, guest)| !is_hidden(guest))
                .map(move |(place, guest)| (moved(place, GUESTS_FROM), guest));
            self.items_in(follow, layer, kind, from, grant).chain(guests)
        })
    }

    /// Returns the templates, and then the tables.
    pub fn templates<'a>(&'a self, grant: &'a Grant) -> impl Iterator<Item = &'a Item> {
        self.listed(Kind::Template, Bound::Unbounded, grant)
            .map(|(_, item)| item)
    }

    /// Returns the whole list as one string, which `join` computes once for each kind and revision. A caller whose
    /// grant may hide some items gets `None`. So does a follower, since a string for each would copy the library.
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
        if reaches_all && self.libraries.is_empty() {
            cached.get_or_init(join).clone()
        } else {
            None
        }
    }

    pub fn resource_at(&self, uri: &str, grant: &Grant) -> Option<&Item> {
        self.with_uri(&uri::normalize(uri))
            .filter(|item| self.reaches(item, grant))
    }

    /// Returns the tables and links that exist for a caller with this grant.
    pub fn reach<'a>(&'a self, grant: &'a Grant) -> Reach<'a> {
        Reach::new(self, grant)
    }

    /// Returns the database that an item's statements run on, and whether it is writable.
    pub fn source_for(&self, item: &Item) -> Option<(SourceTarget, bool)> {
        self.layer_of(item).source_of(&item.definition)
    }
}

impl Tables for Catalog {
    fn part(&self, number: usize) -> Option<&Relations> {
        self.layers().nth(number).map(|layer| layer.relations())
    }

    fn shows(&self, table: &ExposedTable, grant: &Grant) -> bool {
        if self.libraries.is_empty() {
            return grant.reaches(&table.about.collections);
        }
        self.item_of_table(table, grant).is_some()
    }
}
