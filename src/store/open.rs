//! Opening a store: the data directory, the key, the connections and the migrations.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    path::Path,
    sync::Arc,
    time::Duration,
};

use sqlx::{
    ConnectOptions,
    migrate::Migrator,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions},
};

use super::{
    Store,
    error::OpenError,
    keys::{Keys, Secret, random_text},
    limits::{CONNECTIONS, MIN_KEY_CHARS, READ_WAIT, WRITE_WAIT},
    pool::Pool,
    postgres,
    sql::sql,
};

static SQLITE_MIGRATIONS: Migrator = sqlx::migrate!("migrations/sqlite");
const KEY_FILE: &str = "secret.key";
const SQLITE_FILE: &str = "lectern.db";

/// Returns the number of the newest migration, which both engines share.
pub(super) fn schema() -> i64 {
    SQLITE_MIGRATIONS
        .iter()
        .map(|migration| migration.version)
        .max()
        .unwrap_or(0)
}

/// Returns the given key, or else the one in the data directory. It never creates a key.
pub(super) fn existing_key(data_dir: &Path, key: Option<Secret>) -> Option<Secret> {
    let path = data_dir.join(KEY_FILE);
    key.or_else(|| if path.exists() { key_from_file(&path).ok() } else { None })
}

impl Store {
    /// Returns whether the directory holds a SQLite store.
    pub fn is_in(data_dir: &Path) -> bool {
        data_dir.join(SQLITE_FILE).exists()
    }

    pub async fn open(data_dir: &Path, database_url: Option<&Secret>, key: Option<Secret>) -> Result<Self, OpenError> {
        let store = Self::open_unchecked(data_dir, database_url, key, schema()).await?;
        store.check_key().await?;
        Ok(store)
    }

    /// Opens the store without checking that the secret key is its own. `schema` is the newest migration to apply.
    pub(super) async fn open_unchecked(
        data_dir: &Path,
        database_url: Option<&Secret>,
        key: Option<Secret>,
        schema: i64,
    ) -> Result<Self, OpenError> {
        let in_directory = |error| OpenError::Directory(data_dir.display().to_string(), error);
        // A node with a Postgres store and a given key needs no directory, and may have a read-only disk.
        let needs_directory = database_url.is_none() || key.is_none();
        let _lock = needs_directory
            .then(|| lock(data_dir))
            .transpose()
            .map_err(in_directory)?;
        let key = key
            .map_or_else(|| key_from_file(&data_dir.join(KEY_FILE)), Ok)
            .map_err(in_directory)?;
        if key.expose().chars().count() < MIN_KEY_CHARS {
            return Err(OpenError::ShortKey);
        }
        let pool = match database_url {
            Some(url) => postgres::open(url.expose(), schema).await?,
            None => {
                // Create the file as private, since the directory may be the operator's own and open to others. SQLite
                // gives its further files the same permissions.
                let path = data_dir.join(SQLITE_FILE);
                if !path.exists() {
                    create_private(&path).map_err(in_directory)?;
                }
                open_sqlite(&path, schema).await?
            }
        };
        let locks = moka::sync::Cache::builder()
            .time_to_idle(Duration::from_secs(600))
            .build();
        Ok(Self {
            limiter: super::limiter::ConnectionLimiter::of(&pool),
            pool,
            locks,
            keys: Arc::new(Keys::new(&key)),
            committed: Arc::default(),
            process_id: rand::random_range(1..i64::MAX),
            own_edits: Arc::default(),
        })
    }

    async fn check_key(&self) -> Result<(), OpenError> {
        let expected = self.keys.check();
        let read = || sql("SELECT key_check FROM installation");
        let mut stored = read().texts(&mut self.db()).await?;
        if stored.is_empty() {
            let insert = sql("INSERT INTO installation VALUES (1, $1) ON CONFLICT DO NOTHING").bind(expected.as_str());
            insert.execute(&mut self.db()).await?;
            stored = read().texts(&mut self.db()).await?;
        }
        if stored == [expected] {
            Ok(())
        } else {
            Err(OpenError::WrongKey)
        }
    }

    /// Closes all connections, so that SQLite folds its log into the database file and Postgres sees a clean
    /// disconnect.
    pub async fn close(&self) {
        match &self.pool {
            Pool::Sqlite { readers, writer } => {
                readers.close().await;
                writer.close().await;
            }
            Pool::Postgres { pool, .. } => pool.close().await,
        }
    }
}

/// Creates and locks the data directory, so that two processes that start together do not both make the key or both
/// migrate SQLite.
fn lock(data_dir: &Path) -> io::Result<File> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(data_dir)?;
    let file = File::create(data_dir.join("open.lock"))?;
    file.lock()?;
    Ok(file)
}

fn create_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}

fn key_from_file(path: &Path) -> io::Result<Secret> {
    if !path.try_exists()? {
        let mut file = create_private(path)?;
        writeln!(file, "{}", random_text())?;
        file.sync_all()?;
    }
    Ok(fs::read_to_string(path)?.trim().to_owned().into())
}

async fn open_sqlite(path: &Path, schema: i64) -> Result<Pool, OpenError> {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .busy_timeout(WRITE_WAIT)
        .disable_statement_logging();
    let for_writing = options
        .clone()
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal);
    let pool = |size, wait| {
        SqlitePoolOptions::new()
            .max_connections(size)
            .acquire_timeout(wait)
            .test_before_acquire(false)
    };
    let writer = pool(1, WRITE_WAIT).connect_with(for_writing).await?;
    SQLITE_MIGRATIONS.run_to(schema, &writer).await?;
    Ok(Pool::Sqlite {
        readers: pool(CONNECTIONS, READ_WAIT).connect_lazy_with(options),
        writer,
    })
}
