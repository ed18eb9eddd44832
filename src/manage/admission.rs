//! What is decided before large work begins: whether its body is read at all, and when it gets the store.

use super::{Manager, Refusal, Result};
use crate::{
    access::{Actor, WorkspaceActor},
    model::{limits::size, problem::Problem, rights::Role},
    store::Edit,
};

/// A smaller body costs less to read than to ask about.
const WORTH_ASKING: usize = 1 << 20;
const LONG_EDIT_ITEMS: usize = 100;
const LONG_EDIT_BYTES: usize = 1 << 20;

impl Manager {
    /// An editor's edit of so many items, with so many bytes of content.
    pub(super) async fn edit_of_size(&self, actor: &WorkspaceActor, items: usize, bytes: usize) -> Result<Edit> {
        if items <= LONG_EDIT_ITEMS && bytes <= LONG_EDIT_BYTES {
            return self.edit(actor, Role::Editor).await;
        }
        let turn = self.store.turn_for_long_edit(actor.workspace.id).await;
        let mut edit = self.edit(actor, Role::Editor).await?;
        if let Some(turn) = turn {
            edit.make_long(turn).await?;
        }
        Ok(edit)
    }

    /// The most that a body may have, where the workspace's quota of storage allows less than `limit`. A body is
    /// refused at once if it says that it has more.
    pub async fn body_limit(
        &self,
        actor: &Actor,
        workspace: &str,
        declared: Option<usize>,
        limit: usize,
    ) -> Result<usize> {
        if declared.is_some_and(|length| length <= WORTH_ASKING) || workspace.is_empty() {
            return Ok(limit);
        }
        let Some(quota) = self.enter(actor, workspace).await?.workspace.hosting.quotas.bytes else { return Ok(limit) };
        // What is stored can be smaller than its spelling in a file.
        let most = quota.saturating_mul(2).saturating_add(WORTH_ASKING);
        if declared.is_some_and(|length| length > most && length <= limit) {
            let message = format!("this is too large, since the workspace's quota is {}", size(quota));
            return Err(Refusal::from(Problem::new("", message)));
        }
        Ok(most.min(limit))
    }
}
