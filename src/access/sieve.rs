//! Checks in batches whether tokens and workspaces exist. One query answers all waiting requests, so invalid ones
//! cannot overload the store, and no valid one is rejected for coming from the same IP address as they do.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::store::{self, Store};

const PATIENCE: Duration = Duration::from_secs(10);
const MOST_AT_ONCE: usize = 500;
/// After a query in which some key did not exist, the next query waits this long.
const PAUSE: Duration = Duration::from_millis(20);

struct Question {
    key: String,
    exists: OnceLock<bool>,
}

pub(super) struct Sieve {
    store: Store,
    open: Mutex<Vec<Arc<Question>>>,
    next_query: tokio::sync::Mutex<Instant>,
}

impl Sieve {
    pub fn new(store: Store) -> Self {
        Self { store, open: Mutex::default(), next_query: Instant::now().into() }
    }

    /// Returns whether `key`, a token's hash or a workspace's name, exists. The query that answers starts after this
    /// call.
    pub async fn exists(&self, key: &str) -> store::Result<bool> {
        tokio::time::timeout(PATIENCE, self.ask(key)).await.map_err(|_| store::StoreError::no_answer())?
    }

    async fn ask(&self, key: &str) -> store::Result<bool> {
        let question = Arc::new(Question { key: key.to_owned(), exists: OnceLock::new() });
        self.open.lock().push(question.clone());
        let mut next_query = self.next_query.lock().await;
        loop {
            if let Some(exists) = question.exists.get() {
                return Ok(*exists);
            }
            if *next_query > Instant::now() {
                tokio::time::sleep_until(*next_query).await;
            }
            let batch = self.still_open();
            let found = self.store.known_keys(&Vec::from_iter(batch.iter().map(|asked| asked.key.as_str()))).await?;
            for asked in batch {
                if !asked.exists.get_or_init(|| found.contains(&asked.key)) {
                    *next_query = Instant::now() + PAUSE;
                }
            }
        }
    }

    /// Returns the next batch of look-ups. They stay listed until they are answered or abandoned, because the request
    /// that runs the query for them may be cancelled.
    fn still_open(&self) -> Vec<Arc<Question>> {
        let mut open = self.open.lock();
        open.retain(|question| question.exists.get().is_none() && Arc::strong_count(question) > 1);
        open.iter().take(MOST_AT_ONCE).cloned().collect()
    }
}
