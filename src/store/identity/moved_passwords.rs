//! Password hashes that came with a workspace from another installation. Each has a salt of that installation's.

use crate::store::{Secret, Store, error::Result, sql::sql};

impl Store {
    /// Returns the moved hashes of an email address, or `None` if the installation has none for any address.
    pub async fn moved_passwords(&self, email: &str, limit: i64) -> Result<Option<Vec<String>>> {
        if sql("SELECT hash FROM moved_passwords LIMIT 1")
            .texts(&mut self.db())
            .await?
            .is_empty()
        {
            return Ok(None);
        }
        let query =
            sql("SELECT DISTINCT hash FROM moved_passwords JOIN users ON id = user_id WHERE email = $1 LIMIT $2");
        query.bind(email).bind(limit).texts(&mut self.db()).await.map(Some)
    }

    /// Gives the accounts that have this moved hash the same password's hash under this installation's key.
    pub async fn adopt_password(&self, email: &str, moved: &str, hash: &Secret) -> Result<()> {
        let mut db = self.pool.begin_write().await?;
        let claim = sql(
            "DELETE FROM moved_passwords WHERE hash = $2 AND user_id IN (SELECT id FROM users WHERE email = $1) RETURNING user_id",
        );
        for (user,) in claim.bind(email).bind(moved).all::<(i64,)>(&mut db).await? {
            sql("UPDATE users SET password_hash = $2 WHERE id = $1")
                .bind(user)
                .bind(hash.expose())
                .execute(&mut db)
                .await?;
        }
        db.commit().await
    }
}
