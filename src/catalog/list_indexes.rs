//! Caches the indexes behind the admin UI's item lists, and keeps them up to date.

use std::sync::Arc;

use moka::{policy::EvictionPolicy, sync::Cache};

use super::list_index::{ListIndex, distinct_words};
use crate::{
    feed::{Feed, Stamped},
    model::{WorkspaceId, item::kind::Kind, limits::Limits},
    store::{self, Store, Workspace},
};

/// A node's list indexes, one for each workspace and kind. They load on first use and are evicted by size.
pub struct ListIndexes {
    store: Store,
    feed: Feed,
    loaded: Cache<(WorkspaceId, Kind), Stamped<Arc<ListIndex>>>,
}

impl ListIndexes {
    pub fn new(store: Store, feed: Feed, limits: &Limits) -> Self {
        let capacity = limits.catalog_bytes / 4;
        let loaded = Cache::builder()
            .max_capacity(capacity as u64)
            .eviction_policy(EvictionPolicy::lru());
        let loaded = loaded.weigher(move |_, index: &Stamped<Arc<ListIndex>>| {
            super::catalogs::weight(1024 + index.value.size, capacity)
        });
        Self {
            store,
            feed,
            loaded: loaded.build(),
        }
    }

    /// Returns an index that includes every edit up to the revision that `workspace` was read at.
    pub async fn get(&self, workspace: &Workspace, kind: Kind) -> store::Result<Arc<ListIndex>> {
        let (key, read_at, revision) = ((workspace.id, kind), self.feed.now(), workspace.revision);
        let cached = self
            .loaded
            .get(&key)
            .filter(|cached| cached.read_at >= self.feed.reset_at());
        let previous = match cached {
            Some(cached) if cached.value.revision >= revision => return Ok(cached.value),
            cached => cached.map(|cached| cached.value).unwrap_or_default(),
        };
        let (items, versions) = self.store.edits_since(workspace.id, kind, previous.revision).await?;
        let index = tokio::task::spawn_blocking(move || Arc::new(previous.updated(revision, items, versions))).await?;
        self.loaded.insert(
            key,
            Stamped {
                value: index.clone(),
                read_at,
            },
        );
        Ok(index)
    }

    /// Loads the text of the listed documents and builds the word indexes, unless that has been done.
    pub async fn make_searchable(&self, workspace: WorkspaceId, index: Arc<ListIndex>) -> store::Result<()> {
        if index.indexes.get().is_some() {
            return Ok(());
        }
        for summary in index.entries.iter().flat_map(|entry| entry.summaries()) {
            if let Some(hash) = summary.text_hash.as_ref()
                && summary.text_words.get().is_none()
            {
                let body = self.store.tenant(workspace).body(hash).await?;
                let words =
                    tokio::task::spawn_blocking(move || distinct_words([&*String::from_utf8_lossy(&body)])).await?;
                summary.text_words.get_or_init(|| words);
            }
        }
        Ok(tokio::task::spawn_blocking(move || {
            index.index_words();
        })
        .await?)
    }
}
