//! Lets in a person whom a workspace's own provider stands for, with the rights that their groups give.
//!
//! That provider is trusted for its workspace alone, so it only ever opens an account that counts nowhere else.

use super::{IdentityService, members, tokens::OwnersTokens};
use crate::{
    auth::{Actor, SingleSignOn, VerifiedIdentity},
    model::{
        WorkspaceId,
        auth::{
            company::Company,
            issuer::Claims,
            rights::{Grant, Role},
        },
        reason::Reason,
    },
    service::{
        authorize::suspended,
        error::{Result, ServiceError},
    },
    store::{Action, Membership, Secret, User, WorkspaceTx},
};

/// What a workspace's provider has said about a person.
pub(super) struct CompanyPerson<'a> {
    pub subject: &'a str,
    pub email: Option<&'a str>,
    pub claims: &'a Claims,
    /// A sign-in gives all the person's claims. An assertion may leave out what it does not need.
    pub is_complete: bool,
    pub refresh_token: Option<&'a Secret>,
}

fn refused(why: impl Into<String>) -> ServiceError {
    ServiceError::Forbidden(Reason::NotAllowed, why.into())
}

/// Finds the person's membership, and says whether they have come through the provider before.
async fn find_member(
    edit: &mut WorkspaceTx,
    company: &Company,
    person: &CompanyPerson<'_>,
) -> Result<(Option<Membership>, bool)> {
    let by_address = match person.email {
        Some(email) => edit.member_at(email).await?,
        None => None,
    };
    match edit.account_of_subject(&company.issuer, person.subject).await? {
        Some(id) if by_address.as_ref().is_some_and(|other| other.user_id != id) => Err(refused(
            "your address has changed, and another member has the new one; ask an owner to remove one of the two",
        )),
        Some(id) => Ok((edit.membership(id).await?, true)),
        None => Ok((by_address, false)),
    }
}

/// Returns the rights that the person has from now on, or `None` if they may not come in.
async fn rights_of(
    edit: &mut WorkspaceTx,
    company: &Company,
    person: &CompanyPerson<'_>,
    member: Option<&Membership>,
) -> Result<Option<(Role, Grant)>> {
    let had = member.map(|member| (member.role, member.grant.clone()));
    let says_all = person.is_complete || !company.lacks_claims(person.claims);
    let says_groups = person.is_complete || !company.needs_groups() || company.has_groups(person.claims);
    if had.is_some() && !says_groups {
        return Ok(had);
    }
    let mut rights = match (company.decides_rights(), had) {
        (true, had) => company.rights_of(person.claims).map(|(role, collections)| {
            (
                role,
                Grant::new(collections, had.map(|(_, grant)| grant.attributes).unwrap_or_default()),
            )
        }),
        (false, Some(had)) => Some(had),
        (false, None) => {
            let mut waiting = edit
                .invitations()
                .await?
                .into_iter()
                .filter(|one| !one.expires_at.has_passed());
            waiting
                .find(|one| Some(one.email.as_str()) == person.email)
                .map(|one| (one.role, one.grant))
        }
    };
    if let Some((_, grant)) = &mut rights {
        let before = grant.attributes.clone();
        company.set_attributes(person.claims, &edit.workspace().await?.settings.attributes, grant);
        for (key, value) in before
            .into_iter()
            .filter(|(key, _)| !says_all && company.attributes.contains_key(key))
        {
            grant.attributes.entry(key).or_insert(value);
        }
    }
    Ok(rights)
}

/// Ends the tokens and links of an owner whose groups now give less. The provider decides, even about the last owner.
async fn step_down(edit: &mut WorkspaceTx, member: &Membership, now: Option<&(Role, Grant)>) -> Result<()> {
    let as_owner = now.filter(|(role, _)| *role == Role::Owner).map(|(_, grant)| grant);
    if member.role == Role::Owner && !as_owner.is_some_and(|grant| grant.covers(&member.grant)) {
        OwnersTokens::default().settle(edit, &member.email, as_owner).await?;
        edit.delete_links_made_by(&member.email).await?;
    }
    Ok(())
}

impl IdentityService {
    pub async fn sign_in_by_company(
        &self,
        workspace: WorkspaceId,
        provider: &SingleSignOn,
        identity: &VerifiedIdentity,
    ) -> Result<Actor> {
        let person = CompanyPerson {
            subject: &identity.subject,
            email: Some(&identity.email),
            claims: &identity.claims,
            is_complete: true,
            refresh_token: identity.refresh_token.as_ref(),
        };
        self.admit(workspace, provider, &person).await.map(Actor::vouched_for)
    }

    /// Brings the person's membership in line with what the provider says, and returns their account.
    pub(super) async fn admit(
        &self,
        workspace: WorkspaceId,
        provider: &SingleSignOn,
        person: &CompanyPerson<'_>,
    ) -> Result<User> {
        let mut nested = self
            .store
            .edit_accounts(&provider.provider.name)
            .await?
            .in_workspace(workspace)
            .await?;
        let edit = &mut nested.edit;
        let current = edit.company().await?.map(|record| record.settings);
        let company = current.filter(|now| provider.provider.company.as_deref() == Some(now));
        let company =
            company.ok_or_else(|| Reason::ChangedMeanwhile.error("the sign-in has just been changed; try again"))?;
        if edit.workspace().await?.hosting.suspended {
            return Err(suspended());
        }
        if company.has_too_many_groups(person.claims) {
            return Err(refused(
                "you are in more groups than the provider puts in a token; ask its administrator to send only those of this app",
            ));
        }

        let (member, is_known) = find_member(edit, &company, person).await?;
        let rights = rights_of(edit, &company, person, member.as_ref()).await?;
        let Some((role, grant)) = &rights else {
            if let Some(member) = member.filter(|_| is_known) {
                step_down(edit, &member, None).await?;
                edit.delete_membership(member.user_id).await?;
                edit.audit(
                    Action::Removed,
                    &format!("member {}, whose groups no longer let them in", member.email),
                )
                .await?;
                nested.leave().commit().await?;
            }
            return Err(refused(match company.decides_rights() {
                true => "none of your groups has access to this workspace; ask whoever manages your company's accounts",
                false => "you are not a member of this workspace; ask an owner to invite you",
            }));
        };
        let email = person.email.or(member.as_ref().map(|member| member.email.as_str()));
        let email =
            email.ok_or_else(|| refused("the provider gave no email address, so sign in once in a browser first"))?;

        let user = match &member {
            Some(member) if member.at_home => member.user_id,
            // An account of the installation may be a member elsewhere too, so a new one takes its place here. That has
            // the same password, which therefore still opens this workspace.
            Some(member) => {
                let password = edit.password_of(member.user_id).await?;
                edit.delete_membership(member.user_id).await?;
                edit.add_home_user(email, &password)
                    .await?
                    .ok_or(ServiceError::PreconditionFailed)?
                    .id
            }
            None => {
                edit.add_home_user(email, &String::new().into())
                    .await?
                    .ok_or(ServiceError::PreconditionFailed)?
                    .id
            }
        };
        if let Some(member) = &member {
            step_down(edit, member, rights.as_ref()).await?;
        }
        if member
            .as_ref()
            .is_none_or(|old| (old.user_id, old.role, &old.grant) != (user, *role, grant))
        {
            // Whoever made a reset link may have fewer rights than the member has from now on.
            edit.delete_reset_link(user).await?;
            members::add_member(edit, (user, email), *role, grant).await?;
        }

        let mut accounts = nested.leave();
        if !accounts
            .tie_to_subject(user, &company.issuer, person.subject, person.refresh_token)
            .await?
        {
            return Err(refused(format!(
                "another person at this provider has signed in as {email}; ask an owner to remove that member"
            )));
        }
        let mut user = accounts.user(user).await?.ok_or(ServiceError::PreconditionFailed)?;
        if user.email != email {
            let mut nested = accounts.in_workspace(workspace).await?;
            nested.edit.follow_address(&user, email).await?;
            nested
                .edit
                .audit(Action::Changed, &format!("the address of {} to {email}", user.email))
                .await?;
            accounts = nested.leave();
            user = accounts.change_address(&user, email).await?;
        }
        accounts.commit().await?;
        Ok(user)
    }
}
