//! The last known state of the rows that subscribers watch, by workspace and source.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use governor::DefaultDirectRateLimiter;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use crate::model::WorkspaceId;

/// How long a reading is kept while no listener wants it. The listener that it was taken for may be about to open.
pub(super) const KEEP_UNWANTED_FOR: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Watched(pub(super) Mutex<HashMap<WorkspaceId, HashMap<String, Arc<SourceWatch>>>>);

/// The polling state of one source. It has a task of its own, so a slow source delays no other.
pub(super) struct SourceWatch {
    pub(super) workspace: WorkspaceId,
    pub(super) source: String,
    pub(super) readings: Mutex<HashMap<String, Reading>>,
    pub(super) budget: DefaultDirectRateLimiter,
    pub(super) permits: Semaphore,
    pub(super) wake: Notify,
}

/// The last known state of one polled URI or listing.
#[derive(Default)]
pub(super) struct Reading {
    pub(super) fingerprint: Option<String>,
    /// Whether the next successful read counts as a change, as when a listener went ahead without a baseline.
    pub(super) must_notify: bool,
    pub(super) wanted_at: Option<Instant>,
    pub(super) rest_until: Option<Instant>,
}

impl Watched {
    /// Polls all of a workspace's sources now. Two sources can be one database, so a write through one wakes them all.
    pub fn wake(&self, workspace: WorkspaceId) {
        self.0
            .lock()
            .get(&workspace)
            .into_iter()
            .flat_map(HashMap::values)
            .for_each(|watch| watch.wake.notify_one());
    }

    /// Drops the readings that no listener wants, and the whole watch if none is left. Returns whether it goes on.
    pub(super) fn prune(&self, watch: &SourceWatch, round: Instant) -> bool {
        let mut workspaces = self.0.lock();
        let mut readings = watch.readings.lock();
        readings.retain(|_, reading| {
            reading
                .wanted_at
                .is_some_and(|wanted| wanted + KEEP_UNWANTED_FOR > round)
        });
        if readings.is_empty()
            && let Some(sources) = workspaces.get_mut(&watch.workspace)
        {
            sources.remove(&watch.source);
            if sources.is_empty() {
                workspaces.remove(&watch.workspace);
            }
        }
        !readings.is_empty()
    }
}
