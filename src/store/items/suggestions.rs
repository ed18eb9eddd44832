//! Members' suggestions. They are apart from versions, so that one never takes the place of a draft.

use sqlx::FromRow;

use crate::{
    model::{item::suggestion::SuggestionState, timestamp::Timestamp},
    store::{
        error::Result,
        tenant::{Tenant, WorkspaceTx},
    },
};

const SELECT: &str = "SELECT id, item_id, version_id, author, reason, state, decider, comment, created_at \
     FROM suggestions WHERE workspace_id = $1 ";

#[derive(Clone, Debug, FromRow)]
pub struct Suggestion {
    pub id: i64,
    pub item_id: i64,
    /// The version that the author read.
    pub version_id: i64,
    pub author: String,
    pub reason: String,
    #[sqlx(try_from = "String")]
    pub state: SuggestionState,
    pub decider: String,
    pub comment: String,
    #[sqlx(try_from = "i64")]
    pub created_at: Timestamp,
}

impl Tenant {
    /// Returns a suggestion with its texts.
    pub async fn suggestion(&mut self, id: i64) -> Result<Option<(Suggestion, Vec<String>)>> {
        let found = self
            .sql(SELECT)
            .push_with("AND id = $?", id)
            .optional(&mut self.db)
            .await?;
        let texts = self
            .sql("SELECT texts FROM suggestions WHERE workspace_id = $1 AND id = $2")
            .bind(id)
            .texts(&mut self.db)
            .await?;
        Ok(found.zip(texts.first().map(|json| serde_json::from_str(json)).transpose()?))
    }

    /// Returns the suggestions that wait, oldest first, apart from those for items in the trash.
    pub async fn waiting_suggestions(&mut self) -> Result<Vec<Suggestion>> {
        let query = self.sql(SELECT).push(
            "AND state = 'waiting' \
             AND EXISTS (SELECT 1 FROM items WHERE items.id = item_id AND trashed_at IS NULL) ORDER BY id",
        );
        query.all(&mut self.db).await
    }

    /// Returns a person's suggestions that wait, and then their newest others.
    pub async fn suggestions_by(&mut self, author: &str, limit: i64) -> Result<Vec<Suggestion>> {
        let query = self
            .sql(SELECT)
            .push("AND author = $2 ORDER BY state <> 'waiting', decided_at DESC, id DESC LIMIT $3");
        query.bind(author).bind(limit).all(&mut self.db).await
    }

    /// Returns how many suggestions a person has made since a moment, whatever became of them.
    pub async fn count_suggestions(&mut self, author: &str, since: Timestamp) -> Result<i64> {
        let query =
            self.sql("SELECT count(*) FROM suggestions WHERE workspace_id = $1 AND author = $2 AND created_at >= $3");
        query.bind(author).bind(since).integer(&mut self.db).await
    }
}

impl WorkspaceTx {
    pub async fn add_suggestion(&mut self, (item, version): (i64, i64), reason: &str, texts: &[String]) -> Result<i64> {
        self.growth.bytes = true;
        let insert = self.sql(
            "INSERT INTO suggestions (workspace_id, item_id, version_id, author, reason, texts, created_at, \
             state, decider, comment) VALUES ($1, $2, $3, $4, $5, $6, $7, 'waiting', '', '') RETURNING id",
        );
        let insert = insert.bind(item).bind(version).bind(self.actor.clone()).bind(reason);
        insert
            .bind(serde_json::to_string(texts)?)
            .bind(Timestamp::now())
            .integer(&mut self.db)
            .await
    }

    /// Returns `false` if the suggestion no longer waits. Texts that were not accepted are dropped, so that an editor
    /// can free the room that a member has taken.
    pub async fn decide_suggestion(&mut self, id: i64, state: SuggestionState, comment: &str) -> Result<bool> {
        let update = self.sql(
            "UPDATE suggestions SET state = $3, decider = $4, comment = $5, decided_at = $6, \
             texts = CASE WHEN $3 = 'accepted' THEN texts ELSE '[]' END \
             WHERE workspace_id = $1 AND id = $2 AND state = 'waiting'",
        );
        let update = update
            .bind(id)
            .bind(state.as_str())
            .bind(self.actor.clone())
            .bind(comment);
        Ok(update.bind(Timestamp::now()).execute(&mut self.db).await? > 0)
    }
}
