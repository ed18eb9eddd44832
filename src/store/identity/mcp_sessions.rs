//! MCP state that outlasts a request: sessions of the 2025 revisions, and confirmations already used.

use crate::{
    model::{timestamp::Timestamp, workspace::change::SessionEvent},
    store::{
        error::Result,
        keys::digest,
        tenant::{Tenant, WorkspaceTx},
    },
};

const SESSIONS_PER_CALLER: i64 = 1000;
const SESSIONS_PER_WORKSPACE: i64 = 10_000;

impl Tenant {
    pub async fn add_session(
        &mut self,
        hash: &str,
        caller: &str,
        (revision, accepts_forms, app): (&str, bool, &str),
        expires_at: Timestamp,
    ) -> Result<()> {
        self.sql(
            "INSERT INTO mcp_sessions (workspace_id, hash, caller, revision, expires_at, accepts_forms, app) \
             VALUES ($1, $2, $3, $4, $5, $6, $7)",
        )
        .bind(hash)
        .bind(caller)
        .bind(revision)
        .bind(expires_at)
        .bind(accepts_forms)
        .bind(app)
        .execute(&mut self.db)
        .await?;
        self.trim_sessions(Some(caller), SESSIONS_PER_CALLER).await?;
        self.trim_sessions(None, SESSIONS_PER_WORKSPACE).await
    }

    /// Ends the sessions over the limit, longest unused first. Their clients start a new one when they come back.
    async fn trim_sessions(&mut self, caller: Option<&str>, keep: i64) -> Result<()> {
        let delete =
            self.sql("DELETE FROM mcp_sessions WHERE hash IN (SELECT hash FROM mcp_sessions WHERE workspace_id = $1");
        let delete = delete.push_if(" AND caller = $?", caller);
        delete
            .push_with(" ORDER BY expires_at DESC LIMIT 100 OFFSET $?)", keep)
            .execute(&mut self.db)
            .await
            .map(drop)
    }

    /// Returns the session's protocol revision, its expiry, whether its client shows forms and that client's name, if the
    /// session is this caller's and has not expired.
    pub async fn session(&mut self, hash: &str, caller: &str) -> Result<Option<(String, Timestamp, bool, String)>> {
        let query = self.sql(
            "SELECT revision, expires_at, accepts_forms, app FROM mcp_sessions \
                              WHERE workspace_id = $1 AND hash = $2 AND caller = $3 AND expires_at > $4",
        );
        let found = query
            .bind(hash)
            .bind(caller)
            .bind(Timestamp::now())
            .optional(&mut self.db)
            .await?;
        Ok(found
            .map(|(revision, expires_at, accepts_forms, app)| (revision, Timestamp(expires_at), accepts_forms, app)))
    }

    pub async fn extend_session(&mut self, hash: &str, expires_at: Timestamp) -> Result<()> {
        let update = self.sql("UPDATE mcp_sessions SET expires_at = $3 WHERE workspace_id = $1 AND hash = $2");
        update.bind(hash).bind(expires_at).execute(&mut self.db).await?;
        Ok(())
    }

    pub async fn subscriptions(&mut self, session: &str) -> Result<Vec<String>> {
        let query = self.sql(
            "SELECT uri FROM mcp_subscriptions JOIN mcp_sessions ON hash = session_hash \
                              WHERE workspace_id = $1 AND hash = $2",
        );
        query.bind(session).texts(&mut self.db).await
    }

    /// Marks a confirmation as used. Returns `false` if it was used before.
    pub async fn spend_confirmation(&mut self, nonce: &str, expires_at: Timestamp) -> Result<bool> {
        let insert = self.sql("INSERT INTO spent_confirmations VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        Ok(insert.bind(nonce).bind(expires_at).execute(&mut self.db).await? > 0)
    }
}

impl WorkspaceTx {
    /// Stores what the event changes, and tells every node of it.
    pub async fn record_session_event(&mut self, session: &str, event: SessionEvent) -> Result<()> {
        let statement = match &event {
            SessionEvent::Subscribed(uri) => Some(
                self.sql(
                    "INSERT INTO mcp_subscriptions SELECT hash, $3, $4 FROM mcp_sessions \
                          WHERE workspace_id = $1 AND hash = $2 ON CONFLICT DO NOTHING",
                )
                .bind(session)
                .bind(digest(uri))
                .bind(uri.as_str()),
            ),
            SessionEvent::Unsubscribed(uri) => Some(
                self.sql(
                    "DELETE FROM mcp_subscriptions WHERE uri_hash = $3 \
                          AND session_hash IN (SELECT hash FROM mcp_sessions WHERE workspace_id = $1 AND hash = $2)",
                )
                .bind(session)
                .bind(digest(uri)),
            ),
            SessionEvent::Ended => Some(
                self.sql("DELETE FROM mcp_sessions WHERE workspace_id = $1 AND hash = $2")
                    .bind(session),
            ),
            SessionEvent::Cancelled(_) | SessionEvent::Answered(..) | SessionEvent::Opened(_) => None,
        };
        if let Some(statement) = statement {
            statement.execute(&mut self.db).await?;
        }
        self.change.session = Some((session.to_owned(), event));
        Ok(())
    }
}
