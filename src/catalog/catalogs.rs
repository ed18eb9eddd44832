//! Caches the catalogs of a node and the content of large documents.

use std::{sync::Arc, time::Duration};

use moka::{policy::EvictionPolicy, sync::Cache};

use super::{compiled::Catalog, drafts::DraftReader, item::Item, layer::Layer, skill::ServedFile};
use crate::store::StoreError;
use crate::{
    feed::{CacheSubject, Feed, Stamped, Tick},
    model::{WorkspaceId, limits::Limits},
    store::{self, Store},
};

/// The catalogs of a node. They load on first use and are evicted by size.
pub struct Catalogs {
    store: Store,
    feed: Feed,
    loaded: Cache<WorkspaceId, Stamped<Arc<Layer>>>,
    /// A lock for each workspace, so that it loads once at a time and no request waits for another workspace's load.
    loading: Cache<WorkspaceId, Arc<tokio::sync::Mutex<()>>>,
    with_drafts: Cache<(WorkspaceId, DraftReader), Stamped<Arc<Layer>>>,
    bodies: Cache<(WorkspaceId, String), Arc<[u8]>>,
}

impl Catalogs {
    pub fn new(store: Store, feed: Feed, limits: &Limits) -> Self {
        let capacity = limits.catalog_bytes;
        let loaded = Cache::builder()
            .max_capacity(capacity as u64)
            .eviction_policy(EvictionPolicy::lru());
        Self {
            store,
            feed,
            loaded: loaded
                .weigher(move |_, catalog: &Stamped<Arc<Layer>>| weight(catalog.value.size(), capacity))
                .build(),
            loading: Cache::builder().time_to_idle(Duration::from_secs(600)).build(),
            with_drafts: Cache::builder()
                .max_capacity(capacity as u64 / 4)
                .time_to_idle(Duration::from_secs(600))
                .weigher(move |_, catalog: &Stamped<Arc<Layer>>| weight(catalog.value.size(), capacity / 4))
                .build(),
            bodies: Cache::builder()
                .max_capacity(capacity as u64 / 4)
                .weigher(move |_, body: &Arc<[u8]>| weight(256 + body.len(), capacity))
                .build(),
        }
    }

    /// Returns a catalog with every change that the feed has read. Call `Feed::sync` first.
    pub async fn get(self: &Arc<Self>, workspace: WorkspaceId) -> store::Result<Arc<Catalog>> {
        self.with_libraries(self.layer(workspace).await?).await
    }

    /// No follower's catalog is kept, so a library's publish leaves nothing to build again but its own layer.
    async fn with_libraries(self: &Arc<Self>, own: Arc<Layer>) -> store::Result<Arc<Catalog>> {
        let mut libraries = Vec::with_capacity(own.follows.len());
        for follow in &own.follows {
            libraries.push(self.layer(follow.other).await?);
        }
        Ok(Arc::new(Catalog { own, libraries }))
    }

    async fn layer(self: &Arc<Self>, workspace: WorkspaceId) -> store::Result<Arc<Layer>> {
        let needed = self.feed.changed_at(workspace, CacheSubject::Catalog);
        if let Some(current) = self.loaded.get(&workspace).filter(|loaded| loaded.read_at >= needed) {
            return Ok(current.value);
        }
        // Load in a separate task, so that a client who disconnects does not cancel a load that others wait for.
        let catalogs = self.clone();
        tokio::spawn(async move { catalogs.refresh(workspace, needed).await }).await?
    }

    /// Returns a catalog with every change committed so far.
    pub async fn latest(self: &Arc<Self>, workspace: WorkspaceId) -> store::Result<Arc<Catalog>> {
        self.feed.sync().await;
        self.get(workspace).await
    }

    /// Does what `get` does, with the drafts that the reader may get in place of their published versions.
    pub async fn with_drafts(
        self: &Arc<Self>,
        workspace: WorkspaceId,
        reader: DraftReader,
    ) -> store::Result<Arc<Catalog>> {
        self.with_libraries(self.layer_with_drafts(workspace, reader).await?)
            .await
    }

    async fn layer_with_drafts(
        self: &Arc<Self>,
        workspace: WorkspaceId,
        reader: DraftReader,
    ) -> store::Result<Arc<Layer>> {
        let changed_at = |subject| self.feed.changed_at(workspace, subject);
        let (needed, key) = (
            changed_at(CacheSubject::Catalog).max(changed_at(CacheSubject::Drafts)),
            (workspace, reader.clone()),
        );
        let current = || {
            self.with_drafts
                .get(&key)
                .filter(|loaded| loaded.read_at >= needed)
                .map(|loaded| loaded.value)
        };
        if let Some(catalog) = current() {
            return Ok(catalog);
        }
        let read_at = self.feed.now();
        let published = self.layer(workspace).await?;
        let lock = self.loading.get_with(workspace, Arc::default);
        let _loading = lock.lock().await;
        if let Some(catalog) = current() {
            return Ok(catalog);
        }
        let drafts = self.store.drafts(workspace).await?;
        let build = move || published.with_drafts(drafts, &reader).map_or(published, Arc::new);
        let value = tokio::task::spawn_blocking(build).await?;
        self.with_drafts.insert(
            key,
            Stamped {
                value: value.clone(),
                read_at,
            },
        );
        Ok(value)
    }

    /// Returns the catalog in memory, however old. That is all that a degraded node has.
    pub fn last_known(&self, workspace: WorkspaceId) -> Option<Arc<Catalog>> {
        let layer = |workspace| self.loaded.get(&workspace).map(|loaded| loaded.value);
        let own = layer(workspace)?;
        let libraries = own
            .follows
            .iter()
            .map(|follow| layer(follow.other))
            .collect::<Option<_>>()?;
        Some(Arc::new(Catalog { own, libraries }))
    }

    async fn refresh(&self, workspace: WorkspaceId, needed: Tick) -> store::Result<Arc<Layer>> {
        let lock = self.loading.get_with(workspace, Arc::default);
        let _loading = lock.lock().await;
        let previous = match self.loaded.get(&workspace) {
            Some(loaded) if loaded.read_at >= needed => return Ok(loaded.value),
            loaded => loaded
                .filter(|loaded| loaded.read_at >= self.feed.reset_at())
                .map(|loaded| loaded.value),
        };
        let read_at = self.feed.now();
        let since = previous.as_ref().map_or(0, |catalog| catalog.workspace.revision);
        let snapshot = self.store.snapshot(workspace, since).await?;
        let catalog =
            tokio::task::spawn_blocking(move || Arc::new(Layer::build(previous.as_deref(), snapshot))).await?;
        self.loaded.insert(
            workspace,
            Stamped {
                value: catalog.clone(),
                read_at,
            },
        );
        Ok(catalog)
    }

    /// Returns a document's content if that is text, and otherwise nothing.
    pub async fn searched_content(&self, item: &Item) -> store::Result<Arc<[u8]>> {
        if item.definition.is_text_document() {
            self.body(item).await
        } else {
            Ok(Arc::default())
        }
    }

    /// Returns a stored resource's content.
    pub async fn body(&self, item: &Item) -> store::Result<Arc<[u8]>> {
        match &item.body {
            Some(body) => self.content(item.owner, &body.hash, body.inline.as_ref()).await,
            None => Ok(Arc::default()),
        }
    }

    pub async fn skill_file(&self, file: &ServedFile<'_>) -> store::Result<Arc<[u8]>> {
        self.content(file.owner, file.hash, file.inline).await
    }

    /// Content is cached by its hash, so a cached copy is never stale.
    async fn content(
        &self,
        owner: Option<WorkspaceId>,
        hash: &str,
        inline: Option<&Arc<[u8]>>,
    ) -> store::Result<Arc<[u8]>> {
        if let Some(bytes) = inline {
            return Ok(bytes.clone());
        }
        let workspace = owner.ok_or(StoreError::WorkspaceGone)?;
        let key = (workspace, hash.to_owned());
        if let Some(bytes) = self.bodies.get(&key) {
            return Ok(bytes);
        }
        let bytes: Arc<[u8]> = self.store.tenant(workspace).body(hash).await?.into();
        self.bodies.insert(key, bytes.clone());
        Ok(bytes)
    }
}

/// Returns a cache entry's weight, capped at the capacity. An entry that is larger than the whole cache must still be
/// kept, or each request would load it again.
pub(super) fn weight(bytes: usize, capacity: usize) -> u32 {
    u32::try_from(bytes.min(capacity)).unwrap_or(u32::MAX)
}
