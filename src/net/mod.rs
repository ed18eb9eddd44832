//! Reaching a database server, be it the store or a source: its address, and TLS to it.

mod address;
pub mod parse;
mod postgres;
mod tls;

use std::io;

pub use self::{
    address::{Address, HostError, Peer, SessionKind, Tls},
    parse::{ONLY_OPERATOR, ParsedUrl, UrlContext, read_certificates, split_password},
    postgres::{Stream, dial_postgres},
    tls::trusted_certificates,
};

pub const NO_TLS: &str = "it does not offer TLS, which the address requires; turn TLS on there, or end the address with \
                          ?sslmode=disable if nobody can listen on the way";
pub const BAD_CERTIFICATE: &str = "its TLS certificate is not signed by a trusted authority, is for another name, or has \
                                   expired; give its signer's certificate (sslrootcert=PATH, or under Advanced in the \
                                   browser). Or end the address with ?sslmode=verify-ca to leave the name unchecked, or with \
                                   ?sslmode=require to encrypt without any check";

/// Describes why a connection failed. Only the error's kind is used, since its text may name the host.
pub fn explain(error: &io::Error) -> String {
    match (error.get_ref().and_then(|cause| cause.downcast_ref()), error.kind()) {
        (Some(rustls::Error::InvalidCertificate(_)), _) => BAD_CERTIFICATE.to_owned(),
        (Some(_), _) => "the TLS handshake failed".to_owned(),
        (_, io::ErrorKind::Unsupported) => NO_TLS.to_owned(),
        (_, io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe) => "it closed the connection".to_owned(),
        (_, io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput) => {
            "it answered in a way that makes no sense".to_owned()
        }
        (_, kind) => kind.to_string(),
    }
}
