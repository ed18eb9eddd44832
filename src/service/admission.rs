//! Admission control for large work: whether a request's body is read at all, and when a large edit gets the store.

use super::{
    Manager,
    error::{Refusal, Result},
};
use crate::{
    auth::{Actor, WorkspaceActor},
    model::{auth::rights::Role, limits::size, validation::Problem},
    store::Edit,
};

/// A body up to this size costs less to read than the workspace's quota costs to look up.
const SMALL_BODY_BYTES: usize = 1 << 20;
const LONG_EDIT_ITEMS: usize = 100;
const LONG_EDIT_BYTES: usize = 1 << 20;

impl Manager {
    /// Begins an edit, as an editor, that will write this many items and bytes. A large one first waits for a permit
    /// for a long write.
    pub(super) async fn edit_of_size(&self, actor: &WorkspaceActor, items: usize, bytes: usize) -> Result<Edit> {
        if items <= LONG_EDIT_ITEMS && bytes <= LONG_EDIT_BYTES {
            return self.edit(actor, Role::Editor).await;
        }
        let permit = self.store.turn_for_long_edit(actor.workspace.id).await;
        let mut edit = self.edit(actor, Role::Editor).await?;
        if let Some(permit) = permit {
            edit.make_long(permit).await?;
        }
        Ok(edit)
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
            return Err(Refusal::from(Problem::new("", message)));
        }
        Ok(allowed.min(limit))
    }
}
