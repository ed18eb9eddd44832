//! Uploaded files. They are written in parts and before any lock is taken, so a large one holds nobody up.

use std::path::Path;

use tokio::{fs::File, io::AsyncReadExt};

use crate::{
    model::{WorkspaceId, timestamp::Timestamp},
    store::{Store, error::Result, keys::random_text, sql::sql, tenant::Tenant},
};

const PART_BYTES: usize = 1 << 20;

impl Tenant {
    /// Stores a file that is encrypted for `context`, and returns its id. Each part is encrypted by itself, so that no
    /// step takes long.
    pub async fn add_encrypted_file(&mut self, context: &str, bytes: &[u8]) -> Result<String> {
        self.check_room_to_wait(bytes.len()).await?;
        let (id, now) = (random_text(), Timestamp::now());
        for (number, part) in (0_i64..).zip(bytes.chunks(PART_BYTES)) {
            let encrypted = self.store.keys().encrypt(context, part);
            self.add_part(&id, number, now, &encrypted).await?;
        }
        Ok(id)
    }

    /// Stores the file at `path`, with one part in memory at a time. Returns its id and size.
    pub async fn add_file_at(&mut self, path: &Path) -> Result<(String, u64)> {
        let mut file = File::open(path).await.map_err(sqlx::Error::Io)?;
        let size = file.metadata().await.map_err(sqlx::Error::Io)?.len();
        self.check_room_to_wait(size.try_into().unwrap_or(usize::MAX)).await?;
        let (id, now) = (random_text(), Timestamp::now());
        for number in 0..size.div_ceil(PART_BYTES as u64).cast_signed() {
            let mut part = Vec::with_capacity(PART_BYTES);
            (&mut file)
                .take(PART_BYTES as u64)
                .read_to_end(&mut part)
                .await
                .map_err(sqlx::Error::Io)?;
            self.add_part(&id, number, now, &part).await?;
        }
        Ok((id, size))
    }

    async fn add_part(&mut self, id: &str, number: i64, now: Timestamp, part: &[u8]) -> Result<()> {
        let insert =
            self.sql("INSERT INTO files (workspace_id, id, part, created_at, bytes) VALUES ($1, $2, $3, $4, $5)");
        insert
            .bind(id)
            .bind(number)
            .bind(now)
            .bind(part)
            .execute(&mut self.db)
            .await
            .map(drop)
    }

    pub async fn file_part(&mut self, id: &str, number: i64) -> Result<Option<Vec<u8>>> {
        let query = self.sql("SELECT bytes FROM files WHERE workspace_id = $1 AND id = $2 AND part = $3");
        Ok(query
            .bind(id)
            .bind(number)
            .optional(&mut self.db)
            .await?
            .map(|(bytes,)| bytes))
    }

    /// Returns the content of an encrypted file, or `None` unless it is for `context` and has exactly `size` bytes.
    pub async fn encrypted_file(&mut self, context: &str, id: &str, size: usize) -> Result<Option<Vec<u8>>> {
        let (mut bytes, mut number) = (Vec::new(), 0);
        while let Some(part) = self.file_part(id, number).await? {
            let Some(plain) = self.store.keys().decrypt(context, &part) else {
                return Ok(None);
            };
            bytes.extend(plain);
            if bytes.len() > size {
                break;
            }
            number += 1;
        }
        Ok((bytes.len() == size).then_some(bytes))
    }
}

impl Store {
    pub async fn files_in_use(&self) -> Result<Vec<(WorkspaceId, String)>> {
        let query = sql("SELECT workspace_id, file_id FROM sources WHERE file_id IS NOT NULL");
        Ok(query
            .all(&mut self.db())
            .await?
            .into_iter()
            .map(|(workspace, id)| (WorkspaceId(workspace), id))
            .collect())
    }
}
