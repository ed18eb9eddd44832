//! The audit log: writing and searching the record of who did what.

use sqlx::FromRow;

use crate::{
    model::{WorkspaceId, text::folding, timestamp::Timestamp},
    store::{
        Store,
        error::Result,
        sql::{Db, Sql, sql},
        tenant::{Tenant, WorkspaceTx},
    },
};

/// The action that an audit row records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Created,
    Changed,
    Deleted,
    Drafted,
    DiscardedDraft,
    Published,
    Reordered,
    Trashed,
    Restored,
    Revoked,
    Called,
    CallChangedNothing,
    CallFailed,
    CallOutcomeUnknown,
    Filed,
    Submitted,
    Returned,
    Tried,
    ViewedAs,
    Invited,
    Joined,
    Removed,
    Allowed,
    Refused,
    Suggested,
    Accepted,
    Declined,
    Compared,
    Followed,
    Unfollowed,
    Hid,
    Adapted,
}

impl Action {
    pub const ALL: [Self; 32] = [
        Self::Created,
        Self::Changed,
        Self::Deleted,
        Self::Drafted,
        Self::DiscardedDraft,
        Self::Published,
        Self::Reordered,
        Self::Trashed,
        Self::Restored,
        Self::Revoked,
        Self::Called,
        Self::CallChangedNothing,
        Self::CallFailed,
        Self::CallOutcomeUnknown,
        Self::Filed,
        Self::Submitted,
        Self::Returned,
        Self::Tried,
        Self::ViewedAs,
        Self::Invited,
        Self::Joined,
        Self::Removed,
        Self::Allowed,
        Self::Refused,
        Self::Suggested,
        Self::Accepted,
        Self::Declined,
        Self::Compared,
        Self::Followed,
        Self::Unfollowed,
        Self::Hid,
        Self::Adapted,
    ];

    /// Returns the text that is stored, which reads as the verb between the actor and the subject.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Changed => "changed",
            Self::Deleted => "deleted",
            Self::Drafted => "drafted",
            Self::DiscardedDraft => "discarded the draft of",
            Self::Published => "published",
            Self::Reordered => "reordered",
            Self::Trashed => "trashed",
            Self::Restored => "restored",
            Self::Revoked => "revoked",
            Self::Called => "called",
            Self::CallChangedNothing => "changed no row with",
            Self::CallFailed => "failed in calling",
            Self::CallOutcomeUnknown => "called, with no outcome known,",
            Self::Filed => "moved",
            Self::Submitted => "asked for a review of",
            Self::Returned => "sent back",
            Self::Tried => "tried, without keeping the change,",
            Self::ViewedAs => "viewed the workspace as",
            Self::Invited => "invited",
            Self::Joined => "joined",
            Self::Removed => "removed",
            Self::Allowed => "allowed",
            Self::Refused => "refused",
            Self::Suggested => "suggested a change to",
            Self::Accepted => "accepted",
            Self::Declined => "declined",
            Self::Compared => "ran the examples of",
            Self::Followed => "followed",
            Self::Unfollowed => "unfollowed",
            Self::Hid => "hid",
            Self::Adapted => "adapted",
        }
    }
}

#[derive(Debug, FromRow)]
pub struct AuditRow {
    pub id: i64,
    pub actor: String,
    pub action: String,
    pub subject: String,
    #[sqlx(try_from = "i64")]
    pub created_at: Timestamp,
}

/// Selects audit rows. `actor` and `subject` match anywhere in their column, ignoring case and accents.
#[derive(Clone, Debug, Default)]
pub struct AuditFilter {
    pub actor: Option<String>,
    pub action: Option<Action>,
    pub subject: Option<String>,
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub before_id: Option<i64>,
}

const SEARCH_BATCH: i64 = 2000;
const SELECT: &str = "SELECT id, actor, action, subject, created_at FROM audit WHERE ";

impl AuditFilter {
    /// Returns the matching rows, newest first. Texts are compared here, since neither engine's LIKE ignores accents.
    async fn rows<'a>(&self, db: &mut Db, start: impl Fn() -> Sql<'a>, limit: i64) -> Result<Vec<AuditRow>> {
        let [actor, subject] = [&self.actor, &self.subject].map(|text| text.as_deref().map(folding::searchable));
        let has = |text: &str, part: &Option<String>| {
            part.as_ref()
                .is_none_or(|part| folding::searchable(text).contains(part))
        };
        let batch = if actor.is_none() && subject.is_none() {
            limit
        } else {
            SEARCH_BATCH
        };
        let (mut found, mut before_id) = (Vec::new(), self.before_id);
        while (found.len() as i64) < limit {
            let query = start()
                .push_if(" AND action = $?", self.action.map(Action::as_str))
                .push_if(" AND created_at >= $?", self.from)
                .push_if(" AND created_at < $?", self.until)
                .push_if(" AND id < $?", before_id);
            let rows: Vec<AuditRow> = query.push_with(" ORDER BY id DESC LIMIT $?", batch).all(db).await?;
            let is_last = (rows.len() as i64) < batch;
            before_id = rows.last().map(|row| row.id);
            found.extend(
                rows.into_iter()
                    .filter(|row| has(&row.actor, &actor) && has(&row.subject, &subject)),
            );
            if is_last {
                break;
            }
        }
        found.truncate(limit as usize);
        Ok(found)
    }
}

pub async fn record(
    db: &mut Db,
    workspace: Option<WorkspaceId>,
    actor: &str,
    action: Action,
    subject: &str,
) -> Result<i64> {
    sql("INSERT INTO audit (workspace_id, actor, action, subject, created_at) VALUES ($1, $2, $3, $4, $5) RETURNING id")
        .bind(workspace.map(|id| id.0))
        .bind(actor)
        .bind(action.as_str())
        .bind(subject)
        .bind(Timestamp::now())
        .integer(db)
        .await
}

impl WorkspaceTx {
    pub async fn audit(&mut self, action: Action, subject: &str) -> Result<()> {
        let actor = self.actor.clone();
        self.audit_as(&actor, action, subject).await.map(drop)
    }

    /// Writes an audit row that belongs to the installation, and so outlives the workspace.
    pub async fn audit_for_installation(&mut self, action: Action, subject: &str) -> Result<()> {
        let actor = self.actor.clone();
        record(&mut self.db, None, &actor, action, subject).await.map(drop)
    }
}

impl Tenant {
    /// Writes an audit row for the given actor, and returns its id.
    pub async fn audit_as(&mut self, actor: &str, action: Action, subject: &str) -> Result<i64> {
        record(&mut self.db, Some(self.id), actor, action, subject).await
    }

    pub async fn audit_rows(&mut self, filter: &AuditFilter, limit: i64) -> Result<Vec<AuditRow>> {
        let id = self.id;
        filter
            .rows(&mut self.db, || sql(SELECT).push_with("workspace_id = $?", id), limit)
            .await
    }
}

impl Store {
    /// Returns the audit rows that belong to no workspace.
    pub async fn audit_rows(&self, filter: &AuditFilter, limit: i64) -> Result<Vec<AuditRow>> {
        filter
            .rows(&mut self.db(), || sql(SELECT).push("workspace_id IS NULL"), limit)
            .await
    }
}
