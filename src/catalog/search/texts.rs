//! The search index of a workspace's documents, prompts and skills. Each layer gets one, made from the one before it.

use std::{
    collections::{BinaryHeap, VecDeque},
    sync::Arc,
    time::Duration,
};

use foldhash::HashMap;

use super::{
    segment::{Edition, Entry, Segment, SegmentBuilder, edition_of},
    turns::{LARGE_BYTES, SearchError, TURN_BYTES, Turns},
};
use crate::catalog::compiled::Catalog;
use crate::{
    catalog::{catalogs::Catalogs, item::Item, kind_index::ListPosition, layer::Layer},
    model::{
        auth::rights::Grant,
        item::kind::Kind,
        search::{self, Part, SearchQuery, WordSet},
    },
};

/// Segments are merged until they cover this much text, so that there are few and yet no merge takes long.
const MERGED_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct TextIndex {
    segments: Vec<Segment>,
    /// The items for which the index had no room.
    left_out: Vec<(Kind, String, Edition)>,
}

/// A passage that matches.
pub struct TextHit<'a> {
    pub entry: &'a Entry,
    pub passage: usize,
    pub score: f32,
    pub focus: usize,
    /// The words of the question that the passage does not have.
    pub lacks: WordSet,
}

/// An index on its way to matching a layer.
struct Update {
    index: TextIndex,
    builder: SegmentBuilder,
    /// The items that are yet to be indexed, in list order.
    waiting: VecDeque<(ListPosition, Arc<Item>)>,
    max_bytes: usize,
}

impl Update {
    /// Keeps what still holds of the previous index, and lists the items that are new to it.
    fn plan(previous: &TextIndex, layer: &Layer, max_bytes: usize) -> Self {
        let searched = || {
            let items = [Kind::Prompt, Kind::Resource, Kind::Skill]
                .into_iter()
                .flat_map(|kind| layer.every_item(kind));
            items.filter(|(_, item)| item.is_searched_as_text())
        };
        let mut new: HashMap<Edition, ListPosition> =
            searched().map(|(place, item)| (edition_of(item), place)).collect();
        let mut index = TextIndex::default();
        for old in &previous.segments {
            let is_current = |(entry, place): (&Entry, &Option<_>)| place.and_then(|_| new.remove(&entry.edition));
            let segment = Segment {
                places: old.entries.iter().zip(&old.places).map(is_current).collect(),
                ..old.clone()
            };
            match (segment.text_bytes(true), segment.text_bytes(false)) {
                (0, _) => {}
                (current, outdated) if outdated > current / 3 => index.segments.push(Segment::merged(&[segment])),
                _ => index.segments.push(segment),
            }
        }
        let waiting = searched().filter(|(_, item)| new.contains_key(&edition_of(item)));
        Self {
            index,
            builder: SegmentBuilder::default(),
            waiting: waiting.map(|(place, item)| (place, item.clone())).collect(),
            max_bytes,
        }
    }

    fn has_room(&self) -> bool {
        self.index.size() + self.builder.size() < self.max_bytes
    }

    /// Indexes the next items, whose contents these are, for as long as there is room.
    fn add(&mut self, contents: &[Arc<[u8]>]) {
        for content in contents {
            let has_room = self.has_room();
            let Some((place, item)) = self.waiting.pop_front_if(|_| has_room) else {
                return;
            };
            self.builder.add(place, &item, content);
            if self.builder.is_full() {
                self.index.segments.push(std::mem::take(&mut self.builder).finish());
            }
        }
    }

    fn finish(mut self) -> TextIndex {
        let segments = &mut self.index.segments;
        if !self.builder.is_empty() {
            segments.push(self.builder.finish());
        }
        // A segment is merged only with ones of about its size, so each word is copied only a few times in all.
        segments.sort_by_cached_key(|segment| std::cmp::Reverse(segment.text_bytes(true)));
        let (mut smallest, mut bytes) = (0, 0);
        for size in segments.iter().rev().map(|segment| segment.text_bytes(true)) {
            if smallest > 0 && (size > 2 * bytes || bytes + size > MERGED_BYTES) {
                break;
            }
            (smallest, bytes) = (smallest + 1, bytes + size);
        }
        if smallest > 1 {
            let merged = Segment::merged(&segments.split_off(segments.len() - smallest));
            segments.push(merged);
        }
        self.index.left_out = self
            .waiting
            .iter()
            .map(|(_, item)| (item.definition.kind(), item.name().to_owned(), edition_of(item)))
            .collect();
        self.index
    }
}

/// Whether the catalog gives a caller with this grant that very version, and not another item of its name.
fn is_served(catalog: &Catalog, grant: &Grant, kind: Kind, name: &str, edition: Edition) -> bool {
    catalog
        .named(kind, name, grant)
        .is_some_and(|item| edition_of(item) == edition)
}

impl TextIndex {
    /// Returns the index of `layer`. Only the items that this one lacks are read.
    pub(super) async fn updated(
        self: Arc<Self>,
        (catalogs, layer): (&Catalogs, Arc<Layer>),
        turns: &Turns,
        max_bytes: usize,
    ) -> Result<Self, SearchError> {
        let workspace = layer.workspace.id;
        let mut update = turns
            .run(workspace, Duration::MAX, move || Update::plan(&self, &layer, max_bytes))
            .await?;
        let new_bytes: usize = update.waiting.iter().map(|(_, item)| item.searched_size()).sum();
        let is_large = new_bytes > LARGE_BYTES && update.has_room();
        let _permit = if is_large {
            Some(turns.permit_for_large_build(workspace).await?)
        } else {
            None
        };
        while !update.waiting.is_empty() && update.has_room() {
            let (mut contents, mut bytes) = (Vec::new(), 0);
            for (_, item) in &update.waiting {
                contents.push(catalogs.searched_content(item).await?);
                bytes += item.searched_size();
                if bytes >= TURN_BYTES {
                    break;
                }
            }
            update = turns
                .step(workspace, update, move |update| update.add(&contents))
                .await?;
        }
        turns.run(workspace, Duration::MAX, move || update.finish()).await
    }

    pub(super) fn size(&self) -> usize {
        self.segments.iter().map(|segment| segment.size).sum::<usize>() + 64 * self.left_out.len()
    }

    /// Counts the items that the grant reaches and that are not in the index.
    pub fn left_out(&self, catalog: &Catalog, grant: &Grant) -> usize {
        self.left_out
            .iter()
            .filter(|(kind, name, edition)| is_served(catalog, grant, *kind, name, *edition))
            .count()
    }

    /// Yields the passages that match in the items of these kinds that the grant reaches. The best comes first, and
    /// equals come in list order.
    pub fn search<'a>(
        indexes: &'a [Arc<Self>],
        query: &SearchQuery,
        kinds: &[Kind],
        catalog: &Catalog,
        grant: &Grant,
    ) -> impl Iterator<Item = TextHit<'a>> + use<'a> {
        let is_reached = |entry: &Entry| match indexes.len() {
            1 => grant.reaches(&entry.collections),
            _ => is_served(catalog, grant, entry.kind, &entry.name, entry.edition),
        };
        let is_visible = |(entry, place): (&Entry, &Option<ListPosition>)| {
            place.is_some() && kinds.contains(&entry.kind) && is_reached(entry)
        };
        let numbered = indexes.iter().enumerate();
        let segments = Vec::from_iter(
            numbered.flat_map(|(layer, index)| index.segments.iter().map(move |segment| (layer, segment))),
        );
        let visible = segments
            .iter()
            .map(|(_, segment)| segment.entries.iter().zip(&segment.places).map(is_visible));
        let visible: Vec<Vec<bool>> = visible.map(Vec::from_iter).collect();
        let parts = segments.iter().zip(&visible).map(|((_, segment), visible)| Part {
            postings: &segment.postings,
            visible,
        });
        let hits = search::rank(&Vec::from_iter(parts), query);
        // Scores are positive, so their bits are in the same order as they are.
        let mut heap = BinaryHeap::from_iter(hits.iter().enumerate().map(|(index, hit)| {
            let (layer, segment) = segments[hit.part];
            let position = segment.places[hit.text].map_or(0, |place| place.position);
            let order = (segment.entries[hit.text].kind, layer, position, hit.passage);
            (hit.score.to_bits(), std::cmp::Reverse(order), index)
        }));
        std::iter::from_fn(move || {
            let hit = hits[heap.pop()?.2];
            let (_, segment) = segments[hit.part];
            Some(TextHit {
                entry: &segment.entries[hit.text],
                passage: segment.postings.number_in_text(hit.passage),
                score: hit.score,
                focus: hit.focus,
                lacks: hit.wanted & !hit.found,
            })
        })
    }
}
