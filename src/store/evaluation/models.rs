//! A workspace's language model with its encrypted key, and the count of today's calls.

use crate::model::WorkspaceId;
use crate::{
    model::{evaluation::provider::ModelSettings, timestamp::Timestamp},
    store::{
        error::{Result, StoreError},
        keys::Secret,
        tenant::{Tenant, WorkspaceTx},
    },
};

pub struct ModelRecord {
    pub settings: ModelSettings,
    pub key: Option<Secret>,
}

/// A key opens only for the address that it was given for.
pub(in crate::store) fn key_context(workspace: WorkspaceId, settings: &ModelSettings) -> String {
    format!("model {} {}", workspace.0, settings.address)
}

impl Tenant {
    pub async fn model(&mut self) -> Result<Option<ModelRecord>> {
        let query = self.sql("SELECT settings, sealed_key FROM models WHERE workspace_id = $1");
        let Some((json, sealed)) = query.optional::<(String, Option<String>)>(&mut self.db).await? else {
            return Ok(None);
        };
        let settings = serde_json::from_str(&json)?;
        let open = |sealed: String| {
            let key = self
                .store
                .keys
                .open(&key_context(self.id, &settings), &sealed)
                .and_then(|key| String::from_utf8(key).ok());
            key.map(Secret::from)
                .ok_or_else(|| StoreError::Unreadable("the model's key does not open".to_owned()))
        };
        Ok(Some(ModelRecord {
            key: sealed.map(open).transpose()?,
            settings,
        }))
    }

    pub async fn model_calls_today(&mut self) -> Result<u32> {
        let query = self.sql("SELECT calls FROM model_calls WHERE workspace_id = $1 AND day >= $2");
        let found: Option<(i64,)> = query
            .bind(Timestamp::now().start_of_day())
            .optional(&mut self.db)
            .await?;
        Ok(found.map_or(0, |(calls,)| calls.try_into().unwrap_or(u32::MAX)))
    }

    /// Counts one call. Returns `false` if today's have reached the cap, on whichever nodes they were made.
    pub async fn count_model_call(&mut self, cap: u32) -> Result<bool> {
        let upsert = self.sql(
            "INSERT INTO model_calls VALUES ($1, $2, 1) ON CONFLICT (workspace_id) DO UPDATE \
             SET calls = CASE WHEN model_calls.day < $2 THEN 1 ELSE model_calls.calls + 1 END, \
             day = CASE WHEN model_calls.day < $2 THEN $2 ELSE model_calls.day END \
             WHERE model_calls.day < $2 OR model_calls.calls < $3",
        );
        Ok(upsert
            .bind(Timestamp::now().start_of_day())
            .bind(i64::from(cap))
            .execute(&mut self.db)
            .await?
            > 0)
    }
}

impl WorkspaceTx {
    pub async fn set_model(&mut self, ModelRecord { settings, key }: &ModelRecord) -> Result<()> {
        let sealed = key.as_ref().map(|key| {
            self.store
                .keys
                .seal(&key_context(self.id, settings), key.expose().as_bytes())
        });
        let upsert = self.sql(
            "INSERT INTO models VALUES ($1, $2, $3) \
             ON CONFLICT (workspace_id) DO UPDATE SET settings = $2, sealed_key = $3",
        );
        upsert
            .bind(serde_json::to_string(settings)?)
            .bind(sealed.as_deref())
            .execute(&mut self.db)
            .await
            .map(drop)
    }

    pub async fn delete_model(&mut self) -> Result<()> {
        self.sql("DELETE FROM models WHERE workspace_id = $1")
            .execute(&mut self.db)
            .await
            .map(drop)
    }
}
