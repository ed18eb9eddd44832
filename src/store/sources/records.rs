//! The rows of a workspace's sources, whose locations are stored encrypted.

use crate::model::WorkspaceId;
use crate::{
    model::{
        sql::{engine::Engine, upload::Upload},
        timestamp::Timestamp,
    },
    store::{
        error::Result,
        keys::Secret,
        tenant::{Tenant, WorkspaceTx},
    },
};

#[derive(Clone, Debug)]
pub struct SourceRecord {
    pub name: String,
    pub engine: Engine,
    /// Where the database is. This is empty for an upload, and if it cannot be decrypted.
    pub location: Secret,
    pub writable: bool,
    pub upload: Option<Upload>,
}

/// Returns the encryption context that binds a location to its row, so that it cannot be copied into another workspace.
pub(in crate::store) fn source_context(workspace: WorkspaceId, name: &str) -> String {
    format!("source {} {name}", workspace.0)
}

impl Tenant {
    /// Returns all sources. One that this version cannot read is left out, so that it breaks only its own items.
    pub async fn sources(&mut self) -> Result<Vec<SourceRecord>> {
        let query = self
            .sql("SELECT name, engine, location, writable, upload FROM sources WHERE workspace_id = $1 ORDER BY name");
        let rows = query.all(&mut self.db).await?;
        let read = |(name, engine, sealed, writable, upload): (String, String, String, bool, Option<String>)| {
            let opened = self.store.keys.open(&source_context(self.id, &name), &sealed);
            let location = opened
                .and_then(|bytes| String::from_utf8(bytes).ok())
                .unwrap_or_default();
            let upload = upload.as_deref().map(serde_json::from_str).transpose().ok()?;
            Some(SourceRecord {
                name,
                engine: Engine::from_name(&engine)?,
                location: location.into(),
                writable,
                upload,
            })
        };
        Ok(rows.into_iter().filter_map(read).collect())
    }

    pub async fn source(&mut self, name: &str) -> Result<Option<SourceRecord>> {
        Ok(self.sources().await?.into_iter().find(|source| source.name == name))
    }

    /// Returns the id and the "kind name" of each item outside the trash whose draft or published version reads the
    /// source.
    pub async fn users_of_source(&mut self, name: &str) -> Result<Vec<(i64, String)>> {
        self.sql(
            "SELECT DISTINCT items.id, kind || ' ' || name FROM items JOIN versions ON versions.id IN (draft_id, published_id) \
                  WHERE items.workspace_id = $1 AND trashed_at IS NULL AND source = $2 ORDER BY 2",
        )
        .bind(name)
        .all(&mut self.db)
        .await
    }

    /// Returns whether apps get any item that reads the source, or would once a waiting draft is approved.
    pub async fn is_source_served(&mut self, name: &str) -> Result<bool> {
        let query = self.sql(
            "SELECT count(*) FROM items JOIN versions ON versions.id IN (published_id, draft_id) \
             WHERE items.workspace_id = $1 AND trashed_at IS NULL AND source = $2 \
             AND (versions.id = published_id OR review LIKE '{\"state\":\"waiting\"%')",
        );
        Ok(query.bind(name).integer(&mut self.db).await? > 0)
    }
}

impl WorkspaceTx {
    /// Adds the source, or replaces the one of its name.
    pub async fn put_source(&mut self, source: &SourceRecord) -> Result<()> {
        let put = self.sql(
            "INSERT INTO sources (workspace_id, name, engine, location, writable, file_id, upload, created_at) \
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (workspace_id, name) \
                 DO UPDATE SET engine = $3, location = $4, writable = $5, file_id = $6, upload = $7",
        );
        let upload = source.upload.as_ref().map(serde_json::to_string).transpose()?;
        let put = put
            .bind(source.name.as_str())
            .bind(source.engine.as_str())
            .bind(self.store.keys.seal(
                &source_context(self.id, &source.name),
                source.location.expose().as_bytes(),
            ))
            .bind(source.writable)
            .bind(source.upload.as_ref().map(|upload| upload.file.as_str()))
            .bind(upload.as_deref())
            .bind(Timestamp::now());
        self.growth.bytes |= upload.is_some();
        self.change.catalog = true;
        self.change.sources.insert(source.name.clone());
        put.execute(&mut self.db).await.map(drop)
    }

    pub async fn delete_source(&mut self, name: &str) -> Result<bool> {
        self.change.catalog = true;
        let delete = self
            .sql("DELETE FROM sources WHERE workspace_id = $1 AND name = $2")
            .bind(name);
        Ok(delete.execute(&mut self.db).await? > 0)
    }
}
