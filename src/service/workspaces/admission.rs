//! Admitting an actor's request to a workspace: their rights in it, and how large a body its quota allows.

use super::WorkspaceService;
use crate::{
    auth::{Actor, WorkspaceActor},
    model::{limits::size, reason::Reason},
    service::error::{Result, ServiceError},
};

/// A body up to this size costs less to read than the workspace's quota costs to look up.
pub(super) const SMALL_BODY_BYTES: usize = 1 << 20;

impl WorkspaceService {
    /// Resolves the actor's rights in the named workspace. One that they may not enter is reported as not found.
    pub async fn enter(&self, actor: &Actor, workspace: &str) -> Result<WorkspaceActor> {
        let entered = actor.enter(&self.store, workspace).await?;
        entered
            .ok_or_else(|| ServiceError::NotFound(format!("workspace {}", crate::model::validation::quote(workspace))))
    }

    /// Returns the maximum size of a request's body: `limit`, or less where the workspace's storage quota allows less.
    /// Fails at once if the declared length is within `limit` but more than the quota allows.
    pub async fn body_limit(
        &self,
        actor: &Actor,
        workspace: &str,
        declared: Option<usize>,
        limit: usize,
    ) -> Result<usize> {
        if declared.is_some_and(|length| length <= SMALL_BODY_BYTES) || workspace.is_empty() {
            return Ok(limit);
        }
        let Some(quota) = self.enter(actor, workspace).await?.workspace.hosting.quotas.bytes else {
            return Ok(limit);
        };
        // Allow more than the quota, because content can be larger in a file than in the store.
        let allowed = quota.saturating_mul(2).saturating_add(SMALL_BODY_BYTES);
        if declared.is_some_and(|length| length > allowed && length <= limit) {
            let message = format!("this is too large, since the workspace's quota is {}", size(quota));
            return Err(ServiceError::from(Reason::QuotaExceeded.at("", message)));
        }
        Ok(allowed.min(limit))
    }
}
