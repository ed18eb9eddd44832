//! Browser sessions. Only a hash of each id is kept, so a copy of the store signs nobody in.

use async_trait::async_trait;
use time::OffsetDateTime;
use tower_sessions::{
    SessionStore,
    session::{Id, Record},
    session_store::{Error, Result},
};

use crate::{
    model::timestamp::Timestamp,
    store::{Store, keys::digest, sql::sql},
};

/// A session's data holds its proof of sign-in under this key.
pub const SIGNED_IN: &str = "user";
const SESSIONS_PER_ACCOUNT: i64 = 100;
const ANONYMOUS_SESSIONS: i64 = 10_000;

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Store")
    }
}

/// Returns the id of the account that the session is signed in to, or 0.
fn user_of(record: &Record) -> i64 {
    record
        .data
        .get(SIGNED_IN)
        .and_then(|proof| proof["user"].as_i64())
        .unwrap_or(0)
}

fn backend(error: impl ToString) -> Error {
    Error::Backend(error.to_string())
}

impl Store {
    async fn write_session(&self, statement: &'static str, record: &Record) -> Result<()> {
        let data = serde_json::to_string(&record.data).map_err(backend)?;
        let expires_at = record.expiry_date.unix_timestamp() * 1000;
        let write = sql(statement)
            .bind(digest(record.id.to_string()))
            .bind(data)
            .bind(expires_at)
            .bind(user_of(record));
        write.execute(&mut self.db()).await.map(drop).map_err(backend)
    }
}

#[async_trait]
impl SessionStore for Store {
    async fn create(&self, record: &mut Record) -> Result<()> {
        self.write_session(
            "INSERT INTO web_sessions (hash, data, expires_at, user_id) VALUES ($1, $2, $3, $4)",
            record,
        )
        .await?;
        let user = user_of(record);
        let trim = sql("DELETE FROM web_sessions WHERE hash IN \
                        (SELECT hash FROM web_sessions WHERE user_id = $1 ORDER BY expires_at DESC LIMIT 100 OFFSET $2)");
        let limit = if user == 0 {
            ANONYMOUS_SESSIONS
        } else {
            SESSIONS_PER_ACCOUNT
        };
        trim.bind(user)
            .bind(limit)
            .execute(&mut self.db())
            .await
            .map(drop)
            .map_err(backend)
    }

    /// Never inserts, so a request that overlaps signing out cannot bring the session back.
    async fn save(&self, record: &Record) -> Result<()> {
        self.write_session(
            "UPDATE web_sessions SET data = $2, expires_at = $3, user_id = $4 WHERE hash = $1",
            record,
        )
        .await
    }

    async fn load(&self, id: &Id) -> Result<Option<Record>> {
        let query = sql("SELECT data, expires_at FROM web_sessions WHERE hash = $1 AND expires_at > $2");
        let found = query
            .bind(digest(id.to_string()))
            .bind(Timestamp::now())
            .optional(&mut self.db())
            .await;
        let Some((data, expires_at)): Option<(String, i64)> = found.map_err(backend)? else {
            return Ok(None);
        };
        let expiry_date = OffsetDateTime::from_unix_timestamp(expires_at / 1000).map_err(backend)?;
        Ok(Some(Record {
            id: *id,
            data: serde_json::from_str(&data).map_err(backend)?,
            expiry_date,
        }))
    }

    async fn delete(&self, id: &Id) -> Result<()> {
        let delete = sql("DELETE FROM web_sessions WHERE hash = $1").bind(digest(id.to_string()));
        delete.execute(&mut self.db()).await.map(drop).map_err(backend)
    }
}
