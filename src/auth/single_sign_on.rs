//! Signs people in through an OpenID Connect provider, and decides what its claims mean here.

use std::{sync::Arc, time::Duration};

use moka::future::Cache;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::oidc::{OidcClient, OidcError, Provider, Tokens};
use crate::{
    model::{auth::issuer::Claims, json::coerce, text::names, timestamp::Timestamp, validation::quote},
    store::{Keys, Secret, random_text},
};

const SIGN_IN_TIMEOUT_MINUTES: i64 = 15;
/// The provider's metadata is cached only briefly, so that a new signing key is soon known. The cache is only there to
/// keep unauthenticated visitors from flooding the provider through Lectern.
const METADATA_TTL: Duration = Duration::from_secs(10);
const GOOGLE: &str = "https://accounts.google.com";
const OFFLINE_SCOPE: &str = "offline_access";
/// A refresh token with a shorter life than this is ignored: it follows the browser's session at the provider, and not
/// the status of the person's account.
const MIN_REFRESH_TOKEN_SECONDS: u64 = 7 * 24 * 3600;

/// An identity that the provider has verified.
pub struct VerifiedIdentity {
    pub email: String,
    pub issuer: String,
    pub subject: String,
    /// The domain of the organisation that manages the account. Anyone can open a Google account on any address that
    /// they can read, and it outlasts their job.
    pub organisation: Option<String>,
    /// Lets Lectern ask the provider later whether the person's account is still active.
    pub refresh_token: Option<Secret>,
    pub claims: Claims,
}

/// The outcome when a person comes back from the provider.
pub enum SignInOutcome {
    /// The person is verified. The string is the `next` path that the sign-in started with.
    SignedIn(Box<VerifiedIdentity>, String),
    /// The provider will not give a refresh token, so the person is sent to this URL to sign in without one.
    Again(String),
}

/// Whether a person's account at the provider is still active.
pub enum AccountStatus {
    /// The account is active. The values are the refresh token to use next, and what the provider now says of the person.
    Good(Secret, Option<Claims>),
    Lost,
    Unknown,
}

/// A sign-in that is in progress. It travels encrypted in the `state` parameter, so that starting a sign-in costs the
/// store nothing.
#[derive(Serialize, Deserialize)]
struct SignInAttempt {
    nonce: String,
    verifier: String,
    next: String,
    expires_at: i64,
    asks_offline: bool,
}

/// Why a sign-in failed, in words for the person. A cause that only the operator can mend goes to the log.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SignOnError {
    #[error("the sign-on provider cannot be used; the server's log says why")]
    Unavailable,
    #[error("this sign-in was begun in another browser, or too long ago; try again")]
    UnknownAttempt,
    #[error("the provider did not sign you in, and said {}", quote(.0))]
    Declined(String),
    #[error("the provider's answer could not be verified; the server's log says why")]
    Unverified,
    #[error(
        "the provider has not verified your email address. With Entra ID, the operator must add the optional claims \
         email and xms_edov to the ID token"
    )]
    NoVerifiedEmail,
    #[error("{0}")]
    InvalidEmail(String),
}

pub struct SingleSignOn {
    pub provider: Provider,
    client: Cache<(), Result<Arc<OidcClient>, SignOnError>>,
}

fn unverified(cause: OidcError) -> SignOnError {
    tracing::warn!(%cause, "single sign-on: the provider's answer could not be verified");
    SignOnError::Unverified
}

impl SingleSignOn {
    pub fn new(provider: Provider) -> Self {
        Self {
            provider,
            client: Cache::builder().time_to_live(METADATA_TTL).build(),
        }
    }

    /// Binds a sign-in to one browser and one provider, so that no provider can answer for another.
    fn context(&self, browser: &str) -> String {
        let company = self.provider.company.as_ref().map(|_| &self.provider.callback);
        format!("single sign-on {browser}{}", company.map_or("", String::as_str))
    }

    pub(super) async fn client(&self) -> Result<Arc<OidcClient>, SignOnError> {
        let discovered = async {
            let client = OidcClient::discover(self.provider.clone()).await;
            client.map(Arc::new).map_err(|cause| {
                tracing::warn!(%cause, "single sign-on: the sign-on provider cannot be used");
                SignOnError::Unavailable
            })
        };
        self.client.get_with((), discovered).await
    }

    /// Asks the provider for its metadata and keys, and returns why that fails, for the operator.
    pub async fn problem(&self) -> Option<String> {
        OidcClient::discover(self.provider.clone())
            .await
            .err()
            .map(|cause| cause.to_string())
    }

    /// Starts a sign-in and returns the provider's URL to send the person to. Only the same `browser` can finish it.
    pub async fn start(&self, keys: &Keys, browser: &str, next: &str) -> Result<String, SignOnError> {
        self.authorization_url(keys, browser, next, true).await
    }

    async fn authorization_url(
        &self,
        keys: &Keys,
        browser: &str,
        next: &str,
        may_ask_offline: bool,
    ) -> Result<String, SignOnError> {
        let client = self.client().await?;
        let attempt = SignInAttempt {
            nonce: random_text(),
            verifier: random_text(),
            next: next.to_owned(),
            expires_at: Timestamp::now().plus_minutes(SIGN_IN_TIMEOUT_MINUTES).0,
            asks_offline: may_ask_offline && client.offers_scope(OFFLINE_SCOPE),
        };
        let state = keys.seal(
            &self.context(browser),
            serde_json::json!(attempt).to_string().as_bytes(),
        );
        let mut scopes = vec!["openid", "email"];
        if attempt.asks_offline {
            scopes.push(OFFLINE_SCOPE);
        }
        scopes.extend(
            self.provider
                .company
                .iter()
                .flat_map(|company| &company.scopes)
                .map(String::as_str),
        );
        let mut url = client.authorization_url(&scopes.join(" "), &state, &attempt.nonce, &attempt.verifier);
        if self.provider.issuer == GOOGLE {
            url.query_pairs_mut().append_pair("access_type", "offline");
        }
        Ok(url.into())
    }

    /// Finishes a sign-in. `answer` is the provider's authorization code, or its error.
    pub async fn finish(
        &self,
        keys: &Keys,
        browser: &str,
        state: &str,
        answer: Result<&str, &str>,
    ) -> Result<SignInOutcome, SignOnError> {
        let attempt = keys
            .open(&self.context(browser), state)
            .and_then(|json| serde_json::from_slice::<SignInAttempt>(&json).ok())
            .filter(|attempt| !Timestamp(attempt.expires_at).has_passed())
            .ok_or(SignOnError::UnknownAttempt)?;
        let client = self.client().await?;
        let again = || async {
            let url = self.authorization_url(keys, browser, &attempt.next, false).await;
            url.map(SignInOutcome::Again)
        };
        let code = match answer {
            Ok(code) => code,
            Err("invalid_scope") if attempt.asks_offline => return again().await,
            Err(error) => return Err(SignOnError::Declined(error.to_owned())),
        };
        let tokens = match client.exchange_code(code, &attempt.verifier).await {
            Ok(tokens) => tokens,
            // Keycloak reports only at this step that the person may not have an offline token.
            Err(OidcError::Rejected(code)) if attempt.asks_offline && code == "not_allowed" => return again().await,
            Err(error) => return Err(unverified(error)),
        };
        let identity = self.identify(&client, &tokens, &attempt.nonce).await?;
        Ok(SignInOutcome::SignedIn(Box::new(identity), attempt.next))
    }

    async fn identify(
        &self,
        client: &OidcClient,
        tokens: &Tokens,
        nonce: &str,
    ) -> Result<VerifiedIdentity, SignOnError> {
        let claims = client.verify_id_token(tokens, nonce).map_err(unverified)?;
        let claims = self.with_groups(client, tokens, claims).await.map_err(unverified)?;
        let subject = text(&claims, "sub").ok_or(SignOnError::Unverified)?;

        // Entra ID sends no `email_verified`. Its `xms_edov` says that the tenant owns the address's domain.
        let mut is_verified = flag(&claims, "email_verified").or(flag(&claims, "xms_edov"));
        let mut email = text(&claims, "email");
        // The standard lets a provider keep the address out of the token.
        if is_verified.is_none()
            && let Some(info) = client.user_info(tokens, &subject).await.map_err(unverified)?
        {
            (email, is_verified) = (text(&info, "email"), flag(&info, "email_verified"));
        }
        let (Some(email), Some(true)) = (email, is_verified) else {
            return Err(SignOnError::NoVerifiedEmail);
        };
        let email = names::email(&email).map_err(|problem| SignOnError::InvalidEmail(problem.message))?;

        // `hd` names the Google Workspace that the account belongs to.
        let domain = names::mail_domain(&email);
        let organisation = match text(&claims, "hd") {
            Some(managed_by) => Some(managed_by.to_ascii_lowercase()),
            None if self.provider.issuer == GOOGLE && domain != "gmail.com" => None,
            None => Some(domain.to_owned()),
        };
        Ok(VerifiedIdentity {
            email,
            issuer: self.provider.issuer.clone(),
            subject,
            organisation,
            refresh_token: long_lived_refresh_token(tokens),
            claims,
        })
    }

    /// Some providers give a person's groups and other claims only when they are asked.
    async fn with_groups(&self, client: &OidcClient, tokens: &Tokens, claims: Claims) -> Result<Claims, OidcError> {
        if !self
            .provider
            .company
            .as_ref()
            .is_some_and(|company| company.lacks_claims(&claims))
        {
            return Ok(claims);
        }
        let subject = text(&claims, "sub").unwrap_or_default();
        let mut info = client.user_info(tokens, &subject).await?.unwrap_or_default();
        // An address counts only together with the word on whether it is verified.
        info.retain(|name, _| !["email", "email_verified", "xms_edov"].contains(&name.as_str()));
        info.extend(claims);
        Ok(info)
    }

    /// Checks whether a person's account is still active: a provider rejects the refresh token of a disabled account.
    pub async fn account_status(&self, token: Secret) -> AccountStatus {
        let Ok(client) = self.client().await else {
            return AccountStatus::Unknown;
        };
        match client.refresh(&token).await {
            Ok(tokens) => {
                let claims = match client.refreshed_claims(&tokens) {
                    Some(claims) => self.with_groups(&client, &tokens, claims).await.ok(),
                    None => None,
                };
                AccountStatus::Good(tokens.refresh_token.map_or(token, Secret::from), claims)
            }
            Err(OidcError::Rejected(code)) if code == "invalid_grant" => AccountStatus::Lost,
            Err(cause) => {
                tracing::warn!(%cause, "single sign-on: cannot ask the provider about a person");
                AccountStatus::Unknown
            }
        }
    }
}

pub(super) fn text(claims: &Claims, name: &str) -> Option<String> {
    claims.get(name)?.as_str().map(str::to_owned)
}

/// Reads a claim that is true or false. Some providers send such a claim as a string or a number.
pub(super) fn flag(claims: &Claims, name: &str) -> Option<bool> {
    let value = claims.get(name).filter(|value| !value.is_null())?;
    Some(["true", "1"].contains(&coerce::display(value).to_lowercase().as_str()))
}

fn long_lived_refresh_token(tokens: &Tokens) -> Option<Secret> {
    let seconds = tokens.refresh_expires_in.as_ref().and_then(Value::as_u64);
    if seconds.is_some_and(|seconds| (1..MIN_REFRESH_TOKEN_SECONDS).contains(&seconds)) {
        return None;
    }
    tokens.refresh_token.clone().map(Secret::from)
}
