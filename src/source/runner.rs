//! Runs statements on sources, within the permits and limits of a node.

use std::{
    num::NonZeroU16,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use foldhash::quality::RandomState;
use moka::sync::Cache;
use opentelemetry::trace::SpanKind;
use serde_json::Value;

use super::{
    backend::{Backend, Servers},
    backend_request::BackendRequest,
    compose,
    error::{Result, SourceError},
    job::{Job, Mode, QueryPermit, Rows, StopOnDrop},
    limiter::QueryLimiter,
    security::SecurityReport,
    target::SourceTarget,
    upload_cache::UploadCache,
};
use crate::model::{
    WorkspaceId,
    fair::{Busy, Party, Permit},
    json::parameters::Arguments,
    limits::{Budget, Limits},
    sql::{
        keyset,
        signature::Signature,
        statement::{Piece, Statement},
        table::Table,
    },
};
use crate::traces::{Span, SpanStart};

/// Runs statements on a node, within its limits.
pub struct QueryRunner {
    pub(super) limits: Arc<Limits>,
    pub upload_cache: Arc<UploadCache>,
    pub(super) backends: Cache<SourceTarget, Backend, RandomState>,
    pub(super) servers: Servers,
    pub(super) limiter: QueryLimiter,
}

impl QueryRunner {
    pub fn new(limits: Arc<Limits>, upload_cache: UploadCache) -> Self {
        // A backend outlives any query, so that nobody gets a second set of permits while still holding the first.
        let idle_expiry = Duration::from_millis(limits.max_query_timeout_ms.into()) + Duration::from_secs(3600);
        Self {
            upload_cache: Arc::new(upload_cache),
            backends: Cache::builder()
                .time_to_idle(idle_expiry)
                .build_with_hasher(RandomState::default()),
            servers: Servers::default(),
            limiter: QueryLimiter::new(&limits),
            limits,
        }
    }

    /// Sets how many of a workspace's queries may run at once from now on. `None` restores the default.
    pub fn set_share(&self, workspace: WorkspaceId, quota: Option<NonZeroU16>) {
        self.limiter.set_share(workspace, quota);
    }

    /// Waits up to `time` for one of the workspace's query permits, for a search.
    pub async fn permit(&self, workspace: WorkspaceId, time: Duration) -> std::result::Result<Permit, Busy> {
        tokio::time::timeout(time, self.limiter.wait(workspace))
            .await
            .unwrap_or(Err(Busy))
    }

    /// Returns whether the database answers a trivial query.
    pub async fn answers(&self, target: &SourceTarget) -> bool {
        let statement = Statement {
            pieces: vec![Piece::Sql("SELECT 1".to_owned())],
        };
        let budget = Budget {
            rows: 1,
            bytes: 1024,
            time: self.limits.time(None),
        };
        let (signature, values) = (&Signature::default(), &Arguments::new());
        self.run(
            target,
            Job {
                statement: &statement,
                signature,
                values,
                budget,
                mode: &Mode::Read,
            },
        )
        .await
        .is_ok()
    }

    /// Prepares the statement without running it. `schemas` has the schema at each use of a parameter, or null.
    pub async fn describe(
        &self,
        target: &SourceTarget,
        statement: &Statement,
        schemas: &[&Value],
        writes: bool,
    ) -> Result<Signature> {
        self.with_permits(
            target.workspace,
            target,
            self.limits.time(None),
            |backend, permit| async move {
                backend
                    .describe(compose::unfilled(statement), schemas, writes, permit)
                    .await
            },
        )
        .await
    }

    /// Runs the job and returns its rows. Dropping the future stops the query.
    pub async fn run(&self, target: &SourceTarget, job: Job<'_>) -> Result<Rows> {
        self.run_for(target.workspace, target, job).await
    }

    /// Runs the job within the share of `asker`, which may follow the library that has the source.
    pub async fn run_for(&self, asker: WorkspaceId, target: &SourceTarget, job: Job<'_>) -> Result<Rows> {
        compose::check_size(&job, self.limits.max_request_bytes)?;
        let engine = target.engine;
        let span = Span::start(|| SpanStart {
            name: format!("query {}", engine.as_str()),
            kind: SpanKind::Client,
            parent: None,
            attributes: vec![("db.system.name", engine.as_str().replace("postgres", "postgresql"))],
        });
        let rows = self
            .with_permits(asker, target, job.budget.time, |backend, permit| async move {
                let fetch = |sql, rows| backend.fetch(BackendRequest::new(sql, &job), rows, permit.clone());
                let mut rows = Rows::for_mode(job.mode);
                match job.mode {
                    Mode::Read | Mode::LimitedRead | Mode::Write { .. } => {
                        rows = fetch(compose::whole(&job), rows).await?
                    }
                    Mode::Values { column, prefix, equal } => {
                        rows = fetch(compose::values(&job, engine, column, prefix, equal), rows).await?;
                    }
                    Mode::Page { order, last } => {
                        for range in keyset::ranges_after(order, last.as_deref(), engine.dialect().sorts_null_highest) {
                            let max_rows = (job.budget.rows - rows.rows.len()).saturating_add(1);
                            rows = fetch(compose::page(&job, engine, order, &range, max_rows), rows).await?;
                            if rows.truncated {
                                break;
                            }
                        }
                    }
                }
                Ok(rows)
            })
            .await;
        match &rows {
            Ok(rows) => span.set_number("db.response.returned_rows", rows.rows.len() as i64),
            Err(_) => span.fail("query_failed"),
        }
        rows
    }

    /// Lists each table and view that the source's user can read.
    pub async fn tables(&self, target: &SourceTarget) -> Result<Vec<Table>> {
        let time = self.limits.time(None);
        self.with_permits(target.workspace, target, time, |backend, permit| async move {
            backend.tables(time, permit).await
        })
        .await
    }

    pub async fn security(&self, target: &SourceTarget) -> Result<SecurityReport> {
        self.with_permits(
            target.workspace,
            target,
            self.limits.time(None),
            |backend, permit| async move { backend.security(permit).await },
        )
        .await
    }

    /// Closes idle connections, for as long as it is polled.
    pub async fn keep_sweeping(&self) {
        let idle = Duration::from_secs(self.limits.source_idle_seconds.into());
        loop {
            tokio::time::sleep(idle / 4).await;
            self.backends.run_pending_tasks();
            self.servers.close_idle(idle);
            self.backends.iter().for_each(|(_, backend)| backend.close_idle(idle));
        }
    }

    /// Takes the permits for a query and then runs `work`. The time limit covers both. A timeout or a lost connection
    /// after a commit has begun is reported as an unconfirmed write.
    async fn with_permits<T, Work: Future<Output = Result<T>>>(
        &self,
        workspace: WorkspaceId,
        target: &SourceTarget,
        time: Duration,
        work: impl FnOnce(Backend, Arc<QueryPermit>) -> Work,
    ) -> Result<T> {
        let backend = self.backends.try_get_with_by_ref(target, || {
            Backend::new(target, &self.upload_cache, &self.servers, &self.limits)
        });
        let backend = backend.map_err(Arc::unwrap_or_clone)?;
        let guard = StopOnDrop(Arc::default());
        let timed = tokio::time::timeout(time, async {
            self.upload_cache.ensure(target).await?;
            // The source's permit comes first, so that queries queued on a dead source hold none of the workspace's
            // permits.
            let mut permits = Vec::new();
            for connections in backend.shares() {
                permits.extend(
                    self.limiter
                        .within_quota(workspace, connections)
                        .take(Party::Workspace(workspace), 1)
                        .await,
                );
            }
            permits.extend(self.limiter.wait(workspace).await);
            work(
                backend,
                Arc::new(QueryPermit {
                    workspace,
                    owner: target.workspace,
                    signals: guard.0.clone(),
                    _permits: permits,
                }),
            )
            .await
        });
        match timed.await.unwrap_or(Err(SourceError::TimedOut(time))) {
            Err(SourceError::TimedOut(_) | SourceError::Unreachable(_))
                if guard.0.committing.load(Ordering::SeqCst) =>
            {
                Err(SourceError::Unconfirmed)
            }
            other => other,
        }
    }
}
