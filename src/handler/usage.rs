//! Collects last-use times and usage counts in memory, and writes them to the store in the background.

use std::{collections::HashMap, sync::Arc, time::Duration};

use foldhash::HashSet;
use parking_lot::Mutex;

use crate::{
    model::{
        WorkspaceId,
        timestamp::Timestamp,
        workspace::usage::{ItemUse, Usage},
    },
    store::{Store, Used, Workspace},
};

const WRITE_EVERY: Duration = Duration::from_secs(1);
/// A last use is written on the next tick. Repeats are ignored until the record of recent uses is cleared, which
/// happens every this many ticks.
const TICKS_PER_RESET: u32 = 60;
/// Counts are written once in this many ticks.
const TICKS_PER_COUNT_WRITE: u32 = 5;
const MAX_APPS_A_DAY: usize = 30;

#[derive(Default)]
pub struct UsageRecorder(Mutex<PendingUses>);

#[derive(Default)]
struct PendingUses {
    recent: HashSet<(WorkspaceId, Used)>,
    unwritten: Vec<(WorkspaceId, Used)>,
    counts: HashMap<ItemUse, Usage>,
    /// The name of each workspace in `counts`.
    names: HashMap<WorkspaceId, String>,
    /// The names of the apps that each workspace has had on `apps_day`.
    apps: HashMap<WorkspaceId, Vec<Arc<str>>>,
    apps_day: Option<Timestamp>,
}

impl PendingUses {
    /// A client chooses its own name, so only so many a day get rows of their own.
    fn admit_app(&mut self, workspace: WorkspaceId, day: Timestamp, app: Arc<str>) -> Arc<str> {
        if self.apps_day < Some(day) {
            (self.apps_day, self.apps) = (Some(day), HashMap::new());
        }
        let known = self.apps.entry(workspace).or_default();
        if known.contains(&app) {
            return app;
        }
        if known.len() >= MAX_APPS_A_DAY {
            return "Other apps".into();
        }
        known.push(app.clone());
        app
    }
}

impl UsageRecorder {
    pub fn note(&self, workspace: WorkspaceId, used: &[Used]) {
        let PendingUses { recent, unwritten, .. } = &mut *self.0.lock();
        unwritten.extend(
            used.iter()
                .map(|used| (workspace, *used))
                .filter(|key| recent.insert(*key)),
        );
    }

    pub(super) fn count(&self, workspace: &Workspace, mut key: ItemUse, usage: Usage) {
        if key.item > 0 {
            self.note(key.workspace, &[Used::Item(key.item)]);
        }
        let mut pending = self.0.lock();
        pending
            .names
            .entry(key.workspace)
            .or_insert_with(|| workspace.name.clone());
        key.app = key.app.map(|app| pending.admit_app(key.workspace, key.day, app));
        *pending.counts.entry(key).or_default() += usage;
    }

    pub async fn keep_writing(&self, store: &Store) {
        loop {
            for tick in 1..=TICKS_PER_RESET {
                tokio::time::sleep(WRITE_EVERY).await;
                self.write_last_uses(store).await;
                if tick.is_multiple_of(TICKS_PER_COUNT_WRITE) {
                    self.write_counts(store).await;
                }
            }
            self.0.lock().recent = HashSet::default();
        }
    }

    pub async fn write(&self, store: &Store) {
        self.write_last_uses(store).await;
        self.write_counts(store).await;
    }

    /// Writes the counts. If that fails, they are kept for the next attempt.
    async fn write_counts(&self, store: &Store) {
        let (counts, names) = {
            let mut pending = self.0.lock();
            (std::mem::take(&mut pending.counts), std::mem::take(&mut pending.names))
        };
        if !counts.is_empty()
            && let Err(error) = store.add_usage(&counts, &names).await
        {
            tracing::warn!(%error, "cannot record how much was used");
            let mut pending = self.0.lock();
            pending.names.extend(names);
            counts
                .into_iter()
                .for_each(|(key, usage)| *pending.counts.entry(key).or_default() += usage);
        }
    }

    async fn write_last_uses(&self, store: &Store) {
        let unwritten = std::mem::take(&mut self.0.lock().unwritten);
        if !unwritten.is_empty()
            && let Err(error) = store.record_uses(&unwritten).await
        {
            tracing::warn!(%error, "cannot record what was used");
        }
    }
}
