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
const IN_WORK: Sizes =
    Sizes { total: 576 * MIB, share: 320 * MIB, reserve: 64 * MIB, modest: 16 * MIB, queue: 1024 * MIB };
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
    directory: PathBuf,
}

impl Traffic {
    pub fn new(data_dir: &Path) -> Self {
        let [on_disk, in_work, leaving, managing] = [ON_DISK, IN_WORK, LEAVING, MANAGING].map(Shares::new);
        Self { on_disk, in_work, leaving, managing, directory: data_dir.to_owned() }
    }

    /// Memory for working on so many bytes.
    pub async fn room_to_work_on(&self, party: Party, bytes: usize) -> Result<Permit, Busy> {
        let amount = bytes.saturating_mul(WORK_FACTOR).min(LARGEST_WORK);
        of_party(&self.in_work, party).take_within(party, amount, WAIT_FOR_WORK).await
    }

    pub async fn turn_to_manage(&self, party: Party) -> Result<Permit, Busy> {
        self.managing.take_within(party, 1, WAIT_FOR_WORK).await
    }

    /// For one request. It holds nothing yet.
    pub fn room(&self, party: Party) -> Room {
        Room::new(of_party(&self.leaving, party), party)
    }
}

fn of_party(shares: &Shares, party: Party) -> Shares {
    if party == Party::Strangers { shares.with_share(STRANGERS_SHARE) } else { shares.clone() }
}

/// The same bytes, which keep a permit until the last part of them is dropped.
pub fn counted(bytes: impl AsRef<[u8]> + Send + 'static, permit: Permit) -> Bytes {
    struct Counted<T> {
        bytes: T,
        _permit: Permit,
    }
    impl<T: AsRef<[u8]>> AsRef<[u8]> for Counted<T> {
        fn as_ref(&self) -> &[u8] {
            self.bytes.as_ref()
        }
    }
    Bytes::from_owner(Counted { bytes, _permit: permit })
}
