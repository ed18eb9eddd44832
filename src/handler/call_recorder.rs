//! Collects the record of calls in memory, and writes it to the store in batches, off the requests' path.

use std::{
    collections::{BTreeMap, HashMap},
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use parking_lot::Mutex;

use crate::{
    model::{WorkspaceId, limits::Limits, workspace::call::CallRecord},
    store::{CallBatch, Store},
};

const WRITE_EVERY: Duration = Duration::from_secs(1);
/// A batch is read whole, and the cap drops whole batches, so none is large.
const BATCH_BYTES: usize = 64 * 1024;
/// The calls that wait for the store may take this much memory for one workspace, and this much for all together.
const WORKSPACE_BYTES: usize = 16 << 20;
const NODE_BYTES: usize = 64 << 20;
/// A workspace with less than this waiting gets room in a reserve, so that busy ones do not push out quiet ones.
const MODEST_BYTES: usize = 16 * 1024;
const RESERVE_BYTES: usize = 32 << 20;
/// The cap is applied each time that a workspace has added this fraction of it.
const CAP_CHECKS: i64 = 20;

#[derive(Default)]
pub struct CallRecorder {
    waiting: Mutex<Waiting>,
    /// How many calls this node has written for each workspace since it last applied the cap there.
    since_capping: tokio::sync::Mutex<HashMap<WorkspaceId, i64>>,
    dropped: AtomicU64,
}

#[derive(Default)]
struct Waiting {
    workspaces: BTreeMap<i64, WaitingCalls>,
    bytes: usize,
}

#[derive(Default)]
struct WaitingCalls {
    batches: Vec<CallBatch>,
    bytes: usize,
    dropped: i64,
}

impl CallRecorder {
    pub(super) fn add(&self, workspace: WorkspaceId, record: &CallRecord<'_>) {
        let line = record.line();
        let Waiting { workspaces, bytes } = &mut *self.waiting.lock();
        let own = workspaces.entry(workspace.0).or_default();
        let room = if own.bytes < MODEST_BYTES {
            NODE_BYTES + RESERVE_BYTES
        } else {
            NODE_BYTES
        };
        if own.bytes >= WORKSPACE_BYTES || *bytes >= room {
            own.dropped += 1;
            self.dropped.fetch_add(1, Ordering::Relaxed);
            return;
        }
        if own
            .batches
            .last()
            .is_none_or(|batch| batch.lines.len() + line.len() > BATCH_BYTES)
        {
            own.batches.push(CallBatch::default());
        }
        own.batches
            .last_mut()
            .into_iter()
            .for_each(|batch| batch.push(record.at, &line));
        own.bytes += line.len();
        *bytes += line.len();
    }

    /// Returns how many calls this node has had no room for since it started.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    pub async fn keep_writing(&self, store: &Store, limits: &Limits) {
        loop {
            tokio::time::sleep(WRITE_EVERY).await;
            self.write(store, limits).await;
        }
    }

    /// Writes what is waiting. If that fails, it is kept for the next attempt.
    pub async fn write(&self, store: &Store, limits: &Limits) {
        // Holding this keeps two writes in order, and makes the last one wait for one that is under way.
        let mut since_capping = self.since_capping.lock().await;
        let taken = std::mem::take(&mut *self.waiting.lock());
        if taken.workspaces.is_empty() {
            return;
        }
        let all = taken
            .workspaces
            .iter()
            .map(|(id, own)| (WorkspaceId(*id), own.batches.as_slice(), own.dropped));
        if let Err(error) = store.add_calls(Vec::from_iter(all)).await {
            tracing::warn!(%error, "cannot write the record of calls");
            return self.put_back(taken);
        }
        let cap = i64::from(limits.max_recorded_calls);
        for (id, own) in taken.workspaces {
            // A node that has just started does not know how much was added before, so it applies the cap at once.
            let added = since_capping.entry(WorkspaceId(id)).or_insert(cap);
            *added += own.batches.iter().map(|batch| batch.calls).sum::<i64>();
            if *added > cap / CAP_CHECKS && store.cap_calls(WorkspaceId(id), cap).await.is_ok() {
                *added = 0;
            }
        }
    }

    /// Puts unwritten calls before those that have come since, which are dropped where the two no longer fit.
    fn put_back(&self, mut older: Waiting) {
        let mut waiting = self.waiting.lock();
        for (id, newer) in std::mem::take(&mut waiting.workspaces) {
            let own = older.workspaces.entry(id).or_default();
            own.dropped += newer.dropped;
            for batch in newer.batches {
                if own.bytes < WORKSPACE_BYTES && older.bytes < NODE_BYTES + RESERVE_BYTES {
                    own.bytes += batch.lines.len();
                    older.bytes += batch.lines.len();
                    own.batches.push(batch);
                } else {
                    own.dropped += batch.calls;
                    self.dropped.fetch_add(batch.calls.unsigned_abs(), Ordering::Relaxed);
                }
            }
        }
        *waiting = older;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(uri: &str) -> CallRecord<'static> {
        let line = serde_json::json!([1, "token a", null, "read", null, "", null, null, "ok", 0, 0, uri, null]);
        serde_json::from_value(line).unwrap()
    }

    #[test]
    fn a_full_recorder_counts_what_it_drops_and_keeps_room_for_a_quiet_workspace() {
        let (recorder, long) = (CallRecorder::default(), call(&"x".repeat(60_000)));
        for _ in 0..300 {
            (1..=5).for_each(|workspace| recorder.add(WorkspaceId(workspace), &long));
        }
        recorder.add(WorkspaceId(6), &call("docs://one"));

        let waiting = recorder.waiting.lock();
        let kept = |own: &WaitingCalls| own.batches.iter().map(|batch| batch.calls).sum::<i64>();
        assert!(waiting.bytes < NODE_BYTES + BATCH_BYTES);
        assert!(
            (1..=5)
                .map(|id| &waiting.workspaces[&id])
                .all(|own| own.dropped > 0 && kept(own) + own.dropped == 300)
        );
        assert_eq!((kept(&waiting.workspaces[&6]), waiting.workspaces[&6].dropped), (1, 0));
        assert_eq!(
            recorder.dropped(),
            waiting.workspaces.values().map(|own| own.dropped as u64).sum::<u64>()
        );
    }
}
