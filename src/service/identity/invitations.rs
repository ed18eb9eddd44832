//! Joining a workspace by a one-time link.
//!
//! The owner who makes a link can open it too, so it shows nothing about the address. It therefore never changes an
//! existing account, and the account that it makes counts in that one workspace.

use std::net::IpAddr;

use super::{IdentityService, members::rights_in_words, tokens::check_grant};
use crate::{
    auth::{Actor, WorkspaceActor},
    model::{
        auth::rights::{Grant, Role},
        reason::Reason,
        text::names,
        timestamp::Timestamp,
        validation::{ValidationError, require},
    },
    service::error::{Result, ServiceError},
    store::{Action, Claimant, Invitation, Secret, User, Workspace, WorkspaceTx, random_text},
};

pub const INVITATION_DAYS: i64 = 7;
const MAX_INVITED_AT_ONCE: usize = 500;
const MAX_PENDING: usize = 5000;

pub struct Invited {
    pub email: String,
    /// The code of the link, or `None` for someone who is a member already.
    pub code: Option<Secret>,
}

pub struct OpenInvitation {
    pub invitation: Invitation,
    pub workspace: Workspace,
    code: String,
}

impl OpenInvitation {
    /// Returns the actor's account if it can accept without a password, which only the installation-wide account with
    /// the invited address can.
    pub fn account_of<'a>(&self, actor: &'a Actor) -> Option<&'a User> {
        actor
            .user
            .as_ref()
            .filter(|user| user.home.is_none() && user.email == self.invitation.email)
    }

    async fn redeem(&self, edit: &mut WorkspaceTx) -> Result<()> {
        let is_open = edit.use_invitation(&self.code).await? && edit.member_at(&self.invitation.email).await?.is_none();
        if is_open { Ok(()) } else { Err(no_such_invitation()) }
    }

    async fn add_member(&self, mut edit: WorkspaceTx, user: &User) -> Result<()> {
        let Invitation { role, grant, .. } = &self.invitation;
        edit.set_membership(user.id, *role, grant).await?;
        edit.audit(Action::Joined, &format!("as {}", rights_in_words(*role, grant)))
            .await?;
        Ok(edit.commit().await?)
    }
}

fn no_such_invitation() -> ServiceError {
    ServiceError::NotFound(
        "such invitation: it has been used or withdrawn, or has expired. Ask for a new one".to_owned(),
    )
}

impl IdentityService {
    /// Invites all of the addresses in a pasted text, or none. The codes are returned once.
    pub async fn invite(
        &self,
        actor: &WorkspaceActor,
        pasted: &str,
        role: Role,
        grant: &Grant,
    ) -> Result<Vec<Invited>> {
        actor.require(Role::Owner)?;
        let emails = names::emails_in(pasted)?;
        Reason::LimitExceeded.unless(
            emails.len() <= MAX_INVITED_AT_ONCE,
            "emails",
            format!("invite at most {MAX_INVITED_AT_ONCE} people at once"),
        )?;
        check_grant(actor, grant)?;
        let mut edit = self.store.edit_as(actor, Role::Owner).await?;
        let (pending, mut invited) = (edit.invitations().await?, Vec::new());
        let added = emails.len()
            - pending
                .iter()
                .filter(|invitation| emails.contains(&invitation.email))
                .count();
        let rule = format!("at most {MAX_PENDING} invitations can wait; withdraw some first");
        Reason::LimitExceeded.unless(pending.len() + added <= MAX_PENDING, "emails", rule)?;
        for email in emails {
            let is_wider = |other: &Invitation| other.email == email && !actor.grant.covers(&other.grant);
            require(
                !pending.iter().any(is_wider),
                "emails",
                format!("{email} is invited to more than you reach"),
            )?;
            let code = edit.member_at(&email).await?.is_none().then(random_text);
            if let Some(code) = &code {
                let invitation = Invitation {
                    workspace: actor.workspace.id,
                    email: email.clone(),
                    role,
                    grant: grant.clone(),
                    maker: actor.actor.label.clone(),
                    expires_at: Timestamp::now().plus_days(INVITATION_DAYS),
                };
                edit.put_invitation(code, &invitation).await?;
                edit.audit(Action::Invited, &format!("{email} as {}", rights_in_words(role, grant)))
                    .await?;
            }
            invited.push(Invited {
                email,
                code: code.map(Secret::from),
            });
        }
        edit.commit().await?;
        Ok(invited)
    }

    pub async fn list_invitations(&self, actor: &WorkspaceActor) -> Result<Vec<Invitation>> {
        let mut invitations = self.store.tenant_as(actor, Role::Owner)?.invitations().await?;
        invitations.retain(|invitation| actor.grant.covers(&invitation.grant));
        Ok(invitations)
    }

    async fn invitation_to(&self, actor: &WorkspaceActor, email: &str) -> Result<Invitation> {
        let found = self
            .list_invitations(actor)
            .await?
            .into_iter()
            .find(|invitation| invitation.email == email);
        found.ok_or_else(|| ServiceError::NotFound("such invitation".to_owned()))
    }

    /// Replaces an invitation's link with a new one.
    pub async fn invite_again(&self, actor: &WorkspaceActor, email: &str) -> Result<Vec<Invited>> {
        let Invitation { role, grant, .. } = self.invitation_to(actor, email).await?;
        self.invite(actor, email, role, &grant).await
    }

    pub async fn withdraw_invitation(&self, actor: &WorkspaceActor, email: &str) -> Result<()> {
        self.invitation_to(actor, email).await?;
        let mut edit = self.store.edit_as(actor, Role::Owner).await?;
        edit.delete_invitation(email).await?;
        edit.audit(Action::Revoked, &format!("the invitation of {email}"))
            .await?;
        Ok(edit.commit().await?)
    }

    pub async fn open_invitation(&self, code: &str) -> Result<OpenInvitation> {
        let invitation = self.store.invitation(code).await?.ok_or_else(no_such_invitation)?;
        let workspace = self.store.tenant(invitation.workspace).workspace().await?;
        if workspace.hosting.suspended {
            return Err(crate::service::authorize::suspended());
        }
        Ok(OpenInvitation {
            invitation,
            workspace,
            code: code.to_owned(),
        })
    }

    pub async fn accept_signed_in(&self, open: &OpenInvitation, actor: &Actor) -> Result<()> {
        let user = open
            .account_of(actor)
            .ok_or_else(|| ValidationError::new("password", "choose a password"))?;
        let mut edit = self.store.edit(open.workspace.id, &actor.label).await?;
        open.redeem(&mut edit).await?;
        open.add_member(edit, user).await
    }

    /// Accepts an invitation with a password, and returns the actor to sign in. If the password opens the address's
    /// installation-wide account, that account joins. Otherwise one is created for this workspace alone.
    pub async fn accept_with_password(&self, open: &OpenInvitation, password: Secret, from: IpAddr) -> Result<Actor> {
        let email = &open.invitation.email;
        let hash = self.hash_chosen(email, password, from).await?;
        let opened = self
            .store
            .accounts_of(&Claimant::KnowsPassword {
                email: email.clone(),
                hash: hash.clone(),
            })
            .await?;
        let mut edit = self.store.edit(open.workspace.id, email).await?;
        open.redeem(&mut edit).await?;
        let user = match opened.into_iter().find(|user| user.home.is_none()) {
            Some(user) => user,
            None => edit.add_home_user(email, &hash).await?.ok_or_else(no_such_invitation)?,
        };
        open.add_member(edit, &user).await?;
        Ok(Actor::of_user(user))
    }
}
