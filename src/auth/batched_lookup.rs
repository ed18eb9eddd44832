//! Checks in batches whether tokens and workspaces exist. One query answers all waiting requests, so invalid ones
//! cannot overload the store, and no valid one is rejected for coming from the same IP address as they do.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::store::{self, Store};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BATCH_SIZE: usize = 500;
/// After a query in which some key did not exist, the next query waits this long.
const PAUSE_AFTER_MISS: Duration = Duration::from_millis(20);

struct PendingLookup {
    key: String,
    exists: OnceLock<bool>,
}

pub(super) struct BatchedLookup {
    store: Store,
    pending: Mutex<Vec<Arc<PendingLookup>>>,
    next_query: tokio::sync::Mutex<Instant>,
}

impl BatchedLookup {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            pending: Mutex::default(),
            next_query: Instant::now().into(),
        }
    }

    /// Returns whether `key`, a token's hash or a workspace's name, exists. The query that answers starts after this
    /// call.
    pub async fn exists(&self, key: &str) -> store::Result<bool> {
        tokio::time::timeout(TIMEOUT, self.look_up(key))
            .await
            .map_err(|_| store::StoreError::no_answer())?
    }

    async fn look_up(&self, key: &str) -> store::Result<bool> {
        let lookup = Arc::new(PendingLookup {
            key: key.to_owned(),
            exists: OnceLock::new(),
        });
        self.pending.lock().push(lookup.clone());
        let mut next_query = self.next_query.lock().await;
        loop {
            if let Some(exists) = lookup.exists.get() {
                return Ok(*exists);
            }
            if *next_query > Instant::now() {
                tokio::time::sleep_until(*next_query).await;
            }
            let batch = self.next_batch();
            let found = self
                .store
                .known_keys(&Vec::from_iter(batch.iter().map(|entry| entry.key.as_str())))
                .await?;
            for entry in batch {
                if !entry.exists.get_or_init(|| found.contains(&entry.key)) {
                    *next_query = Instant::now() + PAUSE_AFTER_MISS;
                }
            }
        }
    }

    /// Returns the next batch of look-ups. They stay listed until they are answered or abandoned, because the request
    /// that runs the query for them may be cancelled.
    fn next_batch(&self) -> Vec<Arc<PendingLookup>> {
        let mut pending = self.pending.lock();
        pending.retain(|lookup| lookup.exists.get().is_none() && Arc::strong_count(lookup) > 1);
        pending.iter().take(MAX_BATCH_SIZE).cloned().collect()
    }
}
