//! The reply of `search`, and how its results are fitted into a size that costs a model little.

use std::collections::HashMap;

use serde::Serialize;

use super::ranking::{ResultKind, SURE_RESULTS};
use crate::model::search::cutting::excerpt;

/// MCP sends the reply twice, as structured content and as text, so the whole response stays under 20 KB.
const MAX_REPLY_BYTES: usize = 9700;
/// A result that cannot be whole gets at least this much of its text.
const LEAST_TEXT_BYTES: usize = 180;
/// This holds the longest passage with the header of its table. A row or a prompt can be longer.
const MOST_TEXT_BYTES: usize = 3000;
const MORE_ROWS: &str = "More rows of this table match than are shown. To count, sum or list them, use query_table.";

#[derive(Default, Serialize)]
pub struct SearchReply {
    pub results: Vec<SearchResult>,
    /// Sentences on what was not searched, or not as it was asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct SearchResult {
    pub id: String,
    pub title: String,
    pub url: String,
    pub kind: ResultKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headings: Vec<String>,
    pub text: String,
    /// The text is only a part of the passage, prompt or row.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// For the best result, the words of the question that it does not have. A misspelt word shows here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lacks: Vec<String>,
    /// What to do next with a prompt, or with a table of which more rows match.
    #[serde(rename = "use", skip_serializing_if = "Option::is_none")]
    pub usage: Option<String>,
}

/// A result before it is fitted. Its own `text` is so far only what leads up to the passage, such as a table's header.
pub(super) struct Draft {
    pub result: SearchResult,
    pub passage: String,
    pub focus: usize,
    /// For a row, how many rows of its table match at least.
    pub matching_rows: usize,
}

/// Returns half of what a value adds to the response. In the copy that is sent as text, each escape is escaped again.
fn json_bytes(value: &impl Serialize) -> usize {
    let json = serde_json::to_string(value).unwrap_or_default();
    json.len() + 1 + json.matches(['"', '\\']).count().div_ceil(2)
}

impl SearchReply {
    /// Adds the results in order. Better ones stay whole at the cost of later ones, which keep a sentence or two.
    pub(super) fn fit(&mut self, mut drafts: Vec<Draft>) {
        // A model would otherwise count the rows that it is shown, and take that for all.
        let mut matching = HashMap::new();
        for Draft {
            result, matching_rows, ..
        } in &mut drafts
        {
            if let Some(table) = result.table.as_ref().filter(|table| !matching.contains_key(*table)) {
                matching.insert(table.clone(), *matching_rows);
                result.usage = Some(MORE_ROWS.to_owned());
            }
        }
        self.add(drafts);
        for (table, count) in matching {
            let is_of_table = |result: &SearchResult| result.table.as_ref() == Some(&table);
            if self.results.iter().filter(|result| is_of_table(result)).count() == count {
                self.results
                    .iter_mut()
                    .filter(|result| is_of_table(result))
                    .for_each(|result| result.usage = None);
            }
        }
    }

    fn add(&mut self, drafts: Vec<Draft>) {
        let least = |draft: &Draft| json_bytes(&draft.result) + (draft.passage.len() + 5).min(LEAST_TEXT_BYTES + 20);
        let mut reserved: usize = drafts.iter().take(SURE_RESULTS).map(least).sum();
        let mut left = MAX_REPLY_BYTES.saturating_sub(json_bytes(&self.notes));
        for (number, draft) in drafts.into_iter().enumerate() {
            reserved = reserved.saturating_sub(least(&draft));
            let Draft {
                mut result,
                passage,
                focus,
                ..
            } = draft;
            // The first three decide most answers, so they do not give way to the others.
            let free = if number < 3 {
                left
            } else {
                left.saturating_sub(reserved)
            };
            let longest = excerpt(&passage, focus, MOST_TEXT_BYTES);
            let escapes = json_bytes(&longest) - longest.len();
            let room = free.saturating_sub(json_bytes(&result) + escapes + 15);
            let text = excerpt(&passage, focus, room.clamp(LEAST_TEXT_BYTES, MOST_TEXT_BYTES));
            let is_shortened = text.len() < passage.len();
            result.partial |= is_shortened;
            result.text += text;
            let bytes = json_bytes(&result);
            if number > 0 && (bytes > left || (number >= SURE_RESULTS && is_shortened)) {
                return;
            }
            left = left.saturating_sub(bytes);
            self.results.push(result);
        }
    }
}
