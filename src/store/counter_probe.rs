//! Tells a request on a SQLite store whether anything has changed, without leaving its thread.
//!
//! That never waits for a writer. sqlx would hand it to another thread, which costs more than the rest of a request.

use std::{fs::File, time::Duration};

use rusqlite::{Connection, OpenFlags};

use super::{
    Store,
    feed::{FeedPosition, POSITION},
    pool::Pool,
};

/// The start of SQLite's `-shm` file. A commit becomes visible by rewriting it, and it holds a count of the commits.
type LogHeader = [u8; 48];

/// Reads the store's counter, but only if something has been committed since it last did.
pub struct CounterProbe {
    connection: Connection,
    /// This is never closed, since closing any handle of a file drops all the locks that the process has on it.
    log_index: Option<&'static File>,
    /// The counter, and the header from before it was read.
    last: Option<(FeedPosition, Option<LogHeader>)>,
}

/// Only Linux promises that a read shows at once what SQLite has written through its memory map.
#[cfg(target_os = "linux")]
fn header_of(log_index: &File) -> Option<LogHeader> {
    let mut header = [0; size_of::<LogHeader>()];
    std::os::unix::fs::FileExt::read_exact_at(log_index, &mut header, 0).ok()?;
    Some(header)
}

#[cfg(not(target_os = "linux"))]
fn header_of(_: &File) -> Option<LogHeader> {
    None
}

fn position_in(connection: &Connection) -> rusqlite::Result<FeedPosition> {
    connection.prepare_cached(POSITION)?.query_row([], |row| {
        Ok(FeedPosition {
            epoch: row.get(0)?,
            number: row.get(1)?,
        })
    })
}

impl CounterProbe {
    fn open(path: &std::path::Path) -> rusqlite::Result<Self> {
        let connection =
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.busy_timeout(Duration::ZERO)?;
        // Once a connection has read, no process removes or replaces the file for as long as it is open.
        let in_use = connection.path().filter(|_| position_in(&connection).is_ok());
        let log_index = in_use.and_then(|path| File::open(format!("{path}-shm")).ok());
        Ok(Self {
            log_index: log_index.map(|file| &*Box::leak(Box::new(file))),
            connection,
            last: None,
        })
    }

    /// It also returns `false` if the counter cannot be read at once.
    pub fn is_at(&mut self, position: &FeedPosition) -> bool {
        let header = self.log_index.and_then(header_of);
        if header.is_none() || self.last.as_ref().is_none_or(|(_, before)| *before != header) {
            self.last = position_in(&self.connection).ok().map(|stored| (stored, header));
        }
        self.last.as_ref().is_some_and(|(stored, _)| stored == position)
    }
}

impl Store {
    /// Returns `None` on Postgres.
    pub fn counter_probe(&self) -> Option<CounterProbe> {
        match &self.pool {
            Pool::Sqlite { readers, .. } => CounterProbe::open(readers.connect_options().get_filename()).ok(),
            Pool::Postgres { .. } => None,
        }
    }
}
