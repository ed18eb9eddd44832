//! Authenticates MCP requests and applies their rate limits.

use std::{net::IpAddr, sync::Arc, time::Duration};

use moka::sync::Cache;

use super::{
    admission::{Admission, Terms},
    batched_lookup::Sieve,
    caller::Caller,
    credential::{Credential, Key, Proof},
    error::Denied,
    issuers::Issuers,
    rate_limiter::Rates,
};
use crate::{
    feed::{Feed, Health, Stamped, Subject},
    model::{WorkspaceId, auth::rights::Identity, fair::Party, limits::Limits, text::names, timestamp::Timestamp},
    store::{self, Purpose, Store, TokenRecord, Workspace, digest},
    traffic::Traffic,
};

const MAX_CACHED_CREDENTIALS: u64 = 100_000;
const MAX_CACHED_WORKSPACES: u64 = 10_000;
const REJECTION_TTL: Duration = Duration::from_secs(1);

/// Turns credentials into callers, and caches the results until the feed reports a change.
pub struct Gate {
    store: Store,
    feed: Feed,
    known: Cache<Arc<Key>, Stamped<(Arc<Caller>, Terms)>>,
    workspaces: Cache<String, Stamped<Arc<Workspace>>>,
    /// Caches the errors of tokens that exist but were rejected a moment ago.
    rejected: Cache<Arc<Key>, Stamped<Denied>>,
    sieve: Sieve,
    traffic: Arc<Traffic>,
    issuers: Issuers,
    rates: Rates,
}

impl Gate {
    pub fn new(store: Store, feed: Feed, traffic: Arc<Traffic>, limits: &Limits) -> Self {
        Self {
            sieve: Sieve::new(store.clone()),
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
            rates: Rates::new(limits),
        }
    }

    /// Returns whether a token exists. Look-ups are batched, so unknown tokens cost the store next to nothing.
    pub async fn may_know(&self, token: &str) -> store::Result<bool> {
        self.sieve.exists(&digest(token)).await
    }

    /// Admits a request. It catches up with the feed before it looks up the credential, so a revocation applies at
    /// once.
    pub async fn admit(&self, credential: Credential, address: Option<IpAddr>) -> Result<Admission, Denied> {
        let health = self.feed.sync().await;
        let (caller, terms) = self.identify(&credential, health).await?;
        let address = if caller.identity == Identity::Anonymous {
            address
        } else {
            None
        };
        let account = (caller.workspace, caller.identity, address);
        let room = self
            .traffic
            .room(Party::Workspace(caller.workspace))
            .map_err(|_| Denied::TooFast {
                retry_after: Duration::ZERO,
                limit: "the workspace's share of the server's connections",
            })?;
        let admission = Admission {
            caller,
            credential,
            degraded: health != Health::Healthy,
            account,
            terms,
            room,
        };
        self.charge(&admission)?;
        Ok(admission)
    }

    /// Authenticates and rate-limits a later request of a batch, which may run long after the first.
    pub async fn admit_again(&self, admission: &Admission) -> Result<(), Denied> {
        let (caller, _) = self.identify(&admission.credential, self.feed.sync().await).await?;
        if caller == admission.caller {
            self.charge(admission)
        } else {
            Err(Denied::Unknown)
        }
    }

    /// Counts a management request against the token's rate limit, which it shares with its MCP requests.
    pub fn charge_token(&self, token: &TokenRecord) -> Result<(), Denied> {
        self.rates.charge(
            &(
                WorkspaceId(token.workspace_id.unwrap_or(0)),
                Identity::Token(token.id),
                None,
            ),
            None,
        )
    }

    fn charge(&self, admission: &Admission) -> Result<(), Denied> {
        self.rates.charge(&admission.account, admission.terms.quotas.requests)
    }

    /// Returns whether the credential still identifies the same caller with the same grant.
    pub async fn still_holds(&self, admission: &Admission) -> bool {
        self.identify(&admission.credential, Health::Healthy)
            .await
            .is_ok_and(|(caller, _)| caller == admission.caller)
    }

    pub fn sweep(&self) {
        self.rates.sweep();
    }

    async fn identify(&self, credential: &Credential, health: Health) -> Result<(Arc<Caller>, Terms), Denied> {
        let is_current = |Stamped {
                              value: (caller, terms),
                              read_at,
                          }: &Stamped<(Arc<Caller>, Terms)>| {
            *read_at >= self.feed.changed_at(caller.workspace, Subject::Credentials)
                && !terms.expires_at.is_some_and(Timestamp::has_passed)
                && (health != Health::Healthy || !terms.review_at.is_some_and(Timestamp::has_passed))
        };
        match (self.known.get(&credential.key).filter(is_current), health) {
            (Some(known), Health::Healthy | Health::Degraded) => return Ok(known.value),
            (None, Health::Healthy) => {}
            _ => return Err(Denied::Unavailable),
        }
        Box::pin(self.verify_and_cache(credential)).await
    }

    fn is_current<T>(&self, workspace: WorkspaceId, cached: &Stamped<T>) -> bool {
        let changed_at = |subject| self.feed.changed_at(workspace, subject);
        cached.read_at >= changed_at(Subject::Credentials).max(changed_at(Subject::Catalog))
    }

    async fn workspace(&self, name: &str) -> Result<Arc<Workspace>, Denied> {
        if let Some(known) = self
            .workspaces
            .get(name)
            .filter(|known| self.is_current(known.value.id, known))
        {
            return Ok(known.value);
        }
        if !names::is_name(name) || !self.sieve.exists(name).await? {
            return Err(Denied::Unknown);
        }
        let read_at = self.feed.now();
        let workspace = Arc::new(self.store.workspace_named(name).await?.ok_or(Denied::Unknown)?);
        self.workspaces.insert(
            name.to_owned(),
            Stamped {
                value: workspace.clone(),
                read_at,
            },
        );
        Ok(workspace)
    }

    async fn verify_and_cache(&self, credential: &Credential) -> Result<(Arc<Caller>, Terms), Denied> {
        let (read_at, key) = (self.feed.now(), &credential.key);
        let own_hash = match (&key.proof, &credential.signed) {
            (Proof::TokenHash(hash), None) => Some(hash),
            _ => None,
        };
        // Check the token first, so that the timing of an error does not reveal whether the workspace exists.
        if let Some(hash) = own_hash
            && !self.sieve.exists(hash).await?
        {
            return Err(Denied::Unknown);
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
            Err(denied @ (Denied::Unknown | Denied::Suspended)) if own_hash.is_some() => {
                self.rejected.insert(
                    key.clone(),
                    Stamped {
                        value: denied.clone(),
                        read_at,
                    },
                );
            }
            Err(_) => {}
        }
        verified
    }

    async fn verify(&self, workspace: &Workspace, credential: &Credential) -> Result<(Arc<Caller>, Terms), Denied> {
        let (caller, terms) = self.look_up(workspace, credential).await?;
        if terms.expires_at.is_some_and(Timestamp::has_passed) {
            return Err(Denied::Unknown);
        }
        if workspace.hosting.suspended {
            return Err(Denied::Suspended);
        }
        Ok((
            Arc::new(caller),
            Terms {
                quotas: workspace.hosting.quotas,
                ..terms
            },
        ))
    }

    async fn look_up(&self, workspace: &Workspace, credential: &Credential) -> Result<(Caller, Terms), Denied> {
        let hash = match (&credential.key.proof, &credential.signed) {
            (_, Some(token)) => return self.issuers.verify(workspace, token).await,
            (Proof::None, _) => return Ok((Caller::anonymous(workspace).ok_or(Denied::Unknown)?, Terms::default())),
            (Proof::Local(grant), _) => {
                return Ok((
                    Caller::unnamed(workspace, Identity::Local, grant.clone()),
                    Terms::default(),
                ));
            }
            (Proof::TokenHash(hash), _) => hash,
        };
        let mut tenant = self.store.tenant(workspace.id);
        if let Some(token) = tenant.token_by_hash(hash).await? {
            let terms = Terms {
                expires_at: token.expires_at(),
                ..Terms::default()
            };
            return Ok((Caller::of_token(workspace, token), terms));
        }
        let access = tenant
            .consent_secret(hash, Purpose::Access)
            .await?
            .ok_or(Denied::Unknown)?;
        let member = tenant
            .membership(access.consent.user_id)
            .await?
            .ok_or(Denied::Unknown)?;
        let terms = Terms {
            expires_at: Some(access.expires_at),
            consent: Some(access.consent.id),
            ..Terms::default()
        };
        Ok((Caller::of_member(workspace, member), terms))
    }
}
