//! Turns credentials into callers, who send MCP requests, and actors, who change things.

mod actor;
mod admission;
mod authenticator;
mod batched_lookup;
mod caller;
mod clients;
mod companies;
mod credential;
mod error;
mod issuers;
mod jwks;
mod oidc;
pub mod password;
mod rate_limiter;
mod single_sign_on;

pub use self::{
    actor::{Actor, SessionProof, WorkspaceActor},
    admission::{Admission, RateLimitKey},
    authenticator::Authenticator,
    caller::Caller,
    clients::{Client, Clients, Registration},
    companies::{AssertionError, Companies, unverified_claims},
    credential::{Credential, bearer},
    error::AuthError,
    issuers::fetch_keys,
    oidc::Provider,
    single_sign_on::{AccountStatus, SignInOutcome, SingleSignOn, VerifiedIdentity},
};
