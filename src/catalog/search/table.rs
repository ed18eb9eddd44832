//! The search index of one uploaded table. An upload never changes, so neither does its index.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use foldhash::HashSet;
use parking_lot::Mutex;

use super::{
    table_reader::{Locator, SearchedTable, TableReader},
    turns::{LARGE_BYTES, SearchError, Turns},
};
use crate::{
    model::{
        WorkspaceId,
        json::parameters::Arguments,
        search::{self, Part, Postings, PostingsBuilder, SearchQuery, Sheet, WordSet},
        sql::cell::Cell,
        table::sql::listed_filter_values,
    },
    source::SourceError,
};

const INDEXED_ROWS_A_TURN: usize = 2000;
const FILTERED_ROWS_A_PAGE: usize = 50_000;
/// The rows that the row filter lets through are remembered for this many different callers.
const REMEMBERED_FILTERS: usize = 8;
/// A question such as "invoice 98" names the table, which counts as one more rare word of each of its rows.
const NAMED_TABLE_SCORE: f32 = 1.0;

pub struct TableIndex {
    pub table: SearchedTable,
    /// This differs for each version of the item and each edition of the upload.
    pub stamp: String,
    /// An index of the table's name and title alone.
    names: Postings,
    segments: Vec<Postings>,
    locators: Vec<Locator>,
    filtered: Mutex<VecDeque<(Arguments, Arc<[bool]>)>>,
    pub(super) size: usize,
}

/// Why a table's rows are not searched. The messages complete a sentence for the language model.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unsearched {
    #[error("they need more memory than this server gives a search index")]
    TooLarge,
    #[error("they cannot be read: {0}")]
    Unreadable(#[from] SourceError),
}

#[derive(Clone, Copy)]
pub struct RowHit {
    pub row: usize,
    pub score: f32,
    pub focus: usize,
    /// The words of the question that neither the row nor its table's name has.
    pub lacks: WordSet,
}

struct Build {
    index: TableIndex,
    builder: PostingsBuilder,
    text_bytes: usize,
}

impl Build {
    fn add(&mut self, rows: &[Vec<Cell>]) {
        let table = self.index.table.clone();
        let (columns, mut texts) = (table.columns(), Vec::new());
        for (locator, _, values) in rows.iter().filter_map(|row| columns.split(row)) {
            let locator = Locator::of(locator);
            self.index.size += locator.size() + REMEMBERED_FILTERS * usize::from(table.is_filtered());
            self.index.locators.push(locator);
            texts.push(columns.texts(values));
        }
        self.text_bytes += texts.iter().flatten().map(|text| 1 + text.len()).sum::<usize>();
        Sheet {
            rows: &texts,
            label: columns.label(),
        }
        .add_to(&mut self.builder);
        if self.builder.is_full() {
            self.end_segment();
        }
    }

    fn end_segment(&mut self) {
        let postings = std::mem::take(&mut self.builder).finish();
        self.index.size += postings.size();
        self.index.segments.push(postings);
    }
}

impl TableIndex {
    /// Indexes every row, whatever the row filter says. The inner error says why the table cannot be indexed.
    pub(super) async fn build(
        (workspace, table, stamp): (WorkspaceId, SearchedTable, String),
        (reader, turns): (&TableReader, &Turns),
        max_bytes: usize,
    ) -> Result<Result<Self, Unsearched>, SearchError> {
        let sql = table.columns().rows(None);
        let (mut names, about) = (PostingsBuilder::default(), &table.exposed.about);
        Sheet {
            rows: &[vec![about.name.clone(), about.title.clone().unwrap_or_default()]],
            label: None,
        }
        .add_to(&mut names);
        let index = Self {
            stamp,
            names: names.finish(),
            table,
            segments: Vec::new(),
            locators: Vec::new(),
            filtered: Mutex::default(),
            size: 0,
        };
        let (mut build, mut permit) = (
            Build {
                index,
                builder: PostingsBuilder::default(),
                text_bytes: 0,
            },
            None,
        );
        loop {
            let page = match reader
                .page(
                    workspace,
                    &build.index.table,
                    &sql,
                    build.index.locators.last(),
                    INDEXED_ROWS_A_TURN,
                )
                .await
            {
                Ok(page) => page,
                Err(error) => return Ok(Err(error.into())),
            };
            build = turns.step(workspace, build, move |build| build.add(&page.rows)).await?;
            if build.index.size + build.builder.size() > max_bytes {
                return Ok(Err(Unsearched::TooLarge));
            }
            if !page.truncated {
                break;
            }
            if permit.is_none() && build.text_bytes > LARGE_BYTES {
                permit = Some(turns.permit_for_large_build(workspace).await?);
            }
        }
        let finish = move || {
            build.end_segment();
            build.index.locators.shrink_to_fit();
            Ok(build.index)
        };
        turns.run(workspace, Duration::MAX, finish).await
    }

    /// Returns for each row whether this caller may see it. The database applies the row filter, as it does in a query.
    pub(super) async fn visible(
        &self,
        reader: &TableReader,
        asker: WorkspaceId,
        caller: &Arguments,
    ) -> Result<Arc<[bool]>, SourceError> {
        if !self.table.is_filtered() {
            return Ok(vec![true; self.locators.len()].into());
        }
        let values = listed_filter_values(&self.table.exposed, caller);
        if let Some((_, known)) = self.filtered.lock().iter().find(|(known, _)| *known == values) {
            return Ok(known.clone());
        }
        let (sql, mut passing, mut last) = (self.table.columns().locators(caller), HashSet::default(), None);
        loop {
            let page = reader
                .page(asker, &self.table, &sql, last.as_ref(), FILTERED_ROWS_A_PAGE)
                .await?;
            passing.extend(page.rows.iter().map(|row| Locator::of(row).digest()));
            last = page.rows.last().map(|row| Locator::of(row));
            if !page.truncated {
                break;
            }
        }
        let passes = |locator: &Locator| passing.contains(&locator.digest());
        let visible: Arc<[bool]> = crate::model::effort::without_stalling(20 * self.locators.len(), || {
            self.locators.iter().map(passes).collect()
        });
        let mut filtered = self.filtered.lock();
        filtered.truncate(REMEMBERED_FILTERS - 1);
        filtered.push_front((values, visible.clone()));
        Ok(visible)
    }

    /// Returns the best of the visible rows that match. Equals come in the order of the file.
    pub fn search(&self, query: &SearchQuery, visible: &[bool], limit: usize) -> Vec<RowHit> {
        let (mut parts, mut first_rows, mut row) = (Vec::new(), Vec::new(), 0);
        for postings in &self.segments {
            parts.push(Part {
                postings,
                visible: &visible[row..row + postings.text_count()],
            });
            first_rows.push(row);
            row += postings.text_count();
        }
        let by_name = search::rank(
            &[Part {
                postings: &self.names,
                visible: &[true],
            }],
            query,
        );
        let named = by_name.first().map_or(0, |hit| hit.found);
        let as_row = |hit: search::Hit| {
            // A row is so short that any one word scores well in it, so it also matters how much of the question it has.
            let lacks = hit.wanted & !(hit.found | named);
            let share = 1.0 - lacks.count_ones() as f32 / (hit.wanted.count_ones() as f32 + 0.01);
            let bonus = if named & hit.wanted == 0 {
                0.0
            } else {
                NAMED_TABLE_SCORE
            };
            RowHit {
                row: first_rows[hit.part] + hit.text,
                score: (hit.score + bonus) * share,
                focus: hit.focus,
                lacks,
            }
        };
        let mut hits = Vec::from_iter(search::rank(&parts, query).into_iter().map(as_row));
        let order = |one: &RowHit, other: &RowHit| other.score.total_cmp(&one.score).then(one.row.cmp(&other.row));
        if hits.len() > limit {
            hits.select_nth_unstable_by(limit, order);
            hits.truncate(limit);
        }
        hits.sort_unstable_by(order);
        hits
    }

    /// Reads a row through the caller's row filter. The index holds no text, so it has none to give away.
    pub(super) async fn read(
        &self,
        reader: &TableReader,
        row: usize,
        asker: WorkspaceId,
        caller: &Arguments,
    ) -> Result<Option<Vec<Cell>>, SourceError> {
        if row >= self.locators.len() {
            return Ok(None);
        }
        let (columns, before) = (
            self.table.columns(),
            row.checked_sub(1).map(|before| &self.locators[before]),
        );
        let mut page = reader
            .page(asker, &self.table, &columns.rows(Some(caller)), before, 1)
            .await?;
        let is_it = |cells: &Vec<Cell>| {
            columns
                .split(cells)
                .is_some_and(|(locator, ..)| Locator::of(locator) == self.locators[row])
        };
        Ok(page.rows.pop().filter(is_it))
    }
}
