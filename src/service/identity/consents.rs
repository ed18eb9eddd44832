//! OAuth consents. A member authorises an app, which exchanges its code for tokens and refreshes them until either side
//! revokes the consent.

use std::{collections::HashMap, sync::Arc};

use super::{IdentityService, tokens::PREFIX};
use crate::{
    auth::{Client, SingleSignOn, WorkspaceActor},
    model::{
        auth::{
            callback::{self, Callback},
            rights::Role,
        },
        reason::Reason,
        timestamp::Timestamp,
    },
    service::error::{Result, ServiceError},
    store::{
        Action, Consent, ConsentSecret, NewConsent, Secret, SecretPurpose, Used, WorkspaceTx, digest, random_text,
    },
};

const CODE_MINUTES: i64 = 5;
const UNUSED_DAYS: i64 = 60;
/// A used refresh token still works for this long, because two windows of one app may both refresh, and a response may
/// get lost.
const GRACE_SECONDS: i64 = 30;
/// The limit on token requests per consent, and on new consents per member, in 15 minutes. Each leaves rows behind.
pub(super) const MAX_EXCHANGES: u32 = 100;
/// Beyond this many, a member's oldest consents are deleted. Apps that register anew each time leave old ones behind.
const MAX_CONSENTS_PER_MEMBER: usize = 50;

/// A request for tokens, by a client that has been authenticated.
pub struct TokenRequest<'a> {
    pub client_id: &'a str,
    /// The workspace that `resource` names, if it was sent.
    pub workspace: Option<&'a str>,
    pub provider: Option<&'a Arc<SingleSignOn>>,
}

pub struct IssuedTokens {
    pub access_token: Secret,
    /// This is `None` when the request replayed a used refresh token after the grace period.
    pub refresh_token: Option<Secret>,
    pub expires_in: u64,
}

pub struct ConnectedApp {
    pub consent: Consent,
    pub email: String,
    pub last_used: Option<Timestamp>,
}

fn subject(consent: &Consent) -> String {
    app_in_words(&consent.client_name, &consent.callback)
}

fn app_in_words(name: &str, callback: &str) -> String {
    // A token for drafts has no callback.
    if callback.is_empty() {
        format!("the app {name}")
    } else {
        format!("the app {name} at {}", callback::destination(callback))
    }
}

fn unknown_secret() -> ServiceError {
    ServiceError::InvalidGrant("it is unknown, expired or revoked, or another client's".into())
}

pub(super) async fn revoke(edit: &mut WorkspaceTx, consent: &Consent, why: &str) -> Result<()> {
    edit.delete_consents(consent.user_id, Some(consent.id)).await?;
    Ok(edit
        .audit(Action::Revoked, &format!("{}{why}", subject(consent)))
        .await?)
}

async fn revoke_and_commit(mut edit: WorkspaceTx, consent: &Consent, why: &str) -> Result<()> {
    revoke(&mut edit, consent, why).await?;
    Ok(edit.commit().await?)
}

impl WorkspaceActor {
    /// Returns the id of the account that an app would act as. Fails for an operator who is not a member.
    pub fn consenting_member(&self) -> Result<i64> {
        self.require(Role::Member)?;
        let why =
            "an app acts as a member, and you are here only as the operator. Invite yourself under Settings first";
        self.member
            .ok_or_else(|| ServiceError::Forbidden(Reason::NotAllowed, why.to_owned()))
    }
}

impl IdentityService {
    /// Records the member's consent to a client, and returns the authorization code.
    pub async fn allow(
        &self,
        actor: &WorkspaceActor,
        client: &Client,
        callback: &Callback,
        challenge: &str,
    ) -> Result<Secret> {
        let user_id = actor.consenting_member()?;
        self.count_attempt(&[(format!("consents of {user_id}"), MAX_EXCHANGES)])
            .await?;
        let mut edit = self.store.edit_as(actor, Role::Member).await?;
        edit.membership(user_id)
            .await?
            .ok_or_else(|| ServiceError::NotFound("such member".to_owned()))?;
        let (code, expires_at) = (Secret::from(random_text()), Timestamp::now().plus_minutes(CODE_MINUTES));
        let (client_id, client_name, callback) = (&client.id, &client.name, &callback.text);
        let vouched = !actor.actor.came_by_password();
        let id = edit
            .add_consent(&NewConsent {
                user_id,
                client_id,
                client_name,
                callback,
                challenge,
                expires_at,
                vouched,
            })
            .await?;
        edit.add_consent_secret(id, &code, SecretPurpose::Code, expires_at)
            .await?;
        edit.audit(Action::Allowed, &app_in_words(client_name, callback))
            .await?;
        edit.commit().await?;
        Ok(code)
    }

    pub async fn exchange_code(
        &self,
        request: &TokenRequest<'_>,
        code: &str,
        verifier: &str,
        callback: Option<&str>,
    ) -> Result<IssuedTokens> {
        let found = self.find_secret(request, code, SecretPurpose::Code).await?;
        let (mut edit, stored) = self
            .lock_secret(request, &found.consent, code, SecretPurpose::Code)
            .await?;
        if !(43..=128).contains(&verifier.len()) || digest(verifier) != stored.consent.challenge {
            return Err(ServiceError::InvalidGrant(
                "code_verifier does not fit the challenge".into(),
            ));
        }
        if callback.is_some_and(|callback| callback != stored.consent.callback) {
            return Err(ServiceError::InvalidGrant(
                "redirect_uri is not the one that the code was sent to".into(),
            ));
        }
        if stored.spent_at.is_some() {
            revoke_and_commit(edit, &stored.consent, ", whose code was used twice").await?;
            return Err(ServiceError::InvalidGrant("the code has been used".into()));
        }
        let earlier = edit.consents(Some(stored.consent.user_id)).await?;
        for oldest in earlier.iter().skip(MAX_CONSENTS_PER_MEMBER - 1) {
            edit.delete_consents(oldest.user_id, Some(oldest.id)).await?;
        }
        // An app that replayed an old refresh token and now reconnects had lost the newest one, perhaps to a thief.
        for lost in earlier
            .iter()
            .filter(|consent| consent.replayed && consent.client_id == request.client_id)
        {
            revoke(
                &mut edit,
                lost,
                ", which connected again after an old refresh token was refused",
            )
            .await?;
        }
        self.issue(edit, &stored, code).await
    }

    pub async fn refresh(self: &Arc<Self>, request: &TokenRequest<'_>, token: &str) -> Result<IssuedTokens> {
        let ConsentSecret { consent, spent_at, .. } = self.find_secret(request, token, SecretPurpose::Refresh).await?;
        let is_vouched_for = !consent.vouched
            || spent_at.is_some()
            || self.is_still_vouched_for(consent.user_id, request.provider).await?;
        let (mut edit, stored) = self
            .lock_secret(request, &consent, token, SecretPurpose::Refresh)
            .await?;
        if !is_vouched_for {
            revoke_and_commit(edit, &consent, ", whose member has not signed in for a week").await?;
            return Err(ServiceError::InvalidGrant("the person must sign in again".into()));
        }
        let has_passed = |seconds| {
            stored
                .spent_at
                .is_some_and(|at| Timestamp(at).plus_seconds(seconds).has_passed())
        };
        if !has_passed(GRACE_SECONDS) {
            return self.issue(edit, &stored, token).await;
        }
        // A second terminal of one app replays a token in ordinary use, and so would a thief. Either gets the access
        // token that this refresh token was exchanged for, until that expires, and no way to renew it.
        if !has_passed(self.limits.access_token_seconds.into()) {
            return Ok(IssuedTokens {
                refresh_token: None,
                ..self.issue(edit, &stored, token).await?
            });
        }
        if !stored.consent.replayed {
            edit.note_replay(consent.id).await?;
            edit.audit(
                Action::Refused,
                &format!("an old refresh token of {}", subject(&consent)),
            )
            .await?;
            edit.commit().await?;
        }
        Err(ServiceError::InvalidGrant(
            "the refresh token has been used; the newest one still works".into(),
        ))
    }

    /// Looks up a code or refresh token that belongs to the client, and counts the request against the rate limit.
    async fn find_secret(
        &self,
        request: &TokenRequest<'_>,
        secret: &str,
        purpose: SecretPurpose,
    ) -> Result<ConsentSecret> {
        let found = self.store.consent_secret(&digest(secret), purpose).await?;
        let stored = found
            .filter(|stored| stored.consent.client_id == request.client_id)
            .ok_or_else(unknown_secret)?;
        // A replay is not counted, or an old token could use up the rate limit of the newest one.
        if stored.spent_at.is_none() {
            self.count_attempt(&[(format!("consent {}", stored.consent.id), MAX_EXCHANGES)])
                .await?;
        }
        Ok(stored)
    }

    /// Begins an edit of the consent's workspace, and reads the secret again under that lock.
    async fn lock_secret(
        &self,
        request: &TokenRequest<'_>,
        consent: &Consent,
        secret: &str,
        purpose: SecretPurpose,
    ) -> Result<(WorkspaceTx, ConsentSecret)> {
        let mut edit = self.store.edit(consent.workspace, "Lectern").await?;
        let workspace = edit.workspace().await?;
        let is_target = request.workspace.is_none_or(|name| name == workspace.name);
        if !is_target {
            return Err(ServiceError::InvalidTarget);
        }
        if workspace.hosting.suspended {
            return Err(crate::service::authorize::suspended());
        }
        let stored = edit
            .consent_secret(&digest(secret), purpose)
            .await?
            .ok_or_else(unknown_secret)?;
        Ok((edit, stored))
    }

    /// Issues tokens derived from the spent secret, so a repeated refresh gets the same pair and the chain of tokens
    /// never forks.
    async fn issue(&self, mut edit: WorkspaceTx, stored: &ConsentSecret, spent: &str) -> Result<IssuedTokens> {
        let next = |kind| {
            Secret::from(format!(
                "{PREFIX}{}",
                self.store.keys().derive(&format!("oauth {kind} {spent}"))
            ))
        };
        let (access_token, refresh_token, id) = (next("access"), next("refresh"), stored.consent.id);
        let issued_at = stored.spent_at.map_or_else(Timestamp::now, Timestamp);
        let (lifetime, lasts_until) = (self.limits.access_token_seconds, issued_at.plus_days(UNUSED_DAYS));
        if stored.spent_at.is_none() {
            edit.renew_consent(id, &digest(spent), lasts_until).await?;
            edit.add_consent_secret(
                id,
                &access_token,
                SecretPurpose::Access,
                issued_at.plus_seconds(lifetime.into()),
            )
            .await?;
            edit.add_consent_secret(id, &refresh_token, SecretPurpose::Refresh, lasts_until)
                .await?;
            edit.commit().await?;
        }
        let expires_in = issued_at
            .plus_seconds(lifetime.into())
            .time_left()
            .as_secs_f64()
            .round() as u64;
        Ok(IssuedTokens {
            access_token,
            refresh_token: Some(refresh_token),
            expires_in,
        })
    }

    /// Revokes the consent of an access or refresh token. An unknown token, or another client's, changes nothing.
    pub async fn revoke_by_token(&self, client_id: &str, token: &str) -> Result<()> {
        for purpose in [SecretPurpose::Refresh, SecretPurpose::Access] {
            let found = self.store.consent_secret(&digest(token), purpose).await?;
            if let Some(ConsentSecret { consent, .. }) = found.filter(|stored| stored.consent.client_id == client_id) {
                return revoke_and_commit(
                    self.store.edit(consent.workspace, "Lectern").await?,
                    &consent,
                    ", at its own request",
                )
                .await;
            }
        }
        Ok(())
    }

    /// Lists the actor's own connected apps and, for an owner, those of every member whom their grant covers.
    pub async fn connected_apps(&self, actor: &WorkspaceActor) -> Result<Vec<ConnectedApp>> {
        let mut tenant = self.store.tenant_as(actor, Role::Member)?;
        let (emails, only_user): (HashMap<_, _>, _) = match actor.role {
            Role::Owner => (
                self.list_members(actor)
                    .await?
                    .into_iter()
                    .map(|one| (one.user_id, one.email))
                    .collect(),
                None,
            ),
            _ => (
                actor
                    .member
                    .map(|id| (id, actor.actor.label.clone()))
                    .into_iter()
                    .collect(),
                actor.member,
            ),
        };
        let consents = tenant.consents(only_user).await?;
        let uses = tenant
            .last_uses(consents.iter().map(|consent| Used::Consent(consent.id)))
            .await?;
        let app = |consent: Consent| {
            let last_used = uses.get(&Used::Consent(consent.id)).copied();
            Some(ConnectedApp {
                email: emails.get(&consent.user_id)?.clone(),
                last_used,
                consent,
            })
        };
        Ok(consents.into_iter().filter_map(app).collect())
    }

    pub async fn disconnect(&self, actor: &WorkspaceActor, id: i64) -> Result<()> {
        let app = self
            .connected_apps(actor)
            .await?
            .into_iter()
            .find(|app| app.consent.id == id);
        let app = app.ok_or_else(|| ServiceError::NotFound("such app".to_owned()))?;
        revoke_and_commit(
            self.store.edit_as(actor, Role::Member).await?,
            &app.consent,
            &format!(" of {}", app.email),
        )
        .await
    }
}
