//! Decides which query runs next, so that one workspace's slow queries cannot starve another's.

use std::num::NonZeroU16;

use foldhash::HashMap;
use parking_lot::RwLock;

use crate::model::{
    WorkspaceId,
    fair::{Busy, Party, Permit, Shares, Sizes},
    limits::Limits,
};

/// Limits how many queries run at once, on the node and for each workspace.
pub(super) struct QueryLimiter {
    permits: Shares,
    /// Only the workspaces that have a quota are here.
    quotas: RwLock<HashMap<WorkspaceId, NonZeroU16>>,
}

impl QueryLimiter {
    pub fn new(limits: &Limits) -> Self {
        let total = usize::from(limits.node_queries);
        let sizes = Sizes::places(total, limits.workspace_queries.into(), (total / 4).max(2).min(total));
        Self {
            permits: Shares::new(sizes),
            quotas: RwLock::default(),
        }
    }

    fn quota(&self, workspace: WorkspaceId) -> Option<NonZeroU16> {
        self.quotas.read().get(&workspace).copied()
    }

    pub fn set_share(&self, workspace: WorkspaceId, quota: Option<NonZeroU16>) {
        if self.quota(workspace) != quota {
            let mut quotas = self.quotas.write();
            match quota {
                Some(quota) => quotas.insert(workspace, quota),
                None => quotas.remove(&workspace),
            };
        }
    }

    /// Caps a workspace's share of `connections` at its query quota, so that it holds no more than it may use at once.
    pub fn within_quota(&self, workspace: WorkspaceId, connections: Shares) -> Shares {
        match self.quota(workspace) {
            Some(quota) => connections.with_share(connections.share().min(quota.get().into())),
            None => connections,
        }
    }

    pub async fn wait(&self, workspace: WorkspaceId) -> Result<Permit, Busy> {
        let own = self
            .quota(workspace)
            .map(|quota| self.permits.with_share(quota.get().into()));
        own.as_ref()
            .unwrap_or(&self.permits)
            .take(Party::Workspace(workspace), 1)
            .await
    }
}
