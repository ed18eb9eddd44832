//! Lectern's own tables, on SQLite or Postgres. All SQL against them is in this module.

mod backup;
mod counter_probe;
pub mod error;
mod evaluation;
mod feed;
mod identity;
mod items;
pub mod keys;
pub mod leases;
mod limiter;
pub mod limits;
mod open;
pub mod pool;
pub mod postgres;
mod receipts;
mod sources;
pub mod sql;
mod tenant;
mod workspaces;

use std::sync::Arc;

use tokio::sync::Notify;

pub use self::{
    backup::{Backup, BackupError, Credentials, MoveOptions, MoveReport},
    counter_probe::CounterProbe,
    error::{Result, StoreError},
    evaluation::{
        comparisons::{Comparison, ComparisonRun},
        models::ModelRecord,
    },
    feed::{ChangeRow, FeedConnection, FeedPosition},
    identity::{
        companies::CompanyRecord,
        consents::{Consent, ConsentSecret, NewConsent, SecretPurpose},
        links::Invitation,
        members::Membership,
        tokens::{NewToken, TokenRecord},
        users::{AccountTx, Claimant, User},
        web_sessions::SIGNED_IN,
    },
    items::{
        detailed_usage::UseDetail,
        published::Snapshot,
        published_rows::PublishedRow,
        records::ItemRecord,
        suggestions::Suggestion,
        usage::Used,
        versions::{NewVersion, Version},
    },
    keys::{Keys, Secret, digest, digest_in_hex, random_text},
    limits::FILE_HOURS,
    receipts::{Receipt, noting_edits},
    sources::{checks::NEVER, records::SourceRecord},
    tenant::{Tenant, WorkspaceTx},
    workspaces::{
        audit::{Action, AuditFilter, AuditRow},
        billing::{BillingKey, BillingQuery, StorageDay},
        calls::{CallBatch, CallPage, CallPosition, WriteRecord},
        follows::{Adaptation, Follow},
        quotas::QuotaUsage,
        records::Workspace,
    },
};
use self::{pool::Pool, sql::Db};
use crate::model::{limits::Limits, timestamp::Timestamp};

/// The whole installation. What belongs to one workspace is reached through `tenant`, `snapshot` or `edit`.
#[derive(Clone)]
pub struct Store {
    pool: Pool,
    keys: Arc<Keys>,
    committed: Arc<Notify>,
    /// An edit waits for the leases of other processes only. For its own process, it is counted in `own_edits`.
    process_id: i64,
    own_edits: Arc<std::sync::atomic::AtomicU64>,
    /// One lock for each workspace. Edits wait for it first, so that a queue of them holds none of the pool's
    /// connections.
    locks: moka::sync::Cache<crate::model::WorkspaceId, Arc<tokio::sync::Mutex<()>>>,
    limiter: limiter::ConnectionLimiter,
}

impl Store {
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// Returns how long to wait for a write that could as well happen later. It is `None` on Postgres, where no edit
    /// holds up another workspace's.
    pub fn patience_for_writer(&self) -> Option<std::time::Duration> {
        self.limiter.patience_for_writer()
    }

    fn db(&self) -> Db {
        Db::Pool(self.pool.clone())
    }

    /// Returns the system identifier of the store's Postgres cluster, or `None` on SQLite or if it cannot be read.
    pub async fn cluster(&self) -> Option<String> {
        let mut db = self.db();
        if !db.is_postgres() {
            return None;
        }
        sql::sql("SELECT system_identifier::text FROM pg_control_system()")
            .texts(&mut db)
            .await
            .ok()?
            .pop()
    }

    /// Removes what has expired. A node that missed the removed changes sees the gap and drops its caches.
    pub async fn sweep(&self) -> Result<()> {
        let now = Timestamp::now();
        let sweeps = [
            ("DELETE FROM changes WHERE created_at < $1", now.plus_minutes(-60)),
            ("DELETE FROM web_sessions WHERE expires_at < $1", now),
            ("DELETE FROM mcp_sessions WHERE expires_at < $1", now),
            // Used confirmations are kept an hour longer, as a margin for nodes whose clocks are behind.
            (
                "DELETE FROM spent_confirmations WHERE expires_at < $1",
                now.plus_minutes(-60),
            ),
            ("DELETE FROM form_receipts WHERE expires_at < $1", now),
            ("DELETE FROM setup_links WHERE expires_at < $1", now),
            ("DELETE FROM reset_links WHERE expires_at < $1", now),
            ("DELETE FROM attempts WHERE expires_at < $1", now),
            ("DELETE FROM known_browsers WHERE seen_at < $1", now.plus_days(-365)),
            (
                "DELETE FROM client_documents WHERE fetched_at < $1",
                now.plus_days(-365),
            ),
            ("DELETE FROM consents WHERE expires_at < $1", now),
            ("DELETE FROM comparisons WHERE created_at < $1", now.plus_days(-90)),
            ("DELETE FROM suggestions WHERE decided_at < $1", now.plus_days(-180)),
            ("DELETE FROM consent_secrets WHERE expires_at < $1", now),
            // Expired invitations are kept for a while, so that owners can see them.
            ("DELETE FROM invitations WHERE expires_at < $1", now.plus_days(-30)),
            (
                "DELETE FROM files WHERE created_at < $1 AND NOT EXISTS \
                 (SELECT 1 FROM sources WHERE sources.workspace_id = files.workspace_id AND file_id = files.id)",
                now.plus_minutes(-60 * FILE_HOURS),
            ),
        ];
        for (statement, before) in sweeps {
            sql::sql(statement).bind(before).execute(&mut self.db()).await?;
        }
        Ok(())
    }

    /// Removes the audit rows, the calls and the counts of use that are past their retention.
    pub async fn forget_activity(&self, limits: &Limits) -> Result<()> {
        let ago = |days: u16| Timestamp::now().plus_days(-i64::from(days));
        sql::sql("DELETE FROM audit WHERE created_at < $1")
            .bind(ago(limits.audit_days))
            .execute(&mut self.db())
            .await?;
        let counts = ["daily_uses", "detailed_uses", "item_callers"].map(|table| (table, limits.usage_days));
        let others = [
            ("dropped_calls", limits.call_days),
            ("billed_uses", limits.billing_days),
            ("billed_callers", limits.billing_days),
        ];
        for (table, days) in counts.into_iter().chain(others) {
            let delete = sql::sql("DELETE FROM ")
                .push(table)
                .push_with(" WHERE day < $?", ago(days).start_of_day());
            delete.execute(&mut self.db()).await?;
        }
        self.forget_storage(ago(limits.billing_days)).await?;
        self.forget_calls(false, ago(limits.call_days)).await?;
        self.forget_calls(true, ago(limits.call_days.max(limits.audit_days)))
            .await
    }
}
