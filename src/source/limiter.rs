//! Decides which query runs next, so that one workspace's slow queries cannot starve another's.

use std::{num::NonZeroU16, time::Duration};

use moka::sync::Cache;

use crate::model::{
    WorkspaceId,
    fair::{Busy, Party, Permit, Shares, Sizes},
    limits::Limits,
};

/// Limits how many queries run at once, on the node and for each workspace.
pub(super) struct QueryLimiter {
    permits: Shares,
    quotas: Cache<WorkspaceId, NonZeroU16>,
}

impl QueryLimiter {
    /// A workspace's quota is forgotten when no query has used it for the duration `idle_expiry`.
    pub fn new(limits: &Limits, idle_expiry: Duration) -> Self {
        let total = usize::from(limits.node_queries);
        let sizes = Sizes::places(total, limits.workspace_queries.into(), (total / 4).max(2).min(total));
        Self {
            permits: Shares::new(sizes),
            quotas: Cache::builder().time_to_idle(idle_expiry).build(),
        }
    }

    pub fn set_share(&self, workspace: WorkspaceId, quota: Option<NonZeroU16>) {
        match quota {
            _ if self.quotas.get(&workspace) == quota => {}
            Some(quota) => self.quotas.insert(workspace, quota),
            None => self.quotas.invalidate(&workspace),
        }
    }

    /// Caps a workspace's share of `connections` at its query quota, so that it holds no more than it may use at once.
    pub fn within_quota(&self, workspace: WorkspaceId, connections: Shares) -> Shares {
        match self.quotas.get(&workspace) {
            Some(quota) => connections.with_share(connections.share().min(quota.get().into())),
            None => connections,
        }
    }

    pub async fn wait(&self, workspace: WorkspaceId) -> Result<Permit, Busy> {
        let own = self
            .quotas
            .get(&workspace)
            .map(|quota| self.permits.with_share(quota.get().into()));
        own.as_ref()
            .unwrap_or(&self.permits)
            .take(Party::Workspace(workspace), 1)
            .await
    }
}
