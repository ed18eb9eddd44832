//! The task that reads the feed from the store, keeps the node's lease, and passes on the events.

use std::{
    collections::VecDeque,
    panic::AssertUnwindSafe,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use tokio::sync::mpsc;

use super::{
    lease::Moment,
    state::{CacheSubject, FeedEvent, FeedHealth, Marks, Shared, Tick},
};
use crate::{
    model::workspace::change::SessionEvent,
    store::{
        self, ChangeRow, FeedConnection, FeedPosition, StoreError,
        leases::{LEASES_END, pause_after},
    },
};

const IDLE_READ_EVERY: Duration = Duration::from_millis(250);
const READ_DEADLINE: Duration = Duration::from_secs(1);
/// A lease costs a write for each edit, so a node gives it up after this long without a request.
const LEASE_KEPT_IDLE: Duration = Duration::from_secs(30);
/// A store that answers reads may refuse writes, so a node that has failed to keep its lease does without for a while.
const LEASE_RETRY: Duration = Duration::from_secs(5);

/// Why one read of the feed failed.
#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error("no answer in time")]
    TooSlow,
    #[error("the read has panicked")]
    Panicked,
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The events of one read. They wait until every node knows of them: a client that was told sooner could list again at
/// a node with a lease, and cache the old list.
struct Unsent {
    at: Tick,
    number: i64,
    read_at: Instant,
    events: Vec<FeedEvent>,
}

pub struct FeedReader {
    shared: Arc<Shared>,
    grace: Duration,
    connection: Option<FeedConnection>,
    /// Whether the last read of a backlog failed. The next try then skips it, because a node would never catch up on a
    /// backlog too large to read in time.
    failed_on_backlog: bool,
    position: FeedPosition,
    events: mpsc::UnboundedSender<FeedEvent>,
    unsent: VecDeque<Unsent>,
    /// What this node's row of the leases says that it has seen.
    acknowledged: Option<i64>,
    lease_wanted_at: Option<Instant>,
    lease_failed_at: Option<Instant>,
}

/// Every request may wait for the reader, so a panic must count as a failed read and not end the task.
async fn in_time<T>(work: impl Future<Output = store::Result<T>>) -> Result<T, ReadError> {
    let done = tokio::time::timeout(READ_DEADLINE, AssertUnwindSafe(work).catch_unwind()).await;
    Ok(done
        .map_err(|_| ReadError::TooSlow)?
        .map_err(|_| ReadError::Panicked)??)
}

impl FeedReader {
    pub(super) fn new(
        shared: Arc<Shared>,
        grace: Duration,
        connection: FeedConnection,
        position: FeedPosition,
        events: mpsc::UnboundedSender<FeedEvent>,
    ) -> Self {
        let (unsent, acknowledged, lease_wanted_at, lease_failed_at) = Default::default();
        Self {
            shared,
            grace,
            connection: Some(connection),
            failed_on_backlog: false,
            position,
            events,
            unsent,
            acknowledged,
            lease_wanted_at,
            lease_failed_at,
        }
    }

    pub async fn run(mut self) {
        let shared = self.shared.clone();
        let mut failing_since = None;
        loop {
            let pause = self
                .unsent
                .front()
                .map_or(IDLE_READ_EVERY, |oldest| pause_after(oldest.read_at.elapsed()));
            tokio::select! {
                () = shared.wanted.notified() => {}
                () = shared.store.commit_hint() => {}
                () = tokio::time::sleep(pause) => {}
            }
            // Lets the requests that have arrived together take their tickets, so that one read serves them all.
            tokio::task::yield_now().await;
            let read = shared.reads_started.fetch_add(1, SeqCst) + 1;
            let outcome = match in_time(self.read()).await {
                Ok(()) => Ok(()),
                Err(_) => in_time(self.read()).await,
            };
            failing_since = if outcome.is_err() {
                Some(failing_since.unwrap_or_else(Instant::now))
            } else {
                None
            };
            let health = match failing_since {
                None => FeedHealth::Healthy,
                Some(since) if since.elapsed() < self.grace => FeedHealth::Degraded,
                Some(_) => FeedHealth::Lost,
            };
            if health != FeedHealth::Healthy {
                shared.lease.suspend();
            }
            let (_, before) = shared.progress.send_replace((read, health));
            match outcome {
                _ if health == before => {}
                Ok(()) => tracing::info!("the store is reachable again"),
                Err(cause) => tracing::error!(?health, cause = cause.to_string(), "the store is out of reach"),
            }
            let seen_by_all = in_time(self.keep_lease()).await;
            if seen_by_all.is_err() {
                (self.acknowledged, self.lease_failed_at) = (None, Some(Instant::now()));
            }
            self.send_events(seen_by_all.ok().flatten());
            if health == FeedHealth::Lost {
                self.emit(FeedEvent::Lost);
            }
        }
    }

    /// A failure drops the connection, so the next try makes a new one.
    async fn read(&mut self) -> store::Result<()> {
        let own_edits = self.shared.store.own_edits();
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.shared.store.feed_connection().await?,
        };
        let position = connection.position().await?;
        if position != self.position {
            let ahead = position.number - self.position.number;
            let continues = position.epoch == self.position.epoch && ahead > 0 && !self.failed_on_backlog;
            self.failed_on_backlog = true;
            let rows = if continues {
                connection.changes(self.position.number, position.number).await?
            } else {
                Vec::new()
            };
            if ahead < 0 {
                // The row claims to have seen numbers that are yet to be given out again.
                self.give_up_lease();
            }
            let (at, events) = self.apply((continues && rows.len() as i64 == ahead).then_some(rows));
            self.unsent.push_back(Unsent {
                at,
                number: position.number,
                read_at: Instant::now(),
                events,
            });
            self.shared
                .probe
                .iter()
                .for_each(|probe| probe.lock().1 = position.clone());
            (self.position, self.failed_on_backlog) = (position, false);
        }
        self.shared.lease.note_read(own_edits);
        self.connection = Some(connection);
        Ok(())
    }

    /// Takes, renews or gives up the lease. Returns the last change that all other holders have seen, if it has asked.
    async fn keep_lease(&mut self) -> store::Result<Option<i64>> {
        let shared = self.shared.clone();
        if shared.lease.was_wanted() {
            self.lease_wanted_at = Some(Instant::now());
        }
        let is_wanted = self.lease_wanted_at.is_some_and(|at| at.elapsed() < LEASE_KEPT_IDLE)
            && self.lease_failed_at.is_none_or(|at| at.elapsed() > LEASE_RETRY);
        let holder = if is_wanted { shared.lease.holder() } else { None };
        if holder.is_none() {
            self.give_up_lease();
        }
        let Some(mut connection) = self.connection.take_if(|_| holder.is_some() || !self.unsent.is_empty()) else {
            return Ok(None);
        };
        if let Some(holder) = holder.filter(|_| self.acknowledged != Some(self.position.number)) {
            connection
                .acknowledge(&shared.store, holder, self.position.number)
                .await?;
        }
        let start = Moment::now();
        let standing = connection.standing(&shared.store, holder).await?;
        self.connection = Some(connection);
        let Some(standing) = standing else {
            return Ok(Some(i64::MAX));
        };
        self.acknowledged = standing.own;
        if let Some(holder) = holder
            && standing.position == self.position
            && standing.own == Some(self.position.number)
        {
            shared.lease.renew(holder, start);
        }
        Ok(Some(standing.slowest.unwrap_or(i64::MAX)))
    }

    fn give_up_lease(&mut self) {
        if let Some(holder) = self.shared.lease.end() {
            let store = self.shared.store.clone();
            self.acknowledged = None;
            tokio::spawn(async move { store.release_lease(holder).await });
        }
    }

    fn send_events(&mut self, seen_by_all: Option<i64>) {
        let is_due = |unsent: &mut Unsent| seen_by_all >= Some(unsent.number) || unsent.read_at.elapsed() >= LEASES_END;
        while let Some(Unsent { at, events, .. }) = self.unsent.pop_front_if(is_due) {
            events.into_iter().for_each(|event| self.emit(event));
            self.shared.known_to_all.send_replace(at);
        }
    }

    /// Marks what the rows changed and returns their events. `None` stands for a new epoch, a lower number or a gap, and
    /// invalidates every cache.
    fn apply(&self, rows: Option<Vec<ChangeRow>>) -> (Tick, Vec<FeedEvent>) {
        let (mut marks, mut events) = (self.shared.marks.write(), Vec::new());
        let at = Tick(marks.now.0 + 1);
        marks.now = at;
        let Some(rows) = rows else {
            tracing::warn!("the change feed does not continue where it left off; dropping every cache");
            *marks = Marks {
                now: at,
                reset_at: at,
                changed_at: Default::default(),
            };
            return (at, vec![FeedEvent::Reset]);
        };
        for ChangeRow { workspace, change } in rows {
            let session_ended = matches!(change.session, Some((_, SessionEvent::Ended)));
            let subjects = [
                (CacheSubject::Catalog, change.catalog),
                (CacheSubject::Drafts, change.drafts),
                (CacheSubject::Credentials, change.access),
                (CacheSubject::Sessions, session_ended),
            ];
            let own = subjects
                .into_iter()
                .filter_map(|(subject, changed)| changed.then_some(subject));
            let sources = change.sources.iter().map(|name| CacheSubject::source(name));
            for subject in own
                .chain(sources)
                .chain(change.rows_of.iter().copied().map(CacheSubject::Rows))
            {
                marks.changed_at.insert((workspace, subject), at);
            }
            events.push(FeedEvent::Changed {
                at,
                workspace,
                change: Box::new(change),
            });
        }
        (at, events)
    }

    fn emit(&self, event: FeedEvent) {
        // The send fails in a command that serves no clients, since it has dropped the receiver.
        let _ = self.events.send(event);
    }
}
