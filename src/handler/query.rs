//! Runs an item's SQL statement on behalf of the caller.

use std::{sync::atomic::Ordering, time::Duration};

use super::context::{RequestContext, RequestPurpose};
use crate::{
    catalog::Item,
    model::{
        WorkspaceId,
        auth::attributes::CALLER_PREFIX,
        json::parameters::Arguments,
        limits::Budget,
        sql::{signature::Signature, statement::Statement},
        table::sql::{Sql, listed_filter_values},
        workspace::change::Change,
    },
    source::{Job, Mode, Rows, SourceError, SourceTarget},
    store::Store,
};

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error("this needs :caller_{0}, and the credential has no such value, or one of the wrong type")]
    CallerLacks(String),
    #[error("the source {0} no longer exists")]
    NoSource(String),
    #[error("the source is not writable")]
    ReadOnly,
    #[error(transparent)]
    Source(#[from] SourceError),
}

/// A guard that tells all nodes that a source was written to. It also does so on drop, because a write can commit even
/// though its request was dropped.
struct Written(Option<(Store, WorkspaceId, String)>);

impl Written {
    fn announce(&mut self) -> Option<tokio::task::JoinHandle<()>> {
        let (store, workspace, source) = self.0.take()?;
        Some(tokio::spawn(async move {
            if let Err(error) = store
                .announce(
                    workspace,
                    Change {
                        sources: [source].into(),
                        ..Change::default()
                    },
                )
                .await
            {
                tracing::error!(%error, "cannot announce a write; reused results may be stale until they expire");
            }
        }))
    }
}

impl Drop for Written {
    fn drop(&mut self) {
        self.announce();
    }
}

impl RequestContext<'_> {
    /// Runs one of the item's statements. `field` names the field of the definition that holds it.
    pub(super) async fn query(
        &self,
        item: &Item,
        (field, statement): (&str, &Statement),
        arguments: &Arguments,
        budget: Budget,
        mode: Mode,
    ) -> Result<Rows, QueryError> {
        let source = item.definition.query.source.as_deref().unwrap_or_default();
        let (target, writable) = self
            .catalog
            .source_for(item)
            .ok_or_else(|| QueryError::NoSource(source.to_owned()))?;
        let mut values = self.caller_values(item, statement, &target)?;
        for name in statement.arguments() {
            if let Some(value) = arguments.get(name) {
                values.entry(name).or_insert_with(|| value.clone());
            }
        }
        let job = Job {
            statement,
            signature: item.metadata.of(field),
            values: &values,
            budget,
            mode: &mode,
        };
        let (handler, workspace) = (self.handler, self.caller.workspace);
        handler
            .runner
            .set_share(workspace, self.catalog.workspace.hosting.quotas.queries);
        let result = match mode {
            Mode::Write { .. } if !writable => return Err(QueryError::ReadOnly),
            Mode::Write { commit: true } => {
                let mut written = Written(Some((
                    handler.store.clone(),
                    item.owner.unwrap_or(workspace),
                    source.to_owned(),
                )));
                let result = handler.runner.run_for(workspace, &target, job).await;
                // Announce the write before answering, so that the caller's next read is fresh on any node.
                futures_util::future::OptionFuture::from(written.announce()).await;
                result
            }
            _ if item.reuse_ms() > 0 && self.purpose == RequestPurpose::Client && !self.degraded => {
                let reused = handler.results.run(
                    workspace,
                    (item, field),
                    target,
                    job,
                    Duration::from_millis(item.reuse_ms()),
                );
                Box::pin(reused).await.map(|(rows, left)| {
                    self.least_ms_left
                        .fetch_min(left.as_millis().try_into().unwrap_or(u64::MAX), Ordering::Relaxed);
                    rows
                })
            }
            _ => handler.runner.run_for(workspace, &target, job).await,
        };
        if matches!(
            result,
            Err(SourceError::Unreachable(_) | SourceError::Rejected(_) | SourceError::TimedOut(_))
        ) {
            self.schedule_source_check(item);
        }
        let rows = result?;
        self.count_rows(rows.rows.len().max(rows.affected.try_into().unwrap_or(usize::MAX)));
        Ok(rows)
    }

    /// Runs a statement that was written for one query about this table. Its result is never used again.
    pub(super) async fn run_table_sql(
        &self,
        item: &Item,
        Sql { statement, mut values }: Sql,
        budget: Budget,
    ) -> Result<Rows, QueryError> {
        let source = || QueryError::NoSource(item.definition.query.source.clone().unwrap_or_default());
        let (target, _) = self.catalog.source_for(item).ok_or_else(source)?;
        if target.engine.sees_whole_caller() {
            values.extend(self.caller_attributes(item));
        }
        let job = Job {
            statement: &statement,
            signature: &Signature::default(),
            values: &values,
            budget,
            mode: &Mode::LimitedRead,
        };
        let runner = &self.handler.runner;
        runner.set_share(self.caller.workspace, self.catalog.workspace.hosting.quotas.queries);
        let result = runner.run_for(self.caller.workspace, &target, job).await;
        if matches!(result, Err(SourceError::Unreachable(_) | SourceError::Rejected(_))) {
            self.schedule_source_check(item);
        }
        Ok(result?)
    }

    /// Returns the caller's attributes that are passed to the source with this statement.
    pub(super) fn caller_values(
        &self,
        item: &Item,
        statement: &Statement,
        target: &SourceTarget,
    ) -> Result<Arguments, QueryError> {
        let mut values = if target.engine.sees_whole_caller() {
            self.caller_attributes(item)
        } else {
            Arguments::new()
        };
        if let Some(table) = item.as_table() {
            values.extend(listed_filter_values(table, &self.caller_attributes(item)));
        }
        for key in statement.caller_keys() {
            // A missing value is an error, never NULL: in `:caller_x IS NULL OR ...` a NULL would expose every row.
            let value = self
                .caller_attribute(item, key)
                .ok_or_else(|| QueryError::CallerLacks(key.to_owned()))?;
            values.insert(format!("{CALLER_PREFIX}{key}"), value);
        }
        Ok(values)
    }
}
