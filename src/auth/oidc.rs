//! A client of OpenID Connect's authorization code flow: the requests to the provider, and the checks of its answers.

use std::sync::Arc;

use axum::http::{self, StatusCode, header};
use base64::{Engine, prelude::BASE64_STANDARD};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use serde::Deserialize;
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::jwks::{self, IssuerMetadata, SigningKey};
use crate::model::auth::{company::Company, network};
use crate::{
    fetch::{self, FetchError},
    model::auth::issuer::Claims,
    store::{Secret, digest},
};

/// This much clock skew is allowed for an identity assertion.
pub const LEEWAY_SECONDS: u64 = 30;

/// The settings of an OpenID Connect provider.
#[derive(Clone)]
pub struct Provider {
    /// The provider's name on the sign-in button.
    pub name: String,
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<Secret>,
    pub callback: String,
    /// The workspace's settings, if this is its own provider and not the installation's.
    pub company: Option<Arc<Company>>,
}

#[derive(Debug, thiserror::Error)]
pub enum OidcError {
    #[error(transparent)]
    Fetch(#[from] FetchError),
    /// The token endpoint answered with this OAuth error code.
    #[error("it answered with the error {0:?}")]
    Rejected(String),
    #[error("its token is not valid: {0}")]
    Token(#[from] jsonwebtoken::errors::Error),
    #[error("{0}")]
    Protocol(&'static str),
}

/// What the token endpoint returns.
#[derive(Deserialize)]
pub struct Tokens {
    access_token: String,
    id_token: Option<String>,
    pub refresh_token: Option<String>,
    /// The refresh token's lifetime in seconds, as Keycloak sends it. 0 means that it never expires.
    pub refresh_expires_in: Option<Value>,
}

/// A provider whose metadata and keys have been fetched.
pub struct OidcClient {
    provider: Provider,
    metadata: IssuerMetadata,
    keys: Vec<SigningKey>,
    authorization_endpoint: Url,
}

/// Returns whether a list in the metadata has this entry, or `None` if the provider gives no such list.
fn lists(list: &Option<Vec<String>>, entry: &str) -> Option<bool> {
    list.as_ref().map(|list| list.iter().any(|listed| listed == entry))
}

async fn send(request: http::request::Builder, body: Vec<u8>) -> Result<fetch::Response, OidcError> {
    let request = request.header(header::ACCEPT, "application/json").body(body);
    let request =
        request.map_err(|_| OidcError::Protocol("an endpoint or a token of it cannot be put in a request"))?;
    Ok(fetch::trusted(request).await?)
}

/// A tenant runs its own provider, whose metadata must not send Lectern to the host's network. Any other server than the
/// provider's has to show a certificate for a public name before it is sent anything.
fn stays_outside(issuer: &str, metadata: &IssuerMetadata) -> bool {
    let own = Url::parse(issuer).ok().map(|url| url.origin());
    let fetched = [
        Some(&metadata.jwks_uri),
        metadata.token_endpoint.as_ref(),
        metadata.userinfo_endpoint.as_ref(),
    ];
    fetched.into_iter().flatten().all(|address| {
        Url::parse(address).is_ok_and(|url| {
            Some(url.origin()) == own || (url.scheme() == "https" && url.domain().is_some_and(network::is_public_name))
        })
    })
}

impl OidcClient {
    pub async fn discover(provider: Provider) -> Result<Self, OidcError> {
        let metadata = jwks::discover(&provider.issuer).await?;
        if provider.company.is_some() && !stays_outside(&provider.issuer, &metadata) {
            return Err(OidcError::Protocol(
                "its metadata names an endpoint that is neither its own nor public",
            ));
        }
        let endpoint = metadata
            .authorization_endpoint
            .as_deref()
            .and_then(|url| Url::parse(url).ok());
        Ok(Self {
            authorization_endpoint: endpoint.ok_or(OidcError::Protocol("it has no authorization endpoint"))?,
            keys: jwks::fetch_key_set(&metadata.jwks_uri).await?,
            provider,
            metadata,
        })
    }

    pub fn offers_scope(&self, scope: &str) -> bool {
        lists(&self.metadata.scopes_supported, scope) == Some(true)
    }

    /// Returns the URL at which a person signs in. `verifier` is the PKCE secret, of which only a hash is sent.
    pub fn authorization_url(&self, scope: &str, state: &str, nonce: &str, verifier: &str) -> Url {
        let mut url = self.authorization_endpoint.clone();
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.provider.client_id),
            ("redirect_uri", &self.provider.callback),
            ("scope", scope),
            ("state", state),
            ("nonce", nonce),
            ("code_challenge", &digest(verifier)),
            ("code_challenge_method", "S256"),
        ]);
        url
    }

    pub async fn exchange_code(&self, code: &str, verifier: &str) -> Result<Tokens, OidcError> {
        self.request_tokens(vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", &self.provider.callback),
        ])
        .await
    }

    pub async fn refresh(&self, token: &Secret) -> Result<Tokens, OidcError> {
        self.request_tokens(vec![("grant_type", "refresh_token"), ("refresh_token", token.expose())])
            .await
    }

    async fn request_tokens<'a>(&'a self, mut fields: Vec<(&'a str, &'a str)>) -> Result<Tokens, OidcError> {
        let endpoint = self.metadata.token_endpoint.as_deref();
        let endpoint = endpoint.ok_or(OidcError::Protocol("it has no token endpoint"))?;
        let mut request =
            http::Request::post(endpoint).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let (id, secret) = (
            self.provider.client_id.as_str(),
            self.provider.client_secret.as_ref().map(Secret::expose),
        );
        let takes_basic = lists(
            &self.metadata.token_endpoint_auth_methods_supported,
            "client_secret_basic",
        )
        .unwrap_or(true);
        match secret {
            Some(secret) if takes_basic => {
                // RFC 6749 has both parts form-encoded before they are joined.
                let pair = [id, secret].map(|part| String::from_iter(form_urlencoded::byte_serialize(part.as_bytes())));
                request = request.header(
                    header::AUTHORIZATION,
                    format!("Basic {}", BASE64_STANDARD.encode(pair.join(":"))),
                );
            }
            Some(secret) => fields.extend([("client_id", id), ("client_secret", secret)]),
            None => fields.push(("client_id", id)),
        }
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .finish();
        let response = send(request, body.into_bytes()).await?;
        if response.status() != StatusCode::OK
            && let Ok(body) = serde_json::from_slice::<Value>(response.body())
            && let Some(code) = body["error"].as_str()
        {
            return Err(OidcError::Rejected(code.to_owned()));
        }
        Ok(fetch::json(&response)?)
    }

    /// Verifies the ID token, and returns its claims.
    pub fn verify_id_token(&self, tokens: &Tokens, nonce: &str) -> Result<Claims, OidcError> {
        let token = tokens
            .id_token
            .as_deref()
            .ok_or(OidcError::Protocol("it sent no ID token"))?;
        let claims = self.verify(token, &["exp", "iss", "aud", "sub"])?;
        if claims.get("nonce").and_then(Value::as_str) != Some(nonce) {
            return Err(OidcError::Protocol("the ID token was made for another sign-in"));
        }
        // Other audiences are allowed, because Zitadel lists the project too. `azp` says which one the token is for.
        if claims
            .get("azp")
            .is_some_and(|party| !party.is_null() && *party != self.provider.client_id)
        {
            return Err(OidcError::Protocol("the ID token was made for another client"));
        }
        Ok(claims)
    }

    /// Returns the claims of the ID token that came with a refresh, if there was one and it is valid.
    pub fn refreshed_claims(&self, tokens: &Tokens) -> Option<Claims> {
        self.verify(tokens.id_token.as_deref()?, &["exp", "iss", "aud", "sub"])
            .ok()
    }

    /// Verifies an identity assertion (ID-JAG) that was made for one of these audiences, and returns its claims.
    pub fn verify_assertion(&self, assertion: &str, audiences: &[String]) -> Result<Claims, OidcError> {
        let header = jsonwebtoken::decode_header(assertion)?;
        // The type keeps an ID token or an access token of the same provider from passing for a grant.
        let kind = header.typ.as_deref().map(|name| name.to_ascii_lowercase());
        if kind.as_deref().map(|name| name.trim_start_matches("application/")) != Some("oauth-id-jag+jwt") {
            return Err(OidcError::Protocol("its type is not oauth-id-jag+jwt"));
        }
        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.set_issuer(&[&self.provider.issuer]);
        validation.set_audience(audiences);
        (validation.validate_nbf, validation.leeway) = (true, LEEWAY_SECONDS);
        let claims = jwks::verify(assertion, &header, &self.keys, &validation)?;
        if claims["aud"].as_array().is_some_and(|all| all.len() > 1) {
            return Err(OidcError::Protocol("it was made for more than one audience"));
        }
        Ok(claims)
    }

    /// Checks the signature of a token from the provider, and its issuer, audience and expiry.
    fn verify(&self, token: &str, required_claims: &[&str]) -> Result<Claims, OidcError> {
        let header = jsonwebtoken::decode_header(token)?;
        let algorithm = json!(header.alg);
        let algorithm = algorithm.as_str().unwrap_or_default();
        if !lists(&self.metadata.id_token_signing_alg_values_supported, algorithm).unwrap_or(algorithm == "RS256") {
            return Err(OidcError::Protocol(
                "its token is signed in a way that its metadata does not list",
            ));
        }
        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(required_claims);
        validation.set_issuer(&[&self.provider.issuer]);
        validation.set_audience(&[&self.provider.client_id]);
        validation.leeway = 0;
        match &self.provider.client_secret {
            // A provider without a key pair signs with the client's secret.
            Some(secret) if AlgorithmFamily::Hmac.algorithms().contains(&header.alg) => {
                let key = DecodingKey::from_secret(secret.expose().as_bytes())?;
                Ok(jsonwebtoken::decode(token, &key, &validation)?.claims)
            }
            _ => Ok(jwks::verify(token, &header, &self.keys, &validation)?),
        }
    }

    /// Asks the provider for the claims about `subject`. Returns `None` if it has no endpoint for that.
    pub async fn user_info(&self, tokens: &Tokens, subject: &str) -> Result<Option<Claims>, OidcError> {
        let Some(endpoint) = &self.metadata.userinfo_endpoint else {
            return Ok(None);
        };
        let request =
            http::Request::get(endpoint).header(header::AUTHORIZATION, format!("Bearer {}", tokens.access_token));
        let response = send(request, Vec::new()).await?;
        let media_type = response.headers().get(header::CONTENT_TYPE);
        let is_signed = media_type.is_some_and(|name| name.as_bytes().starts_with(b"application/jwt"));
        let claims = if is_signed && response.status() == StatusCode::OK {
            self.verify(String::from_utf8_lossy(response.body()).trim(), &["iss", "aud", "sub"])?
        } else {
            fetch::json(&response)?
        };
        if claims.get("sub").and_then(Value::as_str) != Some(subject) {
            return Err(OidcError::Protocol("its user info is about someone else"));
        }
        Ok(Some(claims))
    }
}
