//! Permits that share the store's connections fairly among workspaces.

use std::time::Duration;

use super::{
    error::{Result, StoreError},
    limits::WRITE_WAIT,
    pool::Pool,
};
use crate::model::{
    WorkspaceId,
    fair::{Party, Permit, Shares, Sizes},
};

/// This many connections are kept from workspaces, so that sign-ins and look-ups of tokens always find one.
const RESERVED_CONNECTIONS: usize = 2;
const READ_WAIT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct ConnectionLimiter {
    connections: Shares,
    /// The permit for SQLite's one writing connection, which is outside its pool of readers.
    writer: Option<Shares>,
    /// Writes of many items need one of these permits too, so that they leave connections to short writes.
    long_writes: Shares,
}

impl ConnectionLimiter {
    pub fn of(pool: &Pool) -> Self {
        let (size, writer) = match pool {
            Pool::Sqlite { readers, .. } => (readers.options().get_max_connections(), Some(Sizes::places(1, 1, 0))),
            Pool::Postgres { pool, .. } => (pool.options().get_max_connections(), None),
        };
        // An edit or a snapshot may need a second connection while it holds its own.
        let total = (size as usize).saturating_sub(RESERVED_CONNECTIONS).max(2);
        Self {
            connections: Shares::new(Sizes::places(total, (total / 2).max(2), total / 3)),
            long_writes: Shares::new(Sizes::places(if writer.is_some() { 1 } else { 2 }, 1, 0)),
            writer: writer.map(Shares::new),
        }
    }

    pub async fn wait(&self, workspace: WorkspaceId, writes: bool) -> Result<Permit> {
        let (shares, timeout) = match &self.writer {
            Some(writer) if writes => (writer, WRITE_WAIT),
            _ => (&self.connections, READ_WAIT),
        };
        shares
            .take_within(Party::Workspace(workspace), 1, timeout)
            .await
            .map_err(|_| StoreError::no_answer())
    }

    pub async fn wait_for_long_write(&self, workspace: WorkspaceId) -> Option<Permit> {
        self.long_writes.take(Party::Workspace(workspace), 1).await.ok()
    }

    /// Returns how long to wait for SQLite's writer, which is not at all if this process is using it. Another process
    /// can hold it too, which only waiting reveals.
    pub fn patience_for_writer(&self) -> Option<Duration> {
        self.writer.as_ref().map(|writer| {
            if writer.used() > 0 {
                Duration::ZERO
            } else {
                Duration::from_millis(250)
            }
        })
    }
}
