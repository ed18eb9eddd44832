//! MySQL and MariaDB sources.
//!
//! The driver is `mysql_async`, because it can reset a session. Without that, a user variable or a lock that one
//! caller's statement left would reach the next.

mod connect;
mod error;
mod returning;
mod timestamps;
mod trial;
mod values;
mod warnings;
mod zone;

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use mysql_async::{Column, Error, Value, prelude::Queryable};

pub use self::connect::Connection;
use self::{
    error::{SYNTAX_ERROR, explain, is_too_large},
    values::Rendered,
};
use super::{
    backend_request::BackendRequest,
    compose::Composed,
    error::{Result, SourceError, forbidden},
    job::{Rows, Signals},
    security::SecurityReport,
};
use crate::model::sql::{
    cell::Cell,
    signature::{Binding, Signature},
};

/// Lists the columns of every table and view in the database, one to a row.
pub const COLUMNS: &str = "
    SELECT NULL, CAST(c.table_name AS CHAR), database(), t.table_type LIKE '%VIEW', CAST(c.column_name AS CHAR),
           CAST(c.column_type AS CHAR), k.ordinal_position, c.is_nullable = 'YES'
    FROM information_schema.columns c
    JOIN information_schema.tables t
      ON t.table_schema = database() AND CAST(t.table_name AS BINARY) = CAST(c.table_name AS BINARY)
    LEFT JOIN information_schema.key_column_usage k
      ON k.table_schema = database() AND CAST(k.table_name AS BINARY) = CAST(c.table_name AS BINARY)
      AND k.column_name = c.column_name AND k.constraint_name = 'PRIMARY'
    WHERE c.table_schema = database() ORDER BY CAST(c.table_name AS BINARY), c.ordinal_position";
/// Lists the columns of every unique index and foreign key, one to a row.
pub const KEYS: &str = "
    SELECT NULL, CAST(table_name AS CHAR), concat(CAST(constraint_name AS CHAR), referenced_table_name IS NULL),
        CAST(column_name AS CHAR), NULL, CAST(referenced_table_name AS CHAR), CAST(referenced_column_name AS CHAR)
    FROM information_schema.key_column_usage
    WHERE table_schema = database() AND coalesce(referenced_table_schema, table_schema) = table_schema
    ORDER BY CAST(table_name AS BINARY), 3, ordinal_position";

const PRIVILEGED: &str = "
    SELECT count(*) FROM information_schema.user_privileges WHERE privilege_type IN ('SUPER', 'FILE')
      AND replace(grantee, '''', '') = current_user()";

/// The `max_sort_length` for paging. The server sorts by only this many bytes of a text, but compares all of it. More
/// would not fit its usual sort buffer.
const SORTED_BYTES: usize = 8192;
/// Past this many unwanted bytes, a new connection is cheaper than reading on.
const MAX_SKIPPED_BYTES: usize = 1 << 20;

fn is_from_server<T>(result: &mysql_async::Result<T>) -> bool {
    matches!(result, Ok(_) | Err(Error::Server(_)))
}

impl Connection {
    pub async fn describe(
        &mut self,
        composed: &Composed,
        schemas: &[&serde_json::Value],
        writes: bool,
    ) -> Result<Signature> {
        self.clean = false;
        let described = self.prepare(&Rendered::of(composed, &self.zone).sql, writes).await;
        if is_from_server(&described) {
            self.reset().await;
        }
        let signature = described
            .map_err(|error| explain(error, Duration::ZERO))?
            .ok_or_else(|| forbidden(writes))?;
        let binding = |schema: &&serde_json::Value| Binding {
            moment: schema["format"] == "date-time" || schema["items"]["format"] == "date-time",
            ..Binding::default()
        };
        Ok(Signature {
            bindings: schemas.iter().map(binding).collect(),
            ..signature
        })
    }

    /// Prepares the statement and returns its signature. Returns `None` when the server's own grammar shows that this
    /// kind of statement is not allowed.
    async fn prepare(&mut self, sql: &str, writes: bool) -> mysql_async::Result<Option<Signature>> {
        self.link.query_drop("SET NAMES utf8mb4").await?;
        let mut columns = self.link.prep(sql).await?.columns();
        if let Some(query) = returning::as_query(sql)
            && writes
            && columns.is_empty()
        {
            columns = self.link.prep(query).await?.columns();
        }
        let wrapped = if writes {
            format!("EXPLAIN FORMAT=JSON {sql}")
        } else {
            format!("SELECT 1 FROM ({sql}) AS checked")
        };
        let is_allowed = match self.link.prep(wrapped).await {
            Err(Error::Server(error)) => error.code != SYNTAX_ERROR,
            other => other.map(|_| true)?,
        };
        Ok(is_allowed.then(|| Signature {
            columns: columns.iter().map(|column| column.name_str().into_owned()).collect(),
            types: columns.iter().map(values::value_type).collect(),
            bindings: Vec::new(),
        }))
    }

    pub async fn fetch(&mut self, request: &BackendRequest<'_>, mut rows: Rows, signals: &Signals) -> Result<Rows> {
        self.clean = false;
        let (first, mut columns) = (rows.rows.len(), Arc::default());
        let mut done = self.transact(request, &mut rows, &mut columns, signals).await;
        // A write that fails halfway leaves its first rows in a table without transactions.
        if let (Some(true), Err(Error::Server(cause))) = (request.commit, &done)
            && self.link.query_drop("ROLLBACK").await.is_ok()
            && let Ok(Some(kept)) = self.error_from_warnings(&[]).await
        {
            done = Ok(Ending::Rejected(SourceError::Rejected(format!(
                "{}; part of {kept}",
                explain(Error::Server(cause.clone()), request.budget.time)
            ))));
        }
        // After a failure the server cannot be asked for zone offsets, so timestamps that need one keep their local
        // time.
        let can_query = matches!(done, Ok(Ending::Whole));
        done = self
            .put_in_utc(&mut rows.rows[first..], &columns, can_query)
            .await
            .and(done);
        // After a failure that is not the server's own error, or with rows left unread, the connection is not reused.
        if is_from_server(&done) && !matches!(done, Ok(Ending::Unread)) {
            self.reset().await;
        }
        match done {
            Ok(Ending::Whole | Ending::Unread) => Ok(rows),
            Ok(Ending::Rejected(error)) => Err(error),
            Err(error) if request.commit.is_none() && is_too_large(&error) && !rows.columns.is_empty() => {
                rows.truncated = true;
                Ok(rows)
            }
            Err(error) => Err(explain(error, request.budget.time)),
        }
    }

    async fn transact(
        &mut self,
        request: &BackendRequest<'_>,
        rows: &mut Rows,
        columns: &mut Arc<[Column]>,
        signals: &Signals,
    ) -> mysql_async::Result<Ending> {
        let BackendRequest { budget, commit, .. } = request;
        let milliseconds = budget.time.as_millis().max(1);
        let time_limit = match self.is_mariadb {
            true => format!(
                "max_statement_time = {}.{:03}",
                milliseconds / 1000,
                milliseconds % 1000
            ),
            false => format!("max_execution_time = {milliseconds}"),
        };
        let sorting = if request.is_page {
            format!(", max_sort_length = {SORTED_BYTES}")
        } else {
            String::new()
        };
        // Make the whole session read-only, or a statement that commits implicitly would run outside the transaction.
        let reading = format!(
            "{sorting}, sql_select_limit = {}; SET SESSION TRANSACTION READ ONLY",
            budget.rows.saturating_add(1)
        );
        let access = if commit.is_some() { "" } else { &reading };
        self.link
            .query_drop(format!(
                "SET NAMES utf8mb4, time_zone = '{}', {time_limit}{access}; START TRANSACTION",
                self.zone.name
            ))
            .await?;

        let Rendered { sql, values } = Rendered::of(&request.sql, &self.zone);
        if *commit == Some(false)
            && let Some(objection) = self.objection_to_trying(&sql).await?
        {
            return Ok(Ending::Rejected(SourceError::Rejected(objection)));
        }
        let zone = &self.zone;
        let mut result = self.link.exec_iter(sql, values.clone()).await?;
        *columns = result.columns().unwrap_or_default();
        rows.columns = columns.iter().map(|column| column.name_str().into_owned()).collect();
        let (mut count, mut skipped) = (0, 0);
        while let Some(row) = result.next().await? {
            let cells = Vec::from_iter(
                row.unwrap()
                    .into_iter()
                    .zip(columns.iter())
                    .map(|(value, column)| values::cell(value, column)),
            );
            let weight: usize = cells.iter().map(Cell::weight).sum();
            count += 1;
            skipped += if rows.admit(cells, budget) { 0 } else { weight };
            if skipped > MAX_SKIPPED_BYTES && commit.is_none() && !zone.needs_server(columns) {
                return Ok(Ending::Unread);
            }
        }
        result.drop_result().await?;
        let affected = self.link.affected_rows().max(count);
        if let Some(error) = self.error_from_warnings(&values).await? {
            return Ok(Ending::Rejected(error));
        }
        if let Some(commit) = commit {
            rows.affected = affected;
            signals.committing.store(*commit, Ordering::SeqCst);
            self.link
                .query_drop(if *commit { "COMMIT" } else { "ROLLBACK" })
                .await?;
            if !commit && let Some(error) = self.error_from_warnings(&[]).await? {
                return Ok(Ending::Rejected(error));
            }
        }
        Ok(Ending::Whole)
    }

    /// Returns an error if the last statement's warnings mean a wrong answer.
    async fn error_from_warnings(&mut self, sent: &[Value]) -> mysql_async::Result<Option<SourceError>> {
        let warning_rows = if self.link.get_warnings() > 0 {
            self.texts("SHOW WARNINGS").await?
        } else {
            Vec::new()
        };
        Ok(warnings::as_error(&warning_rows, sent))
    }

    pub async fn security(&mut self) -> Result<SecurityReport> {
        self.clean = false;
        let count = self
            .texts(PRIVILEGED)
            .await
            .map_err(|error| explain(error, Duration::ZERO))?;
        self.clean = true;
        Ok(SecurityReport {
            privileged: count.concat() != ["0"],
            link: self.security,
            ..SecurityReport::default()
        })
    }

    /// Runs one of Lectern's own queries and returns its rows as text. The driver's typed reads would panic on an
    /// unexpected type.
    async fn texts(&mut self, sql: &str) -> mysql_async::Result<Vec<Vec<String>>> {
        let text = |value| {
            if let Value::Bytes(bytes) = value {
                String::from_utf8_lossy(&bytes).into_owned()
            } else {
                String::new()
            }
        };
        self.link
            .query_map(sql, |row: mysql_async::Row| {
                row.unwrap().into_iter().map(text).collect()
            })
            .await
    }
}

/// How a statement ended, when the driver reported no error.
enum Ending {
    Whole,
    /// The server is still sending rows that there is no room for.
    Unread,
    Rejected(SourceError),
}
