//! Authenticates MCP requests and applies their rate limits.

use std::{net::IpAddr, sync::Arc, time::Duration};

use moka::sync::Cache;

use super::{
    admission::{Admission, CredentialTerms},
    batched_lookup::BatchedLookup,
    caller::Caller,
    credential::{Credential, CredentialKey, Proof},
    error::AuthError,
    issuers::Issuers,
    rate_limiter::RateLimiter,
};
use crate::{
    feed::{CacheSubject, Feed, FeedHealth, Stamped},
    model::{
        WorkspaceId,
        auth::rights::{Identity, Role},
        fair::Party,
        limits::Limits,
        text::names,
        timestamp::Timestamp,
    },
    store::{self, SecretPurpose, Store, TokenRecord, Workspace, digest},
    traffic::Traffic,
};

const MAX_CACHED_CREDENTIALS: u64 = 100_000;
const MAX_CACHED_WORKSPACES: u64 = 10_000;
const REJECTION_TTL: Duration = Duration::from_secs(1);

/// Turns credentials into callers, and caches the results until the feed reports a change.
pub struct Authenticator {
    store: Store,
    feed: Feed,
    known: Cache<Arc<CredentialKey>, Stamped<(Arc<Caller>, CredentialTerms)>>,
    workspaces: Cache<String, Stamped<Arc<Workspace>>>,
    /// Caches the errors of tokens that exist but were rejected a moment ago.
    rejected: Cache<Arc<CredentialKey>, Stamped<AuthError>>,
    lookup: BatchedLookup,
    traffic: Arc<Traffic>,
    issuers: Issuers,
    rates: RateLimiter,
}

impl Authenticator {
    pub fn new(store: Store, feed: Feed, traffic: Arc<Traffic>, limits: &Limits) -> Self {
        Self {
            lookup: BatchedLookup::new(store.clone()),
            store,
            feed,
            known: Cache::new(MAX_CACHED_CREDENTIALS),
            workspaces: Cache::new(MAX_CACHED_WORKSPACES),
            rejected: Cache::builder()
                .max_capacity(MAX_CACHED_CREDENTIALS)
                .time_to_live(REJECTION_TTL)
                .build(),
            traffic,
            issuers: Issuers::new(),
            rates: RateLimiter::new(limits),
        }
    }

    /// Returns whether a token exists. Look-ups are batched, so unknown tokens cost the store next to nothing.
    pub async fn may_know(&self, token: &str) -> store::Result<bool> {
        self.lookup.exists(&digest(token)).await
    }

    /// Admits a request. It catches up with the feed before it looks up the credential, so a revocation applies at
    /// once.
    pub async fn admit(&self, credential: Credential, address: Option<IpAddr>) -> Result<Admission, AuthError> {
        let health = self.feed.catch_up().await;
        let (caller, terms) = self.identify(&credential, health).await?;
        let address = if caller.identity == Identity::Anonymous {
            address
        } else {
            None
        };
        let account = (caller.workspace, caller.identity, address);
        let permits = self
            .traffic
            .permits(Party::Workspace(caller.workspace))
            .map_err(|_| AuthError::TooFast {
                retry_after: Duration::ZERO,
                limit: "the workspace's share of the server's connections",
            })?;
        let admission = Admission {
            caller,
            credential,
            degraded: health != FeedHealth::Healthy,
            account,
            terms,
            permits,
        };
        self.charge(&admission)?;
        Ok(admission)
    }

    /// Authenticates and rate-limits a later request of a batch, which may run long after the first.
    pub async fn admit_again(&self, admission: &Admission) -> Result<(), AuthError> {
        let (caller, _) = self.identify(&admission.credential, self.feed.catch_up().await).await?;
        if caller == admission.caller {
            self.charge(admission)
        } else {
            Err(AuthError::Unknown)
        }
    }

    /// Counts a management request against the token's rate limit, which it shares with its MCP requests.
    pub fn charge_token(&self, token: &TokenRecord) -> Result<(), AuthError> {
        self.rates.charge(
            &(
                WorkspaceId(token.workspace_id.unwrap_or(0)),
                Identity::Token(token.id),
                None,
            ),
            None,
        )
    }

    fn charge(&self, admission: &Admission) -> Result<(), AuthError> {
        self.rates.charge(&admission.account, admission.terms.quotas.requests)
    }

    /// Returns whether the credential still identifies the same caller with the same grant.
    pub async fn still_holds(&self, admission: &Admission) -> bool {
        self.identify(&admission.credential, FeedHealth::Healthy)
            .await
            .is_ok_and(|(caller, _)| caller == admission.caller)
    }

    pub fn sweep(&self) {
        self.rates.sweep();
    }

    async fn identify(
        &self,
        credential: &Credential,
        health: FeedHealth,
    ) -> Result<(Arc<Caller>, CredentialTerms), AuthError> {
        let is_current = |Stamped {
                              value: (caller, terms),
                              read_at,
                          }: &Stamped<(Arc<Caller>, CredentialTerms)>| {
            *read_at >= self.feed.changed_at(caller.workspace, CacheSubject::Credentials)
                && !terms.expires_at.is_some_and(Timestamp::has_passed)
                && (health != FeedHealth::Healthy || !terms.review_at.is_some_and(Timestamp::has_passed))
        };
        match (self.known.get(&credential.key).filter(is_current), health) {
            (Some(known), FeedHealth::Healthy | FeedHealth::Degraded) => return Ok(known.value),
            (None, FeedHealth::Healthy) => {}
            _ => return Err(AuthError::Unavailable),
        }
        Box::pin(self.verify_and_cache(credential)).await
    }

    fn is_current<T>(&self, workspace: WorkspaceId, cached: &Stamped<T>) -> bool {
        let changed_at = |subject| self.feed.changed_at(workspace, subject);
        cached.read_at >= changed_at(CacheSubject::Credentials).max(changed_at(CacheSubject::Catalog))
    }

    async fn workspace(&self, name: &str) -> Result<Arc<Workspace>, AuthError> {
        if let Some(known) = self
            .workspaces
            .get(name)
            .filter(|known| self.is_current(known.value.id, known))
        {
            return Ok(known.value);
        }
        if !names::is_name(name) || !self.lookup.exists(name).await? {
            return Err(AuthError::Unknown);
        }
        let read_at = self.feed.now();
        let workspace = Arc::new(self.store.workspace_named(name).await?.ok_or(AuthError::Unknown)?);
        self.workspaces.insert(
            name.to_owned(),
            Stamped {
                value: workspace.clone(),
                read_at,
            },
        );
        Ok(workspace)
    }

    async fn verify_and_cache(&self, credential: &Credential) -> Result<(Arc<Caller>, CredentialTerms), AuthError> {
        let (read_at, key) = (self.feed.now(), &credential.key);
        let own_hash = match (&key.proof, &credential.signed) {
            (Proof::TokenHash(hash), None) => Some(hash),
            _ => None,
        };
        // Check the token first, so that the timing of an error does not reveal whether the workspace exists.
        if let Some(hash) = own_hash
            && !self.lookup.exists(hash).await?
        {
            return Err(AuthError::Unknown);
        }
        let workspace = self.workspace(&key.workspace).await?;
        if let Some(rejected) = self
            .rejected
            .get(key)
            .filter(|rejected| self.is_current(workspace.id, rejected))
        {
            return Err(rejected.value);
        }
        let verified = self.verify(&workspace, credential).await;
        match &verified {
            Ok(value) => self.known.insert(
                key.clone(),
                Stamped {
                    value: value.clone(),
                    read_at,
                },
            ),
            Err(auth_error @ (AuthError::Unknown | AuthError::Suspended)) if own_hash.is_some() => {
                self.rejected.insert(
                    key.clone(),
                    Stamped {
                        value: auth_error.clone(),
                        read_at,
                    },
                );
            }
            Err(_) => {}
        }
        verified
    }

    async fn verify(
        &self,
        workspace: &Workspace,
        credential: &Credential,
    ) -> Result<(Arc<Caller>, CredentialTerms), AuthError> {
        let (caller, terms) = self.look_up(workspace, credential).await?;
        if terms.expires_at.is_some_and(Timestamp::has_passed) {
            return Err(AuthError::Unknown);
        }
        if workspace.hosting.suspended {
            return Err(AuthError::Suspended);
        }
        Ok((
            Arc::new(caller),
            CredentialTerms {
                quotas: workspace.hosting.quotas,
                ..terms
            },
        ))
    }

    async fn look_up(
        &self,
        workspace: &Workspace,
        credential: &Credential,
    ) -> Result<(Caller, CredentialTerms), AuthError> {
        let hash = match (&credential.key.proof, &credential.signed) {
            (_, Some(token)) => return self.issuers.verify(workspace, token).await,
            (Proof::None, _) => {
                return Ok((
                    Caller::anonymous(workspace).ok_or(AuthError::Unknown)?,
                    CredentialTerms::default(),
                ));
            }
            (Proof::Local(grant), _) => {
                return Ok((
                    Caller::unnamed(workspace, Identity::Local, grant.clone()),
                    CredentialTerms::default(),
                ));
            }
            (Proof::TokenHash(hash), _) => hash,
        };
        let mut tenant = self.store.tenant(workspace.id);
        if let Some(token) = tenant.token_by_hash(hash).await? {
            let terms = CredentialTerms {
                expires_at: token.expires_at(),
                ..CredentialTerms::default()
            };
            return Ok((Caller::of_token(workspace, token), terms));
        }
        let access = tenant
            .consent_secret(hash, SecretPurpose::Access)
            .await?
            .ok_or(AuthError::Unknown)?;
        let member = tenant
            .membership(access.consent.user_id)
            .await?
            .ok_or(AuthError::Unknown)?;
        let terms = CredentialTerms {
            expires_at: Some(access.expires_at),
            consent: Some(access.consent.id),
            ..CredentialTerms::default()
        };
        let drafts_as = (access.consent.gets_drafts && member.role >= Role::Editor).then_some(member.role);
        let mut caller = Caller::of_member(workspace, member);
        caller.drafts_as = drafts_as;
        Ok((caller, terms))
    }
}
