//! Caches the indexes behind the admin UI's item lists, and keeps them up to date.

use std::sync::Arc;

use moka::{policy::EvictionPolicy, sync::Cache};

use super::list_index::{Directory, distinct_words};
use crate::{
    feed::{Feed, Stamped},
    model::{WorkspaceId, item::kind::Kind, limits::Limits},
    store::{self, Store, Workspace},
};

/// A node's list indexes, one for each workspace and kind. They load on first use and are evicted by size.
pub struct Directories {
    store: Store,
    feed: Feed,
    loaded: Cache<(WorkspaceId, Kind), Stamped<Arc<Directory>>>,
}

impl Directories {
    pub fn new(store: Store, feed: Feed, limits: &Limits) -> Self {
        let capacity = limits.catalog_bytes / 4;
        let loaded = Cache::builder()
            .max_capacity(capacity as u64)
            .eviction_policy(EvictionPolicy::lru());
        let loaded = loaded.weigher(move |_, directory: &Stamped<Arc<Directory>>| {
            super::weight(1024 + directory.value.size, capacity)
        });
        Self {
            store,
            feed,
            loaded: loaded.build(),
        }
    }

    /// Returns an index that includes every edit up to the revision that `workspace` was read at.
    pub async fn get(&self, workspace: &Workspace, kind: Kind) -> store::Result<Arc<Directory>> {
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
        let directory =
            tokio::task::spawn_blocking(move || Arc::new(previous.updated(revision, items, versions))).await?;
        self.loaded.insert(
            key,
            Stamped {
                value: directory.clone(),
                read_at,
            },
        );
        Ok(directory)
    }

    /// Loads the text of the listed documents and builds the word indexes, unless that has been done.
    pub async fn make_searchable(&self, workspace: WorkspaceId, directory: Arc<Directory>) -> store::Result<()> {
        if directory.indexes.get().is_some() {
            return Ok(());
        }
        for summary in directory.entries.iter().flat_map(|entry| entry.summaries()) {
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
            directory.index_words();
        })
        .await?)
    }
}
