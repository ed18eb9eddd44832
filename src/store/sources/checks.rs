//! What the checks of items against their sources have found, and when each source is checked next.

use std::collections::BTreeMap;

use crate::{
    model::{WorkspaceId, item::defect::Finding, timestamp::Timestamp},
    store::{
        Store,
        error::Result,
        sql::{Sql, sql},
        tenant::{Tenant, WorkspaceTx},
    },
};

/// The due time of a source that needs no further check.
pub const NEVER: Timestamp = Timestamp(i64::MAX);

/// The right to record one check. A later claim, or a change of the source, voids it.
pub struct CheckClaim {
    source: String,
    until: Timestamp,
}

impl Store {
    /// Returns the sources whose check is due, longest waiting first. A check that is planned for after `latest` is due
    /// too, since it was planned under a longer interval.
    pub async fn due_checks(&self, latest: Timestamp, limit: i64) -> Result<Vec<(WorkspaceId, String)>> {
        let query = only_due(sql("SELECT workspace_id, name FROM sources WHERE "), latest);
        let rows = query
            .push_with(" ORDER BY check_due_at LIMIT $?", limit)
            .all(&mut self.db())
            .await?;
        Ok(rows
            .into_iter()
            .map(|(workspace, name)| (WorkspaceId(workspace), name))
            .collect())
    }
}

fn only_due(query: Sql<'_>, latest: Timestamp) -> Sql<'_> {
    query
        .push_with("(check_due_at <= $?", Timestamp::now())
        .push_with(" OR check_due_at > $?", latest)
        .push_with(" AND check_due_at < $?)", NEVER)
}

impl Tenant {
    /// Returns the stored findings, keyed by the source's name.
    pub async fn findings(&mut self) -> Result<BTreeMap<String, Vec<Finding>>> {
        let query = self.sql("SELECT name, defects FROM sources WHERE workspace_id = $1 AND defects <> '[]'");
        let rows: Vec<(String, String)> = query.all(&mut self.db).await?;
        Ok(rows
            .into_iter()
            .map(|(name, json)| (name, serde_json::from_str(&json).unwrap_or_default()))
            .collect())
    }

    /// Claims a source's check, which keeps other nodes from running it before `until`. With `if_due`, returns `None`
    /// if another node has just claimed it.
    pub async fn claim_check(&mut self, source: &str, until: Timestamp, if_due: bool) -> Result<Option<CheckClaim>> {
        let claim = self.sql("UPDATE sources SET check_due_at = $3 WHERE workspace_id = $1 AND name = $2");
        let claim = claim.bind(source).bind(until);
        let claim = if if_due {
            only_due(claim.push(" AND "), until)
        } else {
            claim
        };
        Ok((claim.execute(&mut self.db).await? > 0).then(|| CheckClaim {
            source: source.to_owned(),
            until,
        }))
    }

    pub async fn record_check(&mut self, claim: CheckClaim, findings: &[Finding], next: Timestamp) -> Result<()> {
        self.write_findings(&claim.source, findings, next, Some(claim.until))
            .await
    }

    async fn write_findings(
        &mut self,
        source: &str,
        findings: &[Finding],
        next: Timestamp,
        claimed: Option<Timestamp>,
    ) -> Result<()> {
        let update =
            self.sql("UPDATE sources SET defects = $3, check_due_at = $4 WHERE workspace_id = $1 AND name = $2");
        let update = update.bind(source).bind(serde_json::to_string(findings)?).bind(next);
        update
            .push_if(" AND check_due_at = $?", claimed)
            .execute(&mut self.db)
            .await
            .map(drop)
    }
}

impl WorkspaceTx {
    /// Makes the check due for sources that have findings. Findings belong to versions, so an edit of what is published
    /// outdates them. `all` covers every source, for an item that checks have skipped, such as one from the trash.
    pub async fn make_checks_due(&mut self, all: bool) -> Result<()> {
        let update =
            self.sql("UPDATE sources SET check_due_at = 0 WHERE workspace_id = $1 AND ($2 OR defects <> '[]')");
        update.bind(all).execute(&mut self.db).await.map(drop)
    }

    /// Stores the findings of a source that this edit has added or replaced.
    pub async fn set_findings(&mut self, source: &str, findings: &[Finding], next: Timestamp) -> Result<()> {
        self.write_findings(source, findings, next, None).await
    }
}
