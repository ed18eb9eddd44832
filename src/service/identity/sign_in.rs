//! Signing in by password.

use std::net::IpAddr;

use super::IdentityService;
use crate::{
    auth::{Actor, password},
    model::{fair::Party, text::names},
    service::error::{Result, ServiceError},
    store::{Claimant, Secret},
};

/// The limits per email and per IP address are this many times the limit per pair. So it takes this many IP addresses
/// to lock a person out, and one IP address can try this many people.
const WIDER_LIMIT_FACTOR: u32 = 10;

/// One address may have come from several installations, and each of those hashes costs a check.
const MAX_MOVED_PASSWORDS: i64 = 3;

/// Where a password was typed.
#[derive(Clone, Copy)]
pub struct SignInOrigin<'a> {
    pub address: IpAddr,
    pub browser: &'a str,
}

impl IdentityService {
    /// Returns the rate-limit keys of a password guess, each with its limit: the email at this IP address, the email,
    /// and the IP address.
    pub(super) fn attempt_keys(&self, prefix: &str, email: &str, from: IpAddr) -> [(String, u32); 3] {
        let (limit, wider_limit) = (
            self.limits.sign_in_attempts,
            self.limits.sign_in_attempts.saturating_mul(WIDER_LIMIT_FACTOR),
        );
        [
            (format!("{prefix}pair {from} {email}"), limit),
            (format!("{prefix}email {email}"), wider_limit),
            (format!("{prefix}address {from}"), wider_limit),
        ]
    }

    pub(super) async fn count_attempt(&self, keys: &[(String, u32)]) -> Result<()> {
        self.store
            .count_attempt(keys)
            .await?
            .map_or(Ok(()), |until| Err(ServiceError::Throttled(until)))
    }

    /// Checks a password. It does the same work, with the same throttling, whether or not the email has an account.
    pub async fn sign_in(&self, email: &str, given: Secret, from: SignInOrigin<'_>) -> Result<Option<Actor>> {
        let email = names::email(email).unwrap_or_default();
        let (mut keys, mut known) = (self.attempt_keys("", &email, from.address).to_vec(), None);
        if let Some(until) = self.store.count_attempt(&keys).await? {
            // Other people's guesses do not lock out a browser that has signed in before. It has a count of its own,
            // and opens only the accounts that it has been in, since an invitation can make one for any address.
            let accounts = self.store.accounts_known_to(from.browser, &email).await?;
            if accounts.is_empty() {
                return Err(ServiceError::Throttled(until));
            }
            (keys, known) = (
                vec![(
                    format!("browser {} {email}", from.browser),
                    self.limits.sign_in_attempts,
                )],
                Some(accounts),
            );
            self.count_attempt(&keys).await?;
        }
        let party = Party::Address(from.address);
        let hash = password::hash(self.store.keys(), &email, given.clone(), party).await?;
        if let Some(mut moved) = self.store.moved_passwords(&email, MAX_MOVED_PASSWORDS).await? {
            // An address with no moved account gets a check too, so that the time taken does not tell.
            moved.resize(moved.len().max(1), String::new());
            for old in moved {
                if password::matches_moved(&old, given.clone(), party).await? {
                    self.store.adopt_password(&email, &old, &hash).await?;
                }
            }
        }
        let users = self.store.accounts_of(&Claimant::KnowsPassword { email, hash }).await?;
        if !users
            .iter()
            .any(|user| known.as_ref().is_none_or(|known| known.contains(&user.id)))
        {
            return Ok(None);
        }
        self.store.forgive_attempt(&keys).await?;
        Ok(users.into_iter().next().map(Actor::of_user))
    }
}
