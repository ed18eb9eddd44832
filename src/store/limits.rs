//! The store's fixed limits: its connections, how long a query waits, and how long files are staged.

use std::time::Duration;

pub(super) const CONNECTIONS: u32 = 8;

/// The wait for SQLite's write lock is long, because an import of many items holds that lock for a while.
pub(super) const WRITE_WAIT: Duration = Duration::from_secs(60);

pub(super) const READ_WAIT: Duration = Duration::from_secs(5);

/// A file that no source uses is kept for this many hours after it was added.
pub const FILE_HOURS: i64 = 2;

pub(super) const MIN_KEY_CHARS: usize = 32;
