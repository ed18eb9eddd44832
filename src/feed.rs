//! The change feed. One task per node reads it, and one read serves every request that waits.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use parking_lot::RwLock;
use tokio::sync::{Notify, mpsc, watch};

use crate::{
    model::{
        WorkspaceId,
        workspace::change::{Change, SessionEvent},
    },
    store::{self, ChangeRow, FeedConnection, FeedPosition, Store, StoreError},
};

const IDLE_READ_EVERY: Duration = Duration::from_millis(250);
const READ_DEADLINE: Duration = Duration::from_secs(1);

/// How far this node has read. Unlike the store's numbers it never goes back, even across a restore.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(u64);

/// A cached value, with the tick from before it was read. It is current while nothing has changed since that tick,
/// so a load cannot race a change.
#[derive(Clone)]
pub struct Stamped<T> {
    pub value: T,
    pub read_at: Tick,
}

/// A part of a workspace whose last change the feed tracks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CacheSubject {
    Catalog,
    Drafts,
    Credentials,
    Sessions,
    /// The rows of a source, by a hash of its name.
    Source(u64),
    /// The rows that one item reads.
    Rows(i64),
}

impl CacheSubject {
    pub fn source(name: &str) -> Self {
        Self::Source(BuildHasherDefault::<DefaultHasher>::new().hash_one(name))
    }
}

/// Whether this node can read the feed from the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FeedHealth {
    Healthy,
    /// The store is out of reach. Reads are answered from memory.
    Degraded,
    /// The store has been out of reach for so long that the node answers nothing.
    Lost,
}

#[derive(Debug)]
pub enum FeedEvent {
    Changed {
        at: Tick,
        workspace: WorkspaceId,
        change: Box<Change>,
    },
    /// Anything may have changed.
    Reset,
    Lost,
}

/// The current tick, and the ticks of the last reset and of each subject's last change.
#[derive(Default)]
struct Marks {
    now: Tick,
    reset_at: Tick,
    changed_at: HashMap<(WorkspaceId, CacheSubject), Tick>,
}

struct Shared {
    reads_started: AtomicU64,
    wanted: Notify,
    /// The number of the last read that ended, and the node's health after it.
    progress: watch::Sender<(u64, FeedHealth)>,
    marks: RwLock<Marks>,
}

#[derive(Clone)]
pub struct Feed(Arc<Shared>);

impl Feed {
    /// Connects to the feed, which is of use once its reader runs. `grace` is how long the node may stay degraded before it counts as lost.
    pub async fn open(
        store: Store,
        grace: Duration,
    ) -> store::Result<(Self, FeedReader, mpsc::UnboundedReceiver<FeedEvent>)> {
        let mut connection = store.feed_connection().await?;
        let position = connection.position().await?;
        let feed = Self(Arc::new(Shared {
            reads_started: AtomicU64::new(0),
            wanted: Notify::new(),
            progress: watch::Sender::new((0, FeedHealth::Healthy)),
            marks: RwLock::default(),
        }));
        let (events, receiver) = mpsc::unbounded_channel();
        let reader = FeedReader {
            feed: feed.clone(),
            store,
            grace,
            connection: Some(connection),
            position,
            events,
            failed_on_backlog: false,
        };
        Ok((feed, reader, receiver))
    }

    /// Waits until this node knows of everything that was committed before the call.
    pub async fn sync(&self) -> FeedHealth {
        let mut progress = self.0.progress.subscribe();
        let health = progress.borrow().1;
        if health != FeedHealth::Healthy {
            return health;
        }
        // A read that is under way may have missed the commit, so only the next one counts.
        let ticket = self.0.reads_started.load(SeqCst) + 1;
        self.0.wanted.notify_one();
        let reached = progress
            .wait_for(|(read, health)| *read >= ticket || *health != FeedHealth::Healthy)
            .await;
        reached.map_or(FeedHealth::Lost, |progress| progress.1)
    }

    pub fn now(&self) -> Tick {
        self.0.marks.read().now
    }

    pub(super) fn reset_at(&self) -> Tick {
        self.0.marks.read().reset_at
    }

    pub fn changed_at(&self, workspace: WorkspaceId, subject: CacheSubject) -> Tick {
        let marks = self.0.marks.read();
        marks
            .changed_at
            .get(&(workspace, subject))
            .copied()
            .unwrap_or(marks.reset_at)
    }
}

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

/// The task that reads the feed from the store.
pub struct FeedReader {
    feed: Feed,
    store: Store,
    grace: Duration,
    connection: Option<FeedConnection>,
    /// Whether the last read of a backlog failed. The next try then skips it, because a node would never catch up on a
    /// backlog too large to read in time.
    failed_on_backlog: bool,
    position: FeedPosition,
    events: mpsc::UnboundedSender<FeedEvent>,
}

impl FeedReader {
    pub async fn run(mut self) {
        let shared = self.feed.0.clone();
        let mut failing_since = None;
        loop {
            tokio::select! {
                () = shared.wanted.notified() => {}
                () = self.store.commit_hint() => {}
                () = tokio::time::sleep(IDLE_READ_EVERY) => {}
            }
            // Lets the requests that have arrived together take their tickets, so that one read serves them all.
            tokio::task::yield_now().await;
            let read = shared.reads_started.fetch_add(1, SeqCst) + 1;
            let outcome = match self.read_in_time().await {
                Ok(()) => Ok(()),
                Err(_) => self.read_in_time().await,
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
            let (_, before) = shared.progress.send_replace((read, health));
            match outcome {
                _ if health == before => {}
                Ok(()) => tracing::info!("the store is reachable again"),
                Err(cause) => tracing::error!(?health, cause = cause.to_string(), "the store is out of reach"),
            }
            if health == FeedHealth::Lost {
                self.emit(FeedEvent::Lost);
            }
        }
    }

    /// Reads the feed within the deadline. A failure drops the connection, so the next try makes a new one.
    async fn read_in_time(&mut self) -> Result<(), ReadError> {
        // Every request waits for this task, so a panic must count as a failed read and not end it.
        let read = tokio::time::timeout(READ_DEADLINE, AssertUnwindSafe(self.read()).catch_unwind()).await;
        let read = read.map_err(|_| ReadError::TooSlow)?.map_err(|_| ReadError::Panicked)?;
        Ok(read?)
    }

    async fn read(&mut self) -> store::Result<()> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.store.feed_connection().await?,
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
            self.apply((continues && rows.len() as i64 == ahead).then_some(rows));
            (self.position, self.failed_on_backlog) = (position, false);
        }
        self.connection = Some(connection);
        Ok(())
    }

    /// Marks what the rows changed and emits their events. `None` stands for a new epoch, a lower number or a gap, and
    /// invalidates every cache.
    fn apply(&self, rows: Option<Vec<ChangeRow>>) {
        let mut marks = self.feed.0.marks.write();
        let at = Tick(marks.now.0 + 1);
        marks.now = at;
        let Some(rows) = rows else {
            tracing::warn!("the change feed does not continue where it left off; dropping every cache");
            *marks = Marks {
                now: at,
                reset_at: at,
                changed_at: HashMap::new(),
            };
            return self.emit(FeedEvent::Reset);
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
            self.emit(FeedEvent::Changed {
                at,
                workspace,
                change: Box::new(change),
            });
        }
    }

    fn emit(&self, event: FeedEvent) {
        // The send fails in a command that serves no clients, since it has dropped the receiver.
        let _ = self.events.send(event);
    }
}
