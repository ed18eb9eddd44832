//! Counters that throttle attempts across nodes, and the known browsers, which have counters of their own.

use crate::{
    model::timestamp::Timestamp,
    store::{Store, error::Result, sql::sql},
};

const WINDOW_MINUTES: i64 = 15;
const BROWSERS_PER_ACCOUNT: i64 = 20;

impl Store {
    /// Counts an attempt under each key before it is made, so that parallel attempts get no further than serial ones.
    /// If any key is over its limit, counts nothing and returns the time at which that key is free again.
    pub async fn count_attempt(&self, keys: &[(String, u32)]) -> Result<Option<Timestamp>> {
        let (mut db, now) = (self.pool.begin_write().await?, Timestamp::now());
        for (key, limit) in keys {
            let count = sql(
                "INSERT INTO attempts VALUES ($1, 1, $3) ON CONFLICT (hash) DO UPDATE SET \
                 tries = CASE WHEN attempts.expires_at > $2 THEN attempts.tries + 1 ELSE 1 END, \
                 expires_at = CASE WHEN attempts.expires_at > $2 THEN attempts.expires_at ELSE $3 END \
                 RETURNING tries, expires_at",
            );
            let count = count
                .bind(self.attempt_hash(key))
                .bind(now)
                .bind(now.plus_minutes(WINDOW_MINUTES));
            let (tries, expires_at): (i64, i64) = count.one(&mut db).await?;
            if tries > i64::from(*limit) {
                return Ok(Some(Timestamp(expires_at)));
            }
        }
        db.commit().await.map(|()| None)
    }

    /// Takes back the count of an attempt that succeeded.
    pub async fn forgive_attempt(&self, keys: &[(String, u32)]) -> Result<()> {
        let mut db = self.pool.begin_write().await?;
        for (key, _) in keys {
            let update = sql("UPDATE attempts SET tries = tries - 1 WHERE hash = $1 AND tries > 0");
            update.bind(self.attempt_hash(key)).execute(&mut db).await?;
        }
        db.commit().await
    }

    pub async fn remember_browser(&self, user: i64, browser: &str) -> Result<()> {
        let mut db = self.pool.begin_write().await?;
        let put = sql("INSERT INTO known_browsers SELECT $1, id, $3 FROM users WHERE id = $2 \
                       ON CONFLICT (user_id, hash) DO UPDATE SET seen_at = $3");
        put.bind(self.attempt_hash(browser))
            .bind(user)
            .bind(Timestamp::now())
            .execute(&mut db)
            .await?;
        let trim = sql("DELETE FROM known_browsers WHERE user_id = $1 AND hash NOT IN \
                        (SELECT hash FROM known_browsers WHERE user_id = $1 ORDER BY seen_at DESC LIMIT $2)");
        trim.bind(user).bind(BROWSERS_PER_ACCOUNT).execute(&mut db).await?;
        db.commit().await
    }

    /// Returns the ids of the accounts with this email address that the browser has signed in to.
    pub async fn accounts_known_to(&self, browser: &str, email: &str) -> Result<Vec<i64>> {
        let query = sql("SELECT id FROM users JOIN known_browsers ON user_id = id WHERE email = $1 AND hash = $2");
        let found = query
            .bind(email)
            .bind(self.attempt_hash(browser))
            .all(&mut self.db())
            .await?;
        Ok(found.into_iter().map(|(id,)| id).collect())
    }

    /// Hashes a key with the secret key before it is stored, since people type passwords into the email field.
    fn attempt_hash(&self, key: &str) -> String {
        self.keys.derive(&format!("attempt {key}"))
    }
}
