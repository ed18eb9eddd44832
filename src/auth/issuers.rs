//! Verifies JWTs from the external issuer that a workspace trusts, and caches the issuer's keys.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jsonwebtoken::{Header, Validation};
use moka::sync::Cache;
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    admission::CredentialTerms,
    caller::Caller,
    credential::SignedToken,
    error::AuthError,
    jwks::{self, SigningKey},
};
use crate::{
    fetch::FetchError,
    model::{auth::issuer::Issuer, timestamp::Timestamp},
    store::Workspace,
};

const MAX_TOKEN_BYTES: usize = 16 * 1024;
const FRESH_MINUTES: u8 = 5;
/// Cached keys stay valid for this long while their issuer cannot be reached.
const MAX_KEY_AGE: Duration = Duration::from_secs(24 * 3600);
/// Fetches of an issuer's keys are at least this far apart. Anyone can send a token with an unknown key, and each would
/// otherwise cost the issuer a request.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(5);
/// This much clock skew is allowed for an issuer whose clock is ahead. A token's expiry gets no leeway.
const LEEWAY_SECONDS: u64 = 60;

/// The cached signing keys of one issuer.
#[derive(Default)]
struct KeyRing {
    fetched: Mutex<Option<(Instant, Arc<[SigningKey]>)>>,
    /// When the last fetch ended. The lock is held during a fetch, so that concurrent cache misses share it.
    last_attempt: tokio::sync::Mutex<Option<Instant>>,
}

impl KeyRing {
    fn younger_than(&self, age: Duration) -> Option<Arc<[SigningKey]>> {
        self.fetched
            .lock()
            .clone()
            .filter(|(at, _)| at.elapsed() < age)
            .map(|(_, keys)| keys)
    }

    async fn keys_for(self: Arc<Self>, issuer: &Issuer, header: &Header) -> Option<Arc<[SigningKey]>> {
        let fresh = self.younger_than(Duration::from_secs(u64::from(FRESH_MINUTES) * 60));
        if fresh.iter().flat_map(|keys| keys.iter()).any(|key| key.matches(header)) {
            return fresh;
        }
        // Fetch in a separate task, or a client could start fetch after fetch by disconnecting.
        let (ring, issuer) = (self.clone(), issuer.clone());
        tokio::spawn(async move { ring.refresh(&issuer).await }).await.ok()?;
        self.younger_than(MAX_KEY_AGE)
    }

    async fn refresh(&self, issuer: &Issuer) {
        let mut last_attempt = self.last_attempt.lock().await;
        if last_attempt.is_some_and(|at| at.elapsed() < MIN_FETCH_INTERVAL) {
            return;
        }
        match fetch_keys(issuer).await {
            Ok(keys) => *self.fetched.lock() = Some((Instant::now(), keys.into())),
            Err(error) => tracing::warn!(issuer = issuer.url, %error, "cannot fetch an issuer's keys"),
        }
        *last_attempt = Some(Instant::now());
    }
}

/// Fetches the public keys that an issuer signs with.
pub async fn fetch_keys(issuer: &Issuer) -> Result<Vec<SigningKey>, FetchError> {
    match &issuer.keys_url {
        Some(url) => jwks::fetch_key_set(url).await,
        None => jwks::fetch_key_set(&jwks::discover(&issuer.url).await?.jwks_uri).await,
    }
}

pub(super) struct Issuers(Cache<(String, Option<String>), Arc<KeyRing>>);

impl Issuers {
    pub fn new() -> Self {
        Self(Cache::builder().time_to_idle(MAX_KEY_AGE).build())
    }

    pub async fn verify(
        &self,
        workspace: &Workspace,
        token: &SignedToken,
    ) -> Result<(Caller, CredentialTerms), AuthError> {
        let text = token.text.expose();
        let issuer = workspace.hosting.issuer.as_ref().ok_or(AuthError::Unknown)?;
        if text.len() > MAX_TOKEN_BYTES {
            return Err(AuthError::Unknown);
        }
        let header = jsonwebtoken::decode_header(text).map_err(|_| AuthError::Unknown)?;
        let ring = self
            .0
            .get_with((issuer.url.clone(), issuer.keys_url.clone()), Arc::default);
        let keys = ring
            .keys_for(issuer, &header)
            .await
            .ok_or(AuthError::IssuerUnreachable)?;

        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.set_issuer(&[&issuer.url]);
        match &issuer.audience {
            Some(audience) => validation.set_audience(&[audience]),
            None => validation.set_audience(&[&token.endpoint, &format!("{}/", token.endpoint)]),
        }
        (validation.validate_nbf, validation.leeway) = (true, LEEWAY_SECONDS);
        let claims = jwks::verify(text, &header, &keys, &validation).map_err(|error| {
            tracing::debug!(%error, workspace = workspace.name, "refused a JWT");
            AuthError::Unknown
        })?;

        let expiry = claims.get("exp").and_then(Value::as_f64).ok_or(AuthError::Unknown)?;
        let outsider = issuer.outsider(&claims).ok_or(AuthError::Unknown)?;
        let caller = Caller::of_outsider(workspace, issuer, outsider);
        let terms = CredentialTerms {
            expires_at: Some(Timestamp((expiry * 1000.0) as i64)),
            review_at: Some(Timestamp::now().plus_minutes(FRESH_MINUTES.into())),
            ..CredentialTerms::default()
        };
        Ok((caller.ok_or(AuthError::NoCollections)?, terms))
    }
}
