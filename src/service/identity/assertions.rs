//! The identity assertion grant of MCP's enterprise-managed authorization. A company's provider allows an app for a
//! person, who is then shown no consent page.

use super::{
    IdentityService,
    company_sign_in::CompanyPerson,
    consents::{IssuedTokens, MAX_EXCHANGES},
    tokens::new_token,
};
use crate::{
    auth::AssertionError,
    model::timestamp::Timestamp,
    service::error::{Result, ServiceError},
    store::{Action, NewConsent, SecretPurpose},
};

/// A request for a token, by a client that has been authenticated.
pub struct AssertionRequest<'a> {
    pub assertion: &'a str,
    pub client_id: &'a str,
    pub client_name: &'a str,
    /// The workspace that the request or the assertion names, if either does.
    pub workspace: Option<&'a str>,
    /// The issuer that the assertion claims to be from.
    pub issuer: &'a str,
    /// Lectern's own address as an authorization server.
    pub server: &'a str,
}

fn invalid(why: impl Into<String>) -> ServiceError {
    ServiceError::InvalidGrant(why.into().into())
}

impl IdentityService {
    /// Issues an access token and no refresh token, so that the app has to ask the provider again when that ends.
    pub async fn exchange_assertion(&self, request: &AssertionRequest<'_>) -> Result<IssuedTokens> {
        let unknown = || invalid("no workspace here takes this issuer's assertions for that resource");
        let name = match request.workspace {
            Some(name) => name.to_owned(),
            None => match self
                .store
                .workspaces_of_company(&request.issuer.replace('\0', " "))
                .await?
                .as_slice()
            {
                [only] => only.clone(),
                _ => return Err(unknown()),
            },
        };
        let found = self
            .company_of(&name, "")
            .await?
            .filter(|(_, provider)| provider.provider.issuer == request.issuer);
        let (workspace, provider) = found.ok_or_else(unknown)?;
        let assertion = provider
            .verify_assertion(request.assertion, request.server)
            .await
            .map_err(|error| match error {
                AssertionError::Unavailable => crate::model::reason::Reason::Unavailable
                    .error(error.to_string())
                    .into(),
                AssertionError::Invalid(_) => invalid(error.to_string()),
            })?;
        if assertion.client_id != request.client_id {
            return Err(invalid("the assertion was made for another client"));
        }
        if !self
            .store
            .tenant(workspace.id)
            .spend_confirmation(&assertion.id, assertion.expires_at)
            .await?
        {
            return Err(invalid(
                "the assertion has been used; ask the identity provider for a new one",
            ));
        }
        self.count_attempt(&[(
            format!("assertions {} {}", workspace.id.0, assertion.subject),
            MAX_EXCHANGES,
        )])
        .await?;

        let person = CompanyPerson {
            subject: &assertion.subject,
            email: assertion.email.as_deref(),
            claims: &assertion.claims,
            is_complete: false,
            refresh_token: None,
        };
        let user = self
            .admit(workspace.id, &provider, &person)
            .await
            .map_err(|error| match error {
                ServiceError::Forbidden(crate::model::reason::Reason::NotAllowed, why) => invalid(why),
                other => other,
            })?;

        let (access_token, seconds) = (new_token(), self.limits.access_token_seconds);
        let expires_at = Timestamp::now().plus_seconds(seconds.into());
        let mut edit = self.store.edit(workspace.id, &provider.provider.name).await?;
        if edit.account_of_subject(request.issuer, &assertion.subject).await? != Some(user.id) {
            return Err(unknown());
        }
        // The provider stands where an app's callback would, since that is who has allowed it.
        let mut earlier = edit.consents(Some(user.id)).await?.into_iter();
        let consent = match earlier.find(|one| one.client_id == request.client_id && one.callback == request.issuer) {
            Some(consent) => consent.id,
            None => {
                edit.audit(
                    Action::Allowed,
                    &format!("the app {} for {}", request.client_name, user.email),
                )
                .await?;
                let consent = NewConsent {
                    user_id: user.id,
                    client_id: request.client_id,
                    client_name: request.client_name,
                    callback: request.issuer,
                    challenge: "",
                    expires_at,
                    vouched: true,
                };
                edit.add_consent(&consent).await?
            }
        };
        // The consent outlasts the token by a day, so that the next assertion finds it and the app stays one entry.
        edit.renew_consent(consent, "", expires_at.plus_days(1)).await?;
        edit.add_consent_secret(consent, &access_token, SecretPurpose::Access, expires_at)
            .await?;
        edit.commit().await?;
        Ok(IssuedTokens {
            access_token,
            refresh_token: None,
            expires_in: seconds.into(),
        })
    }
}
