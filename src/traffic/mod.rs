//! A node's budgets for what is in flight: request bodies, the work on them, and responses on their way out.

mod bodies;
mod responses;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

pub use self::{
    bodies::{BodyError, declared_length, discard},
    responses::{RequestPermits, counted},
};
use crate::model::fair::{Busy, Party, Permit, Shares, Sizes};

const MIB: usize = 1 << 20;
/// The disk space for large bodies. They wait on disk, so that a slow sender costs no memory.
const ON_DISK: Sizes = Sizes {
    total: 2048 * MIB,
    share: 320 * MIB,
    reserve: 512 * MIB,
    modest: 32 * MIB,
    queue: 0,
};
/// The memory for working on bodies. One party's share and that of all who are not signed in together leave room for
/// the largest work of another.
const IN_WORK: Sizes = Sizes {
    total: 640 * MIB,
    share: 320 * MIB,
    reserve: 64 * MIB,
    modest: 16 * MIB,
    queue: 1024 * MIB,
};
/// The memory for responses that clients have not taken yet.
const LEAVING: Sizes = Sizes {
    total: 320 * MIB,
    share: 96 * MIB,
    reserve: 128 * MIB,
    modest: 32 * MIB,
    queue: 256 * MIB,
};
/// The number of concurrent requests to the admin UI and the API. Each may load a whole item.
const MANAGING: Sizes = Sizes {
    queue: 200,
    ..Sizes::places(48, 8, 16)
};
const STRANGERS_SHARE: usize = 32 * MIB;
/// A body is copied and parsed, so the work on it is counted as this many times its size.
const WORK_FACTOR: usize = 4;
/// The work on one body counts as no more than this, which leaves its party room for small requests beside it.
const MAX_WORK_BYTES: usize = 256 * MIB;
const WAIT_FOR_WORK: Duration = Duration::from_secs(120);

pub struct Traffic {
    on_disk: Shares,
    in_work: Shares,
    leaving: Shares,
    managing: Shares,
    /// The permits for requests that are under way, streams included. Each request has a connection.
    requests: Shares,
    directory: PathBuf,
}

impl Traffic {
    pub fn new(data_dir: &Path, max_connections: usize) -> Self {
        let eighth = max_connections.div_ceil(8);
        let requests = Shares::new(Sizes {
            modest: eighth / 4,
            ..Sizes::places(7 * eighth, 4 * eighth, eighth)
        });
        let [on_disk, in_work, leaving, managing] = [ON_DISK, IN_WORK, LEAVING, MANAGING].map(Shares::new);
        Self {
            on_disk,
            in_work,
            leaving,
            managing,
            requests,
            directory: data_dir.to_owned(),
        }
    }

    /// Waits for a permit for the memory that working on so many bytes takes.
    pub async fn permit_to_work_on(&self, party: Party, bytes: usize) -> Result<Permit, Busy> {
        let amount = bytes.saturating_mul(WORK_FACTOR).min(MAX_WORK_BYTES);
        of_party(&self.in_work, party)
            .take_within(party, amount, WAIT_FOR_WORK)
            .await
    }

    /// Waits for the further memory that a body needs whose archives unpack to more than its own size, if they do.
    pub async fn permit_to_unpack(&self, party: Party, packed: usize, unpacked: usize) -> Result<Option<Permit>, Busy> {
        // With the body's own permit this stays within the largest work, so it never waits for that one.
        match unpacked.min(MAX_WORK_BYTES / WORK_FACTOR).saturating_sub(packed) {
            0 => Ok(None),
            more => self.permit_to_work_on(party, more).await.map(Some),
        }
    }

    /// Waits for a permit to serve one request to the admin UI or the API.
    pub async fn permit_to_manage(&self, party: Party) -> Result<Permit, Busy> {
        self.managing.take_within(party, 1, WAIT_FOR_WORK).await
    }

    /// Admits one request without waiting. The result holds no permits for bytes yet.
    pub fn permits(&self, party: Party) -> Result<RequestPermits, Busy> {
        Ok(RequestPermits::new(
            of_party(&self.leaving, party),
            party,
            self.requests.try_take(party, 1)?,
        ))
    }
}

fn of_party(shares: &Shares, party: Party) -> Shares {
    if party == Party::Strangers {
        shares.with_share(STRANGERS_SHARE)
    } else {
        shares.clone()
    }
}
