//! What an authenticated MCP request may do, and for how long.

use std::{net::IpAddr, sync::Arc};

use super::{caller::Caller, credential::Credential};
use crate::{
    model::{WorkspaceId, auth::rights::Identity, timestamp::Timestamp, workspace::hosting::Quotas},
    traffic::RequestPermits,
};

/// The key that limits are counted under: the credential, or the IP address for an anonymous caller.
pub type RateLimitKey = (WorkspaceId, Identity, Option<IpAddr>);

/// A request that has been authenticated and is within its limits.
#[derive(Clone, Debug)]
pub struct Admission {
    pub caller: Arc<Caller>,
    pub credential: Credential,
    /// Whether the store is unreachable, in which case cached data may be stale.
    pub degraded: bool,
    pub account: RateLimitKey,
    pub terms: CredentialTerms,
    pub permits: RequestPermits,
}

/// The expiry, consent and quotas that apply to a credential.
#[derive(Clone, Copy, Debug, Default)]
pub struct CredentialTerms {
    pub expires_at: Option<Timestamp>,
    /// When to check again that the external issuer still publishes the key that signed the JWT.
    pub(super) review_at: Option<Timestamp>,
    /// For an OAuth token, the id of the consent that a member gave the app.
    pub consent: Option<i64>,
    pub quotas: Quotas,
}
