//! Single sign-on: signing in through the identity provider, and asking it later whether a person still has access.

use std::sync::Arc;

use super::company_sign_in::CompanyPerson;
use super::{IdentityService, accounts::add_user, consents};
use crate::model::WorkspaceId;
use crate::{
    auth::{AccountStatus, Actor, SingleSignOn, VerifiedIdentity},
    model::{auth::rights::Grant, reason::Reason, text::names},
    service::error::{Result, ServiceError},
    store::{AccountTx, Action, Claimant, StoreError, User},
};

/// A member's apps keep working for this many days without a confirmation from the provider.
const UNCONFIRMED_DAYS: i64 = 7;

impl IdentityService {
    /// Signs in a person whose email address the provider has verified. If they are new, and an invitation or a
    /// workspace's mail domain admits them, they get an installation-wide account, which no invitation can have created
    /// beforehand.
    pub async fn sign_in_vouched(&self, person: &VerifiedIdentity) -> Result<Actor> {
        let VerifiedIdentity {
            email,
            issuer,
            subject,
            organisation,
            refresh_token,
            ..
        } = person;
        let domain = names::mail_domain(email);
        let (mut domain_workspaces, is_invited) = (
            self.store.workspaces_of_domain(domain).await?,
            self.store.is_invited(email).await?,
        );
        domain_workspaces.retain(|workspace| {
            organisation
                .as_ref()
                .is_some_and(|own| workspace.hosting.mail_domains.contains(own))
        });
        let mut accounts = self.store.edit_accounts(email).await?;
        let by_address = accounts
            .accounts_of(&Claimant::OwnsAddress(email.clone()))
            .await?
            .into_iter()
            .next();
        let by_subject = accounts.accounts_of_subject(issuer, subject).await?.into_iter().next();
        let user;
        (accounts, user) = match (by_address, by_subject) {
            (Some(user), _) => (accounts, user),
            (None, Some(user)) => move_account(accounts, &user, email).await?,
            (None, None) if domain_workspaces.is_empty() && !is_invited => {
                return Err(ServiceError::Forbidden(
                    Reason::NotAllowed,
                    format!(
                        "no workspace here awaits {email}; ask an owner to invite you, or sign in with the password that you chose here"
                    ),
                ));
            }
            (None, None) => {
                let user = add_user(&mut accounts, email, &String::new().into(), false).await?;
                (accounts, user)
            }
        };
        if !accounts
            .tie_to_subject(user.id, issuer, subject, refresh_token.as_ref())
            .await?
        {
            return Err(ServiceError::Forbidden(
                Reason::NotAllowed,
                format!(
                    "the account of {email} was opened by another person at this provider; ask the operator to delete it, or to set its password"
                ),
            ));
        }
        for workspace in domain_workspaces
            .into_iter()
            .filter(|workspace| !workspace.hosting.suspended)
        {
            let mut nested = accounts.in_workspace(workspace.id).await?;
            let (edit, role) = (&mut nested.edit, workspace.hosting.joining_role);
            // An invitation takes precedence over the mail domain, since it says more exactly what the person reaches.
            let has_invitation = edit
                .invitations()
                .await?
                .iter()
                .any(|invitation| invitation.email == *email);
            if edit.note_domain_join(email).await? && !has_invitation && edit.member_at(email).await?.is_none() {
                edit.set_membership(user.id, role, &Grant::default()).await?;
                edit.audit(Action::Joined, &format!("as {role}, by the mail domain {domain}"))
                    .await?;
            }
            accounts = nested.leave();
        }
        accounts.commit().await?;
        Ok(Actor::vouched_for(user))
    }

    /// Returns whether the provider still confirms the user. It is asked if it allows that, and otherwise its last
    /// confirmation counts.
    pub(super) async fn is_still_vouched_for(
        self: &Arc<Self>,
        user: i64,
        installations: Option<&Arc<SingleSignOn>>,
    ) -> Result<bool> {
        let home = self
            .store
            .user(user)
            .await?
            .and_then(|user| user.home_id)
            .map(WorkspaceId);
        let provider = match home {
            Some(home) => self
                .store
                .tenant(home)
                .company()
                .await?
                .map(|record| self.companies.client(home, &record, "")),
            None => installations.cloned(),
        };
        if let Some(provider) = provider {
            // Use a separate task, or an app that hangs up could make us lose the provider's next refresh token.
            tokio::spawn(ask_provider(self.clone(), provider, user, home))
                .await
                .map_err(StoreError::from)??;
        }
        Ok(!self
            .store
            .last_confirmed(user)
            .await?
            .plus_days(UNCONFIRMED_DAYS)
            .has_passed())
    }
}

/// Changes an account's email address, when the provider knows the same person under a new one.
async fn move_account(mut accounts: AccountTx, user: &User, email: &str) -> Result<(AccountTx, User)> {
    let change = format!("the address of {} to {email}", user.email);
    for workspace in accounts.workspaces_of(user.id).await? {
        let mut nested = accounts.in_workspace(workspace).await?;
        if nested.edit.member_at(email).await?.is_some() {
            let name = nested.edit.workspace().await?.name;
            return Err(ServiceError::Forbidden(
                Reason::NotAllowed,
                format!(
                    "your address has changed, and {name} has another member with the new one; ask an owner to remove one of the two"
                ),
            ));
        }
        nested.edit.follow_address(user, email).await?;
        nested.edit.audit(Action::Changed, &change).await?;
        accounts = nested.leave();
    }
    accounts.audit(Action::Changed, &change).await?;
    let moved = accounts.change_address(user, email).await?;
    Ok((accounts, moved))
}

/// Asks the provider about a user. If it rejects them, the consents that they gave through single sign-on are revoked.
/// `home` is the workspace whose own provider this is.
async fn ask_provider(
    service: Arc<IdentityService>,
    provider: Arc<SingleSignOn>,
    user: i64,
    home: Option<WorkspaceId>,
) -> Result<()> {
    let store = &service.store;
    let Some(token) = store.borrow_provider_token(user, &provider.provider.issuer).await? else {
        return Ok(());
    };
    match provider.account_status(token).await {
        AccountStatus::Good(next, claims) => {
            // Where groups decide the rights, a confirmation that does not name them is none.
            let company = provider
                .provider
                .company
                .as_ref()
                .filter(|company| company.needs_groups());
            store
                .return_provider_token(user, Some(&next), company.is_none())
                .await?;
            let claims = claims.filter(|claims| company.is_some_and(|company| company.has_groups(claims)));
            if let Some((home, claims)) = home.zip(claims) {
                let subject = claims
                    .get("sub")
                    .and_then(|subject| subject.as_str())
                    .unwrap_or_default();
                let person = CompanyPerson {
                    subject,
                    email: None,
                    claims: &claims,
                    is_complete: false,
                    refresh_token: None,
                };
                match service.admit(home, &provider, &person).await {
                    Ok(_) | Err(ServiceError::Forbidden(..)) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        }
        AccountStatus::Unknown => Ok(store.return_provider_token(user, None, false).await?),
        AccountStatus::Lost => {
            let mut accounts = store.edit_accounts("Lectern").await?;
            for workspace in accounts.workspaces_of(user).await? {
                let mut nested = accounts.in_workspace(workspace).await?;
                for consent in nested
                    .edit
                    .consents(Some(user))
                    .await?
                    .iter()
                    .filter(|consent| consent.vouched)
                {
                    consents::revoke(&mut nested.edit, consent, ", whose member the sign-on provider refused").await?;
                }
                accounts = nested.leave();
            }
            accounts.disown(user).await?;
            Ok(accounts.commit().await?)
        }
    }
}
