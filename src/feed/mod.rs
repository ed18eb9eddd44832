//! The change feed, which tells a node what has changed in the store.

mod lease;
mod reader;
mod state;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, mpsc, watch};

pub use self::state::{CacheSubject, FeedEvent, FeedHealth, Stamped, Tick};
use self::{lease::Lease, reader::FeedReader, state::Shared};
use crate::{
    model::WorkspaceId,
    store::{self, Store},
};

#[derive(Clone)]
pub struct Feed(Arc<Shared>);

impl Feed {
    /// Connects to the feed, which is of use once its reader runs. `grace` is how long the node may stay degraded before
    /// it counts as lost.
    pub async fn open(
        store: Store,
        grace: Duration,
    ) -> store::Result<(Self, FeedReader, mpsc::UnboundedReceiver<FeedEvent>)> {
        let mut connection = store.feed_connection().await?;
        let position = connection.position().await?;
        let shared = Arc::new(Shared {
            probe: store.counter_probe().map(|probe| Mutex::new((probe, position.clone()))),
            store,
            reads_started: AtomicU64::new(0),
            wanted: Notify::new(),
            progress: watch::Sender::new((0, FeedHealth::Healthy)),
            marks: RwLock::default(),
            lease: Lease::default(),
            known_to_all: watch::Sender::default(),
        });
        let (events, receiver) = mpsc::unbounded_channel();
        Ok((
            Self(shared.clone()),
            FeedReader::new(shared, grace, connection, position, events),
            receiver,
        ))
    }

    /// Waits until this node knows of every edit that was acknowledged before the call. Under a lease, it does already.
    pub async fn catch_up(&self) -> FeedHealth {
        let Shared { store, lease, .. } = &*self.0;
        if store.grants_leases() && lease.holds(store.own_edits()) {
            FeedHealth::Healthy
        } else {
            self.sync().await
        }
    }

    /// Waits until this node knows of everything that was committed before the call.
    pub async fn sync(&self) -> FeedHealth {
        let health = self.0.progress.borrow().1;
        if health != FeedHealth::Healthy || self.is_level() {
            return health;
        }
        // A read that is under way may have missed the commit, so only the next one counts.
        let (mut progress, ticket) = (self.0.progress.subscribe(), self.0.reads_started.load(SeqCst) + 1);
        self.0.wanted.notify_one();
        let reached = progress
            .wait_for(|(read, health)| *read >= ticket || *health != FeedHealth::Healthy)
            .await;
        reached.map_or(FeedHealth::Lost, |progress| progress.1)
    }

    fn is_level(&self) -> bool {
        self.0.probe.as_ref().is_some_and(|probe| {
            let (probe, position) = &mut *probe.lock();
            probe.is_at(position)
        })
    }

    /// Waits until no node can answer without knowing what this one knew at that tick.
    pub async fn until_known_to_all(&self, tick: Tick) {
        let _ = self.0.known_to_all.subscribe().wait_for(|known| *known >= tick).await;
    }

    /// Waits until no node can answer without knowing all that has been committed. An edit that finds its change made
    /// already commits nothing, and must still not be acknowledged before that.
    pub async fn settle(&self) {
        if self.0.probe.is_none() && self.sync().await == FeedHealth::Healthy {
            self.until_known_to_all(self.now()).await;
        }
    }

    /// Gives up the lease for good, so that no edit waits for a node that has stopped.
    pub async fn close(&self) {
        if let Some(holder) = self.0.lease.close() {
            self.0.store.release_lease(holder).await;
        }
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
