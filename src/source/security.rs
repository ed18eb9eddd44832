//! How safe a source's database user and connection are.

use crate::net::{Address, Peer, Tls};

/// How well a connection is protected against an attacker on the network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LinkSecurity {
    /// The server is on this machine, or its certificate is checked.
    #[default]
    Safe,
    /// The connection is encrypted, but the server's certificate is not checked.
    Unchecked,
    Unencrypted,
}

impl LinkSecurity {
    pub(super) fn of(address: &Address, peer: &Peer, is_encrypted: bool) -> Self {
        match is_encrypted {
            _ if peer.is_local() || address.tls >= Tls::VerifyCa => Self::Safe,
            true => Self::Unchecked,
            false => Self::Unencrypted,
        }
    }
}

/// What a security check finds out about a source's database user and connection.
#[derive(Clone, Debug, Default)]
pub struct SecurityReport {
    /// The user can read the server's files, or has similarly broad rights.
    pub privileged: bool,
    pub link: LinkSecurity,
    /// The identifier of the Postgres cluster. It is looked up only when the user is privileged.
    pub cluster: Option<String>,
    /// The name of one table whose row-level security does not apply to the user, if there is any.
    pub unguarded: Option<String>,
}
