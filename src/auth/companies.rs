//! The clients of workspaces' own OpenID providers, and the identity assertions (ID-JAG) that those providers sign.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use moka::sync::Cache;
use serde_json::Value;

use super::{
    oidc::{LEEWAY_SECONDS, Provider},
    single_sign_on::{SingleSignOn, flag, text},
};
use crate::{
    model::{WorkspaceId, auth::issuer::Claims, text::names, timestamp::Timestamp},
    store::{CompanyRecord, digest},
};

const MAX_CACHED_PROVIDERS: u64 = 1000;
/// Anyone who holds an assertion can use it, so one that lasts longer than this is refused.
const MAX_ASSERTION_MINUTES: i64 = 60;

pub struct Companies(Cache<(WorkspaceId, String), Arc<SingleSignOn>>);

/// An identity assertion whose signature, audience and times have been checked.
pub struct Assertion {
    pub subject: String,
    pub email: Option<String>,
    pub client_id: String,
    /// This is the same for each use of one assertion.
    pub id: String,
    /// From then on it is refused, even by a node whose clock is behind.
    pub expires_at: Timestamp,
    pub claims: Claims,
}

#[derive(Debug, thiserror::Error)]
pub enum AssertionError {
    #[error("the identity provider cannot be reached; try again shortly")]
    Unavailable,
    #[error("the assertion is not valid: {0}")]
    Invalid(String),
}

impl Default for Companies {
    fn default() -> Self {
        Self(
            Cache::builder()
                .max_capacity(MAX_CACHED_PROVIDERS)
                .time_to_idle(Duration::from_secs(600))
                .build(),
        )
    }
}

impl Companies {
    /// Returns the client of the provider as the record has it. Only a sign-in in the browser needs a `callback`.
    pub fn client(&self, workspace: WorkspaceId, record: &CompanyRecord, callback: &str) -> Arc<SingleSignOn> {
        let CompanyRecord { settings, secret } = record;
        let key = digest(format!(
            "{settings:?}{:?}{callback}",
            secret.as_ref().map(|secret| secret.expose())
        ));
        self.0.get_with((workspace, key), || {
            Arc::new(SingleSignOn::new(Provider {
                name: settings.name.clone(),
                issuer: settings.issuer.clone(),
                client_id: settings.client_id.clone(),
                client_secret: secret.clone(),
                callback: callback.to_owned(),
                company: Some(Arc::new(settings.clone())),
            }))
        })
    }
}

/// Reads an assertion's claims without checking them, to learn whose keys must check it.
pub fn unverified_claims(assertion: &str) -> Option<Claims> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(assertion.split('.').nth(1)?).ok()?).ok()
}

impl SingleSignOn {
    /// Verifies an assertion that this provider has made for the authorization server at `server`.
    pub async fn verify_assertion(&self, assertion: &str, server: &str) -> Result<Assertion, AssertionError> {
        let invalid = |why: &str| AssertionError::Invalid(why.to_owned());
        let client = self.client().await.map_err(|_| AssertionError::Unavailable)?;
        let claims = client.verify_assertion(assertion, &[server.to_owned(), format!("{server}/")]);
        let claims = claims.map_err(|error| invalid(&error.to_string()))?;
        let required = |name: &str| {
            let value = text(&claims, name).filter(|value| !value.is_empty() && !value.contains(char::is_control));
            value.ok_or_else(|| invalid(&format!("it has no {name}")))
        };
        let moment = |name: &str| {
            let seconds = claims
                .get(name)
                .and_then(Value::as_f64)
                .ok_or_else(|| invalid(&format!("it has no {name}")))?;
            Ok::<_, AssertionError>(Timestamp((seconds * 1000.0) as i64))
        };
        let (issued_at, expires_at) = (moment("iat")?, moment("exp")?);
        let now = Timestamp::now().plus_seconds(LEEWAY_SECONDS.cast_signed());
        if issued_at > now || expires_at > now.plus_minutes(MAX_ASSERTION_MINUTES) {
            return Err(invalid(&format!(
                "it must be issued already, and end within {MAX_ASSERTION_MINUTES} minutes"
            )));
        }
        let email = text(&claims, "email").filter(|_| flag(&claims, "email_verified") != Some(false));
        Ok(Assertion {
            subject: required("sub")?,
            email: email.and_then(|email| names::email(&email).ok()),
            client_id: required("client_id")?,
            id: digest(format!("assertion {} {}", self.provider.issuer, required("jti")?)),
            expires_at: expires_at.plus_seconds(LEEWAY_SECONDS.cast_signed()),
            claims,
        })
    }
}
