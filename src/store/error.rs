//! Why a query on the store failed.

use std::io;

use sqlx::migrate::MigrateError;

use super::limits::MIN_KEY_CHARS;
use crate::model::VERSION;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("the store holds something that this version cannot read: {0}")]
    Unreadable(String),
    #[error("the workspace no longer exists")]
    WorkspaceGone,
    #[error("{0}")]
    OverQuota(String),
    #[error("a background task failed: {0}")]
    Task(#[from] tokio::task::JoinError),
}

impl StoreError {
    pub fn no_answer() -> Self {
        sqlx::Error::PoolTimedOut.into()
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot use the data directory {0}: {1}")]
    Directory(String, io::Error),
    #[error("--database-url cannot be used: {0}")]
    Address(String),
    #[error("cannot open the store: {0}")]
    Unreachable(String),
    #[error(
        "the secret key must have {MIN_KEY_CHARS} characters or more (LECTERN_SECRET_KEY, or secret.key in the data directory)"
    )]
    ShortKey,
    #[error(
        "this store was made with another secret key: set LECTERN_SECRET_KEY to that key, \
         or copy its secret.key into the data directory"
    )]
    WrongKey,
    #[error("cannot open the store: {0}")]
    Connect(#[from] sqlx::Error),
    #[error("cannot migrate the store: {0}")]
    Migrate(MigrateError),
    #[error(
        "this store is newer than this Lectern ({VERSION}): it has schema {0}; use the version that last opened it"
    )]
    Newer(i64),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<MigrateError> for OpenError {
    fn from(error: MigrateError) -> Self {
        if let MigrateError::VersionMissing(schema) = error {
            Self::Newer(schema)
        } else {
            Self::Migrate(error)
        }
    }
}
