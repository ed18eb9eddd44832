//! Who belongs to a workspace, and what each reaches.

use super::{
    IdentityService,
    tokens::{OwnersTokens, check_grant},
};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::{Grant, Role},
        reason::Reason,
        text::names,
    },
    service::{
        authorize::require_etag,
        error::{Result, ServiceError},
        etag::fingerprint,
    },
    store::{Action, Membership, WorkspaceTx},
};

impl Membership {
    pub fn fingerprint(&self) -> String {
        fingerprint(&(self.role, &self.grant))
    }
}

/// Returns the member if the actor's grant covers theirs. Any other member is reported as not found.
fn within_reach(actor: &WorkspaceActor, member: Option<Membership>) -> Result<Membership> {
    let member = member.filter(|member| actor.grant.covers(&member.grant));
    member.ok_or_else(|| ServiceError::NotFound("such member".to_owned()))
}

/// Adds a member or sets their rights, and deletes any invitation to their address.
pub(super) async fn add_member(
    edit: &mut WorkspaceTx,
    (user, email): (i64, &str),
    role: Role,
    grant: &Grant,
) -> Result<()> {
    let before = edit
        .membership(user)
        .await?
        .map_or("none".to_owned(), |old| rights_in_words(old.role, &old.grant));
    edit.set_membership(user, role, grant).await?;
    edit.delete_invitation(email).await?;
    Ok(edit
        .audit(
            Action::Changed,
            &format!(
                "the rights of {email} from {before} to {}",
                rights_in_words(role, grant)
            ),
        )
        .await?)
}

pub(super) fn rights_in_words(role: Role, grant: &Grant) -> String {
    let collections = grant.collections.iter().map(|name| format!(", in {name}"));
    let attributes = grant
        .attributes
        .iter()
        .map(|(key, value)| format!(", with {key}={value:?}"));
    [role.to_string()]
        .into_iter()
        .chain(collections)
        .chain(attributes)
        .collect()
}

/// Removes a member, and records their address so that its mail domain does not let them join again.
pub(super) async fn remove_member(
    edit: &mut WorkspaceTx,
    member: &Membership,
    tokens: &mut OwnersTokens,
) -> Result<()> {
    step_down(edit, member, None, tokens).await?;
    edit.note_domain_join(&member.email).await?;
    edit.delete_membership(member.user_id).await?;
    Ok(edit.audit(Action::Removed, &format!("member {}", member.email)).await?)
}

/// Handles an owner who loses rights: checks that the workspace keeps an owner, then deals with the tokens and links
/// that they made. The grant is their new one if they stay an owner.
async fn step_down(
    edit: &mut WorkspaceTx,
    member: &Membership,
    new_grant: Option<&Grant>,
    tokens: &mut OwnersTokens,
) -> Result<()> {
    if member.role < Role::Owner || new_grant.is_some_and(|grant| grant.covers(&member.grant)) {
        return Ok(());
    }
    let can_take_over = |other: &Membership| other.grant.is_whole_workspace() || !member.grant.is_whole_workspace();
    let has_other = edit
        .owners()
        .await?
        .iter()
        .any(|other| other.user_id != member.user_id && can_take_over(other));
    let stays = new_grant.is_some() && !member.grant.is_whole_workspace();
    let (email, workspace) = (&member.email, edit.workspace().await?.name);
    let message = format!("{workspace} must keep an owner, and {email} is the last; make someone else an owner first");
    Reason::LastOwner.unless(has_other || stays, "role", message)?;
    tokens.settle(edit, email, new_grant).await?;
    // The owner has seen the invitation and reset links that they made, and could come back in through one.
    tokens.links.extend(edit.delete_links_made_by(email).await?);
    Ok(())
}

impl IdentityService {
    pub async fn list_members(&self, actor: &WorkspaceActor) -> Result<Vec<Membership>> {
        let mut members = self.store.tenant_as(actor, Role::Owner)?.memberships().await?;
        members.retain(|member| actor.grant.covers(&member.grant));
        Ok(members)
    }

    pub async fn member(&self, actor: &WorkspaceActor, user: i64) -> Result<Membership> {
        within_reach(actor, self.store.tenant_as(actor, Role::Owner)?.membership(user).await?)
    }

    pub async fn member_at(&self, actor: &WorkspaceActor, email: &str) -> Result<Membership> {
        within_reach(
            actor,
            self.store
                .tenant_as(actor, Role::Owner)?
                .member_at(&names::email(email)?)
                .await?,
        )
    }

    /// Changes a member's role and grant. Returns whether anything changed.
    pub async fn change_member(
        &self,
        actor: &WorkspaceActor,
        user: i64,
        role: Role,
        grant: &Grant,
        etag: Option<&str>,
        tokens: &mut OwnersTokens,
    ) -> Result<bool> {
        let mut edit = self.store.edit_as(actor, Role::Owner).await?;
        let member = within_reach(actor, edit.membership(user).await?)?;
        require_etag(&member.fingerprint(), etag)?;
        if (member.role, &member.grant) == (role, grant) {
            return Ok(false);
        }
        check_grant(actor, grant)?;
        let grant_as_owner = if role == Role::Owner { Some(grant) } else { None };
        step_down(&mut edit, &member, grant_as_owner, tokens).await?;
        // End any reset link, because whoever made it may have fewer rights than the member has from now on.
        if edit.delete_reset_link(user).await? {
            tokens.links.push(member.email.clone());
        }
        add_member(&mut edit, (user, &member.email), role, grant).await?;
        edit.commit().await?;
        Ok(true)
    }

    pub async fn remove_member(&self, actor: &WorkspaceActor, user: i64, tokens: &mut OwnersTokens) -> Result<()> {
        let mut edit = self.store.edit_as(actor, Role::Owner).await?;
        let member = within_reach(actor, edit.membership(user).await?)?;
        remove_member(&mut edit, &member, tokens).await?;
        Ok(edit.commit().await?)
    }
}
