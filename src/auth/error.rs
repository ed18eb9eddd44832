//! Why an MCP request was not admitted.

use std::time::Duration;

use crate::store::StoreError;

/// Why a request was not admitted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AuthError {
    /// The credential is not valid. This does not reveal whether the workspace exists.
    Unknown,
    /// An external issuer's JWT is valid, but grants no collection.
    NoCollections,
    Suspended,
    TooFast {
        retry_after: Duration,
        limit: &'static str,
    },
    Unavailable,
    IssuerUnreachable,
}

impl From<StoreError> for AuthError {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "cannot look up a credential");
        Self::Unavailable
    }
}
