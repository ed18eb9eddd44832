//! A node's budgets for what is in flight: bodies on their way in, the work on them, and answers on their way out.

mod answers;
mod bodies;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use bytes::Bytes;

pub use self::{
    answers::Room,
    bodies::{Unreceived, declared_length, discard},
};
use crate::model::fair::{Busy, Party, Permit, Shares, Sizes};

const MIB: usize = 1 << 20;
/// Large bodies wait on the disk, so a slow sender costs no memory.
const ON_DISK: Sizes = Sizes { total: 2048 * MIB, share: 320 * MIB, reserve: 512 * MIB, modest: 32 * MIB, queue: 0 };
/// One party's share and the strangers' together leave room for the largest work of another.
const IN_WORK: Sizes =
    Sizes { total: 640 * MIB, share: 320 * MIB, reserve: 64 * MIB, modest: 16 * MIB, queue: 1024 * MIB };
const LEAVING: Sizes =
    Sizes { total: 320 * MIB, share: 96 * MIB, reserve: 128 * MIB, modest: 32 * MIB, queue: 256 * MIB };
/// Requests to the admin UI and the API. Each may load a whole item.
const MANAGING: Sizes = Sizes { queue: 200, ..Sizes::places(48, 8, 16) };
const STRANGERS_SHARE: usize = 32 * MIB;
/// A body is copied and parsed, so the work on it is counted as this many times its size.
const WORK_FACTOR: usize = 4;
/// This leaves a party room for small requests beside its largest.
const LARGEST_WORK: usize = 256 * MIB;
const WAIT_FOR_WORK: Duration = Duration::from_secs(120);

pub struct Traffic {
    on_disk: Shares,
    in_work: Shares,
    leaving: Shares,
    managing: Shares,
    /// Requests that are under way, streams included. Each has a connection.
    requests: Shares,
    directory: PathBuf,
}

impl Traffic {
    pub fn new(data_dir: &Path, most_connections: usize) -> Self {
        let eighth = most_connections.div_ceil(8);
        let requests = Shares::new(Sizes { modest: eighth / 4, ..Sizes::places(7 * eighth, 4 * eighth, eighth) });
        let [on_disk, in_work, leaving, managing] = [ON_DISK, IN_WORK, LEAVING, MANAGING].map(Shares::new);
        Self { on_disk, in_work, leaving, managing, requests, directory: data_dir.to_owned() }
    }

    /// Memory for working on so many bytes.
    pub async fn room_to_work_on(&self, party: Party, bytes: usize) -> Result<Permit, Busy> {
        let amount = bytes.saturating_mul(WORK_FACTOR).min(LARGEST_WORK);
        of_party(&self.in_work, party).take_within(party, amount, WAIT_FOR_WORK).await
    }

    pub async fn turn_to_manage(&self, party: Party) -> Result<Permit, Busy> {
        self.managing.take_within(party, 1, WAIT_FOR_WORK).await
    }

    /// A place for one request, which holds no bytes yet.
    pub fn room(&self, party: Party) -> Result<Room, Busy> {
        Ok(Room::new(of_party(&self.leaving, party), party, self.requests.try_take(party, 1)?))
    }
}

fn of_party(shares: &Shares, party: Party) -> Shares {
    if party == Party::Strangers { shares.with_share(STRANGERS_SHARE) } else { shares.clone() }
}

/// The same bytes, which keep a permit or a room until the last part of them is dropped.
pub fn counted(bytes: impl AsRef<[u8]> + Send + 'static, guard: impl Send + 'static) -> Bytes {
    struct Counted<T, G> {
        bytes: T,
        _guard: G,
    }
    impl<T: AsRef<[u8]>, G> AsRef<[u8]> for Counted<T, G> {
        fn as_ref(&self) -> &[u8] {
            self.bytes.as_ref()
        }
    }
    Bytes::from_owner(Counted { bytes, _guard: guard })
}
