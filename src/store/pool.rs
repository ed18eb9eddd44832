//! The store's pools of connections, on either engine.

use sqlx::{PgPool, SqlitePool};

#[derive(Clone)]
pub enum Pool {
    /// SQLite has one writer at a time. Queueing for one connection is fair, and leaves the others to readers.
    Sqlite { readers: SqlitePool, writer: SqlitePool },
    Postgres {
        pool: PgPool,
        /// Something like PgBouncer may give each transaction another server connection.
        behind_pooler: bool,
    },
}
