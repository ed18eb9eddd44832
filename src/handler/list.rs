//! Pages of MCP's lists, and their cursors.

use std::{
    ops::Bound,
    sync::Arc,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{context::RequestContext, query::QueryError};
use crate::{
    catalog::{Item, ListPosition},
    model::{
        item::kind::Kind,
        sql::cell::Cell,
        workspace::settings::{CacheScope, Cacheable},
    },
    protocol::{ListEntry, Outcome, Page, RpcError},
    source::SourceError,
};

/// A list of more bytes than this is not cached as one string, which would cost much memory and save little.
const MAX_JOINED_BYTES: usize = 1 << 20;

/// The entry of a skill names all its files, so a page of them also ends once it has this many bytes.
const SKILL_PAGE_BYTES: usize = 512 * 1024;
/// A page gets this much time beyond its longest listing timeout, so that one listing which uses all its time does not
/// push the quick ones to another page.
const EXTRA_PAGE_TIME: Duration = Duration::from_secs(1);

/// Where the next page starts. A cursor names a key, not an offset, so an edit between pages does not make other
/// entries repeat or go missing.
#[derive(Serialize, Deserialize)]
enum Cursor {
    After(ListPosition),
    /// The page starts within a template's listing. `last` is a valid key only for the version that produced it.
    Rows {
        template: ListPosition,
        version: i64,
        last: Option<Vec<Cell>>,
    },
}

impl RequestContext<'_> {
    pub async fn list(&self, kind: Kind, cursor: Option<&str>) -> Result<Outcome, RpcError> {
        self.page(kind, cursor).await.map(Outcome::Page)
    }

    pub async fn page(&self, kind: Kind, cursor: Option<&str>) -> Result<Page, RpcError> {
        let cursor: Option<Cursor> = cursor
            .map(|cursor| self.open_cursor(kind.plural(), cursor))
            .transpose()?;
        let (method, size, has_rows) = match kind {
            Kind::Prompt => (Cacheable::Prompts, self.limits().page_size, false),
            Kind::Resource => (
                Cacheable::Resources,
                self.limits().resource_page_size,
                self.catalog.has_listings(),
            ),
            Kind::Template | Kind::Table => (Cacheable::Templates, self.limits().page_size, false),
            Kind::Tool => (Cacheable::Tools, self.limits().page_size, false),
            Kind::Skill => (Cacheable::Skills, self.limits().page_size, false),
        };
        let size = usize::from(size);

        let (entries, mut next) = match cursor {
            None if !has_rows && let Some(joined) = self.joined(kind, size) => (vec![joined], None),
            None => self.stored_entries(kind, size, Bound::Unbounded),
            Some(Cursor::After(place)) => self.stored_entries(kind, size, Bound::Excluded(place)),
            Some(Cursor::Rows { .. }) => (Vec::new(), None),
        };
        let mut page = Page {
            kind,
            entries,
            next_cursor: None,
            hint: self.list_hint(method),
        };
        // A cursor is valid for one caller only, so no page of a multi-page list may be cached publicly.
        if cursor.is_some() || next.is_some() {
            page.hint.scope = CacheScope::Private;
        }
        if next.is_none() && has_rows {
            next = Box::pin(self.add_rows(&mut page, size, cursor)).await;
        }
        let next_cursor = next.and_then(|next| self.seal_cursor(kind.plural(), &next));
        Ok(Page { next_cursor, ..page })
    }

    /// Encrypts a cursor, so that it is valid only for this caller and the named list.
    pub(super) fn seal_cursor(&self, list: &str, cursor: &impl Serialize) -> Option<String> {
        Some(
            self.handler
                .store
                .keys()
                .seal(&self.caller.seal_context(list), &serde_json::to_vec(cursor).ok()?),
        )
    }

    pub(super) fn open_cursor<T: DeserializeOwned>(&self, list: &str, cursor: &str) -> Result<T, RpcError> {
        let json = self.handler.store.keys().open(&self.caller.seal_context(list), cursor);
        json.and_then(|json| serde_json::from_slice(&json).ok())
            .ok_or_else(|| RpcError::InvalidParams("The cursor is not valid; list again without one".to_owned()))
    }

    /// Returns the whole list as one cached string, if it fits one page and the caller may see all of it.
    fn joined(&self, kind: Kind, size: usize) -> Option<Arc<str>> {
        self.catalog.joined_list(kind, self.revision, &self.caller.grant, || {
            let (entries, next) = self.stored_entries(kind, size, Bound::Unbounded);
            let bytes: usize = entries.iter().map(|entry| entry.len()).sum();
            (next.is_none() && (1..=MAX_JOINED_BYTES).contains(&bytes)).then(|| entries.join(",").into())
        })
    }

    fn stored_entries(&self, kind: Kind, size: usize, from: Bound<ListPosition>) -> (Vec<Arc<str>>, Option<Cursor>) {
        let listed = self
            .catalog
            .listed(kind, from, &self.caller.grant)
            .filter(|(_, item)| item.is_listed());
        let built_in = self
            .built_in_entries(kind)
            .filter(|(place, _)| !matches!(from, Bound::Excluded(from) if *place <= from));
        let mut entries = listed
            .filter_map(|(place, item)| Some((place, self.entry_in(kind, item)?)))
            .chain(built_in);
        let (mut taken, mut last, mut bytes) = (Vec::new(), None, 0);
        for (place, entry) in entries.by_ref().take(size) {
            bytes += entry.len();
            taken.push(entry);
            last = Some(place);
            if kind == Kind::Skill && bytes > SKILL_PAGE_BYTES {
                break;
            }
        }
        (taken, entries.next().and(last).map(Cursor::After))
    }

    /// Returns an item's entry in the list of a kind. A skill that cannot be served whole has none in that of skills.
    fn entry_in(&self, kind: Kind, item: &Item) -> Option<Arc<str>> {
        match kind {
            Kind::Skill => Some(self.serve_skill(item).ok()?.entry()),
            Kind::Prompt => Some(item.prompt_entry(self.revision).clone()),
            Kind::Resource | Kind::Template | Kind::Tool | Kind::Table => Some(item.entry(self.revision).clone()),
        }
    }

    /// Returns the entries of the tools about tables and of the library tools, which come after a workspace's own tools.
    fn built_in_entries(&self, kind: Kind) -> impl Iterator<Item = (ListPosition, Arc<str>)> {
        let entries = match kind {
            Kind::Tool => [self.table_tool_entries(), self.library_entries()].concat(),
            Kind::Prompt | Kind::Resource | Kind::Template | Kind::Table | Kind::Skill => Vec::new(),
        };
        (0..).zip(entries).filter_map(|(id, entry)| {
            Some((
                ListPosition {
                    follow: i64::MAX,
                    position: i64::MAX,
                    id,
                },
                entry?,
            ))
        })
    }

    /// Fills the rest of the page with rows from templates' listings. Returns a cursor if there are more.
    async fn add_rows(&self, page: &mut Page, size: usize, cursor: Option<Cursor>) -> Option<Cursor> {
        let (from, mut resume) = match cursor {
            Some(Cursor::Rows {
                template,
                version,
                last,
            }) => (Bound::Included(template), last.map(|last| (version, last))),
            _ => (Bound::Unbounded, None),
        };
        let mut templates: Vec<_> = self.catalog.listed(Kind::Template, from, &self.caller.grant).collect();
        templates.retain(|(_, item)| item.lists_rows());
        let longest = templates.iter().map(|(_, item)| self.listing_time(item)).max();
        let deadline = Instant::now() + longest.unwrap_or_default() + EXTRA_PAGE_TIME;
        for (template, item) in templates {
            let Some(plan) = item.as_readable() else { continue };
            let last = resume
                .take_if(|(version, _)| *version == item.version)
                .map(|(_, last)| last);
            let target = self.catalog.source_for(item).map(|(target, _)| target);
            if target
                .as_ref()
                .is_some_and(|target| self.handler.outages.is_down(target))
            {
                page.hint.ttl_ms = 0;
                continue;
            }
            let (own_time, left) = (
                self.listing_time(item),
                deadline.saturating_duration_since(Instant::now()),
            );
            // A listing that times out because others used up the page's time has not failed. It is tried again on the
            // next page, with that page's time.
            let is_short_of_time = left < own_time * 9 / 10;
            let listed = match self
                .listed_rows(item, last.clone(), size - page.entries.len(), own_time.min(left))
                .await
            {
                Ok(listed) => listed,
                Err(QueryError::CallerLacks(_)) => continue,
                Err(QueryError::Source(SourceError::TimedOut(_))) if is_short_of_time => {
                    page.hint.ttl_ms = 0;
                    return Some(Cursor::Rows {
                        template,
                        version: item.version,
                        last,
                    });
                }
                Err(error) => {
                    tracing::warn!(workspace = self.catalog.workspace.name, template = item.name(), %error, "a listing failed");
                    if let (QueryError::Source(SourceError::TimedOut(_) | SourceError::Unreachable(_)), Some(target)) =
                        (error, target)
                    {
                        self.handler.outages.note(target, self.handler.runner.clone()).await;
                    }
                    page.hint.ttl_ms = 0;
                    continue;
                }
            };
            page.hint.ttl_ms = page.hint.ttl_ms.min(self.hint(plan.ttl_ms).ttl_ms);
            let annotations = item.definition.annotations();
            // A stored resource at the same URI is listed already, and is what a read would give.
            for row in listed
                .rows
                .iter()
                .filter(|row| self.catalog.resource_at(&row.uri, &self.caller.grant).is_none())
            {
                page.entries
                    .push(ListEntry::of_row(row, annotations).render(self.revision).into());
            }
            if listed.has_more {
                return Some(Cursor::Rows {
                    template,
                    version: item.version,
                    last: listed.last,
                });
            }
        }
        None
    }
}
