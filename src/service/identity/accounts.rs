//! The operator's management of accounts: creating, finding and deleting them, and adding them to workspaces.

use super::{
    IdentityService, members,
    tokens::{self, OwnersTokens},
};
use crate::{
    auth::{Actor, WorkspaceActor},
    model::{
        auth::rights::{Grant, Role},
        reason::Reason,
        text::names,
    },
    service::{
        authorize::require_operator,
        error::{Result, ServiceError},
    },
    store::{AccountTx, Action, Secret, User},
};

pub struct NewUser {
    pub email: String,
    pub password: Secret,
    pub operator: bool,
}

pub async fn add_user(edit: &mut AccountTx, email: &str, hash: &Secret, operator: bool) -> Result<User> {
    let user = edit.add_user(email, hash, operator).await?;
    let user = user.ok_or_else(|| Reason::NameTaken.at("email", format!("{email} has an account already")))?;
    edit.audit(Action::Created, &format!("user {email}")).await?;
    Ok(user)
}

/// Returns the name of an account in the installation's audit log.
pub(super) fn subject(user: &User) -> String {
    user.home
        .as_ref()
        .map_or_else(|| user.email.clone(), |home| format!("{} in {home}", user.email))
}

impl IdentityService {
    /// Creates an account. With `joins`, it also becomes a member of that workspace in the same transaction.
    pub async fn create_user(
        &self,
        actor: &Actor,
        new: NewUser,
        joins: Option<(&WorkspaceActor, Role, Grant)>,
    ) -> Result<()> {
        require_operator(actor, "make accounts")?;
        let email = names::email(&new.email)?;
        if let Some((within, _, grant)) = &joins {
            tokens::check_grant(within, grant)?;
        }
        let hash = self.hash_new(&email, new.password).await?;
        let mut accounts = self.store.edit_accounts(&actor.label).await?;
        let user = add_user(&mut accounts, &email, &hash, new.operator).await?;
        if let Some((within, role, grant)) = joins {
            let mut nested = accounts.in_workspace(within.workspace.id).await?;
            let is_new = nested.edit.member_at(&email).await?.is_none();
            Reason::NameTaken.unless(
                is_new,
                "email",
                format!("{email} is a member of {} already", within.workspace.name),
            )?;
            members::add_member(&mut nested.edit, (user.id, &email), role, &grant).await?;
            accounts = nested.leave();
        }
        Ok(accounts.commit().await?)
    }

    /// Changes a member's rights, or adds the installation-wide account with this email address as a member, without an
    /// invitation.
    pub async fn set_member(
        &self,
        actor: &WorkspaceActor,
        email: &str,
        role: Role,
        grant: &Grant,
        made: &mut OwnersTokens,
    ) -> Result<()> {
        require_operator(&actor.actor, "add members without an invitation")?;
        let email = names::email(email)?;
        if let Some(member) = self.store.tenant_as(actor, Role::Owner)?.member_at(&email).await? {
            return self
                .change_member(actor, member.user_id, role, grant, None, made)
                .await
                .map(drop);
        }
        let user = self.find_user(&actor.actor, &email, None).await?;
        tokens::check_grant(actor, grant)?;
        let mut edit = self.store.edit_as(actor, Role::Owner).await?;
        Reason::ChangedMeanwhile.unless(
            edit.member_at(&email).await?.is_none(),
            "email",
            format!("{email} has just joined; try again"),
        )?;
        members::add_member(&mut edit, (user.id, &email), role, grant).await?;
        Ok(edit.commit().await?)
    }

    pub async fn delete_user(&self, actor: &Actor, user: &User, made: &mut OwnersTokens) -> Result<()> {
        require_operator(actor, "delete accounts")?;
        let mut accounts = self.store.edit_accounts(&actor.label).await?;
        let mut workspaces = accounts.workspaces_of(user.id).await?;
        if user.operator {
            workspaces.extend(accounts.workspaces_with_tokens_of(&user.email).await?);
            workspaces.sort_by_key(|workspace| workspace.0);
            workspaces.dedup();
        }
        for workspace in workspaces {
            let mut nested = accounts.in_workspace(workspace).await?;
            let member = nested.edit.member_at(&user.email).await?;
            // An operator can create tokens without being an owner, so removing the membership would not cover them.
            if user.operator && member.as_ref().is_none_or(|member| member.role < Role::Owner) {
                made.settle(&mut nested.edit, &user.email, None).await?;
            }
            if let Some(member) = member.filter(|member| member.user_id == user.id) {
                members::remove_member(&mut nested.edit, &member, made).await?;
            }
            accounts = nested.leave();
        }
        if user.operator {
            accounts.delete_links_made_by(&user.email).await?;
        }
        accounts.delete_user(user.id).await?;
        accounts
            .audit(Action::Deleted, &format!("user {}", subject(user)))
            .await?;
        Ok(accounts.commit().await?)
    }

    /// Lists the accounts whose email address starts with the given text.
    pub async fn list_users(&self, actor: &Actor, prefix: &str, limit: i64) -> Result<Vec<User>> {
        require_operator(actor, "list accounts")?;
        Ok(self
            .store
            .users(&prefix.trim().to_ascii_lowercase().replace('\0', " "), limit)
            .await?)
    }

    pub async fn user(&self, actor: &Actor, id: i64) -> Result<User> {
        require_operator(actor, "manage accounts")?;
        self.store
            .user(id)
            .await?
            .ok_or_else(|| ServiceError::NotFound("such account".to_owned()))
    }

    /// Finds the installation-wide account with this email address or, given a workspace, the account of its member
    /// with that address.
    pub async fn find_user(&self, actor: &Actor, email: &str, within: Option<&WorkspaceActor>) -> Result<User> {
        require_operator(actor, "manage accounts")?;
        let email = names::email(email)?;
        if let Some(within) = within {
            return self.user(actor, self.member_at(within, &email).await?.user_id).await;
        }
        let named = self
            .store
            .users(&email, i64::MAX)
            .await?
            .into_iter()
            .filter(|user| user.email == email);
        match named.min_by_key(|user| user.home.is_some()) {
            Some(User { home: Some(home), .. }) => Err(ServiceError::NotFound(format!(
                "user {email}, apart from an invited account that counts only in {home}"
            ))),
            found => found.ok_or_else(|| ServiceError::NotFound(format!("user {email}"))),
        }
    }
}
