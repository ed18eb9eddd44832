//! Indexes a catalog's published items of one kind by position, name and URI.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::item::Item;
use crate::model::WorkspaceId;
use crate::{
    model::{item::definition::Definition, sql::engine::Engine},
    store::PublishedRow,
};

/// Where an item stands in its list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ListPosition {
    /// It is 0 for the workspace's own items, and otherwise the id of its following of their library.
    #[serde(default)]
    pub follow: i64,
    pub position: i64,
    pub id: i64,
}

/// A persistent map: a copy shares all unchanged parts, so an edit costs the same in a workspace of any size.
type Map<K, V> = immutable_chunkmap::map::Map<K, V, 32>;

/// The published items of one kind.
#[derive(Clone, Default)]
pub(super) struct KindIndex {
    pub ordered: Map<ListPosition, Arc<Item>>,
    positions: Map<i64, i64>,
    pub by_name: Map<Arc<str>, Arc<Item>>,
    /// Resources, by normalised URI.
    pub by_uri: Map<Arc<str>, Arc<Item>>,
    /// Items that no longer compile, with the reason. Clients do not see them.
    pub broken: Map<i64, String>,
    /// How many of the items are in a collection, how many have a listing, and how many write.
    pub in_collections: usize,
    pub listings: usize,
    pub writers: usize,
    pub size: usize,
}

fn counts(item: &Item) -> (usize, usize) {
    (
        usize::from(!item.definition.about.collections.is_empty()),
        usize::from(item.lists_rows()),
    )
}

/// A map takes sorted runs far faster than single entries. They are kept short, since its time grows with their square.
fn extend<K: Ord + Clone, V: Clone>(map: &mut Map<K, V>, entries: impl Iterator<Item = (K, V)>) {
    let mut entries = Vec::from_iter(entries);
    entries.sort_by(|one, other| one.0.cmp(&other.0));
    let mut entries = entries.into_iter();
    while entries.len() > 0 {
        *map = map.insert_many(entries.by_ref().take(512));
    }
}

impl KindIndex {
    /// Applies the changed rows, compiling only those with a new version.
    pub fn update(&mut self, owner: WorkspaceId, rows: Vec<PublishedRow>, engine_of: impl Fn(&Definition) -> Engine) {
        // Remove all the changed items before adding any back, since two can swap their names or addresses.
        let previous: Vec<_> = rows.iter().map(|row| self.remove(row.id)).collect();
        let mut compiled = Vec::with_capacity(rows.len());
        for (row, previous) in rows.into_iter().zip(previous) {
            let place = ListPosition {
                follow: 0,
                position: row.position,
                id: row.id,
            };
            let Some(version) = row.version_id else { continue };
            let unchanged =
                previous.filter(|item| item.version == version && Some(item.published_at.0) == row.published_at);
            match unchanged.map_or_else(|| Item::compile(owner, row, &engine_of).map(Arc::new), Ok) {
                Ok(item) => compiled.push((place, item)),
                Err(error) => {
                    let reason = error.to_string();
                    tracing::error!(
                        item = place.id,
                        reason,
                        "a published item does not compile and is left out"
                    );
                    self.broken.insert_cow(place.id, reason);
                }
            }
        }
        self.add(compiled);
    }

    pub fn with_id(&self, id: i64) -> Option<&Item> {
        let position = *self.positions.get(&id)?;
        self.ordered
            .get(&ListPosition {
                follow: 0,
                position,
                id,
            })
            .map(Arc::as_ref)
    }

    fn add(&mut self, items: Vec<(ListPosition, Arc<Item>)>) {
        for (_, item) in &items {
            let (in_collections, listings) = counts(item);
            self.in_collections += in_collections;
            self.listings += listings;
            self.writers += usize::from(item.definition.writes());
            self.size += item.size;
        }
        extend(
            &mut self.by_uri,
            items
                .iter()
                .filter_map(|(_, item)| Some((Arc::from(item.fixed_uri()?), item.clone()))),
        );
        extend(
            &mut self.by_name,
            items.iter().map(|(_, item)| (Arc::from(item.name()), item.clone())),
        );
        extend(
            &mut self.positions,
            items.iter().map(|(place, _)| (place.id, place.position)),
        );
        extend(&mut self.ordered, items.into_iter());
    }

    fn remove(&mut self, id: i64) -> Option<Arc<Item>> {
        self.broken.remove_cow(&id);
        let position = self.positions.remove_cow(&id)?;
        let item = self.ordered.remove_cow(&ListPosition {
            follow: 0,
            position,
            id,
        })?;
        let (in_collections, listings) = counts(&item);
        self.in_collections -= in_collections;
        self.listings -= listings;
        self.writers -= usize::from(item.definition.writes());
        self.size -= item.size;
        if let Some(uri) = item.fixed_uri() {
            self.by_uri.remove_cow(&Arc::from(uri));
        }
        self.by_name.remove_cow(&Arc::from(item.name()));
        Some(item)
    }
}
