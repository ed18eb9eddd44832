//! Building and running a statement on either engine. `$1` parameters and the SQL used here mean the same on each.

use std::borrow::Cow;

use futures_util::{TryStreamExt, future::BoxFuture};
use sqlx::{
    AssertSqlSafe, Either, Executor, FromRow, Postgres, Sqlite, Transaction, postgres::PgRow, sqlite::SqliteRow,
};

use super::{
    error::{Result, StoreError},
    limiter::ConnectionLimiter,
    pool::Pool,
};
use crate::model::{WorkspaceId, timestamp::Timestamp};

/// A node that loses its network in a transaction must not keep its locks until TCP gives up.
const BEGIN_WRITE: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s'";

/// Where a statement runs.
pub enum Db {
    Pool(Pool),
    /// The pool, where each statement first waits for one of the workspace's permits.
    Limited(Pool, ConnectionLimiter, WorkspaceId),
    Sqlite(Transaction<'static, Sqlite>),
    Postgres(Transaction<'static, Postgres>),
}

impl Pool {
    pub async fn begin_write(&self) -> Result<Db> {
        Ok(match self {
            // A deferred transaction that starts to write fails at once when another process holds the lock.
            Self::Sqlite { writer, .. } => Db::Sqlite(writer.begin_with("BEGIN IMMEDIATE").await?),
            Self::Postgres { pool, .. } => Db::Postgres(pool.begin_with(BEGIN_WRITE).await?),
        })
    }

    pub async fn begin_snapshot(&self) -> Result<Db> {
        Ok(match self {
            Self::Sqlite { readers, .. } => Db::Sqlite(readers.begin().await?),
            Self::Postgres { pool, .. } => Db::Postgres(
                pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
                    .await?,
            ),
        })
    }
}

impl Db {
    pub fn is_postgres(&self) -> bool {
        matches!(
            self,
            Self::Postgres(_) | Self::Pool(Pool::Postgres { .. }) | Self::Limited(Pool::Postgres { .. }, ..)
        )
    }

    pub async fn commit(self) -> Result<()> {
        match self {
            Self::Pool(_) | Self::Limited(..) => {}
            Self::Sqlite(transaction) => transaction.commit().await?,
            Self::Postgres(transaction) => transaction.commit().await?,
        }
        Ok(())
    }
}

/// A parameter's value. A NULL keeps its variant, because Postgres needs the type even then.
pub enum Param<'a> {
    Integer(Option<i64>),
    Text(Option<Cow<'a, str>>),
    Bytes(&'a [u8]),
    Flag(bool),
}

macro_rules! bound_from {
    ($($source:ty => |$value:ident| $bound:expr;)*) => {
        $(impl<'a> From<$source> for Param<'a> {
            fn from($value: $source) -> Self {
                $bound
            }
        })*
    };
}

bound_from! {
    i64 => |value| Self::Integer(Some(value));
    Option<i64> => |value| Self::Integer(value);
    Timestamp => |value| Self::Integer(Some(value.0));
    WorkspaceId => |value| Self::Integer(Some(value.0));
    &'a str => |value| Self::Text(Some(value.into()));
    Option<&'a str> => |value| Self::Text(value.map(Cow::from));
    String => |value| Self::Text(Some(value.into()));
    &'a [u8] => |value| Self::Bytes(value);
    bool => |value| Self::Flag(value);
}

/// A type that can be read from a row of either engine.
pub trait Record: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin> Record for T {}

pub struct Sql<'a> {
    text: String,
    values: Vec<Param<'a>>,
}

/// Starts a statement. Its text is only ever put together from constants and quoted names. Values are always bound.
pub fn sql<'a>(text: &'static str) -> Sql<'a> {
    Sql {
        text: text.to_owned(),
        values: Vec::new(),
    }
}

enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

/// A callback that gets each row and returns whether to go on.
type RowVisitor<'v> = &'v mut (dyn FnMut(Row) -> bool + Send);

/// Binds and runs a statement on an executor of one engine, and gives how many rows it changed.
macro_rules! run_on {
    ($sql:ident, $executor:expr, $row:path, $visit:ident) => {{
        let query = $sql
            .values
            .into_iter()
            .fold(sqlx::query(AssertSqlSafe($sql.text)), |query, value| match value {
                Param::Integer(value) => query.bind(value),
                Param::Text(value) => query.bind(value.map(Cow::into_owned)),
                Param::Bytes(value) => query.bind(value),
                Param::Flag(value) => query.bind(value),
            });
        let (mut steps, mut changed) = (Executor::fetch_many($executor, query), 0);
        while let Some(step) = steps.try_next().await? {
            match step {
                Either::Left(done) => changed += done.rows_affected(),
                Either::Right(row) => {
                    if !$visit($row(row)) {
                        break;
                    }
                }
            }
        }
        changed
    }};
}

impl<'a> Sql<'a> {
    pub fn bind(mut self, value: impl Into<Param<'a>>) -> Self {
        self.values.push(value.into());
        self
    }

    pub fn push(mut self, text: &'static str) -> Self {
        self.text.push_str(text);
        self
    }

    /// Appends the name of a table or a column, quoted.
    pub fn push_name(mut self, name: &str) -> Self {
        self.text.push_str(&crate::model::sql::dialect::POSTGRES.quote(name));
        self
    }

    /// Appends text in which each `$?` stands for `value`.
    pub fn push_with(mut self, text: &'static str, value: impl Into<Param<'a>>) -> Self {
        self.values.push(value.into());
        self.text
            .push_str(&text.replace("$?", &format!("${}", self.values.len())));
        self
    }

    /// Does `push_with` if there is a value.
    pub fn push_if(self, text: &'static str, value: Option<impl Into<Param<'a>>>) -> Self {
        match value {
            Some(value) => self.push_with(text, value),
            None => self,
        }
    }

    /// Runs the statement. This is boxed and not generic, so that it is compiled once and no caller's future holds the
    /// driver's state.
    fn run<'r>(self, db: &'r mut Db, writes: bool, visit: RowVisitor<'r>) -> BoxFuture<'r, Result<u64>>
    where
        'a: 'r,
    {
        Box::pin(async move {
            Ok(match db {
                Db::Limited(pool, limiter, workspace) => {
                    let _permit = limiter.wait(*workspace, writes).await?;
                    self.run(&mut Db::Pool(pool.clone()), writes, visit).await?
                }
                Db::Sqlite(transaction) => run_on!(self, &mut **transaction, Row::Sqlite, visit),
                Db::Postgres(transaction) => run_on!(self, &mut **transaction, Row::Postgres, visit),
                Db::Pool(Pool::Sqlite { readers, writer }) => {
                    run_on!(self, if writes { &*writer } else { &*readers }, Row::Sqlite, visit)
                }
                Db::Pool(Pool::Postgres {
                    pool,
                    behind_pooler: false,
                }) => run_on!(self, &*pool, Row::Postgres, visit),
                // sqlx prepares and runs in two exchanges, which only a transaction keeps on one server connection.
                Db::Pool(pool) => {
                    let mut transaction = pool.begin_write().await?;
                    let changed = self.run(&mut transaction, writes, visit).await?;
                    transaction.commit().await?;
                    changed
                }
            })
        })
    }

    /// Returns how many rows changed.
    pub async fn execute(self, db: &mut Db) -> Result<u64> {
        self.run(db, true, &mut |_| true).await
    }

    pub async fn all<T: Record>(self, db: &mut Db) -> Result<Vec<T>> {
        let mut records = Vec::new();
        let keep = |record| {
            records.push(record);
            Ok::<_, StoreError>(())
        };
        self.each(db, keep).await?;
        Ok(records)
    }

    /// Calls `visit` for each row, with only one row in memory at a time.
    pub async fn each<T: Record, E: From<StoreError> + Send>(
        self,
        db: &mut Db,
        mut visit: impl FnMut(T) -> std::result::Result<(), E> + Send,
    ) -> std::result::Result<(), E> {
        let mut outcome = Ok(());
        let mut read = |row| {
            let record = match row {
                Row::Sqlite(row) => T::from_row(&row),
                Row::Postgres(row) => T::from_row(&row),
            };
            outcome = record
                .map_err(|error| StoreError::from(error).into())
                .and_then(&mut visit);
            outcome.is_ok()
        };
        // A write that returns rows must queue for SQLite's writer like any other.
        let writes = self.text.contains("RETURNING");
        self.run(db, writes, &mut read).await?;
        outcome
    }

    pub async fn optional<T: Record>(self, db: &mut Db) -> Result<Option<T>> {
        Ok(self.all(db).await?.pop())
    }

    pub async fn one<T: Record>(self, db: &mut Db) -> Result<T> {
        Ok(self.optional(db).await?.ok_or(sqlx::Error::RowNotFound)?)
    }

    pub async fn integer(self, db: &mut Db) -> Result<i64> {
        Ok(self.one::<(i64,)>(db).await?.0)
    }

    pub async fn texts(self, db: &mut Db) -> Result<Vec<String>> {
        Ok(self
            .all::<(String,)>(db)
            .await?
            .into_iter()
            .map(|(text,)| text)
            .collect())
    }
}

/// Lets a record read these types from their columns with `#[sqlx(try_from = "String")]`.
macro_rules! from_column {
    ($($target:ty => $read:expr;)*) => {
        $(impl TryFrom<String> for $target {
            type Error = super::error::StoreError;

            fn try_from(text: String) -> Result<Self> {
                $read(&text).map_err(|error| super::error::StoreError::Unreadable(error.to_string()))
            }
        })*
    };
}

from_column! {
    crate::model::item::kind::Kind => str::parse::<Self>;
    crate::model::auth::rights::Role => str::parse::<Self>;
    crate::model::auth::rights::Grant => serde_json::from_str::<Self>;
    crate::model::workspace::settings::Settings => serde_json::from_str::<Self>;
    crate::model::workspace::hosting::Hosting => serde_json::from_str::<Self>;
    crate::model::item::suggestion::SuggestionState => |text: &str| serde_json::from_value::<Self>(text.into());
    crate::model::item::review::Review => serde_json::from_str::<Self>;
    crate::model::item::plan::StatementMetadata => serde_json::from_str::<Self>;
}

impl From<i64> for WorkspaceId {
    fn from(id: i64) -> Self {
        Self(id)
    }
}
