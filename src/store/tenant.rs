//! Handles that reach one workspace's rows and no others.

use std::ops::{Deref, DerefMut};

use tokio::sync::OwnedMutexGuard;

use super::{
    Store,
    error::{Result, StoreError},
    receipts,
    sql::{Db, Sql, sql},
};
use crate::model::{WorkspaceId, fair::Permit, timestamp::Timestamp, workspace::change::Change};

/// A handle for queries on one workspace's rows.
pub struct Tenant {
    pub(super) id: WorkspaceId,
    pub(super) db: Db,
    pub(super) store: Store,
    /// A transaction keeps its connection, so it holds the permit for that connection here.
    pub(super) permit: Option<Permit>,
}

impl Tenant {
    /// Starts a statement whose `$1` is the workspace's id.
    pub(super) fn sql<'a>(&self, text: &'static str) -> Sql<'a> {
        sql(text).bind(self.id)
    }
}

/// A transaction that holds its workspace's lock. Dropping it undoes everything.
pub struct WorkspaceTx {
    tenant: Tenant,
    pub(super) revision: i64,
    pub(super) actor: String,
    /// The change that the feed will carry to every node when the edit commits.
    pub change: Change,
    /// A resource or a template that apps get has been replaced or removed, or will be on approval.
    pub displaces: bool,
    pub(super) growth: Growth,

    _lock: Option<OwnedMutexGuard<()>>,
    _long_permit: Option<Permit>,
}

impl Store {
    pub fn tenant(&self, id: WorkspaceId) -> Tenant {
        Tenant {
            id,
            db: Db::Limited(self.pool.clone(), self.limiter.clone(), id),
            store: self.clone(),
            permit: None,
        }
    }

    pub async fn edit(&self, id: WorkspaceId, actor: &str) -> Result<WorkspaceTx> {
        let lock = self.locks.get_with(id, Default::default).lock_owned().await;
        let permit = self.limiter.wait(id, true).await?;
        let mut edit = self.edit_within(self.pool.begin_write().await?, id, actor).await?;
        (edit._lock, edit.tenant.permit) = (Some(lock), Some(permit));
        Ok(edit)
    }

    /// Waits for the permit for an edit of very many items. Take it before the edit begins, and give it to
    /// `WorkspaceTx::make_long`.
    pub async fn permit_for_long_edit(&self, id: WorkspaceId) -> Option<Permit> {
        self.limiter.wait_for_long_write(id).await
    }

    /// Tells the nodes of something that happened outside the store, so it needs no lock.
    pub async fn announce(&self, id: WorkspaceId, change: Change) -> Result<()> {
        let _permit = self.limiter.wait(id, true).await?;
        self.commit(self.pool.begin_write().await?, [(id, change)]).await
    }

    /// Starts an edit in an open transaction. Raising the workspace's revision locks its row.
    pub(super) async fn edit_within(&self, db: Db, id: WorkspaceId, actor: &str) -> Result<WorkspaceTx> {
        let mut tenant = Tenant {
            id,
            db,
            store: self.clone(),
            permit: None,
        };
        let lock = tenant.sql("UPDATE workspaces SET revision = revision + 1 WHERE id = $1 RETURNING revision");
        let (revision,) = lock.optional(&mut tenant.db).await?.ok_or(StoreError::WorkspaceGone)?;
        Ok(WorkspaceTx {
            tenant,
            revision,
            actor: actor.to_owned(),
            change: Change::default(),
            displaces: false,
            growth: Growth::default(),

            _lock: None,
            _long_permit: None,
        })
    }

    /// Writes the changes to the feed and commits. The feed's numbers are taken last, so that they are in commit order
    /// and the counter is locked only briefly.
    pub(super) async fn commit(
        &self,
        mut db: Db,
        changes: impl IntoIterator<Item = (WorkspaceId, Change)>,
    ) -> Result<()> {
        let mut last_number = None;
        for (id, mut change) in changes {
            if change.is_empty() {
                continue;
            }
            if !change.lists.is_empty() || change.everything {
                let roles = sql(
                    "SELECT COALESCE((SELECT min(library_id) FROM follows WHERE library_id >= $1) = $1, FALSE), \
                     EXISTS (SELECT 1 FROM follows WHERE workspace_id = $1)",
                );
                let (is_library, is_follower): (bool, bool) = roles.bind(id).one(&mut db).await?;
                change.has_followers = is_library;
                if !is_library && !is_follower {
                    change.items.clear();
                }
            }
            let json = serde_json::to_string(&change)?;
            if db.is_postgres() {
                // Every edit on every node waits for the counter, so a node that stalls on it is soon cut off.
                let notify = "SELECT pg_notify('lectern_changes', ''), \
                              set_config('idle_in_transaction_session_timeout', '5s', true)";
                sql(notify).execute(&mut db).await?;
            }
            let number = sql("UPDATE change_counter SET number = number + 1 RETURNING number")
                .integer(&mut db)
                .await?;
            last_number = Some(number);
            let insert = sql("INSERT INTO changes (number, workspace_id, change, created_at) VALUES ($1, $2, $3, $4)");
            insert
                .bind(number)
                .bind(id)
                .bind(json)
                .bind(Timestamp::now())
                .execute(&mut db)
                .await?;
        }
        db.commit().await?;
        self.committed.notify_one();
        receipts::note_edit();
        if let Some(number) = last_number {
            self.outwait_leases(number).await;
        }
        Ok(())
    }
}

impl WorkspaceTx {
    pub async fn commit(mut self) -> Result<()> {
        self.check_quotas().await?;
        if !self.change.lists.is_empty() {
            self.make_checks_due(false).await?;
        }
        let Self {
            tenant:
                Tenant {
                    id,
                    db,
                    store,
                    permit: _permit,
                },
            change,
            _lock,
            _long_permit,
            ..
        } = self;
        store.commit(db, [(id, change)]).await
    }

    /// Marks the edit as long, by keeping the permit for that until it ends.
    pub fn make_long(&mut self, permit: Permit) {
        self._long_permit = Some(permit);
    }

    /// Gives the transaction back, with what the nodes must be told when it commits.
    pub(super) fn into_parts(self) -> (Db, (WorkspaceId, Change)) {
        (self.tenant.db, (self.tenant.id, self.change))
    }
}

impl Deref for WorkspaceTx {
    type Target = Tenant;

    fn deref(&self) -> &Tenant {
        &self.tenant
    }
}

impl DerefMut for WorkspaceTx {
    fn deref_mut(&mut self) -> &mut Tenant {
        &mut self.tenant
    }
}

/// Records what an edit has added to. Only those quotas are checked, so a workspace that is over a lowered quota can
/// still do everything else.
#[derive(Default)]
pub struct Growth {
    pub(super) items: bool,
    pub bytes: bool,
    /// The edit has added a token or an invitation.
    pub access: bool,
}
