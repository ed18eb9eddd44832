//! The last good metadata document of each OAuth client.

use crate::{
    model::timestamp::Timestamp,
    store::{Store, error::Result, sql::sql},
};

const MAX_DOCUMENTS: i64 = 1000;

impl Store {
    pub async fn client_document(&self, url: &str) -> Result<Option<String>> {
        Ok(sql("SELECT document FROM client_documents WHERE url = $1")
            .bind(url)
            .texts(&mut self.db())
            .await?
            .pop())
    }

    /// Stores a client's document. Past the limit the oldest are deleted, those of connected apps last.
    pub async fn keep_client_document(&self, url: &str, document: &str) -> Result<()> {
        let mut db = self.pool.begin_write().await?;
        let put = sql(
            "INSERT INTO client_documents VALUES ($1, $2, $3) ON CONFLICT (url) DO UPDATE SET document = $2, fetched_at = $3",
        );
        put.bind(url)
            .bind(document)
            .bind(Timestamp::now())
            .execute(&mut db)
            .await?;
        let trim = sql(
            "DELETE FROM client_documents WHERE url NOT IN (SELECT url FROM client_documents \
                        ORDER BY url IN (SELECT client_id FROM consents) DESC, fetched_at DESC LIMIT $1)",
        );
        trim.bind(MAX_DOCUMENTS).execute(&mut db).await?;
        db.commit().await
    }

    pub async fn forget_client_document(&self, url: &str) -> Result<()> {
        sql("DELETE FROM client_documents WHERE url = $1")
            .bind(url)
            .execute(&mut self.db())
            .await
            .map(drop)
    }
}
