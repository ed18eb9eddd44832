//! The ids that `search` gives and `fetch` takes, and the addresses at which people can read the same.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{handler::context::RequestContext, model::search::fragment::Fragment};

/// A prompt has no URI, so its id is this and its name.
pub(super) const PROMPT_PREFIX: &str = "lectern://prompts/";

/// A row of a table without a key has none either. Its id is this, the table, the stamp of its index and its number.
pub(super) const ROW_PREFIX: &str = "lectern://rows/";

const NOT_IN_A_QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b':')
    .remove(b'/');

/// Returns the path, below the workspace, of the page that shows what an id names.
pub fn reading_path(id: &str) -> String {
    format!("/read?id={}", utf8_percent_encode(id, NOT_IN_A_QUERY))
}

impl RequestContext<'_> {
    /// Returns a passage's id. If another item has that as its address, the passage is named by its number too.
    pub(super) fn id_of_passage(&self, uri: &str, fragment: &Fragment) -> String {
        let id = format!("{uri}{fragment}");
        if id == uri || self.catalog.resource_at(&id, &self.caller.grant).is_none() {
            return id;
        }
        format!(
            "{uri}{}",
            Fragment {
                passage: fragment.passage.or(Some(1)),
                ..fragment.clone()
            }
        )
    }

    /// Returns the address to cite an id by. A process that knows of no web address can only give the id.
    pub(super) fn citation(&self, id: &str) -> String {
        match self.handler.public_url.get() {
            Some(site) => format!("{site}/w/{}{}", self.catalog.workspace.name, reading_path(id)),
            None => id.to_owned(),
        }
    }
}
