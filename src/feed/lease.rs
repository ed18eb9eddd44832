//! This node's lease, under which it answers without asking the store. `store::leases` has the other side.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Instant, SystemTime},
};

use parking_lot::RwLock;

use crate::store::leases::{LEASE, new_holder};

/// A moment on two clocks. The monotonic one may stand still while the machine sleeps, and the other can be set back.
#[derive(Clone, Copy)]
pub(super) struct Moment(Instant, SystemTime);

#[derive(Default)]
pub(super) struct Lease {
    state: RwLock<State>,
    /// Each request sets this, and the reader clears it.
    is_wanted: AtomicBool,
}

#[derive(Default)]
struct State {
    /// The key of this node's row. None is used again, since its deletion may arrive late.
    holder: Option<i64>,
    start: Option<Moment>,
    /// The node has read this many of the process's own edits, which do not wait for it.
    own_edits: u64,
    is_closed: bool,
}

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }
}

impl Lease {
    pub fn holds(&self, own_edits: u64) -> bool {
        if !self.is_wanted.load(Relaxed) {
            self.is_wanted.store(true, Relaxed);
        }
        let is_recent = |Moment(steady, wall)| steady.elapsed() < LEASE && wall.elapsed().is_ok_and(|age| age < LEASE);
        let state = self.state.read();
        state.own_edits == own_edits && state.start.is_some_and(is_recent)
    }

    /// Returns whether a request has asked since the last call.
    pub fn was_wanted(&self) -> bool {
        self.is_wanted.swap(false, Relaxed)
    }

    /// Returns the key of the row to keep, or `None` once the node is stopping.
    pub fn holder(&self) -> Option<i64> {
        let mut state = self.state.write();
        (!state.is_closed).then(|| *state.holder.get_or_insert_with(new_holder))
    }

    pub fn note_read(&self, own_edits: u64) {
        self.state.write().own_edits = own_edits;
    }

    pub fn renew(&self, holder: i64, start: Moment) {
        let mut state = self.state.write();
        if state.holder == Some(holder) {
            state.start = Some(start);
        }
    }

    /// Ends the lease and keeps its row.
    pub fn suspend(&self) {
        self.state.write().start = None;
    }

    /// Ends the lease, and returns the key of the row that can now be removed.
    pub fn end(&self) -> Option<i64> {
        let mut state = self.state.write();
        state.start = None;
        state.holder.take()
    }

    pub fn close(&self) -> Option<i64> {
        self.state.write().is_closed = true;
        self.end()
    }
}
