//! A connection on which a tenant's SQL can do nothing but query its own database, within limits.

use std::{
    sync::{
        Arc,
        atomic::{
            AtomicBool,
            Ordering::{Relaxed, SeqCst},
        },
    },
    time::{Duration, Instant, SystemTime},
};

use parking_lot::Mutex;
use rusqlite::{
    CachedStatement, Connection, ErrorCode, OpenFlags, Statement,
    config::DbConfig,
    hooks::{AuthAction, AuthContext, Authorization},
    limits::Limit,
};

use super::{functions, lock_wait, memory::Ceiling};
use crate::{
    model::limits::{Limits, size},
    source::{
        error::{SourceError, forbidden},
        job::Signals,
    },
};

const STEPS_BETWEEN_CHECKS: i32 = 100;
const TIME_BETWEEN_DISK_CHECKS: Duration = Duration::from_millis(20);
/// A query yields its thread this often. Otherwise each long query keeps a core for milliseconds, and other tenants'
/// requests wait behind them all.
const TIME_BETWEEN_YIELDS: Duration = Duration::from_micros(250);
const MAX_PATTERN_BYTES: i32 = 1000;
/// The pragmas that a tenant's SQL may use. Full-text search needs `data_version`. The others describe tables, through
/// their `pragma_` functions.
const READING_PRAGMAS: [&str; 6] = [
    "data_version",
    "table_info",
    "table_xinfo",
    "foreign_key_list",
    "index_list",
    "index_info",
];

/// The state that SQLite's authorizer and progress handler share with the code that uses the connection.
#[derive(Default)]
struct HookState {
    /// Set while Lectern itself begins or ends a transaction.
    own_statement: AtomicBool,
    /// Set when the authorizer sees a query or a change of rows. This catches `VACUUM`, which is prepared without any
    /// call to the authorizer.
    saw_work: AtomicBool,
    watch: Mutex<Watch>,
}

/// What the progress handler tracks to decide whether the current work must stop.
#[derive(Default)]
struct Watch {
    signals: Arc<Signals>,
    last_disk_check: Option<Instant>,
    written_at_first_check: Option<usize>,
    out_of_disk: bool,
    ceiling: Option<Ceiling>,
    is_heavy: bool,
    running_since: Option<Instant>,
}

impl Watch {
    fn should_stop(&mut self, disk_limit: usize) -> bool {
        let now = Instant::now();
        if now - *self.running_since.get_or_insert(now) > TIME_BETWEEN_YIELDS {
            std::thread::yield_now();
            self.running_since = None;
        }
        if now - *self.last_disk_check.get_or_insert(now) > TIME_BETWEEN_DISK_CHECKS
            && let Some(written) = written_by_this_thread()
        {
            self.last_disk_check = Some(now);
            self.out_of_disk = written - *self.written_at_first_check.get_or_insert(written) > disk_limit;
            self.is_heavy |= self.ceiling.is_some_and(Ceiling::is_passed);
        }
        self.out_of_disk || self.is_heavy || self.signals.stop.load(Relaxed)
    }
}

/// Returns how many bytes this thread has written, as Linux counts them. SQLite has no cap of its own on the temporary
/// files that it sorts in.
fn written_by_this_thread() -> Option<usize> {
    let counters = std::fs::read_to_string("/proc/thread-self/io").ok()?;
    counters
        .lines()
        .find_map(|line| line.strip_prefix("wchar: ")?.parse().ok())
}

type FileIdentity = (u64, Option<SystemTime>, [i64; 3]);

/// Returns a fingerprint that changes when another file takes the path, or is copied over this one. SQLite notices
/// neither if the two files have had the same number of changes. The file is not opened, since closing it would drop
/// SQLite's locks.
fn identity(path: &str) -> Option<FileIdentity> {
    let metadata = std::fs::metadata(path).ok().filter(std::fs::Metadata::is_file)?;
    #[cfg(unix)]
    let node = {
        use std::os::unix::fs::MetadataExt;
        [metadata.ino().cast_signed(), metadata.ctime(), metadata.ctime_nsec()]
    };
    #[cfg(not(unix))]
    let node = [0; 3];
    Some((metadata.len(), metadata.modified().ok(), node))
}

pub struct Sandbox {
    connection: Connection,
    shared: Arc<HookState>,
    file: Option<(Arc<str>, FileIdentity)>,
    pub writes: bool,
    limits: Arc<Limits>,
}

impl Sandbox {
    pub fn open(path: Option<Arc<str>>, writes: bool, limits: &Arc<Limits>) -> Result<Self, SourceError> {
        let missing = || SourceError::Unreachable("its file is missing".to_owned());
        let file = path
            .map(|path| identity(&path).map(|found| (path, found)).ok_or_else(missing))
            .transpose()?;
        let access = if writes {
            OpenFlags::SQLITE_OPEN_READ_WRITE
        } else {
            OpenFlags::SQLITE_OPEN_READ_ONLY
        };
        let location = file.as_ref().map_or(":memory:", |(path, _)| path);
        // SQLite's message for a failed open holds the path, so only the error code's text is passed on.
        let unreachable = |error: rusqlite::Error| {
            SourceError::Unreachable(
                error
                    .sqlite_error()
                    .map_or("it cannot be opened", |e| rusqlite::ffi::code_to_str(e.extended_code))
                    .to_owned(),
            )
        };
        let connection =
            Connection::open_with_flags(location, access | OpenFlags::SQLITE_OPEN_NO_MUTEX).map_err(unreachable)?;
        let mut sandbox = Self {
            connection,
            shared: Arc::default(),
            file,
            writes,
            limits: limits.clone(),
        };
        sandbox.restrict().map_err(unreachable)?;
        let own_tables = "SELECT count(*) = 2 FROM sqlite_schema WHERE name IN ('change_counter', 'workspace_names')";
        if sandbox
            .connection
            .query_one(own_tables, [], |row| row.get(0))
            .map_err(unreachable)?
        {
            return Err(SourceError::Unreachable(
                "it is a Lectern store, which cannot be a source".to_owned(),
            ));
        }
        Ok(sandbox)
    }

    fn restrict(&mut self) -> rusqlite::Result<()> {
        let connection = &mut self.connection;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
        // Otherwise a misspelt "column" is silently a string.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        connection.set_limit(
            Limit::SQLITE_LIMIT_LENGTH,
            i32::try_from(self.limits.sqlite_value_bytes).unwrap_or(i32::MAX),
        )?;
        connection.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES)?;
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        connection.busy_handler(Some(lock_wait::keep_waiting))?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.pragma_update(
            None,
            "hard_heap_limit",
            i64::try_from(self.limits.sqlite_memory_bytes).unwrap_or(i64::MAX),
        )?;
        connection.pragma_update(None, "cell_size_check", true)?;
        functions::add_all(connection)?;

        let (shared, disk_limit) = (self.shared.clone(), self.limits.sqlite_temp_bytes);
        let progress = move || !shared.own_statement.load(Relaxed) && shared.watch.lock().should_stop(disk_limit);
        connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(progress))?;
        let (shared, writes) = (self.shared.clone(), self.writes);
        connection.authorizer(Some(move |context: AuthContext<'_>| {
            if allows(&shared, writes, context.action) {
                Authorization::Allow
            } else {
                Authorization::Deny
            }
        }))
    }

    /// Whether the path still leads to the file that is open, and no transaction was left behind.
    pub fn is_current(&self) -> bool {
        self.connection.is_autocommit()
            && self
                .file
                .as_ref()
                .is_none_or(|(path, opened)| identity(path) == Some(*opened))
    }

    /// Resets the tracking for a new piece of work, which is interrupted when `signals` says to stop.
    pub fn watch(&self, signals: Arc<Signals>) {
        *self.shared.watch.lock() = Watch {
            signals,
            ..Watch::default()
        };
    }

    /// Makes the current work stop if the process's memory grows past `ceiling`.
    pub fn stop_at(&self, ceiling: Option<Ceiling>) {
        let mut watch = self.shared.watch.lock();
        (watch.ceiling, watch.last_disk_check) = (ceiling, Some(Instant::now()));
    }

    pub fn was_heavy(&self) -> bool {
        self.shared.watch.lock().is_heavy
    }

    pub fn prepare(&self, sql: &str) -> Result<CachedStatement<'_>, SourceError> {
        let prepared = self
            .connection
            .prepare_cached(sql)
            .map_err(|error| self.explain(error))?;
        if self.writes || prepared.readonly() {
            Ok(prepared)
        } else {
            Err(forbidden(self.writes))
        }
    }

    /// Prepares against the current schema and without the statement cache, so that the authorizer sees the statement.
    pub fn prepare_afresh(&self, sql: &str) -> Result<Statement<'_>, SourceError> {
        // A connection notices a changed schema only when it next reads.
        self.own_query("SELECT name FROM sqlite_schema LIMIT 1", &[], |_| Ok(()))?;
        self.shared.saw_work.store(false, Relaxed);
        let prepared = self.connection.prepare(sql).map_err(|error| self.explain(error))?;
        let allowed = self.shared.saw_work.load(Relaxed) && (self.writes || prepared.readonly());
        if allowed {
            Ok(prepared)
        } else {
            Err(forbidden(self.writes))
        }
    }

    pub fn own_query<T>(
        &self,
        sql: &str,
        values: &[&str],
        read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, SourceError> {
        let mut prepared = self.prepare(sql)?;
        let rows = prepared.query_map(rusqlite::params_from_iter(values), read);
        rows.and_then(Iterator::collect).map_err(|error| self.explain(error))
    }

    /// Runs `work` in a transaction that commits if `commit` is set, and returns how many rows it changed. Nothing is
    /// committed if the request was cancelled meanwhile.
    pub fn in_transaction(
        &self,
        commit: bool,
        work: impl FnOnce() -> Result<(), SourceError>,
    ) -> Result<u64, SourceError> {
        self.run_transaction_sql("BEGIN IMMEDIATE")?;
        let before = self.connection.total_changes();
        let done = work().and_then(|()| {
            // After a statement that changes no table, `changes` still reports the count of an earlier one.
            let affected = if self.connection.total_changes() == before {
                0
            } else {
                self.connection.changes()
            };
            let signals = self.shared.watch.lock().signals.clone();
            signals.committing.store(commit, SeqCst);
            if signals.stop.load(SeqCst) {
                return Err(SourceError::Rejected("the call was cancelled".to_owned()));
            }
            self.run_transaction_sql(if commit { "COMMIT" } else { "ROLLBACK" })
                .map(|()| affected)
        });
        if !self.connection.is_autocommit() {
            self.run_transaction_sql("ROLLBACK")?;
        }
        done
    }

    /// Runs one of Lectern's own transaction statements, which the authorizer denies to a tenant's SQL.
    fn run_transaction_sql(&self, sql: &str) -> Result<(), SourceError> {
        self.shared.own_statement.store(true, Relaxed);
        let result = self.connection.execute_batch(sql);
        self.shared.own_statement.store(false, Relaxed);
        result.map_err(|error| self.explain(error))
    }

    pub fn explain(&self, error: rusqlite::Error) -> SourceError {
        let (code, message) = match error {
            rusqlite::Error::SqlInputError { error, msg, .. } => (Some(error.code), msg),
            other => (other.sqlite_error_code(), other.to_string()),
        };
        let over_limit = |what: &str, bytes: usize, setting: &str| {
            SourceError::Rejected(format!(
                "the query needs {what} than the limit of {} ({setting})",
                size(bytes)
            ))
        };
        match code {
            Some(ErrorCode::AuthorizationForStatementDenied) => forbidden(self.writes),
            Some(ErrorCode::TooBig) => {
                over_limit("a larger value", self.limits.sqlite_value_bytes, "--sqlite-value-bytes")
            }
            Some(ErrorCode::OutOfMemory) => {
                self.shared.watch.lock().is_heavy = true;
                over_limit("more memory", self.limits.sqlite_memory_bytes, "--sqlite-memory-bytes")
            }
            Some(ErrorCode::OperationInterrupted) if self.shared.watch.lock().out_of_disk => over_limit(
                "more temporary space",
                self.limits.sqlite_temp_bytes,
                "--sqlite-temp-bytes",
            ),
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt | ErrorCode::SystemIoFailure) => {
                SourceError::Unreachable(message)
            }
            _ => SourceError::Rejected(message),
        }
    }
}

fn allows(shared: &HookState, writes: bool, action: AuthAction<'_>) -> bool {
    let work = |allowed: bool| {
        shared.saw_work.store(true, Relaxed);
        allowed
    };
    match action {
        AuthAction::Select => work(true),
        AuthAction::Insert { .. } | AuthAction::Update { .. } | AuthAction::Delete { .. } => work(writes),
        AuthAction::Read { .. } | AuthAction::Recursive => true,
        AuthAction::Function { function_name } => !["load_extension", "fts3_tokenizer"].contains(&function_name),
        AuthAction::Pragma { pragma_name, .. } => READING_PRAGMAS.contains(&pragma_name),
        AuthAction::Transaction { .. } => shared.own_statement.load(Relaxed),
        _ => false,
    }
}
