//! Filling an empty store from a backup.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{
    TABLES, count,
    error::BackupError,
    file::{FORMAT, Header, Line, Reader},
};
use crate::{
    model::timestamp::Timestamp,
    store::{
        self, Store,
        keys::{Keys, Secret, random_text},
        open,
        sql::{Db, sql},
        workspaces::audit::{self, Action},
    },
};

/// These tables hold everything that lets its holder in without a password.
const CREDENTIAL_TABLES: [&str; 8] = [
    "tokens",
    "consents",
    "web_sessions",
    "mcp_sessions",
    "invitations",
    "reset_links",
    "setup_links",
    "known_browsers",
];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Credentials {
    /// They work again, even those that were revoked after the backup
    Keep,
    /// People sign in and connect their apps again, and owners make new tokens
    Revoke,
}

/// A backup file that has been read to its end and found complete.
pub struct Backup {
    pub(super) path: PathBuf,
    pub(super) header: Header,
}

impl Backup {
    /// Returns whether the file starts with a backup's header.
    pub fn is_one(path: &Path) -> bool {
        Reader::open(path).is_ok()
    }

    pub fn verify(path: &Path) -> Result<Self, BackupError> {
        let (mut reader, header) = Reader::open(path)?;
        if header.lectern_backup > FORMAT || header.schema > open::schema() {
            return Err(BackupError::Newer(header.version));
        }
        while reader.next()?.is_some() {}
        Ok(Self {
            path: path.to_owned(),
            header,
        })
    }

    pub fn made_at(&self) -> Timestamp {
        Timestamp(self.header.made_at)
    }

    /// Returns the name of the one workspace that the backup holds, or `None` if it holds an installation.
    pub fn workspace(&self) -> Option<&str> {
        self.header.workspace.as_ref().map(|moved| moved.name.as_str())
    }

    /// Restores the backup into an empty store, in one transaction. Returns the number of workspaces.
    pub async fn restore(
        self,
        data_dir: &Path,
        database_url: Option<&Secret>,
        key: Option<Secret>,
        credentials: Credentials,
    ) -> Result<i64, BackupError> {
        let key = open::existing_key(data_dir, key).filter(|key| Keys::new(key).check() == self.header.key_check);
        let key = key.ok_or(BackupError::WrongKey)?;
        let scratch = (self.header.schema < open::schema()).then(TempDir::new).transpose()?;
        let current = match &scratch {
            Some(scratch) => self.migrated(scratch.path(), &key).await?,
            None => self,
        };
        // The store's key is not checked: an empty store may have been opened with another key, which it does not need.
        let store = Store::open_unchecked(data_dir, database_url, Some(key), open::schema()).await?;
        let restored = current.fill(&store, credentials).await;
        store.close().await;
        restored
    }

    /// Returns a copy of this backup at the current schema. Migrations change rows too, and the target store may have
    /// run them already, so the rows are migrated in a scratch store.
    pub(super) async fn migrated(&self, scratch: &Path, key: &Secret) -> Result<Self, BackupError> {
        let open_at = |schema| Store::open_unchecked(scratch, None, Some(key.clone()), schema);
        let old = open_at(self.header.schema).await?;
        let mut db = old.pool.begin_write().await?;
        self.load(&mut db).await?;
        db.commit().await?;
        old.close().await;

        let (new, (file, path)) = (
            open_at(open::schema()).await?,
            tempfile::NamedTempFile::new_in(scratch)?.into_parts(),
        );
        new.back_up(&file).await?;
        new.close().await;
        Self::verify(&path.keep().map_err(|failure| failure.error)?)
    }

    async fn load(&self, db: &mut Db) -> Result<(), BackupError> {
        let (mut reader, mut table) = (Reader::open(&self.path)?.0, "");
        while let Some(line) = reader.next()? {
            match line {
                Line::Table { name, last_id } => {
                    table = TABLES
                        .into_iter()
                        .find(|(known, _)| *known == name)
                        .ok_or(BackupError::Damaged)?
                        .0;
                    if let Some(id) = last_id {
                        set_last_id(db, table, id).await?;
                    }
                }
                Line::Row(row) => drop(row.insert_into(table).execute(db).await?),
                Line::End => {}
            }
        }
        Ok(())
    }

    async fn fill(&self, store: &Store, credentials: Credentials) -> Result<i64, BackupError> {
        let mut db = store.pool.begin_write().await?;
        let own_key =
            sql("INSERT INTO installation VALUES (1, $1) ON CONFLICT (only_row) DO UPDATE SET key_check = $1");
        own_key.bind(self.header.key_check.as_str()).execute(&mut db).await?;
        for table in ["workspace_names", "users", "tokens"] {
            if count(&mut db, table).await? > 0 {
                return Err(BackupError::NotEmpty);
            }
        }
        for (table, _) in TABLES.into_iter().rev() {
            sql("DELETE FROM ").push_name(table).execute(&mut db).await?;
        }
        self.load(&mut db).await?;
        if credentials == Credentials::Revoke {
            for table in CREDENTIAL_TABLES {
                sql("DELETE FROM ").push_name(table).execute(&mut db).await?;
            }
            let subject = "every token, app, session and link, in a restore";
            audit::record(&mut db, None, "command line", Action::Revoked, subject).await?;
        }

        // A new epoch makes running nodes drop all their caches.
        sql("UPDATE change_counter SET epoch = $1")
            .bind(random_text())
            .execute(&mut db)
            .await?;
        let workspaces = count(&mut db, "workspaces").await?;
        db.commit().await?;
        Ok(workspaces)
    }
}

pub(super) async fn set_last_id(db: &mut Db, table: &str, id: i64) -> store::error::Result<()> {
    if db.is_postgres() {
        return sql("SELECT setval(pg_get_serial_sequence($1, 'id'), $2)")
            .bind(table)
            .bind(id)
            .integer(db)
            .await
            .map(drop);
    }
    sql("DELETE FROM sqlite_sequence WHERE name = $1")
        .bind(table)
        .execute(db)
        .await?;
    sql("INSERT INTO sqlite_sequence VALUES ($1, $2)")
        .bind(table)
        .bind(id)
        .execute(db)
        .await
        .map(drop)
}
