//! A cache of query results, with a budget of bytes for each workspace.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use moka::{Expiry, future, policy::EvictionPolicy, sync};

use super::{Feed, Item, Subject, weight};
use crate::{
    model::{WorkspaceId, cell::Cell, limits::Limits},
    source::{Job, Rows, SourceError, Sources, Target},
    store::digest,
};

type Shelf = future::Cache<(Target, String), Kept>;

#[derive(Clone)]
struct Kept {
    rows: Arc<Rows>,
    read_at: Instant,
    lifetime: Duration,
}

struct Lifetime;

impl<K> Expiry<K, Kept> for Lifetime {
    fn expire_after_create(&self, _: &K, kept: &Kept, _: Instant) -> Option<Duration> {
        Some(kept.lifetime)
    }
}

pub struct Results {
    feed: Feed,
    sources: Arc<Sources>,
    shelves: sync::Cache<WorkspaceId, Shelf>,
    shelf_bytes: usize,
}

impl Results {
    pub fn new(feed: Feed, sources: Arc<Sources>, limits: &Limits) -> Self {
        let shelves = sync::Cache::builder().max_capacity(limits.result_workspaces.into());
        Self {
            feed,
            sources,
            shelves: shelves.eviction_policy(EvictionPolicy::lru()).build(),
            shelf_bytes: limits.result_bytes,
        }
    }

    /// Returns the job's rows, and how much longer they may be cached. Concurrent cache misses share one query.
    pub async fn run(
        &self,
        workspace: WorkspaceId,
        (item, field): (&Item, &str),
        target: Target,
        job: Job<'_>,
        lifetime: Duration,
    ) -> Result<(Rows, Duration), SourceError> {
        // The key includes the last change, so that no request gets a result, or joins a query, from before it.
        let source = Subject::source(item.definition.query.source.as_deref().unwrap_or_default());
        let changes = [source, Subject::Rows(item.id)].map(|subject| self.feed.changed_at(workspace, subject));
        let key = digest(format!("{:?}", (changes, item.version, field, job.values, job.mode, job.budget)));
        let query = async {
            let rows = Arc::new(self.sources.run(&target, job).await?);
            Ok::<_, SourceError>(Kept { rows, read_at: Instant::now(), lifetime })
        };
        let shelf = self.shelves.get_with(workspace, || self.new_shelf());
        let entry = shelf
            .entry((target.clone(), key))
            .or_try_insert_with(Box::pin(query))
            .await
            .map_err(Arc::unwrap_or_clone)?;
        let age = if entry.is_fresh() { Duration::ZERO } else { entry.value().read_at.elapsed() };
        if entry.is_fresh() {
            // Eviction is otherwise put off, and the budget would not hold meanwhile.
            shelf.run_pending_tasks().await;
        }
        Ok((Rows::clone(&entry.value().rows), lifetime.saturating_sub(age)))
    }

    fn new_shelf(&self) -> Shelf {
        let size = |kept: &Kept| {
            512 + kept.rows.rows.iter().map(|row| 24 + row.iter().map(Cell::weight).sum::<usize>()).sum::<usize>()
        };
        Shelf::builder()
            .max_capacity(self.shelf_bytes as u64)
            .eviction_policy(EvictionPolicy::lru())
            .weigher(move |_, kept| weight(size(kept), usize::MAX))
            .expire_after(Lifetime)
            .build()
    }

    /// Frees what has expired in workspaces that have gone quiet.
    pub async fn sweep(&self) {
        for shelf in Vec::from_iter(self.shelves.iter().map(|(_, shelf)| shelf)) {
            shelf.run_pending_tasks().await;
        }
    }
}
