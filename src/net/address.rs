//! Where a database server is, and how it is to be reached.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde::{Deserialize, Serialize};

use crate::model::auth::network;

/// The TLS mode, as in libpq's `sslmode`. The variants are ordered from weakest to strongest.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tls {
    Disable,
    #[default]
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// The kind of server to choose among several Postgres hosts, as in libpq's `target_session_attrs`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SessionKind {
    #[default]
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferPrimary,
    PreferStandby,
}

/// The connection settings of a database server. A source's settings are stored as encrypted JSON, so the fields must
/// keep their names.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Address {
    pub host: String,
    pub port: u16,
    /// Further hosts and ports, which are tried in their order.
    pub fallbacks: Vec<(String, u16)>,
    /// This IP address is used in place of what `host` resolves to.
    pub host_ip: Option<IpAddr>,
    pub socket: Option<String>,
    pub user: String,
    pub password: Option<String>,
    pub database: String,
    pub tls: Tls,
    /// The CA certificates that are trusted in place of the usual ones, as PEM.
    pub authority: Option<String>,
    /// Only this machine's root certificates are trusted, and not the public ones that are compiled in.
    pub system_roots: bool,
    /// TLS starts at once, without the SSLRequest message that Postgres before 17 needs.
    pub direct_tls: bool,
    /// Postgres's start-up options.
    pub options: Option<String>,
    pub search_path: Option<String>,
    pub time_zone: Option<String>,
    pub session_kind: SessionKind,
    pub most_connections: Option<u16>,
    /// The operator gave this address, so its host need not be on the list of allowed hosts.
    pub trusted: bool,
}

/// A resolved endpoint to connect to.
#[derive(Clone)]
pub enum Peer {
    /// An IP address and port, with the host name that the server's certificate must have.
    Tcp(SocketAddr, String),
    Socket(String),
}

/// Why an address has no endpoint to connect to.
#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error("its host was not found")]
    NotFound,
    #[error("its host is not among those that the operator allows (--source-host)")]
    NotAllowed,
}

impl Peer {
    pub fn is_local(&self) -> bool {
        !matches!(self, Self::Tcp(address, _) if !address.ip().is_loopback())
    }
}

impl Address {
    pub fn authorities(&self) -> Vec<CertificateDer<'static>> {
        CertificateDer::pem_slice_iter(self.authority.as_deref().unwrap_or_default().as_bytes())
            .flatten()
            .collect()
    }

    /// Resolves the hosts and returns the endpoints that are allowed. The check is on the resolved IP addresses, so a
    /// name cannot lead elsewhere afterwards.
    pub async fn peers(&self, allowed: &[String]) -> Result<Vec<Peer>, HostError> {
        if let Some(path) = &self.socket {
            return Ok(vec![Peer::Socket(path.clone())]);
        }
        let (mut networks, mut peers) = (Vec::new(), Vec::new());
        if !self.trusted {
            for entry in allowed {
                match entry.parse::<IpNet>() {
                    Ok(network) => networks.push(network),
                    Err(_) => networks.extend(resolve(entry).await.into_iter().map(IpNet::from)),
                }
            }
        }
        if self.trusted || !networks.is_empty() {
            let hosts = [(self.host.clone(), self.port)]
                .into_iter()
                .chain(self.fallbacks.iter().cloned());
            for (host, port) in hosts.collect::<Vec<_>>() {
                let mut found = match self.host_ip {
                    Some(ip) => vec![ip.to_canonical()],
                    None => resolve(&host).await,
                };
                found.retain(|ip| self.trusted || networks.iter().any(|network| network.contains(ip)));
                peers.extend(
                    found
                        .into_iter()
                        .map(|ip| Peer::Tcp(SocketAddr::new(ip, port), host.clone())),
                );
            }
        }
        match (peers.is_empty(), self.trusted) {
            (false, _) => Ok(peers),
            (true, true) => Err(HostError::NotFound),
            (true, false) => Err(HostError::NotAllowed),
        }
    }

    /// Chooses the TLS mode for a URL that names none. A public host gets full verification, since anyone on the way
    /// could pose as the server. The choice is made once, so that a forged DNS answer cannot weaken it later.
    pub async fn choose_tls(&mut self, allowed: &[String]) -> Result<(), HostError> {
        let is_public = |peer: &Peer| matches!(peer, Peer::Tcp(address, _) if network::is_public(address.ip()));
        if self.peers(allowed).await?.iter().any(is_public) {
            self.tls = Tls::VerifyFull;
        }
        Ok(())
    }
}

async fn resolve(host: &str) -> Vec<IpAddr> {
    tokio::net::lookup_host((host, 0))
        .await
        .into_iter()
        .flatten()
        .map(|found| found.ip().to_canonical())
        .collect()
}
