//! One immutable piece of the index of a workspace's documents and prompts, and how such pieces are made and merged.

use std::sync::Arc;

use crate::{
    catalog::{item::Item, kind_index::ListPosition},
    model::{
        item::{definition::Body, kind::Kind},
        search::{Document, Outline, Postings, PostingsBuilder},
    },
};

/// What an index keeps of one version of an item. Its text stays in the catalog or the store.
#[derive(Clone)]
pub struct Entry {
    pub kind: Kind,
    pub name: Box<str>,
    pub outline: Outline,
    pub(super) collections: Box<[String]>,
    pub(super) edition: Edition,
    text_bytes: usize,
}

/// A version's id, and when it was published. The id alone could be given out again after a restore.
pub(super) type Edition = (i64, i64);

#[derive(Clone)]
pub(super) struct Segment {
    pub postings: Arc<Postings>,
    pub entries: Arc<[Entry]>,
    /// Where each entry stands in its list, or `None` once its version has been replaced or withdrawn.
    pub places: Vec<Option<ListPosition>>,
    pub size: usize,
}

#[derive(Default)]
pub(super) struct SegmentBuilder {
    postings: PostingsBuilder,
    entries: Vec<Entry>,
    places: Vec<Option<ListPosition>>,
    entry_bytes: usize,
}

pub(super) fn edition_of(item: &Item) -> Edition {
    (item.version, item.published_at.0)
}

impl Entry {
    fn size(&self) -> usize {
        let collections: usize = self.collections.iter().map(|name| 40 + name.len()).sum();
        size_of::<Self>() + size_of::<Option<ListPosition>>() + self.name.len() + collections + self.outline.size()
    }
}

impl Segment {
    /// Returns how much text the segment was made from, counting only the entries that are current or only the others.
    pub fn text_bytes(&self, current: bool) -> usize {
        let entries = self
            .entries
            .iter()
            .zip(&self.places)
            .filter(|(_, place)| place.is_some() == current);
        entries.map(|(entry, _)| entry.text_bytes).sum()
    }

    /// Joins the current entries of some segments, without reading their texts again.
    pub fn merged(segments: &[Self]) -> Self {
        let mut builder = SegmentBuilder::default();
        for segment in segments {
            builder.postings.copy_from(
                &segment.postings,
                &Vec::from_iter(segment.places.iter().map(Option::is_some)),
            );
            for (entry, place) in segment.entries.iter().zip(&segment.places) {
                place.iter().for_each(|place| builder.push(entry.clone(), *place));
            }
        }
        builder.finish()
    }
}

impl SegmentBuilder {
    /// Indexes a prompt, a skill, or a document with this content.
    pub fn add(&mut self, place: ListPosition, item: &Item, content: &[u8]) {
        let (definition, text) = (&item.definition, item.searched_text(content));
        let mut about = Vec::from_iter(definition.about.description.as_deref());
        about.extend(definition.about.title.as_ref().map(|_| item.name()));
        if let Body::Prompt(prompt) = &definition.body {
            about.extend(
                prompt
                    .arguments
                    .iter()
                    .flat_map(|one| [&one.title, &one.description])
                    .flatten()
                    .map(String::as_str),
            );
        }
        let own_type = if item.as_skill().is_some() { "text/markdown" } else { "" };
        let media_type = item.as_readable().map_or(own_type, |plan| &plan.mime_type);
        let document = Document {
            title: definition.label(),
            about: &about,
            text: &text,
            media_type,
        };
        let entry = Entry {
            kind: definition.kind(),
            name: item.name().into(),
            outline: document.add_to(&mut self.postings),
            collections: definition.about.collections.as_slice().into(),
            edition: edition_of(item),
            text_bytes: 100 + text.len(),
        };
        self.push(entry, place);
    }

    fn push(&mut self, entry: Entry, place: ListPosition) {
        self.entry_bytes += entry.size();
        self.entries.push(entry);
        self.places.push(Some(place));
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.postings.is_full()
    }

    /// Estimates the size of the finished segment.
    pub fn size(&self) -> usize {
        self.postings.size() + self.entry_bytes
    }

    pub fn finish(self) -> Segment {
        let postings = self.postings.finish();
        Segment {
            size: postings.size() + self.entry_bytes,
            postings: Arc::new(postings),
            entries: self.entries.into(),
            places: self.places,
        }
    }
}
