//! The record of calls, which is stored in batches of lines, and the count of the calls that it has dropped.

use serde::{Deserialize, Serialize};

use super::audit::{self, Action};
use crate::{
    model::{
        WorkspaceId, effort,
        timestamp::Timestamp,
        workspace::call::{CallFilter, CallRecord},
    },
    store::{
        Store,
        error::Result,
        sql::{Db, Sql, sql},
        tenant::Tenant,
    },
};

/// A search reads batches until they have this many calls, and then looks through those.
const CALLS_PER_READ: i64 = 5000;
const BATCHES_PER_READ: i64 = 1000;
const BATCHES_PER_DELETION: i64 = 2000;

/// Calls of one workspace that are stored in one row.
#[derive(Default)]
pub struct CallBatch {
    pub first_at: i64,
    pub last_at: i64,
    pub calls: i64,
    pub lines: Vec<u8>,
}

/// Where a call stands in the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CallPosition {
    pub batch: i64,
    pub line: usize,
}

#[derive(Default)]
pub struct CallPage {
    pub calls: Vec<CallRecord<'static>>,
    /// The position before which the next page starts, if there are more calls.
    pub next: Option<CallPosition>,
}

/// The rows that record one call of a tool that writes.
#[derive(Clone, Copy)]
pub struct WriteRecord {
    audit: i64,
    batch: i64,
}

impl CallBatch {
    pub fn push(&mut self, at: i64, line: &[u8]) {
        self.first_at = if self.calls == 0 { at } else { self.first_at.min(at) };
        (self.last_at, self.calls) = (self.last_at.max(at), self.calls + 1);
        self.lines.extend_from_slice(line);
    }

    /// A workspace that has been deleted meanwhile gets no row.
    fn insert(&self, workspace: WorkspaceId, writes: bool) -> Sql<'_> {
        let insert = sql(
            "INSERT INTO call_batches (workspace_id, first_at, last_at, calls, writes, lines) \
             SELECT id, $2, $3, $4, $5, $6 FROM workspaces WHERE id = $1",
        );
        let insert = insert
            .bind(workspace)
            .bind(self.first_at)
            .bind(self.last_at)
            .bind(self.calls);
        insert
            .bind(writes)
            .bind(str::from_utf8(&self.lines).unwrap_or_default())
    }
}

async fn count_dropped(db: &mut Db, workspace: WorkspaceId, calls: i64) -> Result<()> {
    let upsert = sql(
        "INSERT INTO dropped_calls SELECT id, $2, $3 FROM workspaces WHERE id = $1 \
         ON CONFLICT (workspace_id, day) DO UPDATE SET calls = dropped_calls.calls + $3",
    );
    upsert
        .bind(workspace)
        .bind(Timestamp::now().start_of_day())
        .bind(calls)
        .execute(db)
        .await
        .map(drop)
}

impl Store {
    /// Writes each workspace's batches, and adds to its count of dropped calls. They must come in the order of the
    /// workspaces' ids, so that two nodes cannot deadlock.
    pub async fn add_calls(&self, all: impl IntoIterator<Item = (WorkspaceId, &[CallBatch], i64)>) -> Result<()> {
        let mut db = self.pool.begin_write().await?;
        for (workspace, batches, dropped) in all {
            for batch in batches {
                batch.insert(workspace, false).execute(&mut db).await?;
            }
            if dropped > 0 {
                count_dropped(&mut db, workspace, dropped).await?;
            }
        }
        db.commit().await
    }

    /// Drops the workspace's oldest batches until it has at most `cap` calls that did not write.
    pub async fn cap_calls(&self, workspace: WorkspaceId, cap: i64) -> Result<()> {
        let newest_over = sql(
            "SELECT id FROM (SELECT id, sum(calls) OVER (ORDER BY id DESC) AS kept FROM call_batches \
             WHERE workspace_id = $1 AND NOT writes) counted WHERE kept > $2 LIMIT 1",
        );
        let Some((last,)) = newest_over
            .bind(workspace)
            .bind(cap)
            .optional::<(i64,)>(&mut self.db())
            .await?
        else {
            return Ok(());
        };
        let mut db = self.pool.begin_write().await?;
        let delete =
            sql("DELETE FROM call_batches WHERE workspace_id = $1 AND NOT writes AND id <= $2 RETURNING calls");
        let deleted: Vec<(i64,)> = delete.bind(workspace).bind(last).all(&mut db).await?;
        count_dropped(&mut db, workspace, deleted.iter().map(|(calls,)| calls).sum()).await?;
        db.commit().await
    }

    /// Deletes old batches a few at a time, so that no edit waits long for SQLite's writer.
    pub(in crate::store) async fn forget_calls(&self, writes: bool, before: Timestamp) -> Result<()> {
        let delete = || {
            let delete = sql(
                "DELETE FROM call_batches WHERE id IN (SELECT id FROM call_batches WHERE writes = $1 AND last_at < $2 LIMIT $3)",
            );
            delete.bind(writes).bind(before).bind(BATCHES_PER_DELETION)
        };
        while delete().execute(&mut self.db()).await? > 0 {}
        Ok(())
    }

    /// Records a write before it is made, in the log of changes and in the record of calls together.
    pub async fn begin_write_record(&self, workspace: WorkspaceId, call: &CallRecord<'_>) -> Result<WriteRecord> {
        let _permit = self.limiter.wait(workspace, true).await?;
        let (mut db, mut batch) = (self.pool.begin_write().await?, CallBatch::default());
        let subject = format!("tool {}", call.item);
        let audit = audit::record(
            &mut db,
            Some(workspace),
            &call.caller,
            Action::CallOutcomeUnknown,
            &subject,
        )
        .await?;
        batch.push(call.at, &call.line());
        let batch = batch
            .insert(workspace, true)
            .push(" RETURNING id")
            .integer(&mut db)
            .await?;
        db.commit().await.map(|()| WriteRecord { audit, batch })
    }

    /// Adds how a write ended to both of its rows.
    pub async fn end_write_record(
        &self,
        workspace: WorkspaceId,
        rows: WriteRecord,
        action: Action,
        call: &CallRecord<'_>,
    ) -> Result<()> {
        let _permit = self.limiter.wait(workspace, true).await?;
        let mut db = self.pool.begin_write().await?;
        let amend = sql("UPDATE audit SET action = $2 WHERE id = $1");
        amend.bind(rows.audit).bind(action.as_str()).execute(&mut db).await?;
        let amend = sql("UPDATE call_batches SET lines = $2 WHERE id = $1").bind(rows.batch);
        amend
            .bind(String::from_utf8_lossy(&call.line()).into_owned())
            .execute(&mut db)
            .await?;
        db.commit().await
    }
}

impl Tenant {
    /// Returns the next batches that may have calls of the filter's period, newest first, with an id up to `last`.
    async fn call_batches(&mut self, filter: &CallFilter, last: i64) -> Result<Vec<(i64, String)>> {
        let query = self.sql(
            "SELECT id, lines FROM call_batches WHERE id IN (SELECT id FROM (\
             SELECT id, sum(calls) OVER (ORDER BY id DESC) - calls AS before FROM (\
             SELECT id, calls FROM call_batches WHERE workspace_id = $1 AND id <= $2",
        );
        let query = query
            .bind(last)
            .push_if(" AND last_at >= $?", filter.from)
            .push_if(" AND first_at < $?", filter.until)
            .push_with(" ORDER BY id DESC LIMIT $?) newest", BATCHES_PER_READ)
            .push_with(") counted WHERE before < $?) ORDER BY id DESC", CALLS_PER_READ);
        query.all(&mut self.db).await
    }

    /// Returns up to `limit` of the matching calls that come before a position, newest first.
    pub async fn calls(&mut self, filter: &CallFilter, before: Option<CallPosition>, limit: usize) -> Result<CallPage> {
        let (mut page, matches) = (CallPage::default(), filter.matcher());
        let (mut last_batch, mut last_taken) = (before.map_or(i64::MAX, |position| position.batch), before);
        loop {
            let batches = self.call_batches(filter, last_batch).await?;
            let Some((oldest, _)) = batches.last() else {
                return Ok(page);
            };
            last_batch = oldest - 1;
            let mut look_through = || {
                for (batch, lines) in &batches {
                    for (line, json) in Vec::from_iter(lines.lines().enumerate()).into_iter().rev() {
                        let position = CallPosition { batch: *batch, line };
                        let call: CallRecord<'static> = serde_json::from_str(json)?;
                        if before.is_some_and(|before| position >= before) || !matches(&call) {
                            continue;
                        }
                        if page.calls.len() == limit {
                            page.next = last_taken;
                            return Ok(true);
                        }
                        page.calls.push(call);
                        last_taken = Some(position);
                    }
                }
                Ok::<_, serde_json::Error>(false)
            };
            let steps = batches.iter().map(|(_, lines)| 10 * lines.len()).sum();
            if effort::without_stalling(steps, &mut look_through)? {
                return Ok(page);
            }
        }
    }

    /// Counts the calls that were dropped within the days that the record is kept for.
    pub async fn dropped_calls(&mut self) -> Result<i64> {
        let query =
            self.sql("SELECT CAST(COALESCE(sum(calls), 0) AS BIGINT) FROM dropped_calls WHERE workspace_id = $1");
        query.integer(&mut self.db).await
    }
}
