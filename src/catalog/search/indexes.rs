//! Caches a node's search indexes, and brings one up to the layer of the request that needs it.

use std::{
    any::{Any, TypeId},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use futures_util::future::try_join_all;
use moka::{Expiry, policy::EvictionPolicy, sync::Cache};

use super::{
    rows::RowIndex,
    table::TableIndex,
    table_reader::TableReader,
    texts::TextIndex,
    turns::{SearchError, Turns},
};
use crate::catalog::compiled::Catalog;
use crate::{
    catalog::{
        catalogs::{Catalogs, weight},
        layer::Layer,
    },
    model::{WorkspaceId, json::parameters::Arguments, limits::Limits, sql::cell::Cell},
    source::{QueryRunner, SourceError},
};

/// A search waits this long for its index, which is less than apps wait for a tool. Indexing goes on without it.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_secs(60);
/// An unused index stays for a minute, and for another with each this many bytes. Small ones are quickly made again.
const BYTES_A_MINUTE: usize = 50_000;

/// A workspace has one index of each type: `TextIndex` and `RowIndex`. Editors' apps that get drafts share another
/// pair, so that they never make other apps wait for an index.
type IndexKey = (WorkspaceId, bool, TypeId);

pub struct SearchIndexes {
    catalogs: Arc<Catalogs>,
    reader: TableReader,
    pub turns: Turns,
    loaded: Cache<IndexKey, Loaded>,
    updating: Cache<IndexKey, Arc<tokio::sync::Mutex<()>>>,
    /// The most that one index may hold.
    max_bytes: usize,
}

#[derive(Clone)]
struct Loaded {
    index: Arc<dyn Any + Send + Sync>,
    /// The layer that the index matches. A layer never changes, so an index is as fresh as its layer is.
    layer: Weak<Layer>,
    size: usize,
    /// When to try again for what could not be read.
    retry_at: Option<Instant>,
}

struct IdleTime;

impl Expiry<IndexKey, Loaded> for IdleTime {
    fn expire_after_create(&self, _: &IndexKey, loaded: &Loaded, _: Instant) -> Option<Duration> {
        Some(Duration::from_secs(60 * (1 + loaded.size / BYTES_A_MINUTE) as u64))
    }

    fn expire_after_read(
        &self,
        key: &IndexKey,
        loaded: &Loaded,
        now: Instant,
        _: Option<Duration>,
        _: Instant,
    ) -> Option<Duration> {
        self.expire_after_create(key, loaded, now)
    }

    fn expire_after_update(
        &self,
        key: &IndexKey,
        loaded: &Loaded,
        now: Instant,
        _: Option<Duration>,
    ) -> Option<Duration> {
        self.expire_after_create(key, loaded, now)
    }
}

impl SearchIndexes {
    pub fn new(catalogs: Arc<Catalogs>, runner: Arc<QueryRunner>, limits: Arc<Limits>) -> Self {
        let capacity = limits.search_bytes;
        let loaded = Cache::builder()
            .max_capacity(capacity as u64)
            .eviction_policy(EvictionPolicy::lru());
        Self {
            catalogs,
            reader: TableReader { runner, limits },
            turns: Turns::new(),
            loaded: loaded
                .weigher(move |_, loaded: &Loaded| weight(2048 + loaded.size, capacity))
                .expire_after(IdleTime)
                .build(),
            updating: Cache::builder().time_to_idle(Duration::from_secs(600)).build(),
            max_bytes: capacity / 3,
        }
    }

    /// Returns the indexes of the catalog's documents and prompts, the workspace's own first. A library has one index
    /// for all its followers.
    pub async fn texts(self: &Arc<Self>, catalog: &Catalog) -> Result<Vec<Arc<TextIndex>>, SearchError> {
        try_join_all(catalog.layers().map(|layer| self.texts_of(layer))).await
    }

    /// Returns the indexes of the catalog's uploaded tables.
    pub async fn rows(self: &Arc<Self>, catalog: &Catalog) -> Result<Vec<Arc<RowIndex>>, SearchError> {
        try_join_all(catalog.layers().map(|layer| self.rows_of(layer))).await
    }

    async fn texts_of(self: &Arc<Self>, layer: &Arc<Layer>) -> Result<Arc<TextIndex>, SearchError> {
        self.get(layer, |indexes, layer, previous: Arc<TextIndex>| async move {
            let index = previous
                .updated((&indexes.catalogs, layer), &indexes.turns, indexes.max_bytes)
                .await?;
            Ok((index.size(), false, index))
        })
        .await
    }

    async fn rows_of(self: &Arc<Self>, layer: &Arc<Layer>) -> Result<Arc<RowIndex>, SearchError> {
        self.get(layer, |indexes, layer, previous: Arc<RowIndex>| async move {
            let index = previous
                .updated(&layer, (&indexes.reader, &indexes.turns), indexes.max_bytes)
                .await?;
            Ok((index.size(), index.has_failures(), index))
        })
        .await
    }

    pub async fn visible_rows(
        &self,
        index: &TableIndex,
        asker: WorkspaceId,
        caller: &Arguments,
    ) -> Result<Arc<[bool]>, SourceError> {
        index.visible(&self.reader, asker, caller).await
    }

    pub async fn read_row(
        &self,
        index: &TableIndex,
        row: usize,
        asker: WorkspaceId,
        caller: &Arguments,
    ) -> Result<Option<Vec<Cell>>, SourceError> {
        index.read(&self.reader, row, asker, caller).await
    }

    /// Returns the bytes that all indexes hold.
    pub fn size(&self) -> u64 {
        self.loaded.weighted_size()
    }

    /// Frees the indexes that have not been used for long.
    pub fn sweep(&self) {
        self.loaded.run_pending_tasks();
        self.updating.run_pending_tasks();
    }

    /// Returns the cached index, and whether it matches the layer.
    fn cached<T: Any + Send + Sync>(&self, layer: &Arc<Layer>) -> Option<(Arc<T>, bool)> {
        let loaded = self
            .loaded
            .get(&(layer.workspace.id, layer.has_drafts, TypeId::of::<T>()))?;
        let is_due = loaded.retry_at.is_some_and(|at| at <= Instant::now());
        Some((
            loaded.index.downcast().ok()?,
            loaded.layer.as_ptr() == Arc::as_ptr(layer) && !is_due,
        ))
    }

    /// `update` makes the index from the previous one. It also gives its size, and whether to try again later.
    async fn get<T, Update>(
        self: &Arc<Self>,
        layer: &Arc<Layer>,
        update: impl FnOnce(Arc<Self>, Arc<Layer>, Arc<T>) -> Update,
    ) -> Result<Arc<T>, SearchError>
    where
        T: Any + Default + Send + Sync,
        Update: Future<Output = Result<(usize, bool, T), SearchError>> + Send + 'static,
    {
        if let Some((current, true)) = self.cached(layer) {
            return Ok(current);
        }
        let key = (layer.workspace.id, layer.has_drafts, TypeId::of::<T>());
        let updated = async {
            let lock = self.updating.get_with(key, Arc::default).lock_owned().await;
            let previous = match self.cached(layer) {
                Some((current, true)) => return Ok(current),
                previous => previous.map(|(index, _)| index).unwrap_or_default(),
            };
            let work = update(self.clone(), layer.clone(), previous);
            let (cache, layer) = (self.loaded.clone(), Arc::downgrade(layer));
            // This runs in a separate task, so that a client who gives up does not waste what has been indexed.
            let task = tokio::spawn(async move {
                let (size, retries, index) = work.await?;
                let (index, retry_at) = (Arc::new(index), retries.then(|| Instant::now() + RETRY_AFTER));
                cache.insert(
                    key,
                    Loaded {
                        index: index.clone(),
                        layer,
                        size,
                        retry_at,
                    },
                );
                // Eviction is otherwise put off, and the budget would not hold meanwhile.
                cache.run_pending_tasks();
                drop(lock);
                Ok(index)
            });
            task.await?
        };
        tokio::time::timeout(PATIENCE, updated)
            .await
            .unwrap_or(Err(SearchError::StillIndexing))
    }
}
