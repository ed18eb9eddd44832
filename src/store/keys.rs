//! The installation's secret key, and what is made from it.

use std::fmt;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305, XNonce,
    aead::{Aead, Payload},
};
use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256};

const NONCE_BYTES: usize = 24;

/// Text that must not reach a log.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

/// The encryption key and the MAC key, both derived from the installation's secret key.
pub struct Keys {
    cipher: XChaCha20Poly1305,
    mac: Hmac<Sha256>,
}

impl Keys {
    /// Returns the MAC of a fixed text. It is stored in order to detect a wrong secret key.
    pub(super) fn check(&self) -> String {
        self.derive("key check")
    }

    pub(super) fn new(secret: &Secret) -> Self {
        let key_for = |purpose: &str| {
            Sha256::new()
                .chain_update(purpose)
                .chain_update(secret.expose())
                .finalize()
        };
        let mut mac_key = [0; 64];
        mac_key[..32].copy_from_slice(&key_for("lectern mac\0"));
        Self {
            cipher: XChaCha20Poly1305::new(&key_for("lectern cipher\0")),
            mac: Hmac::new(&mac_key.into()),
        }
    }

    fn mac(&self, context: &str, bytes: &[u8]) -> [u8; 32] {
        let mac = self
            .mac
            .clone()
            .chain_update((context.len() as u64).to_be_bytes())
            .chain_update(context);
        mac.chain_update(bytes).finalize().into_bytes().into()
    }

    /// Derives unguessable text from `context`. It is the same on every node.
    pub fn derive(&self, context: &str) -> String {
        BASE64.encode(self.mac(context, b"derived"))
    }

    /// Encrypts and signs. The result opens only with the same `context`.
    ///
    /// The nonce is a MAC of the input, so every node gives the same bytes for the same cursor.
    pub fn seal(&self, context: &str, plain: &[u8]) -> String {
        BASE64.encode(self.encrypt(context, plain))
    }

    /// Does what `seal` does, and leaves the result as bytes.
    pub fn encrypt(&self, context: &str, plain: &[u8]) -> Vec<u8> {
        let mut nonce = XNonce::default();
        nonce.copy_from_slice(&self.mac(context, plain)[..NONCE_BYTES]);
        // Encryption fails only past 256 GiB, and an empty result never opens.
        let sealed = self
            .cipher
            .encrypt(
                &nonce,
                Payload {
                    msg: plain,
                    aad: context.as_bytes(),
                },
            )
            .unwrap_or_default();
        [nonce.as_slice(), &sealed].concat()
    }

    /// Decrypts the result of `seal`. Returns `None` if it was altered, or the key or the context differs.
    pub fn open(&self, context: &str, sealed: &str) -> Option<Vec<u8>> {
        self.decrypt(context, &BASE64.decode(sealed).ok()?)
    }

    /// Does for the result of `encrypt` what `open` does for that of `seal`.
    pub fn decrypt(&self, context: &str, bytes: &[u8]) -> Option<Vec<u8>> {
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        self.cipher
            .decrypt(
                &XNonce::from(*nonce),
                Payload {
                    msg,
                    aad: context.as_bytes(),
                },
            )
            .ok()
    }
}

/// Returns the SHA-256 in base64. It is for content, and for secrets too random to need a slow hash.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    BASE64.encode(Sha256::digest(bytes))
}

/// Spells what `digest` returned in hexadecimal digits.
pub fn digest_in_hex(digest: &str) -> String {
    hex::encode(BASE64.decode(digest).unwrap_or_default())
}

/// Returns 256 random bits in base64.
pub fn random_text() -> String {
    BASE64.encode(rand::random::<[u8; 32]>())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_seal_opens_only_with_its_key_and_context() {
        let (keys, other) = (Keys::new(&"a".repeat(32).into()), Keys::new(&"b".repeat(32).into()));
        let sealed = keys.seal("here", b"plain");
        assert_eq!(keys.open("here", &sealed).unwrap(), b"plain");
        assert_eq!(sealed, keys.seal("here", b"plain"));
        assert_eq!(keys.open("there", &sealed), None);
        assert_eq!(other.open("here", &sealed), None);
        assert_eq!(keys.open("here", &sealed[4..]), None);
    }

    proptest! {
        #[test]
        fn a_cursor_opens_only_whole_and_in_its_context(
            plain: Vec<u8>,
            context: String,
            at: prop::sample::Index,
            other in "[-_A-Za-z0-9=é]{0,2}",
        ) {
            let keys = Keys::new(&"key".to_owned().into());
            let sealed = keys.seal(&context, &plain);
            prop_assert_eq!(keys.open(&context, &sealed), Some(plain));
            prop_assert_eq!(keys.open(&format!("{context} "), &sealed), None);
            let at = at.index(sealed.len());
            let changed = [&sealed[..at], &other, &sealed[at + 1..]].concat();
            prop_assert!(changed == sealed || keys.open(&context, &changed).is_none());
        }
    }
}
