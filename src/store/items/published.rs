//! Consistent reads of a workspace, from which its catalog and the admin UI's lists are built.

use std::collections::HashMap;

use super::{
    published_rows::{Changed, MAX_INLINE_BODY_BYTES, PublishedRow},
    records::ItemRecord,
    versions::Version,
};
use crate::model::workspace::follow::LibraryChoice;
use crate::store::workspaces::follows::Follow;
use crate::{
    model::{WorkspaceId, auth::issuer::Issuer, item::kind::Kind},
    store::{
        Store,
        error::Result,
        sources::records::SourceRecord,
        tenant::{Tenant, WorkspaceTx},
        workspaces::records::Workspace,
    },
};

/// A workspace at one moment, so that no import is ever seen in part.
pub struct Snapshot {
    pub workspace: Workspace,
    pub sources: Vec<SourceRecord>,
    pub items: Vec<PublishedRow>,
    /// Some token or member reaches only some collections.
    pub has_limited_callers: bool,
    pub follows: Vec<Follow>,
    pub library_choices: HashMap<i64, LibraryChoice>,
}

impl Store {
    /// Returns a handle whose reads all see the same snapshot of the store.
    pub async fn frozen(&self, id: WorkspaceId) -> Result<Tenant> {
        let permit = Some(self.limiter.wait(id, false).await?);
        Ok(Tenant {
            id,
            db: self.pool.begin_snapshot().await?,
            store: self.clone(),
            permit,
        })
    }

    /// Returns the items of a kind that changed after `revision`, with their drafts and published versions, from one
    /// snapshot.
    pub async fn edits_since(
        &self,
        id: WorkspaceId,
        kind: Kind,
        revision: i64,
    ) -> Result<(Vec<ItemRecord>, Vec<Version>)> {
        let mut tenant = self.frozen(id).await?;
        let edits = (
            tenant.items_since(kind, revision).await?,
            tenant.versions_since(kind, revision).await?,
        );
        tenant.db.commit().await?;
        Ok(edits)
    }

    /// Returns the workspace, with the items that changed after `revision`.
    pub async fn snapshot(&self, id: WorkspaceId, revision: i64) -> Result<Snapshot> {
        let mut tenant = self.frozen(id).await?;
        let snapshot = tenant.snapshot(revision, None).await?;
        tenant.db.commit().await?;
        Ok(snapshot)
    }

    /// Returns the workspace, with the draft of each item that has one.
    pub async fn drafts(&self, id: WorkspaceId) -> Result<Snapshot> {
        let mut tenant = self.frozen(id).await?;
        let snapshot = tenant.snapshot(i64::MAX, None).await?;
        let query = tenant.sql(
            "SELECT items.id, kind, position, versions.created_at AS published_at, versions.id AS version_id, outline, \
             number, facts, body_hash, body_size, bytes AS inline_body FROM items JOIN versions ON versions.id = draft_id \
             LEFT JOIN bodies ON bodies.workspace_id = $1 AND hash = body_hash AND body_size <= $2 \
             WHERE items.workspace_id = $1 AND trashed_at IS NULL",
        );
        let items = query.bind(MAX_INLINE_BODY_BYTES).all(&mut tenant.db).await?;
        tenant.db.commit().await?;
        Ok(Snapshot { items, ..snapshot })
    }
}

impl WorkspaceTx {
    /// Returns the workspace as this edit would leave it, once what it submits for review is approved.
    pub async fn prospect(&mut self, since: i64) -> Result<Snapshot> {
        let own_revision = self.revision;
        self.snapshot(since, Some(own_revision)).await
    }
}

impl Tenant {
    /// Reads a snapshot. Drafts that were submitted for review in the revision `approving` count as published.
    async fn snapshot(&mut self, revision: i64, approving: Option<i64>) -> Result<Snapshot> {
        let (workspace, sources) = (self.workspace().await?, self.sources().await?);
        let items = self
            .changed_items(Changed {
                after: revision,
                approving,
            })
            .await?;
        let limited = self.sql(
            "SELECT EXISTS (SELECT 1 FROM tokens WHERE workspace_id = $1 AND has_collections) \
                                  OR EXISTS (SELECT 1 FROM memberships WHERE workspace_id = $1 AND has_collections)",
        );
        let (limited,): (bool,) = limited.one(&mut self.db).await?;
        let has_limited_callers = limited
            || workspace
                .hosting
                .issuer
                .as_ref()
                .is_some_and(Issuer::limits_collections);
        let (follows, library_choices) = match workspace.is_follower {
            true => (self.follows().await?, self.library_choices().await?),
            false => Default::default(),
        };
        Ok(Snapshot {
            workspace,
            sources,
            items,
            has_limited_callers,
            follows,
            library_choices,
        })
    }
}
