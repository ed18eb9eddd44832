//! Chooses a search's results from the passages and rows that match, so that no one item crowds out the others.

use std::{collections::HashMap, ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::{
    catalog::{RowHit, TableIndex, TextIndex},
    model::{
        auth::rights::Grant,
        item::kind::Kind,
        search::{SearchQuery, WordSet, fragment::Fragment},
    },
};

pub(super) const MAX_RESULTS: usize = 20;
/// A reply has this many results if as many match. It has more only while they fit whole.
pub(super) const SURE_RESULTS: usize = 10;
/// One document or table gets no more places than this while other items match.
const PASSAGES_A_DOCUMENT: usize = 3;
const ROWS_A_TABLE: usize = 5;
/// A model follows one skill at a time, and every long set of instructions has some word of a question.
const MAX_SKILLS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ResultKind {
    Document,
    Prompt,
    Skill,
    Row,
}

/// What one caller's search looks through.
pub(super) struct Scope {
    pub catalog: Arc<Catalog>,
    pub texts: Vec<Arc<TextIndex>>,
    pub kinds: Vec<Kind>,
    pub grant: Grant,
    /// Each table, and for each of its rows whether the caller may see it.
    pub tables: Vec<(Arc<TableIndex>, Arc<[bool]>)>,
}

pub(super) struct Choice {
    score: f32,
    /// The number of the most telling word in the passage or the row.
    pub focus: usize,
    pub lacks: WordSet,
    pub place: Place,
}

pub(super) enum Place {
    Passage {
        kind: Kind,
        name: String,
        range: Range<usize>,
        fragment: Fragment,
        headings: Vec<String>,
    },
    Row {
        index: Arc<TableIndex>,
        row: usize,
        /// How many of the table's rows match, up to one more than a reply can have.
        matching: usize,
    },
}

/// The results within their item's share of places, and those beyond it.
#[derive(Default)]
struct Choices {
    first: Vec<Choice>,
    spare: Vec<Choice>,
}

impl Scope {
    /// Returns the results, the best first.
    pub fn choose(&self, query: &SearchQuery) -> Vec<Choice> {
        let mut choices = Choices::default();
        self.choose_passages(query, &mut choices);
        self.choose_rows(query, &mut choices);
        let Choices { mut first, mut spare } = choices;
        // The sort is stable, so equals stay in list order.
        for list in [&mut first, &mut spare] {
            list.sort_by(|one, other| other.score.total_cmp(&one.score));
        }
        let filled = if self.kinds.is_empty() {
            MAX_RESULTS
        } else {
            SURE_RESULTS
        };
        spare.truncate(filled.saturating_sub(first.len()));
        first.truncate(MAX_RESULTS);
        first.into_iter().chain(spare).collect()
    }

    fn choose_passages(&self, query: &SearchQuery, choices: &mut Choices) {
        let (mut counts, mut skills) = (HashMap::new(), 0);
        for hit in TextIndex::search(&self.texts, query, &self.kinds, &self.catalog, &self.grant) {
            let (entry, outline) = (hit.entry, &hit.entry.outline);
            let count: &mut usize = counts.entry((entry.kind, &entry.name)).or_default();
            *count += 1;
            let list = match entry.kind {
                // A prompt or a skill is used whole, so one result says all.
                Kind::Prompt | Kind::Skill if *count > 1 => continue,
                Kind::Skill if skills == MAX_SKILLS && self.kinds != [Kind::Skill] => continue,
                Kind::Skill => {
                    skills += 1;
                    &mut choices.first
                }
                _ if *count <= PASSAGES_A_DOCUMENT => &mut choices.first,
                _ if choices.spare.len() < SURE_RESULTS => &mut choices.spare,
                _ => continue,
            };
            let passage = &outline.passages[hit.passage];
            let place = Place::Passage {
                kind: entry.kind,
                name: entry.name.to_string(),
                range: passage.range.clone(),
                fragment: Fragment::of_passage(outline, hit.passage),
                headings: outline.path(passage.section).into_iter().map(str::to_owned).collect(),
            };
            list.push(Choice {
                score: hit.score,
                focus: hit.focus,
                lacks: hit.lacks,
                place,
            });
            if choices.first.len() == MAX_RESULTS {
                return;
            }
        }
    }

    fn choose_rows(&self, query: &SearchQuery, choices: &mut Choices) {
        for (index, visible) in &self.tables {
            let hits = index.search(query, visible, MAX_RESULTS + 1);
            for (
                number,
                RowHit {
                    row,
                    score,
                    focus,
                    lacks,
                },
            ) in hits.iter().copied().enumerate()
            {
                let list = if number < ROWS_A_TABLE {
                    &mut choices.first
                } else {
                    &mut choices.spare
                };
                list.push(Choice {
                    score,
                    focus,
                    lacks,
                    place: Place::Row {
                        index: index.clone(),
                        row,
                        matching: hits.len(),
                    },
                });
            }
        }
    }
}
