//! Checks of who may do what, which every use case makes before it reads or writes.

use super::{
    concerns::Concerns,
    error::{Result, ServiceError},
};
use crate::{
    auth::{Actor, WorkspaceActor},
    model::{auth::rights::Role, reason::Reason},
    store::{Store, Tenant, WorkspaceTx},
};

pub(super) const LONG_EDIT_ITEMS: usize = 100;
pub(super) const LONG_EDIT_BYTES: usize = 1 << 20;

impl Concerns {
    /// Fails if the actor is a person at a page who has not accepted exactly these concerns.
    pub(super) fn require_accepted(&self, actor: &WorkspaceActor) -> Result<()> {
        let is_unconfirmed =
            !self.is_empty() && actor.accepts.as_ref().is_some_and(|given| *given != self.fingerprint());
        if is_unconfirmed {
            Err(ServiceError::Unconfirmed(self.clone()))
        } else {
            Ok(())
        }
    }
}

impl Store {
    /// Returns access to the workspace's rows. It takes the minimum role, so that no use case can omit the check.
    pub(super) fn tenant_as(&self, actor: &WorkspaceActor, min_role: Role) -> Result<Tenant> {
        actor.require(min_role)?;
        Ok(self.tenant(actor.workspace.id))
    }

    /// Checks the actor's role, begins a transaction that holds the workspace's lock, and checks their rights again.
    pub(super) async fn edit_as(&self, actor: &WorkspaceActor, min_role: Role) -> Result<WorkspaceTx> {
        actor.require(min_role)?;
        let mut edit = self.edit(actor.workspace.id, &actor.actor.label).await?;
        require_unchanged(actor, &mut edit).await?;
        Ok(edit)
    }

    /// Begins an edit, as an editor, that will write this many items and bytes. A large one first waits for a permit
    /// for a long write.
    pub(super) async fn edit_of_size(&self, actor: &WorkspaceActor, items: usize, bytes: usize) -> Result<WorkspaceTx> {
        if items <= LONG_EDIT_ITEMS && bytes <= LONG_EDIT_BYTES {
            return self.edit_as(actor, Role::Editor).await;
        }
        let permit = self.permit_for_long_edit(actor.workspace.id).await;
        let mut edit = self.edit_as(actor, Role::Editor).await?;
        if let Some(permit) = permit {
            edit.make_long(permit);
        }
        Ok(edit)
    }
}

/// Checks the actor's rights again under the lock, since a request may have waited behind the very edit that took them
/// away.
pub(super) async fn require_unchanged(actor: &WorkspaceActor, tenant: &mut Tenant) -> Result<()> {
    if actor.is_unchanged(tenant).await? {
        return Ok(());
    }
    Err(ServiceError::Forbidden(
        Reason::RightsChanged,
        "your rights have just changed; go back and try again".to_owned(),
    ))
}

impl WorkspaceActor {
    /// Fails if the actor lacks this role, or the workspace is suspended and they are not the operator. Use cases call
    /// this. A page may too, to fail before it draws a form that could not be saved.
    pub fn require(&self, min_role: Role) -> Result<()> {
        if self.workspace.hosting.suspended && !self.actor.operator {
            return Err(suspended());
        }
        if self.needs_company_sign_in() {
            let why = "this workspace takes only its company's own sign-in, so sign in again that way";
            return Err(ServiceError::Forbidden(Reason::NotAllowed, why.to_owned()));
        }
        if self.role >= min_role {
            return Ok(());
        }
        Err(ServiceError::Forbidden(
            Reason::RoleTooLow,
            format!("this needs the {min_role} role, and yours is {}", self.role),
        ))
    }
}

pub(super) fn suspended() -> ServiceError {
    ServiceError::Forbidden(
        Reason::Suspended,
        "this workspace is suspended; ask the operator of this server".to_owned(),
    )
}

pub(super) fn require_operator(actor: &Actor, action: &str) -> Result<()> {
    if actor.operator {
        Ok(())
    } else {
        Err(ServiceError::Forbidden(
            Reason::OperatorOnly,
            format!("only the installation's operator can {action}"),
        ))
    }
}

pub(super) fn require_whole_workspace(actor: &WorkspaceActor) -> Result<()> {
    if actor.grant.is_whole_workspace() {
        return Ok(());
    }
    Err(ServiceError::Forbidden(
        Reason::WholeWorkspaceOnly,
        "this concerns the whole workspace, and you reach only some collections".to_owned(),
    ))
}

/// Fails unless the current fingerprint equals `etag`, the one that the actor started from. `None` skips the check.
pub fn require_etag(now: &str, etag: Option<&str>) -> Result<()> {
    if etag.is_none_or(|etag| etag == now) {
        Ok(())
    } else {
        Err(ServiceError::PreconditionFailed)
    }
}
