//! The quotas on what a workspace stores. Every edit that adds anything is checked as it commits, under the lock.

use crate::{
    model::limits::{rough_size, size},
    store::{
        error::{Result, StoreError},
        tenant::{Growth, Tenant, WorkspaceTx},
    },
};

/// Files that no source uses may take this many times the quota. An upload is staged both as it came and as a database,
/// beside those that were recently replaced or abandoned.
const STAGING_FACTOR: usize = 4;
/// A workspace may have this many tokens, and as many invitations, whatever its quotas.
const MAX_TOKENS_OR_INVITATIONS: i64 = 10_000;
const FILE_BYTES: &str =
    "SELECT CAST(COALESCE(sum(length(bytes)), 0) AS BIGINT) FROM files WHERE workspace_id = $1 AND ";
const IN_USE: &str = "EXISTS (SELECT 1 FROM sources WHERE sources.workspace_id = $1 AND file_id = files.id)";

/// How much of its quotas a workspace uses.
pub struct QuotaUsage {
    /// The number of items outside the trash.
    pub items: i64,
    /// The total size of all versions, comparisons and suggestions, and of the uploads that are sources.
    pub bytes: usize,
}

impl Tenant {
    pub async fn quota_usage(&mut self) -> Result<QuotaUsage> {
        Ok(QuotaUsage {
            items: self.item_count().await?,
            bytes: self.stored_bytes().await?,
        })
    }

    async fn item_count(&mut self) -> Result<i64> {
        self.sql("SELECT count(*) FROM items WHERE workspace_id = $1 AND trashed_at IS NULL")
            .integer(&mut self.db)
            .await
    }

    async fn stored_bytes(&mut self) -> Result<usize> {
        let query = self.sql(
            "SELECT CAST((SELECT COALESCE(sum(length(bytes)), 0) FROM bodies WHERE workspace_id = $1) + \
             (SELECT COALESCE(sum(octet_length(results)), 0) FROM comparisons WHERE workspace_id = $1) + \
             (SELECT COALESCE(sum(octet_length(texts)), 0) FROM suggestions WHERE workspace_id = $1) + \
             (SELECT COALESCE(sum(octet_length(outline)), 0) FROM versions WHERE workspace_id = $1) AS BIGINT) + (",
        );
        Ok(query
            .push(FILE_BYTES)
            .push(IN_USE)
            .push(")")
            .integer(&mut self.db)
            .await?
            .try_into()
            .unwrap_or(usize::MAX))
    }

    /// Checks that the quota leaves room to stage a file that no source uses yet.
    pub async fn check_room_to_wait(&mut self, bytes: usize) -> Result<()> {
        let Some(most) = self.workspace().await?.hosting.quotas.bytes else {
            return Ok(());
        };
        if bytes > most {
            return Err(over_quota(bytes, most));
        }
        let staged = self
            .sql(FILE_BYTES)
            .push("NOT ")
            .push(IN_USE)
            .integer(&mut self.db)
            .await?;
        if bytes.saturating_add(staged.try_into().unwrap_or(usize::MAX)) > most.saturating_mul(STAGING_FACTOR) {
            return Err(StoreError::OverQuota(format!(
                "recent uploads fill the room that the workspace's quota of {} gives them; try again in {} hours",
                size(most),
                crate::store::limits::FILE_HOURS
            )));
        }
        Ok(())
    }
}

fn over_quota(needed: usize, most: usize) -> StoreError {
    StoreError::OverQuota(format!(
        "this needs {}, and the workspace's quota is {}; delete an upload, or ask the operator for more",
        rough_size(needed),
        size(most)
    ))
}

impl WorkspaceTx {
    pub fn note_another_item(&mut self) {
        self.growth.items = true;
    }

    async fn check_caps(&mut self) -> Result<()> {
        for (table, remedy) in [("tokens", "revoke some"), ("invitations", "withdraw some")] {
            let count = self
                .sql("SELECT count(*) FROM ")
                .push(table)
                .push(" WHERE workspace_id = $1");
            if count.integer(&mut self.db).await? > MAX_TOKENS_OR_INVITATIONS {
                return Err(StoreError::OverQuota(format!(
                    "a workspace may have {MAX_TOKENS_OR_INVITATIONS} {table}; {remedy}"
                )));
            }
        }
        Ok(())
    }

    pub async fn check_quotas(&mut self) -> Result<()> {
        let Growth { items, bytes, access } = std::mem::take(&mut self.growth);
        if access {
            self.check_caps().await?;
        }
        if !items && !bytes {
            return Ok(());
        }
        let quotas = self.workspace().await?.hosting.quotas;
        if items
            && let Some(most) = quotas.items
            && self.item_count().await? > most.into()
        {
            let advice = "move some to the trash, or ask the operator for more";
            return Err(StoreError::OverQuota(format!(
                "the workspace's quota is {most} items; {advice}"
            )));
        }
        if !bytes {
            return Ok(());
        }
        let Some(most) = quotas.bytes else { return Ok(()) };
        let needed = self.stored_bytes().await?;
        if needed > most {
            Err(over_quota(needed, most))
        } else {
            Ok(())
        }
    }
}
