//! A cache of query results, with a budget of bytes for each workspace.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use moka::{Expiry, future, policy::EvictionPolicy, sync};

use super::{catalogs::weight, item::Item};
use crate::{
    feed::{CacheSubject, Feed},
    model::{WorkspaceId, limits::Limits, sql::cell::Cell},
    source::{Job, QueryRunner, Rows, SourceError, SourceTarget},
    store::digest,
};

type WorkspaceCache = future::Cache<(SourceTarget, String), CachedRows>;

#[derive(Clone)]
struct CachedRows {
    rows: Arc<Rows>,
    read_at: Instant,
    lifetime: Duration,
}

struct Lifetime;

impl<K> Expiry<K, CachedRows> for Lifetime {
    fn expire_after_create(&self, _: &K, cached: &CachedRows, _: Instant) -> Option<Duration> {
        Some(cached.lifetime)
    }
}

pub struct ResultCache {
    feed: Feed,
    sources: Arc<QueryRunner>,
    caches: sync::Cache<WorkspaceId, WorkspaceCache>,
    bytes_per_workspace: usize,
}

impl ResultCache {
    pub fn new(feed: Feed, sources: Arc<QueryRunner>, limits: &Limits) -> Self {
        let caches = sync::Cache::builder().max_capacity(limits.result_workspaces.into());
        Self {
            feed,
            sources,
            caches: caches.eviction_policy(EvictionPolicy::lru()).build(),
            bytes_per_workspace: limits.result_bytes,
        }
    }

    /// Returns the job's rows, and how much longer they may be cached. Concurrent cache misses share one query.
    pub async fn run(
        &self,
        workspace: WorkspaceId,
        (item, field): (&Item, &str),
        target: SourceTarget,
        job: Job<'_>,
        lifetime: Duration,
    ) -> Result<(Rows, Duration), SourceError> {
        // The key includes the last change, so that no request gets a result, or joins a query, from before it.
        let source = CacheSubject::source(item.definition.query.source.as_deref().unwrap_or_default());
        let changes = [
            self.feed.changed_at(item.owner.unwrap_or(workspace), source),
            self.feed.changed_at(workspace, CacheSubject::Rows(item.id)),
        ];
        let key = digest(format!(
            "{:?}",
            (changes, item.version, field, job.values, job.mode, job.budget)
        ));
        let query = async {
            let rows = Arc::new(self.sources.run_for(workspace, &target, job).await?);
            Ok::<_, SourceError>(CachedRows {
                rows,
                read_at: Instant::now(),
                lifetime,
            })
        };
        let cache = self.caches.get_with(workspace, || self.new_cache());
        let entry = cache
            .entry((target.clone(), key))
            .or_try_insert_with(Box::pin(query))
            .await
            .map_err(Arc::unwrap_or_clone)?;
        let age = if entry.is_fresh() {
            Duration::ZERO
        } else {
            entry.value().read_at.elapsed()
        };
        if entry.is_fresh() {
            // Eviction is otherwise put off, and the budget would not hold meanwhile.
            cache.run_pending_tasks().await;
        }
        Ok((Rows::clone(&entry.value().rows), lifetime.saturating_sub(age)))
    }

    fn new_cache(&self) -> WorkspaceCache {
        let size = |cached: &CachedRows| {
            512 + cached
                .rows
                .rows
                .iter()
                .map(|row| 24 + row.iter().map(Cell::weight).sum::<usize>())
                .sum::<usize>()
        };
        WorkspaceCache::builder()
            .max_capacity(self.bytes_per_workspace as u64)
            .eviction_policy(EvictionPolicy::lru())
            .weigher(move |_, cached| weight(size(cached), usize::MAX))
            .expire_after(Lifetime)
            .build()
    }

    /// Frees what has expired in workspaces that have gone quiet.
    pub async fn sweep(&self) {
        for cache in Vec::from_iter(self.caches.iter().map(|(_, cache)| cache)) {
            cache.run_pending_tasks().await;
        }
    }
}
