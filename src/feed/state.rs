//! What the feed's reader shares with the requests that wait for it.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::atomic::AtomicU64,
};

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};

use super::lease::Lease;
use crate::{
    model::{WorkspaceId, workspace::change::Change},
    store::{CounterProbe, FeedPosition, Store},
};

/// How far this node has read. Unlike the store's numbers it never goes back, even across a restore.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(pub(super) u64);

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
pub(super) struct Marks {
    pub now: Tick,
    pub reset_at: Tick,
    pub changed_at: HashMap<(WorkspaceId, CacheSubject), Tick>,
}

pub(super) struct Shared {
    pub store: Store,
    pub reads_started: AtomicU64,
    pub wanted: Notify,
    /// The number of the last read that ended, and the node's health after it.
    pub progress: watch::Sender<(u64, FeedHealth)>,
    pub marks: RwLock<Marks>,
    /// On SQLite, this has the probe and the position that the marks are at.
    pub probe: Option<Mutex<(CounterProbe, FeedPosition)>>,
    pub lease: Lease,
    /// Up to this tick, no node can answer without knowing the changes.
    pub known_to_all: watch::Sender<Tick>,
}
