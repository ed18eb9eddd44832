//! Reading the change feed, on a connection outside the pool so that a full pool cannot stall it.

use std::time::Duration;

use sqlx::{
    AssertSqlSafe, ConnectOptions, FromRow, PgConnection, SqliteConnection,
    postgres::{PgListener, PgPoolOptions, PgRow},
};

use super::{Store, error::Result, pool::Pool};
use crate::model::{WorkspaceId, workspace::change::Change};

pub(super) const POSITION: &str = "SELECT epoch, number FROM change_counter";

/// How far the feed has got. Numbers can be compared only within one epoch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FeedPosition {
    pub epoch: String,
    pub number: i64,
}

#[derive(Debug)]
pub struct ChangeRow {
    pub workspace: WorkspaceId,
    pub change: Change,
}

pub enum FeedConnection {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

/// Runs SQL by Postgres's simple query protocol, which takes one round trip and is safe behind a connection pooler.
pub(super) async fn simple_query<T: for<'r> FromRow<'r, PgRow>>(
    connection: &mut PgConnection,
    sql: String,
) -> sqlx::Result<Vec<T>> {
    sqlx::raw_sql(AssertSqlSafe(sql))
        .fetch_all(connection)
        .await?
        .iter()
        .map(T::from_row)
        .collect()
}

impl FeedConnection {
    pub async fn position(&mut self) -> Result<FeedPosition> {
        let (epoch, number) = match self {
            Self::Sqlite(connection) => sqlx::query_as(POSITION).fetch_one(connection).await?,
            Self::Postgres(connection) => simple_query(connection, POSITION.to_owned())
                .await?
                .pop()
                .ok_or(sqlx::Error::RowNotFound)?,
        };
        Ok(FeedPosition { epoch, number })
    }

    /// Returns the changes in a range of numbers. An unreadable row is left out, which the caller then sees as a gap.
    pub async fn changes(&mut self, after: i64, through: i64) -> Result<Vec<ChangeRow>> {
        // A simple query cannot bind values. Formatting these in is safe, as both are integers from the counter.
        let sql = format!(
            "SELECT workspace_id, change FROM changes WHERE number > {after} AND number <= {through} ORDER BY number"
        );
        let rows: Vec<(i64, String)> = match self {
            Self::Sqlite(connection) => {
                sqlx::query_as(AssertSqlSafe(sql))
                    .persistent(false)
                    .fetch_all(connection)
                    .await?
            }
            Self::Postgres(connection) => simple_query(connection, sql).await?,
        };
        let read = |(workspace, json): (i64, String)| {
            Some(ChangeRow {
                workspace: WorkspaceId(workspace),
                change: serde_json::from_str(&json).ok()?,
            })
        };
        Ok(rows.into_iter().filter_map(read).collect())
    }
}

impl Store {
    pub async fn feed_connection(&self) -> Result<FeedConnection> {
        Ok(match &self.pool {
            Pool::Sqlite { readers, .. } => FeedConnection::Sqlite(readers.connect_options().connect().await?),
            Pool::Postgres { pool, .. } => FeedConnection::Postgres(pool.connect_options().connect().await?),
        })
    }

    /// Completes when there may be a change to read. It is only a hint: the feed also reads on a timer.
    pub async fn commit_hint(&self) {
        self.committed.notified().await;
    }

    /// Turns other nodes' `NOTIFY` into hints, for as long as it is polled.
    pub async fn relay_commit_hints(&self) {
        // A pooler would leave the LISTEN on a server connection that others use.
        let Pool::Postgres {
            pool,
            behind_pooler: false,
        } = &self.pool
        else {
            return;
        };
        let dedicated = PgPoolOptions::new()
            .max_connections(1)
            .connect_lazy_with((*pool.connect_options()).clone());
        loop {
            if let Ok(mut listener) = PgListener::connect_with(&dedicated).await
                && listener.listen("lectern_changes").await.is_ok()
            {
                while listener.recv().await.is_ok() {
                    self.committed.notify_one();
                }
            }
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
    }
}
