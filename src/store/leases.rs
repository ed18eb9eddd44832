//! The leases under which nodes on Postgres answer without asking the store, and an edit's wait for their holders.
//!
//! A lease runs from the start of a read that found the holder's row level with the feed. No clock is compared with
//! another: each side measures only its own time.

use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use tokio::time::{sleep, timeout};

use super::{
    Store,
    error::Result,
    feed::{FeedConnection, FeedPosition, simple_query},
    pool::Pool,
    sql::sql,
};

pub const LEASE: Duration = Duration::from_secs(1);
/// This long after a commit, every lease from before it has ended, even on a clock that runs somewhat slow.
pub const LEASES_END: Duration = Duration::from_millis(1100);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// The feed and its leases at one moment.
pub struct LeaseStanding {
    pub position: FeedPosition,
    /// What the asking holder's row says that it has seen, if it has a row.
    pub own: Option<i64>,
    /// The least that a holder in another process has seen.
    pub slowest: Option<i64>,
}

pub fn new_holder() -> i64 {
    rand::random_range(1..i64::MAX)
}

/// Returns how long to pause before asking again whether others have seen a change that is this old.
pub fn pause_after(waited: Duration) -> Duration {
    (waited / 4).min(LONGEST_PAUSE)
}

// These use simple queries, as the feed does. Every value that is formatted into one is an integer.
impl FeedConnection {
    /// Returns `None` on SQLite, where nobody has a lease.
    pub async fn standing(&mut self, store: &Store, holder: Option<i64>) -> Result<Option<LeaseStanding>> {
        let Self::Postgres(connection) = self else {
            return Ok(None);
        };
        let read = format!(
            "SELECT epoch, number, (SELECT seen FROM leases WHERE holder = {}), \
             (SELECT min(seen) FROM leases WHERE process <> {}) FROM change_counter",
            holder.unwrap_or(0),
            store.process_id
        );
        let (epoch, number, own, slowest) = simple_query(connection, read)
            .await?
            .pop()
            .ok_or(sqlx::Error::RowNotFound)?;
        Ok(Some(LeaseStanding {
            position: FeedPosition { epoch, number },
            own,
            slowest,
        }))
    }

    /// A statement from a broken connection may arrive late, so `seen` never goes back.
    pub async fn acknowledge(&mut self, store: &Store, holder: i64, seen: i64) -> Result<()> {
        let Self::Postgres(connection) = self else {
            return Ok(());
        };
        let put = format!(
            "INSERT INTO leases VALUES ({holder}, {}, {seen}) \
             ON CONFLICT (holder) DO UPDATE SET seen = greatest(leases.seen, {seen})",
            store.process_id
        );
        Ok(simple_query::<()>(connection, put).await.map(drop)?)
    }
}

impl Store {
    /// Behind a pooler no `NOTIFY` arrives, so a lease there would hold up every edit until the node's next read.
    pub fn grants_leases(&self) -> bool {
        matches!(
            self.pool,
            Pool::Postgres {
                behind_pooler: false,
                ..
            }
        )
    }

    /// Counts the edits that this process has committed.
    pub fn own_edits(&self) -> u64 {
        self.own_edits.load(SeqCst)
    }

    /// If this fails, the next edit waits for the lease to end and removes the row.
    pub async fn release_lease(&self, holder: i64) {
        let _ = timeout(
            LEASE,
            sql("DELETE FROM leases WHERE holder = $1")
                .bind(holder)
                .execute(&mut self.db()),
        )
        .await;
    }

    /// Call this after a change has committed. It returns once no node can answer without knowing of that change.
    pub(super) async fn outwait_leases(&self, number: i64) {
        self.own_edits.fetch_add(1, SeqCst);
        if !self.db().is_postgres() {
            return;
        }
        let behind = |start| {
            sql(start)
                .push(" FROM leases WHERE seen < $1 AND process <> $2")
                .bind(number)
                .bind(self.process_id)
        };
        let started = std::time::Instant::now();
        let all_have_seen = async {
            while !matches!(behind("SELECT count(*)").integer(&mut self.db()).await, Ok(0)) {
                sleep(pause_after(started.elapsed())).await;
            }
        };
        if timeout(LEASES_END, all_have_seen).await.is_err() {
            // Those holders have no lease now, and get none until their rows are level again.
            let _ = timeout(LEASE, behind("DELETE").execute(&mut self.db())).await;
        }
    }
}
