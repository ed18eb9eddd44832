//! Decides which of a library's items a follower gets, and what a change of either means for the follower's apps.
//!
//! Of the items with one name or URI, a locked one wins, then the follower's own, then that of the earliest library.

use std::{collections::BTreeSet, ptr, sync::Arc};

use super::{compiled::Catalog, item::Item, layer::Layer};
use crate::{
    model::{
        WorkspaceId,
        auth::rights::Grant,
        item::kind::Kind,
        workspace::{
            change::{Change, ChangedItem},
            follow::LibraryChoice,
        },
    },
    store::Follow,
};

/// A library, as one of its followers has it.
#[derive(Clone, Copy)]
pub struct Library<'a> {
    pub follow: &'a Follow,
    pub layer: &'a Layer,
}

impl<'a> Library<'a> {
    pub(super) fn offers(self, item: &Item) -> bool {
        self.follow.terms.cover(&item.definition.about.collections)
            && self.layer.workspace.settings.offers_to_followers(&item.definition)
    }

    /// Whether a locked skill has this document among its files.
    fn has_locked_use_of(self, changed: &ChangedItem) -> bool {
        let locked = self.items(Kind::Skill).filter(|item| item.definition.about.locked);
        let mut documents = locked
            .filter_map(|item| item.definition.skill())
            .flat_map(|skill| skill.documents());
        changed.kind == Kind::Resource && documents.any(|name| *name == changed.name)
    }

    /// Yields the followed items of a kind, including those that the follower has hidden or replaced.
    pub fn items(self, kind: Kind) -> impl Iterator<Item = &'a Arc<Item>> {
        self.layer
            .every_item(kind)
            .map(|(_, item)| item)
            .filter(move |item| self.offers(item))
    }
}

impl Catalog {
    pub fn libraries(&self) -> impl Iterator<Item = Library<'_>> {
        self.follows
            .iter()
            .zip(&self.libraries)
            .map(|(follow, layer)| Library { follow, layer })
    }

    /// Returns `None` for one of the workspace's own items.
    pub fn library_of(&self, item: &Item) -> Option<Library<'_>> {
        self.libraries()
            .find(|library| Some(library.follow.other) == item.owner)
    }

    /// Returns the library that has locked the item. What such an item includes or embeds is looked for only there, or a
    /// follower could reword it through those.
    pub fn locking_library(&self, item: &Item) -> Option<Library<'_>> {
        self.library_of(item).filter(|_| item.definition.about.locked)
    }

    pub fn layer_of(&self, item: &Item) -> &Layer {
        self.library_of(item).map_or(&self.own, |library| library.layer)
    }

    /// Returns what the follower has decided about a library's item, unless the item is locked.
    pub fn choice_for(&self, item: &Item) -> Option<&LibraryChoice> {
        self.library_choices
            .get(&item.id)
            .filter(|_| !item.definition.about.locked)
    }

    /// Returns the collections that an item is in for this workspace's callers.
    pub fn collections_of<'a>(&'a self, item: &'a Item) -> impl Iterator<Item = &'a String> {
        let chosen = self.choice_for(item).into_iter().flat_map(|choice| &choice.collections);
        item.definition.about.collections.iter().chain(chosen)
    }

    pub fn reaches(&self, item: &Item, grant: &Grant) -> bool {
        (grant.is_whole_workspace() || grant.reaches(self.collections_of(item)))
            && (!item.definition.writes() || grant.may_write_with(item.name()))
    }

    fn winner<'a>(&'a self, find: impl Fn(&'a Layer) -> Option<&'a Item>) -> Option<&'a Item> {
        let mut first = find(&self.own);
        for item in self
            .libraries()
            .filter_map(|library| find(library.layer).filter(|item| library.offers(item)))
        {
            if item.definition.about.locked {
                return Some(item);
            }
            if first.is_none() && !self.choice_for(item).is_some_and(|choice| choice.hidden) {
                first = Some(item);
            }
        }
        first
    }

    /// Returns the item that has this name, whoever may see it.
    pub fn with_name(&self, kind: Kind, name: &str) -> Option<&Item> {
        let of_kind = |kind| self.winner(|layer| layer.kind_index(kind).by_name.get(name).map(Arc::as_ref));
        // A skill is a prompt too, so a locked one keeps its name among those.
        let yields_to_skill = |prompt: &Item| {
            let skill = of_kind(Kind::Skill).filter(|skill| self.locking_library(skill).is_some());
            skill.is_some_and(|skill| skill.owner != prompt.owner) && self.locking_library(prompt).is_none()
        };
        of_kind(kind).filter(|item| kind != Kind::Prompt || self.libraries.is_empty() || !yields_to_skill(item))
    }

    /// Returns the resource that has this normalised URI, whoever may see it.
    pub(super) fn with_uri(&self, uri: &str) -> Option<&Item> {
        self.winner(|layer| {
            let found = layer.kind_index(Kind::Resource).by_uri.get(uri);
            found.map(Arc::as_ref).filter(|item| self.has_its_name(item))
        })
    }

    fn has_its_name(&self, item: &Item) -> bool {
        self.libraries.is_empty()
            || self
                .with_name(item.definition.kind(), item.name())
                .is_some_and(|winner| ptr::eq(winner, item))
    }

    pub(super) fn has_its_address(&self, item: &Item) -> bool {
        self.libraries.is_empty()
            || item
                .fixed_uri()
                .is_none_or(|uri| self.with_uri(uri).is_some_and(|winner| ptr::eq(winner, item)))
    }

    /// Whether apps get this item of any of the layers, and not another in its place.
    pub fn serves(&self, item: &Item) -> bool {
        self.has_its_name(item) && self.has_its_address(item)
    }

    /// Returns an item as a change names it, in all the collections that it has here.
    pub fn as_changed(&self, item: &Item) -> ChangedItem {
        ChangedItem {
            collections: self.collections_of(item).cloned().collect(),
            ..ChangedItem::of(item.id, &item.definition)
        }
    }

    /// Notes the items that this one takes the place of when it comes, or gives its place to when it goes.
    fn note_rivals(&self, change: &mut Change, changed: &ChangedItem) {
        let uri = changed
            .address
            .as_deref()
            .filter(|_| changed.kind == Kind::Resource)
            .map(crate::model::text::uri::normalize);
        for layer in self.layers() {
            let index = layer.kind_index(changed.kind);
            let rivals = [
                index.by_name.get(changed.name.as_str()),
                uri.as_deref().and_then(|uri| index.by_uri.get(uri)),
            ];
            for rival in rivals.into_iter().flatten().filter(|rival| rival.id != changed.id) {
                let is_offered = self.library_of(rival).is_none_or(|library| library.offers(rival));
                if is_offered && !self.choice_for(rival).is_some_and(|choice| choice.hidden) {
                    change.note_item(self.as_changed(rival));
                }
            }
        }
    }

    /// Adds to a change of the follower's own what it means for the libraries' items.
    pub fn with_rivals(&self, mut change: Change) -> Change {
        for changed in std::mem::take(&mut change.items) {
            self.note_rivals(&mut change, &changed);
        }
        change
    }

    /// Returns what a change of one of its libraries means for this follower.
    pub fn as_followed(&self, library: WorkspaceId, change: &Change) -> Change {
        let mut followed = Change::default();
        let Some(number) = self.libraries().position(|one| one.follow.other == library) else {
            return followed;
        };
        let terms = &self.follows[number].terms;
        for changed in change.items.iter().filter(|changed| terms.cover(&changed.collections)) {
            let choice = self.library_choices.get(&changed.id).filter(|_| !changed.locked);
            let comes_first = |winner: &Item| match self
                .libraries()
                .position(|one| Some(one.follow.other) == winner.owner)
            {
                Some(other) if other == number => false,
                other if changed.locked => winner.definition.about.locked && other.is_some_and(|other| other < number),
                other => other.is_none_or(|other| other < number || winner.definition.about.locked),
            };
            let is_unused = choice.is_some_and(|choice| choice.hidden)
                || self.with_name(changed.kind, &changed.name).is_some_and(comes_first);
            if is_unused
                && !self
                    .libraries()
                    .nth(number)
                    .is_some_and(|library| library.has_locked_use_of(changed))
            {
                continue;
            }
            let mut here = changed.clone();
            here.collections
                .extend(choice.into_iter().flat_map(|choice| choice.collections.clone()));
            followed.note_item(here);
            self.note_rivals(&mut followed, changed);
        }
        for kind in &change.reordered {
            let served = self
                .libraries()
                .skip(number)
                .take(1)
                .flat_map(|library| library.items(*kind));
            let served = Vec::from_iter(served.filter(|item| self.serves(item)));
            if served.len() > 1 {
                let collections =
                    BTreeSet::from_iter(served.iter().flat_map(|item| self.collections_of(item)).cloned());
                followed.note_list(*kind, &Vec::from_iter(collections));
            }
        }
        followed
    }
}
