//! The operations that every engine supports, each dispatched to the source's engine.

use std::{sync::Arc, time::Duration};

use serde_json::Value;

use super::{
    backend_request::BackendRequest,
    compose::Composed,
    error::{Result, SourceError},
    job::{QueryPermit, Rows},
    mysql,
    pool::{Pool, ServerList},
    postgres, schema,
    security::SecurityReport,
    sqlite,
    target::{Location, SourceTarget},
    upload_cache::UploadCache,
};
use crate::model::{
    fair::Shares,
    limits::{Budget, Limits},
    sql::{engine::Engine, signature::Signature, table::Table},
};

/// A listing of a database server's tables reads at most this many columns, over all tables together.
const MAX_COLUMNS: usize = 100_000;

/// The connections to one source, by engine.
#[derive(Clone)]
pub enum Backend {
    Sqlite(Arc<sqlite::Database>),
    Postgres(Arc<Pool<postgres::Connection>>),
    MySql(Arc<Pool<mysql::Connection>>),
}

/// The database servers that this node connects to.
#[derive(Default)]
pub struct Servers {
    postgres: ServerList<postgres::Connection>,
    mysql: ServerList<mysql::Connection>,
}

impl Servers {
    pub fn close_idle(&self, max_idle: Duration) {
        let Self { postgres, mysql } = self;
        postgres.close_idle(max_idle);
        mysql.close_idle(max_idle);
    }
}

impl Backend {
    pub fn new(
        target: &SourceTarget,
        upload_cache: &UploadCache,
        servers: &Servers,
        limits: &Arc<Limits>,
    ) -> Result<Self> {
        let location = match &target.place {
            Location::Nowhere => None,
            Location::Given(location) if location.is_empty() => {
                return Err("its stored address cannot be decrypted; give the source its address again".into());
            }
            Location::Given(location) => Some(location.clone()),
            Location::Upload { file, .. } => Some(upload_cache.path(target.workspace, file).to_string_lossy().into()),
        };
        let address = || {
            serde_json::from_str(location.as_deref().unwrap_or_default())
                .map_err(|_| SourceError::Unreachable("this version cannot read its address".to_owned()))
        };
        Ok(match target.engine {
            Engine::Postgres => Self::Postgres(Arc::new(Pool::new(address()?, &servers.postgres, limits.clone()))),
            Engine::MySql => Self::MySql(Arc::new(Pool::new(address()?, &servers.mysql, limits.clone()))),
            Engine::Sqlite => Self::Sqlite(Arc::new(sqlite::Database::new(location, limits.clone()))),
        })
    }

    /// Returns the connection limits that a query needs a permit from: first the source's, then its server's.
    pub fn shares(&self) -> Vec<Shares> {
        match self {
            Self::Sqlite(_) => Vec::new(),
            Self::Postgres(pool) => pool.shares(),
            Self::MySql(pool) => pool.shares(),
        }
    }

    pub fn close_idle(&self, idle: Duration) {
        match self {
            Self::Sqlite(database) => database.close_idle(idle),
            // `Servers` closes these, since sources on one server share its connections.
            Self::Postgres(_) | Self::MySql(_) => {}
        }
    }

    pub async fn describe(
        &self,
        sql: Composed,
        schemas: &[&Value],
        writes: bool,
        permit: Arc<QueryPermit>,
    ) -> Result<Signature> {
        match self {
            Self::Sqlite(database) => database.describe(sql, writes, permit).await,
            Self::Postgres(pool) => pool.lease(permit).connect().await?.describe(sql, schemas, writes).await,
            Self::MySql(pool) => {
                pool.lease(permit)
                    .connect()
                    .await?
                    .describe(&sql, schemas, writes)
                    .await
            }
        }
    }

    /// Adds the statement's rows to `rows`.
    pub async fn fetch(&self, request: BackendRequest<'_>, rows: Rows, permit: Arc<QueryPermit>) -> Result<Rows> {
        let signals = permit.signals.clone();
        match self {
            Self::Sqlite(database) => database.fetch(request, rows, permit).await,
            Self::Postgres(pool) => {
                pool.lease(permit)
                    .connect()
                    .await?
                    .fetch(&request, rows, &signals)
                    .await
            }
            // Boxed, so that the driver's large state is not part of every request.
            Self::MySql(pool) => Box::pin(pool.lease(permit).connect().await?.fetch(&request, rows, &signals)).await,
        }
    }

    pub async fn security(&self, permit: Arc<QueryPermit>) -> Result<SecurityReport> {
        match self {
            Self::Sqlite(_) => Ok(SecurityReport::default()),
            Self::Postgres(pool) => pool.lease(permit).connect().await?.security().await,
            Self::MySql(pool) => pool.lease(permit).connect().await?.security().await,
        }
    }

    pub async fn tables(&self, time: Duration, permit: Arc<QueryPermit>) -> Result<Vec<Table>> {
        let (columns, keys) = match self {
            Self::Sqlite(database) => return database.tables(permit).await,
            Self::Postgres(_) => (postgres::COLUMNS, postgres::KEYS),
            Self::MySql(_) => (mysql::COLUMNS, mysql::KEYS),
        };
        let budget = Budget {
            rows: MAX_COLUMNS,
            bytes: 200 * MAX_COLUMNS,
            time,
        };
        let request = |sql| BackendRequest {
            sql: Composed::default().text(sql),
            budget,
            commit: None,
            values: None,
            is_page: false,
            has_limit: false,
        };
        let columns = self.fetch(request(columns), Rows::default(), permit.clone()).await?;
        let keys = self.fetch(request(keys), Rows::default(), permit).await?;
        Ok(schema::tables(&columns.rows, &keys.rows))
    }
}
