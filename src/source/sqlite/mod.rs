//! SQLite files as sources.

pub mod build;
mod fetch;
mod functions;
mod heavy;
mod lock_wait;
mod memory;
mod render;
mod sandbox;
mod schema;
mod worker_queue;

use std::{
    collections::HashMap,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

pub use self::heavy::HeavyQuery;
use self::{fetch::fetch, memory::Ceiling, render::Rendered, sandbox::Sandbox, worker_queue::WorkerQueue};
use super::{
    backend_request::BackendRequest,
    compose::Composed,
    error::SourceError,
    job::{QueryPermit, Rows},
    pool::Idle,
};
use crate::model::{
    limits::Limits,
    reason::Reason,
    sql::{signature::Signature, table::Table},
    validation::ValidationError,
};

/// For this long after a statement needed much memory, it goes straight to a child process.
const HEAVY_FOR: Duration = Duration::from_secs(60);

/// Checks that the file exists and returns its absolute path, so that the source works from any directory.
pub fn locate(path: &str) -> Result<String, ValidationError> {
    let path = path.strip_prefix("//").unwrap_or(path);
    if !Path::new(path).is_file() {
        return Err(Reason::SourceUnreachable.error(format!("there is no file at {path:?}")));
    }
    let absolute = std::path::absolute(path).map_err(|error| Reason::InvalidField.error(error.to_string()))?;
    absolute
        .into_os_string()
        .into_string()
        .map_err(|_| Reason::InvalidField.error("the path is not valid Unicode"))
}

/// One SQLite source, with its idle connections and its work queue.
pub struct Database {
    path: Option<Arc<str>>,
    limits: Arc<Limits>,
    /// The idle connections: read-only at index 0, writable at index 1. A workspace's permits bound their number.
    idle: [Idle<Sandbox>; 2],
    workers: WorkerQueue,
    /// The statements that needed much memory lately, and when.
    heavy: Mutex<HashMap<String, Instant>>,
}

impl Database {
    pub fn new(path: Option<Arc<str>>, limits: Arc<Limits>) -> Self {
        Self {
            path,
            limits,
            idle: Default::default(),
            workers: WorkerQueue::default(),
            heavy: Mutex::default(),
        }
    }

    pub fn close_idle(&self, max_idle: Duration) {
        self.idle.iter().for_each(|idle| idle.close(max_idle));
        self.heavy.lock().retain(|_, since| since.elapsed() < HEAVY_FOR);
    }

    pub async fn describe(
        self: &Arc<Self>,
        sql: Composed,
        writes: bool,
        permit: Arc<QueryPermit>,
    ) -> Result<Signature, SourceError> {
        self.with_connection(writes, permit, move |sandbox| {
            let rendered = Rendered::of(&sql);
            let prepared = sandbox.prepare_afresh(&rendered.sql)?;
            rendered.check_parameters(&prepared)?;
            Ok(Signature {
                columns: prepared.column_names().map(str::to_owned).collect(),
                ..Signature::default()
            })
        })
        .await
    }

    pub async fn fetch(
        self: &Arc<Self>,
        request: BackendRequest<'_>,
        mut rows: Rows,
        permit: Arc<QueryPermit>,
    ) -> Result<Rows, SourceError> {
        let BackendRequest {
            sql, budget, commit, ..
        } = request;
        if let Some(commit) = commit {
            // A write never moves to a child process, since killing that would leave a journal that no reader can roll
            // back.
            let write = move |sandbox: &Sandbox| {
                rows.affected =
                    sandbox.in_transaction(commit, || fetch(sandbox, &Rendered::of(&sql), &budget, &mut rows))?;
                Ok(rows)
            };
            return self.with_connection(true, permit, write).await;
        }
        let database = self.clone();
        // The inner `Err` is no failure: it holds a query that has to run in a child process.
        let read = move |sandbox: &Sandbox| {
            let rendered = Rendered::of(&sql);
            if !database.heavy.lock().contains_key(&rendered.sql) {
                let mut all = rows.clone();
                sandbox.stop_at(Ceiling::from_now());
                let fetched = fetch(sandbox, &rendered, &budget, &mut all);
                if sandbox.was_heavy() {
                    database.heavy.lock().insert(rendered.sql.clone(), Instant::now());
                }
                if fetched.is_ok() || !sandbox.was_heavy() {
                    return fetched.map(|()| Ok(all));
                }
            }
            drop(rendered);
            let (path, limits) = (database.path.clone(), (*database.limits).clone());
            Ok(Err(Box::new(HeavyQuery {
                path,
                sql,
                budget,
                rows,
                limits,
            })))
        };
        match self.with_connection(false, permit.clone(), read).await? {
            Ok(rows) => Ok(rows),
            Err(heavy) => {
                let text = Rendered::of(&heavy.sql).sql;
                let (rows, was_heavy) = Box::pin(heavy.run(permit.workspace)).await?;
                if !was_heavy {
                    self.heavy.lock().remove(&text);
                }
                Ok(rows)
            }
        }
    }

    pub async fn tables(self: &Arc<Self>, permit: Arc<QueryPermit>) -> Result<Vec<Table>, SourceError> {
        self.with_connection(false, permit, schema::tables).await
    }

    async fn with_connection<T: Send + 'static>(
        self: &Arc<Self>,
        writes: bool,
        permit: Arc<QueryPermit>,
        work: impl FnOnce(&Sandbox) -> Result<T, SourceError> + Send + 'static,
    ) -> Result<T, SourceError> {
        let database = self.clone();
        let task = self.workers.run(move || {
            lock_wait::until_stopped(permit.signals.clone());
            let idle = &database.idle[usize::from(writes)];
            let sandbox = match idle.take() {
                Some(sandbox) if sandbox.is_current() => sandbox,
                outdated => {
                    // Close all idle connections: while any is open, SQLite keeps what it knows of the old file's log.
                    if outdated.map(drop).is_some() {
                        database.close_idle(Duration::ZERO);
                    }
                    Sandbox::open(database.path.clone(), writes, &database.limits)?
                }
            };
            sandbox.watch(permit.signals.clone());
            let result = work(&sandbox);
            idle.put(sandbox);
            drop(permit);
            result
        });
        task.await
            .unwrap_or_else(|| Err(SourceError::Rejected("the query was interrupted".to_owned())))
    }
}
