//! Caches a node's search indexes, and brings one up to the catalog of the request that needs it.

use std::{
    any::{Any, TypeId},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use moka::{Expiry, policy::EvictionPolicy, sync::Cache};

use super::{
    rows::RowIndex,
    table::TableIndex,
    table_reader::TableReader,
    texts::TextIndex,
    turns::{SearchError, Turns},
};
use crate::{
    catalog::{
        catalogs::{Catalogs, weight},
        compiled::Catalog,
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
    /// The catalog that the index matches. A catalog never changes, so an index is as fresh as its catalog is.
    catalog: Weak<Catalog>,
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

    /// Returns the index of exactly this catalog's documents and prompts.
    pub async fn texts(self: &Arc<Self>, catalog: &Arc<Catalog>) -> Result<Arc<TextIndex>, SearchError> {
        self.get(catalog, |indexes, catalog, previous: Arc<TextIndex>| async move {
            let index = previous
                .updated((&indexes.catalogs, catalog), &indexes.turns, indexes.max_bytes)
                .await?;
            Ok((index.size(), false, index))
        })
        .await
    }

    /// Returns the index of exactly this catalog's uploaded tables.
    pub async fn rows(self: &Arc<Self>, catalog: &Arc<Catalog>) -> Result<Arc<RowIndex>, SearchError> {
        self.get(catalog, |indexes, catalog, previous: Arc<RowIndex>| async move {
            let index = previous
                .updated(&catalog, (&indexes.reader, &indexes.turns), indexes.max_bytes)
                .await?;
            Ok((index.size(), index.has_failures(), index))
        })
        .await
    }

    pub async fn visible_rows(&self, index: &TableIndex, caller: &Arguments) -> Result<Arc<[bool]>, SourceError> {
        index.visible(&self.reader, caller).await
    }

    pub async fn read_row(
        &self,
        index: &TableIndex,
        row: usize,
        caller: &Arguments,
    ) -> Result<Option<Vec<Cell>>, SourceError> {
        index.read(&self.reader, row, caller).await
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

    /// Returns the cached index, and whether it matches the catalog.
    fn cached<T: Any + Send + Sync>(&self, catalog: &Arc<Catalog>) -> Option<(Arc<T>, bool)> {
        let loaded = self
            .loaded
            .get(&(catalog.workspace.id, catalog.has_drafts, TypeId::of::<T>()))?;
        let is_due = loaded.retry_at.is_some_and(|at| at <= Instant::now());
        Some((
            loaded.index.downcast().ok()?,
            loaded.catalog.as_ptr() == Arc::as_ptr(catalog) && !is_due,
        ))
    }

    /// `update` makes the index from the previous one. It also gives its size, and whether to try again later.
    async fn get<T, Update>(
        self: &Arc<Self>,
        catalog: &Arc<Catalog>,
        update: impl FnOnce(Arc<Self>, Arc<Catalog>, Arc<T>) -> Update,
    ) -> Result<Arc<T>, SearchError>
    where
        T: Any + Default + Send + Sync,
        Update: Future<Output = Result<(usize, bool, T), SearchError>> + Send + 'static,
    {
        if let Some((current, true)) = self.cached(catalog) {
            return Ok(current);
        }
        let key = (catalog.workspace.id, catalog.has_drafts, TypeId::of::<T>());
        let updated = async {
            let lock = self.updating.get_with(key, Arc::default).lock_owned().await;
            let previous = match self.cached(catalog) {
                Some((current, true)) => return Ok(current),
                previous => previous.map(|(index, _)| index).unwrap_or_default(),
            };
            let work = update(self.clone(), catalog.clone(), previous);
            let (cache, catalog) = (self.loaded.clone(), Arc::downgrade(catalog));
            // This runs in a separate task, so that a client who gives up does not waste what has been indexed.
            let task = tokio::spawn(async move {
                let (size, retries, index) = work.await?;
                let (index, retry_at) = (Arc::new(index), retries.then(|| Instant::now() + RETRY_AFTER));
                cache.insert(
                    key,
                    Loaded {
                        index: index.clone(),
                        catalog,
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
