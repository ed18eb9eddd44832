//! Lets an editor's own app get drafts. It is always a consent of that member's, so it ends with their role.

use super::{IdentityService, tokens::new_token};
use crate::{
    auth::WorkspaceActor,
    model::{auth::rights::Role, reason::Reason, text::names, timestamp::Timestamp},
    service::error::{Result, ServiceError},
    store::{Action, NewConsent, Secret, SecretPurpose},
};

/// A single sign-on vouches for its person's apps this long too.
pub const DRAFT_TOKEN_DAYS: i64 = 7;

/// They count among a member's apps, of which the oldest are cut off once there are many.
const MAX_DRAFT_TOKENS: usize = 5;

impl IdentityService {
    pub async fn set_gets_drafts(&self, actor: &WorkspaceActor, consent: i64, gets_drafts: bool) -> Result<()> {
        let (user, mut edit) = (
            actor.consenting_member()?,
            self.store.edit_as(actor, Role::Editor).await?,
        );
        let own = edit
            .consents(Some(user))
            .await?
            .into_iter()
            .find(|own| own.id == consent);
        let app = own
            .ok_or_else(|| ServiceError::NotFound("such app of yours".to_owned()))?
            .client_name;
        edit.set_gets_drafts(user, consent, gets_drafts).await?;
        edit.audit(
            if gets_drafts { Action::Allowed } else { Action::Revoked },
            &format!("drafts for the app {app}"),
        )
        .await?;
        Ok(edit.commit().await?)
    }

    /// Makes a token that acts as the actor and gets drafts, for an app that cannot sign in.
    pub async fn create_draft_token(&self, actor: &WorkspaceActor, name: &str) -> Result<Secret> {
        actor.require(Role::Editor)?;
        let (user_id, token, expires_at) = (
            actor.consenting_member()?,
            new_token(),
            Timestamp::now().plus_days(DRAFT_TOKEN_DAYS),
        );
        names::check_line("name", name)?;
        let mut edit = self.store.edit_as(actor, Role::Editor).await?;
        let tokens = edit
            .consents(Some(user_id))
            .await?
            .iter()
            .filter(|consent| consent.callback.is_empty())
            .count();
        Reason::LimitExceeded.unless(
            tokens < MAX_DRAFT_TOKENS,
            "name",
            format!("you have {tokens} tokens for drafts; end one under Connected apps"),
        )?;
        let vouched = !actor.actor.came_by_password();
        let id = edit
            .add_consent(&NewConsent {
                user_id,
                client_id: "",
                client_name: name,
                callback: "",
                challenge: "",
                expires_at,
                vouched,
            })
            .await?;
        // It has no code to exchange, so it is in use from the start.
        edit.renew_consent(id, "", expires_at).await?;
        edit.add_consent_secret(id, &token, SecretPurpose::Access, expires_at)
            .await?;
        edit.set_gets_drafts(user_id, id, true).await?;
        edit.audit(Action::Allowed, &format!("drafts for the app {name}, with a token"))
            .await?;
        edit.commit().await?;
        Ok(token)
    }
}
