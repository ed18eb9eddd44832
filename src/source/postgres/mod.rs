//! Postgres sources.
//!
//! This speaks the protocol through `postgres-protocol` and not through a driver. Drivers ask for results in binary,
//! which has no form for a type that they do not know, and look types up with named statements, which a pooler loses.

mod batch;
mod connect;
mod describe;
mod prepared;
mod render;
mod types;
mod values;
mod wire;

use std::sync::atomic::Ordering;

use self::prepared::Prepared;
pub use self::wire::Connection;
use self::{
    batch::Batch,
    render::{Parameter, Rendered},
    wire::{Response, RowLimits},
};
use super::{
    backend_request::BackendRequest,
    error::{Result, SourceError},
    job::{Rows, Signals},
    security::SecurityReport,
};
use crate::model::auth::attributes::CALLER_PREFIX;

/// These settings pin the text formats of results to the ones that Lectern parses.
const SETTINGS: [(&str, &str); 5] = [
    ("DateStyle", "ISO"),
    ("IntervalStyle", "iso_8601"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
    ("standard_conforming_strings", "on"),
];
/// Releases advisory locks, which survive a rollback although settings do not.
const UNLOCK: &str = "SELECT pg_catalog.pg_advisory_unlock_all()";
/// Clears the session state that a statement can leave behind after a commit. The encoding is set again because, behind
/// a pooler, RESET ALL resets that too.
const RESETS: &str = "RESET SESSION AUTHORIZATION; RESET ROLE; RESET ALL; SET client_encoding = 'UTF8'; CLOSE ALL; \
                      UNLISTEN *; DISCARD TEMP; DISCARD SEQUENCES";

/// Lists the readable columns of every table and view, one to a row.
pub const COLUMNS: &str = "
    SELECT CASE WHEN NOT pg_table_is_visible(c.oid) THEN n.nspname END, c.relname, n.nspname,
        (c.relkind IN ('v', 'm'))::int, a.attname,
        CASE t.typtype WHEN 'e' THEN 'enum' WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod)
            ELSE format_type(a.atttypid, a.atttypmod) END
            || CASE WHEN NOT o.collisdeterministic THEN ' ignoring case' ELSE '' END,
        array_position(k.conkey, a.attnum), (NOT a.attnotnull)::int
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_collation o ON o.oid = a.attcollation
    LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
        AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
        AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
    ORDER BY 1 NULLS FIRST, 2, a.attnum";

/// Lists the columns of every unique index and foreign key, one to a row. An index does not cover the tables that inherit
/// from its own, so those of a parent are left out.
pub const KEYS: &str = "
    SELECT CASE WHEN NOT pg_table_is_visible(c.oid) THEN n.nspname END, c.relname, k.name, a.attname,
        CASE WHEN NOT pg_table_is_visible(o.oid) THEN m.nspname END, o.relname, b.attname
    FROM (
        SELECT indrelid AS own, 'index ' || indexrelid AS name, (indkey::int2[])[0:indnkeyatts - 1] AS columns,
            NULL::oid AS other, NULL::int2[] AS targets
        FROM pg_index JOIN pg_class p ON p.oid = indrelid
        WHERE indisunique AND indisvalid AND indpred IS NULL AND NOT (p.relkind = 'r' AND p.relhassubclass)
        UNION ALL
        SELECT conrelid, 'key ' || conname, conkey, confrelid, confkey FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
    ) k
    CROSS JOIN unnest(k.columns, k.targets) WITH ORDINALITY AS u(own, target, position)
    JOIN pg_class c ON c.oid = k.own
    JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname !~ '^pg_'
    LEFT JOIN pg_attribute a ON a.attrelid = k.own AND a.attnum = u.own
    LEFT JOIN pg_class o ON o.oid = k.other
    LEFT JOIN pg_namespace m ON m.oid = o.relnamespace
    LEFT JOIN pg_attribute b ON b.attrelid = k.other AND b.attnum = u.target
    ORDER BY 1, 2, 3, u.position";

/// Returns a row if any of the user's roles is privileged, since a statement can switch to any of them.
const PRIVILEGED: &str = "
    SELECT 1 FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER')
      AND (rolsuper OR rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program'))";

/// Finds a readable table whose row-level security is enabled but does not apply to the user.
const UNGUARDED: &str = "
    SELECT relname FROM pg_class
    WHERE CASE WHEN relrowsecurity THEN has_any_column_privilege(oid, 'SELECT') AND NOT row_security_active(oid) END
    ORDER BY 1 LIMIT 1";

impl Connection {
    /// Adds the statement's rows to `rows`. A read takes one round trip: it begins, applies settings, queries and rolls
    /// back in a single batch.
    pub async fn fetch(&mut self, request: &BackendRequest<'_>, mut rows: Rows, signals: &Signals) -> Result<Rows> {
        let BackendRequest { budget, commit, .. } = request;
        let Rendered { sql, parameters, .. } = Rendered::of(&request.sql);
        // Allow for the wire format: binary data arrives as twice as many hex digits, and each value has a length.
        let room = RowLimits {
            rows: budget.rows.saturating_add(1) - rows.rows.len(),
            bytes: budget.bytes.saturating_mul(2).saturating_add(65_536),
            to_the_end: commit.is_some(),
            cuts: rows.may_cut(budget),
        };
        let sql = match commit {
            Some(_) => sql,
            None if request.has_limit => sql,
            // A limit in the SQL, unlike one in the protocol, lets the planner sort less and keep its workers.
            None => format!("SELECT * FROM ({sql}) AS limited LIMIT {}", room.rows),
        };
        self.set_formats().await?;
        let mut answer = loop {
            let batch = self
                .batch_for(request, &sql, &parameters)
                .inspect_err(|_| self.forget_statements())?;
            let reuses = batch.reuses;
            let mut answer = self.exchange(batch, room).await?;
            let Some(failure) = answer.failure.take() else {
                break answer;
            };
            self.simple(&format!("ROLLBACK; {UNLOCK}")).await?;
            // The failure has made the connection forget its statements, so there is at most one more try.
            if !(reuses && commit.is_none() && failure.may_be_of_old_statement()) {
                return Err(failure.into_error(budget.time));
            }
        };
        self.decode(&mut answer, &mut rows, request).await?;
        if let Some(commit) = commit {
            signals.committing.store(*commit, Ordering::SeqCst);
            let ending = if *commit {
                format!("COMMIT; {RESETS}; {UNLOCK}")
            } else {
                format!("ROLLBACK; {UNLOCK}")
            };
            self.prepared
                .iter_mut()
                .for_each(|prepared| prepared.has_formats &= !*commit);
            match self.simple(&ending).await?.failure {
                Some(failure) if failure.step == 0 => return Err(failure.into_error(budget.time)),
                Some(_) => self.spoil(),
                None => {}
            }
            rows.affected = answer.affected;
        }
        Ok(rows)
    }

    fn batch_for(&mut self, request: &BackendRequest<'_>, sql: &str, parameters: &[Parameter]) -> Result<Batch> {
        let (mut batch, settings) = (Batch::default(), local_settings(self, request));
        let mut prepared = self.prepared.as_mut();
        if request.commit.is_some() {
            batch.run("BEGIN", &[])?;
            set_locally(&mut batch, prepared, &settings)?;
            batch.fetch(None, sql, parameters)?;
            batch.run("SET CONSTRAINTS ALL IMMEDIATE", &[])?;
            return Ok(batch);
        }
        batch.run_own(
            prepared.as_deref_mut(),
            "lectern_begin",
            || "BEGIN READ ONLY".to_owned(),
            &[],
        )?;
        // This also takes the snapshot, after which the transaction cannot be made writable.
        set_locally(&mut batch, prepared.as_deref_mut(), &settings)?;
        let kept = prepared
            .as_deref_mut()
            .and_then(|prepared| prepared.authors(sql, parameters, &settings[1..]));
        batch.fetch(kept, sql, parameters)?;
        // Unlock before the rollback, since afterwards it would cost a transaction of its own.
        batch.run_own(prepared.as_deref_mut(), "lectern_unlock", || UNLOCK.to_owned(), &[])?;
        batch.run_own(prepared, "lectern_rollback", || "ROLLBACK".to_owned(), &[])?;
        Ok(batch)
    }

    /// Sets the text formats for the whole session, unless a pooler is in the way. A read cannot change them for good,
    /// since it is rolled back.
    async fn set_formats(&mut self) -> Result<()> {
        if self.prepared.as_ref().is_some_and(|prepared| !prepared.has_formats) {
            let statements = String::from_iter(SETTINGS.map(|(name, value)| format!("SET {name} = '{value}';")));
            if let Some(failure) = self.simple(&statements).await?.failure {
                return Err(SourceError::Unreachable(failure.message));
            }
            self.prepared
                .iter_mut()
                .for_each(|prepared| prepared.has_formats = true);
        }
        Ok(())
    }

    async fn decode(&mut self, answer: &mut Response, rows: &mut Rows, request: &BackendRequest<'_>) -> Result<()> {
        let forms = self.forms(answer.columns.iter().map(|(_, oid)| *oid).collect()).await?;
        for row in answer.rows.drain(..) {
            let cells = wire::fields(&row).zip(&forms).map(|(text, form)| form.cell(text));
            let mut row = Vec::with_capacity(forms.len());
            row.extend(cells);
            if !rows.admit(row, &request.budget) {
                break;
            }
        }
        if !answer.cut_row.is_empty() {
            let cell = |(value, form): (Option<(Vec<u8>, bool)>, &values::TextFormat)| match value {
                Some((start, false)) => form.cut_cell(&start),
                whole => form.cell(whole.as_ref().map(|(text, _)| text.as_slice())),
            };
            rows.admit_cut(
                answer.cut_row.drain(..).zip(&forms).map(cell).collect(),
                &request.budget,
            );
        }
        rows.truncated |= answer.dropped > 0;
        rows.columns = answer.columns.drain(..).map(|(name, _)| name).collect();
        Ok(())
    }

    pub async fn security(&mut self) -> Result<SecurityReport> {
        let mut security = SecurityReport {
            link: self.security,
            ..SecurityReport::default()
        };
        security.privileged = !self.texts(PRIVILEGED, &[]).await?.is_empty();
        security.unguarded = self.texts(UNGUARDED, &[]).await?.concat().pop();
        if security.privileged {
            let found = self
                .texts("SELECT system_identifier FROM pg_control_system()", &[])
                .await;
            security.cluster = found.ok().and_then(|rows| rows.concat().pop());
        }
        Ok(security)
    }

    /// Runs one of Lectern's own queries and returns its rows as text.
    async fn texts(&mut self, sql: &str, parameters: &[Parameter]) -> Result<Vec<Vec<String>>> {
        let mut batch = Batch::default();
        batch.fetch(None, sql, parameters)?;
        let answer = self.exchange(batch, RowLimits::SMALL).await?;
        if let Some(failure) = answer.failure {
            return Err(SourceError::Unreachable(failure.message));
        }
        let text = |field: Option<&[u8]>| String::from_utf8_lossy(field.unwrap_or_default()).into_owned();
        Ok(answer
            .rows
            .iter()
            .map(|row| wire::fields(row).map(text).collect())
            .collect())
    }
}

/// Returns the time limit, and then the name and the value of each setting of the address and of the caller. All of the
/// caller's go along, since any policy, view or function may read one.
fn local_settings(connection: &Connection, request: &BackendRequest<'_>) -> Vec<Parameter> {
    let milliseconds = request.budget.time.as_millis().clamp(1, i32::MAX as u128);
    let mut parameters = vec![Parameter::untyped(milliseconds.to_string())];
    for (name, value) in &connection.settings {
        parameters.extend([(*name).to_owned(), value.clone()].map(Parameter::untyped));
    }
    for (name, value) in request
        .values
        .into_iter()
        .flatten()
        .filter(|(name, _)| name.starts_with(CALLER_PREFIX))
    {
        parameters.extend([["lectern.", name].concat(), render::text_of(value, true)].map(Parameter::untyped));
    }
    parameters
}

/// Adds a statement that applies the settings to this transaction, and behind a pooler the text formats too.
fn set_locally(batch: &mut Batch, prepared: Option<&mut Prepared>, parameters: &[Parameter]) -> Result<()> {
    let formats: &[_] = if prepared.is_some() { &[] } else { &SETTINGS };
    let sql = || {
        let fixed = formats.iter().map(|(name, value)| format!("'{name}', '{value}'"));
        let given = (2..parameters.len())
            .step_by(2)
            .map(|number| format!("${number}, ${}", number + 1));
        let settings = ["'statement_timeout', $1".to_owned()]
            .into_iter()
            .chain(fixed)
            .chain(given);
        format!(
            "SELECT {}",
            Vec::from_iter(settings.map(|pair| format!("pg_catalog.set_config({pair}, true)"))).join(", ")
        )
    };
    batch.run_own(
        prepared,
        &format!("lectern_settings_{}", parameters.len()),
        sql,
        parameters,
    )
}
