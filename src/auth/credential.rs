//! The credential that a request presents, before it is verified.

use std::sync::Arc;

use axum::http::{HeaderMap, header};

use crate::{
    model::auth::rights::Grant,
    store::{Secret, digest},
};

/// The workspace that a request names and the token, if any, that it presented.
#[derive(Clone, Debug)]
pub struct Credential {
    pub(super) key: Arc<CredentialKey>,
    pub(super) signed: Option<Arc<SignedToken>>,
}

/// The part of a credential that is safe to cache, because it holds only a hash of the token.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct CredentialKey {
    pub workspace: String,
    pub proof: Proof,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Proof {
    None,
    TokenHash(String),
    /// A local process needs no token: whoever can open the store may choose their own grant.
    Local(Grant),
}

/// A token that may be an external issuer's JWT, and the endpoint URL that it was sent to.
#[derive(Debug)]
pub(super) struct SignedToken {
    pub text: Secret,
    pub endpoint: String,
}

impl Credential {
    pub fn new(workspace: &str, token: Option<&str>, endpoint: impl FnOnce() -> String) -> Self {
        let proof = token.map_or(Proof::None, |token| Proof::TokenHash(digest(token)));
        // None of Lectern's own tokens has a dot.
        let signed = token.filter(|token| token.contains('.'));
        Self {
            key: Arc::new(CredentialKey {
                workspace: workspace.to_owned(),
                proof,
            }),
            signed: signed.map(|text| {
                Arc::new(SignedToken {
                    text: text.to_owned().into(),
                    endpoint: endpoint(),
                })
            }),
        }
    }

    pub fn local(workspace: &str, grant: Grant) -> Self {
        Self {
            key: Arc::new(CredentialKey {
                workspace: workspace.to_owned(),
                proof: Proof::Local(grant),
            }),
            signed: None,
        }
    }
}

/// Returns the request's bearer token. Any other `Authorization` header gives an empty token, so that it is rejected
/// even where no token is needed.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    headers.get(header::AUTHORIZATION).map(|value| {
        let parts = value.to_str().unwrap_or_default().split_once(' ');
        parts
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map_or("", |(_, token)| token.trim())
    })
}
