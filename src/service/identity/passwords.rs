//! Setting, changing and resetting passwords.

use std::net::IpAddr;

use super::{IdentityService, accounts::subject, sign_in::SignInOrigin};
use crate::{
    auth::{Actor, WorkspaceActor, password},
    model::{timestamp::Timestamp, validation::ValidationError},
    service::{
        authorize::{require_operator, require_unchanged},
        error::{Result, ServiceError},
    },
    store::{AccountTx, Action, Claimant, Secret, User, random_text},
};

pub const RESET_HOURS: i64 = 24;

fn no_such_link() -> ServiceError {
    ServiceError::NotFound("such link: it has been used or replaced, or has expired. Ask for a new one".to_owned())
}

/// Sets an account's password. Whoever knew the old one may have authorised an app, so the account's consents end along
/// with its browser sessions.
async fn replace_password(mut accounts: AccountTx, user: &User, hash: &Secret) -> Result<(AccountTx, User)> {
    for workspace in accounts.workspaces_of(user.id).await? {
        let mut nested = accounts.in_workspace(workspace).await?;
        nested.edit.delete_consents(user.id, None).await?;
        nested
            .edit
            .audit(Action::Changed, &format!("the password of {}", user.email))
            .await?;
        accounts = nested.leave();
    }
    let user = accounts.set_password(user, hash).await?;
    accounts
        .audit(Action::Changed, &format!("the password of {}", subject(&user)))
        .await?;
    Ok((accounts, user))
}

impl IdentityService {
    /// Checks that a new password meets the rules, and hashes it.
    pub async fn hash_new(&self, email: &str, new: Secret) -> Result<Secret> {
        password::check_new(&new)?;
        Ok(password::hash(self.store.keys(), email, new, crate::model::fair::Party::Strangers).await?)
    }

    /// Hashes a new password under a rate limit. A password opens every account of the address that has it, so choosing
    /// one is also a guess, and counts as one.
    pub(super) async fn hash_chosen(&self, email: &str, new: Secret, from: IpAddr) -> Result<Secret> {
        password::check_new(&new)?;
        // Count this apart from sign-ins, so that a locked-out person can still use a reset link or an invitation.
        self.count_attempt(&self.attempt_keys("choice ", email, from)).await?;
        self.hash_new(email, new).await
    }

    pub async fn set_password(&self, actor: &Actor, user: &User, new: Secret) -> Result<()> {
        require_operator(actor, "set passwords")?;
        let hash = self.hash_new(&user.email, new).await?;
        Ok(
            replace_password(self.store.edit_accounts(&actor.label).await?, user, &hash)
                .await?
                .0
                .commit()
                .await?,
        )
    }

    /// Changes the password of every account that the current one opens. Returns the actor who stays signed in.
    pub async fn change_password(
        &self,
        actor: &Actor,
        current: Secret,
        new: Secret,
        from: SignInOrigin<'_>,
    ) -> Result<Actor> {
        let wrong = || ServiceError::from(ValidationError::new("current", "this is not your password"));
        let hash_of = |actor: &Actor| actor.user.as_ref().map(|user| user.password_hash.clone());
        let verified = self.sign_in(&actor.label, current, from).await?;
        let old = verified
            .as_ref()
            .and_then(hash_of)
            .filter(|hash| Some(hash) == hash_of(actor).as_ref())
            .ok_or_else(wrong)?;
        let hash = self.hash_chosen(&actor.label, new, from.address).await?;
        let (mut accounts, mut first) = (self.store.edit_accounts(&actor.label).await?, None);
        for mut user in accounts
            .accounts_of(&Claimant::KnowsPassword {
                email: actor.label.clone(),
                hash: old,
            })
            .await?
        {
            (accounts, user) = replace_password(accounts, &user, &hash).await?;
            first.get_or_insert(user);
        }
        accounts.commit().await?;
        first.map(Actor::of_user).ok_or_else(wrong)
    }

    /// Creates the code of a one-time reset link for any account. Only the operator may.
    pub async fn reset_code(&self, actor: &Actor, user: &User) -> Result<Secret> {
        require_operator(
            actor,
            "reset the password of an account that other workspaces may trust",
        )?;
        let mut accounts = self.store.edit_accounts(&actor.label).await?;
        let code = add_reset_link(&mut accounts, actor, user.id).await?;
        accounts
            .audit(Action::Created, &format!("a reset link for {}", subject(user)))
            .await?;
        accounts.commit().await?;
        Ok(code)
    }

    /// Creates the code of a reset link for a member. The owner can open the link too, so unless they are the operator
    /// it is only for an account that exists for this workspace alone.
    pub async fn member_reset_code(&self, actor: &WorkspaceActor, user: i64) -> Result<Secret> {
        let member = self.member(actor, user).await?;
        if !member.at_home {
            require_operator(
                &actor.actor,
                "reset the password of an account that other workspaces may trust",
            )?;
        }
        let mut nested = self
            .store
            .edit_accounts(&actor.actor.label)
            .await?
            .in_workspace(actor.workspace.id)
            .await?;
        require_unchanged(actor, &mut nested.edit).await?;
        let is_as_read = nested
            .edit
            .membership(user)
            .await?
            .is_some_and(|now| now.grant == member.grant);
        if !is_as_read {
            return Err(ServiceError::NotFound("such member".to_owned()));
        }
        nested
            .edit
            .audit(Action::Created, &format!("a reset link for {}", member.email))
            .await?;
        let mut accounts = nested.leave();
        let code = add_reset_link(&mut accounts, &actor.actor, user).await?;
        accounts.commit().await?;
        Ok(code)
    }

    pub async fn open_reset(&self, code: &str) -> Result<User> {
        self.store.reset_link(code).await?.ok_or_else(no_such_link)
    }

    /// Uses a reset link to set a new password. Returns the actor to sign in.
    pub async fn reset_password(&self, code: &str, new: Secret, from: IpAddr) -> Result<Actor> {
        let user = self.open_reset(code).await?;
        let hash = self.hash_chosen(&user.email, new, from).await?;
        let mut accounts = self.store.edit_accounts(&user.email).await?;
        // Lock the workspaces before the link, in the same order as when an owner ends a link, to avoid a deadlock.
        for workspace in accounts.workspaces_of(user.id).await? {
            accounts = accounts.in_workspace(workspace).await?.leave();
        }
        if !accounts.use_reset_link(code).await? {
            return Err(no_such_link());
        }
        let (accounts, user) = replace_password(accounts, &user, &hash).await?;
        accounts.commit().await?;
        Ok(Actor::of_user(user))
    }
}

async fn add_reset_link(accounts: &mut AccountTx, maker: &Actor, user: i64) -> Result<Secret> {
    let code = random_text();
    accounts
        .add_reset_link(
            user,
            &code,
            &maker.label,
            Timestamp::now().plus_minutes(60 * RESET_HOURS),
        )
        .await?;
    Ok(code.into())
}
