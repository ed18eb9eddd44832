//! Why a backup or a restore failed.

use crate::store::limits::MIN_KEY_CHARS;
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
    #[error(
        "this needs the key that was printed when the backup was made: set LECTERN_BACKUP_KEY to it, or add \
             --without-secrets to restore with no passwords and no addresses of databases"
    )]
    WrongBackupKey,
    #[error("LECTERN_BACKUP_KEY must have {MIN_KEY_CHARS} characters or more")]
    ShortBackupKey,
    #[error("the name {0} is or was in use here, or is no name of a workspace; choose another with --workspace")]
    NameTaken(String),
    #[error(transparent)]
    File(#[from] std::io::Error),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Store(#[from] StoreError),
}
