//! Finds the metadata and the signing keys of a token issuer, be it a workspace's or the single sign-on provider.

use jsonwebtoken::{
    AlgorithmFamily, DecodingKey, Header, Validation,
    errors::{Error, ErrorKind},
    jwk::{Jwk, PublicKeyUse},
};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::{
    fetch::{self, FetchError},
    model::{auth::issuer::Claims, validation::quote},
};

/// What an issuer says about itself. One that only issues tokens for apps has nothing but its keys.
#[derive(Deserialize)]
pub struct IssuerMetadata {
    issuer: String,
    pub jwks_uri: String,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    pub userinfo_endpoint: Option<String>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub scopes_supported: Option<Vec<String>>,
    pub id_token_signing_alg_values_supported: Option<Vec<String>>,
}

pub struct SigningKey {
    id: Option<String>,
    key: DecodingKey,
}

impl SigningKey {
    pub fn matches(&self, header: &Header) -> bool {
        self.key.family().algorithms().contains(&header.alg) && (header.kid.is_none() || self.id == header.kid)
    }
}

/// Fetches an issuer's metadata, from where OpenID Connect puts it or else from where OAuth does.
pub async fn discover(issuer: &str) -> Result<IssuerMetadata, FetchError> {
    let mut oauth = Url::parse(issuer).map_err(|_| FetchError::NotHttps)?;
    let path = oauth.path().trim_end_matches('/').to_owned();
    oauth.set_path(&format!("/.well-known/oauth-authorization-server{path}"));
    let open_id = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let found: IssuerMetadata = match fetch::trusted_json(&open_id).await {
        Err(FetchError::Status(_) | FetchError::Failed(_)) => fetch::trusted_json(oauth.as_str()).await?,
        other => other?,
    };
    if found.issuer != issuer {
        return Err(FetchError::Failed(format!(
            "its metadata names the issuer {}",
            quote(&found.issuer)
        )));
    }
    Ok(found)
}

/// Fetches the public keys that an issuer signs with. Keys of an unknown type are skipped.
pub async fn fetch_key_set(url: &str) -> Result<Vec<SigningKey>, FetchError> {
    #[derive(Deserialize)]
    struct KeySet {
        keys: Vec<Value>,
    }
    let read = |value| {
        let jwk: Jwk = serde_json::from_value(value).ok()?;
        // Skip HMAC keys: a shared secret that has been published is no longer secret.
        let key = DecodingKey::from_jwk(&jwk)
            .ok()
            .filter(|key| key.family() != AlgorithmFamily::Hmac)?;
        let signs = jwk
            .common
            .public_key_use
            .is_none_or(|purpose| purpose == PublicKeyUse::Signature);
        signs.then_some(SigningKey {
            id: jwk.common.key_id,
            key,
        })
    };
    let set: KeySet = fetch::trusted_json(url).await?;
    Ok(set.keys.into_iter().filter_map(read).collect())
}

/// Verifies a token with each key that its header could mean, and returns its claims.
pub fn verify(token: &str, header: &Header, keys: &[SigningKey], validation: &Validation) -> Result<Claims, Error> {
    let mut last_error = ErrorKind::InvalidSignature.into();
    for key in keys.iter().filter(|key| key.matches(header)) {
        match jsonwebtoken::decode(token, &key.key, validation) {
            Ok(decoded) => return Ok(decoded.claims),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}
