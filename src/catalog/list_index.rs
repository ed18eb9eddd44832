//! The index that the admin UI lists and searches: every item of one kind, with drafts and the trash.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, OnceLock},
};

use serde_json::{Value, json};

use super::word_index::WordIndex;
use crate::{
    model::{
        auth::rights::Role,
        item::{
            definition::Definition,
            reference::{Handles, Reference},
        },
        text::folding,
        timestamp::Timestamp,
    },
    store::{ItemRecord, Version},
};

const DESCRIPTION_CHARACTERS: usize = 300;
/// Keys whose values say nothing that a person would search for.
const UNSEARCHED: [&str; 9] = [
    "stored",
    "icons",
    "role",
    "type",
    "mimeType",
    "blob",
    "returns",
    "annotations",
    "columns",
];
const SQL_KEYS: [&str; 3] = ["sql", "list", "suggest"];

#[derive(Default)]
pub struct ListIndex {
    pub(super) revision: i64,
    /// The items, in list order.
    pub entries: Vec<Arc<IndexEntry>>,
    /// The slots of the versions that share each facet. A slot numbers a version: entry `i` has slot `2 * i` for its
    /// draft and `2 * i + 1` for its published version.
    groups: HashMap<Facet, Vec<u32>>,
    /// The word indexes: first that of all text except SQL, then that of SQL. The first search builds them.
    pub(super) indexes: OnceLock<[WordIndex; 2]>,
    pub(super) size: usize,
}

/// The properties of a version that list filters and permission checks look at.
#[derive(PartialEq, Eq, Hash)]
pub struct Facet {
    pub in_trash: bool,
    pub is_draft: bool,
    pub is_newest: bool,
    pub item_is_published: bool,
    pub is_waiting: bool,
    pub folder: Option<String>,
    pub collections: Vec<String>,
    /// The collections of the published version, which decide who gets the item today.
    pub served_in: Vec<String>,
}

/// An item, with summaries of its draft and its published version.
pub struct IndexEntry {
    pub item: ItemRecord,
    pub draft: Option<VersionSummary>,
    pub published: Option<VersionSummary>,
}

/// What a list needs to know about one version. A version that cannot be parsed is labelled with its item's name, and
/// needs the developer role to edit.
pub struct VersionSummary {
    pub version: i64,
    pub label: String,
    pub description: String,
    pub collections: Vec<String>,
    pub least_role: Role,
    pub author: String,
    pub edited_at: Timestamp,
    pub references: BTreeSet<Reference>,
    pub handles: Handles,
    /// For a table item, its source and the table there.
    pub table: Option<(String, String)>,
    words: String,
    sql_words: String,
    /// The hash of a text document's content, which is loaded only when it is first searched.
    pub(super) text_hash: Option<String>,
    pub(super) text_words: OnceLock<String>,
}

/// Returns the distinct words of the texts, folded for search. They are enough to search in, because a search term
/// holds no space.
pub(super) fn distinct_words<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let words: BTreeSet<&str> = texts.into_iter().flat_map(str::split_whitespace).collect();
    folding::searchable(&Vec::from_iter(words).join(" "))
}

fn collect_texts<'a>(key: &str, value: &'a Value, plain: &mut Vec<&'a str>, sql: &mut Vec<&'a str>) {
    match value {
        // A table's columns are a list of names. A query's are a map of types.
        _ if UNSEARCHED.contains(&key) && !(key == "columns" && value.is_array()) => {}
        Value::String(text) if SQL_KEYS.contains(&key) => sql.push(text),
        Value::String(text) => plain.push(text),
        Value::Array(entries) => {
            let key = if key == "columns" { "" } else { key };
            entries.iter().for_each(|entry| collect_texts(key, entry, plain, sql));
        }
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, value)| collect_texts(key, value, plain, sql)),
        _ => {}
    }
}

impl VersionSummary {
    fn new(item: &ItemRecord, version: Version) -> Self {
        let definition = version.outline().ok();
        let (json, mut plain, mut sql) = (json!(definition), vec![item.name.as_str()], Vec::new());
        collect_texts("", &json, &mut plain, &mut sql);
        let about = definition
            .as_ref()
            .map(|definition| definition.about.clone())
            .unwrap_or_default();
        let is_text_document = definition.as_ref().is_some_and(Definition::is_text_document);
        Self {
            version: version.id,
            label: definition
                .as_ref()
                .map_or(item.name.as_str(), Definition::label)
                .to_owned(),
            description: about
                .description
                .unwrap_or_default()
                .chars()
                .take(DESCRIPTION_CHARACTERS)
                .collect(),
            collections: about.collections,
            least_role: definition.as_ref().map_or(Role::Developer, Definition::least_role),
            author: version.author,
            edited_at: version.created_at,
            references: definition.iter().flat_map(Definition::references).collect(),
            handles: definition.as_ref().map(Definition::handles).unwrap_or_default(),
            table: definition
                .as_ref()
                .and_then(|one| one.query.source.clone().zip(Some(one.table()?.table.clone()))),
            words: distinct_words(plain),
            sql_words: distinct_words(sql),
            text_hash: if is_text_document { version.body_hash } else { None },
            text_words: OnceLock::new(),
        }
    }

    fn size(&self) -> usize {
        // The words count twice, because the word index holds about as much again.
        1024 + 2 * (self.words.len() + self.sql_words.len() + self.text_words.get().map_or(0, String::len))
    }
}

impl IndexEntry {
    pub fn summaries(&self) -> impl Iterator<Item = &VersionSummary> {
        self.draft.iter().chain(&self.published)
    }
}

impl ListIndex {
    pub(super) fn updated(&self, revision: i64, items: Vec<ItemRecord>, versions: Vec<Version>) -> Self {
        let mut versions: HashMap<i64, Version> = versions.into_iter().map(|version| (version.id, version)).collect();
        let mut entries: HashMap<i64, Arc<IndexEntry>> = self
            .entries
            .iter()
            .map(|entry| (entry.item.id, entry.clone()))
            .collect();
        for item in items {
            let [draft, published] =
                [item.draft_id, item.published_id].map(|id| Some(VersionSummary::new(&item, versions.remove(&id?)?)));
            entries.insert(item.id, Arc::new(IndexEntry { item, draft, published }));
        }
        let mut entries: Vec<_> = entries.into_values().collect();
        entries.sort_unstable_by_key(|entry| (entry.item.position, entry.item.id));
        let size = entries
            .iter()
            .flat_map(|entry| entry.summaries())
            .map(VersionSummary::size)
            .sum();
        let mut groups = HashMap::<_, Vec<_>>::new();
        for (slot, entry, summary) in slots(&entries) {
            let is_draft = entry.item.draft_id == Some(summary.version);
            let facet = Facet {
                in_trash: entry.item.trashed_at.is_some(),
                is_draft,
                is_newest: is_draft || entry.draft.is_none(),
                item_is_published: entry.item.published_id.is_some(),
                is_waiting: is_draft && entry.item.review.is_waiting(),
                folder: entry.item.folder.clone(),
                served_in: entry
                    .published
                    .as_ref()
                    .map(|published| published.collections.clone())
                    .unwrap_or_default(),
                collections: summary.collections.clone(),
            };
            groups.entry(facet).or_default().push(slot);
        }
        Self {
            revision,
            entries,
            groups,
            indexes: OnceLock::new(),
            size,
        }
    }

    pub(super) fn index_words(&self) -> &[WordIndex; 2] {
        self.indexes.get_or_init(|| {
            let plain = slots(&self.entries).flat_map(|(slot, _, summary)| {
                [&summary.words]
                    .into_iter()
                    .chain(summary.text_words.get())
                    .map(move |words| (slot, &**words))
            });
            [
                WordIndex::new(plain),
                WordIndex::new(slots(&self.entries).map(|(slot, _, summary)| (slot, &*summary.sql_words))),
            ]
        })
    }

    pub fn facets(&self) -> impl Iterator<Item = &Facet> {
        self.groups.keys()
    }

    /// Returns, in list order, the entries with a version that passes `wanted` and has all the folded `terms`.
    pub fn select(&self, wanted: impl Fn(&Facet) -> bool, terms: &[String], in_sql_too: bool) -> Vec<&Arc<IndexEntry>> {
        // This counts the tests that each slot has passed in order: first the filter, then one for each term.
        let mut passed = vec![0_usize; 2 * self.entries.len()];
        let mut pass = |test: usize, slots: &[u32]| {
            for slot in slots {
                passed[*slot as usize] += usize::from(passed[*slot as usize] == test);
            }
        };
        self.groups
            .iter()
            .filter(|(facet, _)| wanted(facet))
            .for_each(|(_, slots)| pass(0, slots));
        for (test, term) in (1..).zip(terms) {
            let indexes = self.index_words().iter().take(1 + usize::from(in_sql_too));
            indexes
                .flat_map(|index| index.find(term))
                .for_each(|slots| pass(test, slots));
        }
        let found = self
            .entries
            .iter()
            .zip(passed.chunks(2))
            .filter(|(_, both)| both.contains(&(terms.len() + 1)));
        found.map(|(entry, _)| entry).collect()
    }
}

fn slots(entries: &[Arc<IndexEntry>]) -> impl Iterator<Item = (u32, &IndexEntry, &VersionSummary)> {
    let versions = entries
        .iter()
        .flat_map(|entry| [(entry, &entry.draft), (entry, &entry.published)]);
    (0..)
        .zip(versions)
        .filter_map(|(slot, (entry, summary))| Some((slot, &**entry, summary.as_ref()?)))
}
