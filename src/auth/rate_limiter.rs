//! Limits the request rate of each credential and each workspace on a node.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, clock::Clock};
use moka::sync::Cache;

use super::{admission::RateLimitKey, error::AuthError};
use crate::model::{WorkspaceId, limits::Limits};

const BURST_SECONDS: u32 = 5;

pub(super) struct RateLimiter {
    accounts: DefaultKeyedRateLimiter<RateLimitKey>,
    workspaces: Cache<(WorkspaceId, NonZeroU32), Arc<DefaultDirectRateLimiter>>,
}

fn quota(rate: u32, burst: Option<u32>) -> Quota {
    let positive = |count: u32| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
    let rate = rate.min(1_000_000_000);
    Quota::per_second(positive(rate)).allow_burst(positive(burst.unwrap_or(rate.saturating_mul(BURST_SECONDS))))
}

impl RateLimiter {
    pub fn new(limits: &Limits) -> Self {
        Self {
            accounts: governor::RateLimiter::keyed(quota(limits.rate_limit, limits.rate_burst)),
            workspaces: Cache::builder().time_to_idle(Duration::from_secs(60)).build(),
        }
    }

    /// Counts one request. The credential is checked first, so that one which is over its own limit uses up none of its
    /// workspace's quota.
    pub fn charge(&self, account: &RateLimitKey, workspace_rate: Option<NonZeroU32>) -> Result<(), AuthError> {
        self.accounts.check_key(account).map_err(|until| AuthError::TooFast {
            retry_after: until.wait_time_from(self.accounts.clock().now()),
            limit: "the rate limit (--rate-limit)",
        })?;
        let Some(rate) = workspace_rate else { return Ok(()) };
        let shared = self.workspaces.get_with((account.0, rate), || {
            Arc::new(governor::RateLimiter::direct(quota(rate.get(), None)))
        });
        shared.check().map_err(|until| AuthError::TooFast {
            retry_after: until.wait_time_from(shared.clock().now()),
            limit: "the workspace's quota of requests",
        })
    }

    pub fn sweep(&self) {
        self.accounts.retain_recent();
        self.accounts.shrink_to_fit();
    }
}
