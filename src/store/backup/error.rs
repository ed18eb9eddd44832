//! Why a backup or a restore failed.

use crate::{
    model::VERSION,
    store::error::{OpenError, StoreError},
};

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("this is not a Lectern backup, or its start is damaged")]
    NotOne,
    #[error("the backup is cut short or damaged")]
    Damaged,
    #[error("the backup is from Lectern {0}, which is newer than this one ({VERSION})")]
    Newer(String),
    #[error(
        "a restore needs the secret key that the backup was made with: set LECTERN_SECRET_KEY to it, \
         or copy its secret.key into the data directory, in place of any other there"
    )]
    WrongKey,
    #[error("the store is not empty; restore into a new data directory or a new database")]
    NotEmpty,
    #[error(transparent)]
    File(#[from] std::io::Error),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Store(#[from] StoreError),
}
