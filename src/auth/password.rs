//! Checks the length of new passwords, and hashes passwords with Argon2id.

use std::sync::LazyLock;

use argon2::{Argon2, password_hash::PasswordHasher};
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};

use crate::store::digest;
use crate::{
    model::{
        fair::{Party, Shares, Sizes},
        validation::{ValidationError, require},
    },
    store::{Keys, Secret},
};

const MIN_CHARS: usize = 8;
const MAX_BYTES: usize = 1024;

/// Limits how many hashes run at once. Each takes 19 MiB, so a flood of sign-ins has to queue.
static HASHING: LazyLock<Shares> = LazyLock::new(|| Shares::new(Sizes::places(2, 1, 0)));

pub fn check_new(password: &Secret) -> Result<(), ValidationError> {
    let text = password.expose();
    require(
        text.chars().count() >= MIN_CHARS,
        "password",
        format!("use {MIN_CHARS} characters or more"),
    )?;
    require(
        text.len() <= MAX_BYTES,
        "password",
        format!("use at most {MAX_BYTES} bytes"),
    )
}

/// Hashes a password, with a salt derived from the email address and the secret key. One hash thus tries all of an
/// address's accounts, and a sign-in takes as long whether there are none or many. Stored hashes are looked up by
/// equality, so the Argon2 parameters are spelt out: changing them would lock everyone out.
pub async fn hash(keys: &Keys, email: &str, password: Secret, party: Party) -> Result<Secret, ValidationError> {
    hash_with(keys.derive(&format!("salt {email}")).into_bytes(), password, party).await
}

/// Returns whether a hash from another installation is that of this password. Only its salt is taken from it, so it
/// cannot ask for more work than any other. One that cannot be read takes as long, and never matches.
pub async fn matches_moved(moved: &str, password: Secret, party: Party) -> Result<bool, ValidationError> {
    let salt = moved
        .rsplit('$')
        .nth(1)
        .and_then(|salt| BASE64_STANDARD_NO_PAD.decode(salt).ok());
    let salt = salt
        .filter(|salt| (8..=48).contains(&salt.len()))
        .unwrap_or_else(|| vec![0; 16]);
    Ok(digest(hash_with(salt, password, party).await?.expose()) == digest(moved))
}

async fn hash_with(salt: Vec<u8>, password: Secret, party: Party) -> Result<Secret, ValidationError> {
    let permit = HASHING.take(party, 1).await;
    let work = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        let parameters = argon2::Params::new(19 * 1024, 2, 1, Some(32)).ok()?;
        let hasher = Argon2::new(argon2::Algorithm::Argon2id, argon2::Version::V0x13, parameters);
        Some(
            hasher
                .hash_password_with_salt(password.expose().as_bytes(), &salt)
                .ok()?
                .to_string()
                .into(),
        )
    });
    work.await
        .ok()
        .flatten()
        .ok_or_else(|| ValidationError::new("password", "the password could not be hashed; try again"))
}
