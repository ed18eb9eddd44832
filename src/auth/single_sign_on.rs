//! Signs people in through an OpenID Connect provider.

use std::{sync::Arc, time::Duration};

use moka::future::Cache;
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, Client, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, ExtraTokenFields, IdTokenFields, IssuerUrl, Nonce, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope, StandardErrorResponse,
    StandardTokenResponse, TokenResponse,
    core::{
        CoreAuthDisplay, CoreAuthPrompt, CoreAuthenticationFlow, CoreClientAuthMethod, CoreErrorResponseType,
        CoreGenderClaim, CoreJsonWebKey, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm,
        CoreProviderMetadata, CoreRevocableToken, CoreRevocationErrorResponse, CoreTokenIntrospectionResponse,
        CoreTokenType, CoreUserInfoClaims,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    fetch::{self, root_cause},
    model::{json::coerce, text::names, timestamp::Timestamp, validation::quote},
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

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ExtraClaims {
    /// Entra ID sends no `email_verified`. This claim says that the tenant owns the address's domain.
    xms_edov: Option<Value>,
    /// The Google Workspace that the account belongs to.
    hd: Option<String>,
}

impl AdditionalClaims for ExtraClaims {}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ExtraFields {
    /// The refresh token's lifetime in seconds, as Keycloak sends it. 0 means that it never expires.
    refresh_expires_in: Option<Value>,
}

impl ExtraTokenFields for ExtraFields {}

type Tokens = StandardTokenResponse<
    IdTokenFields<
        ExtraClaims,
        ExtraFields,
        CoreGenderClaim,
        CoreJweContentEncryptionAlgorithm,
        CoreJwsSigningAlgorithm,
    >,
    CoreTokenType,
>;

type OpenIdClient = Client<
    ExtraClaims,
    CoreAuthDisplay,
    CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm,
    CoreJsonWebKey,
    CoreAuthPrompt,
    StandardErrorResponse<CoreErrorResponseType>,
    Tokens,
    CoreTokenIntrospectionResponse,
    CoreRevocableToken,
    CoreRevocationErrorResponse,
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

struct Configured {
    client: OpenIdClient,
    offers_offline: bool,
}

/// The settings of the OpenID Connect provider.
pub struct Provider {
    /// The provider's name on the sign-in button.
    pub name: String,
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<Secret>,
    pub callback: String,
}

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
}

/// The outcome when a person comes back from the provider.
pub enum SignInOutcome {
    /// The person is verified. The string is the `next` path that the sign-in started with.
    SignedIn(VerifiedIdentity, String),
    /// The provider will not give a refresh token, so the person is sent to this URL to sign in without one.
    Again(String),
}

/// Whether a person's account at the provider is still active.
pub enum AccountStatus {
    /// The account is active. The value is the refresh token to use next.
    Good(Secret),
    Lost,
    Unknown,
}

pub struct SingleSignOn {
    pub provider: Provider,
    client: Cache<(), Result<Arc<Configured>, String>>,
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

/// Returns an error mapper that logs the cause and tells the person only which step failed.
fn failed(step: &'static str) -> impl Fn(String) -> String {
    move |cause| {
        tracing::warn!(cause, "single sign-on: {step}");
        format!("{step}; the server's log says why")
    }
}

fn context(browser: &str) -> String {
    format!("single sign-on {browser}")
}

impl SingleSignOn {
    pub fn new(provider: Provider) -> Self {
        Self {
            provider,
            client: Cache::builder().time_to_live(METADATA_TTL).build(),
        }
    }

    async fn client(&self) -> Result<Arc<Configured>, String> {
        let discovered = async {
            self.discover()
                .await
                .map_err(failed("the sign-on provider cannot be used"))
        };
        self.client.get_with((), discovered).await
    }

    async fn discover(&self) -> Result<Arc<Configured>, String> {
        let Provider {
            issuer,
            client_id,
            client_secret,
            callback,
            ..
        } = &self.provider;
        let issuer = IssuerUrl::new(issuer.clone()).map_err(|error| error.to_string())?;
        let found = CoreProviderMetadata::discover_async(issuer, &fetch::trusted).await;
        let metadata = found.map_err(|error| root_cause(&error))?;
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic = methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let secret = client_secret
            .as_ref()
            .map(|secret| ClientSecret::new(secret.expose().to_owned()));
        let offers_offline = metadata
            .scopes_supported()
            .into_iter()
            .flatten()
            .any(|scope| **scope == OFFLINE_SCOPE);
        let client = OpenIdClient::from_provider_metadata(metadata, ClientId::new(client_id.clone()), secret)
            .set_auth_type(if takes_basic {
                AuthType::BasicAuth
            } else {
                AuthType::RequestBody
            })
            .set_redirect_uri(RedirectUrl::new(callback.clone()).map_err(|error| error.to_string())?);
        Ok(Arc::new(Configured { client, offers_offline }))
    }

    /// Starts a sign-in and returns the provider's URL to send the person to. Only the same `browser` can finish it.
    pub async fn start(&self, keys: &Keys, browser: &str, next: &str) -> Result<String, String> {
        self.authorize_url(keys, browser, next, true).await
    }

    async fn authorize_url(
        &self,
        keys: &Keys,
        browser: &str,
        next: &str,
        may_ask_offline: bool,
    ) -> Result<String, String> {
        let (configured, nonce) = (self.client().await?, random_text());
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let attempt = SignInAttempt {
            nonce: nonce.clone(),
            verifier: verifier.into_secret(),
            next: next.to_owned(),
            expires_at: Timestamp::now().plus_minutes(SIGN_IN_TIMEOUT_MINUTES).0,
            asks_offline: may_ask_offline && configured.offers_offline,
        };
        let state = keys.seal(&context(browser), serde_json::json!(attempt).to_string().as_bytes());
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        let scopes = ["email"]
            .into_iter()
            .chain(attempt.asks_offline.then_some(OFFLINE_SCOPE));
        let mut request = configured
            .client
            .authorize_url(flow, || CsrfToken::new(state), || Nonce::new(nonce));
        if self.provider.issuer == GOOGLE {
            request = request.add_extra_param("access_type", "offline");
        }
        Ok(request
            .add_scopes(scopes.map(|scope| Scope::new(scope.to_owned())))
            .set_pkce_challenge(challenge)
            .url()
            .0
            .into())
    }

    /// Finishes a sign-in. `answer` is the provider's authorization code, or its error.
    pub async fn finish(
        &self,
        keys: &Keys,
        browser: &str,
        state: &str,
        answer: Result<&str, &str>,
    ) -> Result<SignInOutcome, String> {
        let attempt = keys
            .open(&context(browser), state)
            .and_then(|json| serde_json::from_slice::<SignInAttempt>(&json).ok());
        let attempt = attempt.filter(|attempt| !Timestamp(attempt.expires_at).has_passed());
        let attempt = attempt.ok_or("this sign-in was begun in another browser, or too long ago; try again")?;
        let (configured, unverified) = (
            self.client().await?,
            failed("the provider's answer could not be verified"),
        );
        let again = || async {
            self.authorize_url(keys, browser, &attempt.next, false)
                .await
                .map(SignInOutcome::Again)
        };
        let code = match answer {
            Ok(code) => AuthorizationCode::new(code.to_owned()),
            Err("invalid_scope") if attempt.asks_offline => return again().await,
            Err(error) => return Err(format!("the provider did not sign you in, and said {}", quote(error))),
        };
        let request = configured
            .client
            .exchange_code(code)
            .map_err(|error| unverified(error.to_string()))?;
        let request = request.set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier.clone()));
        let tokens = match request.request_async(&fetch::trusted).await {
            Ok(tokens) => tokens,
            // Keycloak reports only at this step that the person may not have an offline token.
            Err(RequestTokenError::ServerResponse(body))
                if attempt.asks_offline && body.error().as_ref() == "not_allowed" =>
            {
                return again().await;
            }
            Err(error) => return Err(unverified(root_cause(&error))),
        };
        let (subject, email, own) = self
            .verify_id_token(&configured.client, &tokens, &attempt.nonce)
            .await
            .map_err(unverified)?;
        let email = email.ok_or(
            "the provider has not verified your email address. With Entra ID, the operator must add the optional claims \
             email and xms_edov to the ID token",
        )?;
        let email = names::email(&email).map_err(|problem| problem.message)?;
        let domain = names::mail_domain(&email);
        let is_unmanaged = self.provider.issuer == GOOGLE && domain != "gmail.com";
        let organisation = own
            .hd
            .map(|hd| hd.to_ascii_lowercase())
            .or_else(|| (!is_unmanaged).then(|| domain.to_owned()));
        let (issuer, refresh_token) = (self.provider.issuer.clone(), long_lived_refresh_token(&tokens));
        Ok(SignInOutcome::SignedIn(
            VerifiedIdentity {
                email,
                issuer,
                subject,
                organisation,
                refresh_token,
            },
            attempt.next,
        ))
    }

    /// Verifies the ID token. Returns the subject, their email address if the provider has verified it, and the
    /// provider-specific claims.
    async fn verify_id_token(
        &self,
        client: &OpenIdClient,
        tokens: &Tokens,
        nonce: &str,
    ) -> Result<(String, Option<String>, ExtraClaims), String> {
        let claims = {
            // Allow other audiences, because Zitadel lists the project too. `azp` says which one the token was made
            // for.
            let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
            let token = tokens.id_token().ok_or("it sent no ID token")?;
            token
                .claims(&verifier, &Nonce::new(nonce.to_owned()))
                .map_err(|error| root_cause(&error))?
        };
        if claims
            .authorized_party()
            .is_some_and(|party| **party != self.provider.client_id)
        {
            return Err("the ID token was made for another client".to_owned());
        }
        let own = claims.additional_claims().clone();
        let owns_domain = own
            .xms_edov
            .as_ref()
            .map(|value| ["true", "1"].contains(&coerce::display(value).to_lowercase().as_str()));
        let (mut email, mut verified) = (claims.email().cloned(), claims.email_verified().or(owns_domain));
        // The standard lets a provider keep the address out of the token.
        if verified.is_none() && client.user_info_url().is_some() {
            let request = client.user_info(tokens.access_token().clone(), Some(claims.subject().clone()));
            let found = request
                .map_err(|error| error.to_string())?
                .request_async(&fetch::trusted)
                .await;
            let info: CoreUserInfoClaims = found.map_err(|error| root_cause(&error))?;
            (email, verified) = (info.email().cloned(), info.email_verified());
        }
        let email = if verified == Some(true) {
            email.map(|email| email.to_string())
        } else {
            None
        };
        Ok((claims.subject().to_string(), email, own))
    }

    /// Checks whether a person's account is still active: a provider rejects the refresh token of a disabled account.
    pub async fn account_status(&self, token: Secret) -> AccountStatus {
        let (Ok(configured), sent) = (self.client().await, RefreshToken::new(token.expose().to_owned())) else {
            return AccountStatus::Unknown;
        };
        let Ok(request) = configured.client.exchange_refresh_token(&sent) else {
            return AccountStatus::Unknown;
        };
        match request.request_async(&fetch::trusted).await {
            Ok(tokens) => AccountStatus::Good(
                tokens
                    .refresh_token()
                    .map_or(token, |next| next.secret().clone().into()),
            ),
            Err(RequestTokenError::ServerResponse(body)) if *body.error() == CoreErrorResponseType::InvalidGrant => {
                AccountStatus::Lost
            }
            Err(error) => {
                tracing::warn!(
                    cause = root_cause(&error),
                    "single sign-on: cannot ask the provider about a person"
                );
                AccountStatus::Unknown
            }
        }
    }
}

fn long_lived_refresh_token(tokens: &Tokens) -> Option<Secret> {
    let seconds = tokens
        .extra_fields()
        .extra_fields()
        .refresh_expires_in
        .as_ref()
        .and_then(Value::as_u64);
    let lasts = seconds.is_none_or(|seconds| !(1..MIN_REFRESH_TOKEN_SECONDS).contains(&seconds));
    if lasts {
        tokens.refresh_token().map(|token| token.secret().clone().into())
    } else {
        None
    }
}
