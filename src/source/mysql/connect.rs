//! Opens and resets MySQL connections, and kills what runs on them.

use std::time::Duration;

use mysql_async::{Conn, DriverError, Error, OptsBuilder, SslOpts, prelude::Queryable};

use super::{error::explain, zone::Zone};
use crate::{
    model::limits::Limits,
    net::{Address, Peer, Tls, trusted_certificates},
    source::{error::Result, pool::Link, security::LinkSecurity},
};

pub struct Connection {
    pub(super) link: Conn,
    pub(super) is_mariadb: bool,
    pub security: LinkSecurity,
    pub(super) zone: Zone,
    pub(super) clean: bool,
    /// The client host that the server's process list shows for this connection.
    client_host: Option<String>,
}

fn options(address: &Address, peer: &Peer, limits: &Limits) -> OptsBuilder {
    let options = OptsBuilder::default()
        .user(Some(&address.user))
        .pass(address.password.as_ref())
        .db_name(Some(&address.database))
        // Otherwise the driver switches to whatever local socket the server names.
        .prefer_socket(false)
        // As on the other engines, a row that an update matches counts even when it stays the same.
        .client_found_rows(true)
        // A larger row is not read into memory.
        .max_allowed_packet(Some(
            limits.max_query_bytes.max(limits.max_request_bytes).saturating_mul(2),
        ));
    match peer {
        Peer::Tcp(peer, _) => options.ip_or_hostname(peer.ip().to_string()).tcp_port(peer.port()),
        Peer::Socket(path) => options.socket(Some(path)),
    }
}

/// Returns the TLS options, or `None` for a connection without TLS. The driver's switch for skipping the host name
/// check has no effect, so `verify-ca` is as strict as `verify-full`.
fn tls(address: &Address, peer: &Peer) -> Option<SslOpts> {
    let (Peer::Tcp(_, name), Tls::Prefer | Tls::Require | Tls::VerifyCa | Tls::VerifyFull) = (peer, address.tls) else {
        return None;
    };
    let (certificates, trusts_public) = trusted_certificates(address);
    let options = SslOpts::default()
        .with_root_certs(
            certificates
                .iter()
                .map(|certificate| certificate.to_vec().into())
                .collect(),
        )
        .with_disable_built_in_roots(!trusts_public)
        .with_danger_accept_invalid_certs(address.tls < Tls::VerifyCa)
        // The driver connects to the IP address that was checked, so it must be told the host name separately.
        .with_danger_tls_hostname_override(Some(name.clone()));
    Some(options)
}

async fn client_host_of(id: u32, connection: &mut Conn) -> Option<String> {
    let sql = format!("SELECT host FROM information_schema.processlist WHERE id = {id}");
    mysql_async::from_row_opt(connection.query_first(sql).await.ok()??).ok()
}

impl Connection {
    /// Rolls back, and drops every setting, variable, lock and prepared statement.
    pub(super) async fn reset(&mut self) {
        self.clean = self.link.reset().await.unwrap_or(false);
    }
}

impl Link for Connection {
    async fn open(address: &Address, peer: &Peer, limits: &Limits) -> Result<Self> {
        let plain = options(address, peer, limits);
        let opened = match Conn::new(plain.clone().ssl_opts(tls(address, peer))).await {
            Err(Error::Driver(DriverError::NoClientSslFlagFromServer)) if address.tls == Tls::Prefer => {
                Conn::new(plain).await
            }
            other => other,
        };
        let failed = |error| explain(error, Duration::ZERO);
        let link = opened.map_err(failed)?;
        let security = LinkSecurity::of(address, peer, link.opts().ssl_opts().is_some());
        let mut connection = Self {
            link,
            is_mariadb: false,
            security,
            zone: Zone::default(),
            clean: true,
            client_host: None,
        };
        if let Some(zone) = &address.time_zone {
            connection
                .link
                .exec_drop("SET time_zone = ?", (zone,))
                .await
                .map_err(failed)?;
        }
        let server_info = connection
            .texts("SELECT version(), @@session.time_zone, @@system_time_zone")
            .await
            .map_err(failed)?;
        let [version, zone, system_zone] = &server_info.concat()[..] else {
            return Err("it answered in a way that makes no sense".into());
        };
        (connection.is_mariadb, connection.zone) = (version.contains("MariaDB"), Zone::new(zone, system_zone));
        connection.client_host = client_host_of(connection.link.id(), &mut connection.link).await;
        Ok(connection)
    }

    async fn is_alive(&mut self) -> bool {
        self.link.ping().await.is_ok()
    }

    async fn hand_over(&mut self) -> bool {
        self.reset().await;
        self.clean
    }

    fn is_clean(&self) -> bool {
        self.clean
    }

    /// Kills the whole connection, since a `KILL QUERY` could arrive before the query has started.
    async fn abandon(self, _: &Address) {
        // Compare the client hosts first: after a failover, or behind a balancer, the id can be someone else's.
        if let Ok(mut other) = Conn::new(self.link.opts().clone()).await
            && client_host_of(self.link.id(), &mut other).await == self.client_host
        {
            let _ = other.query_drop(format!("KILL CONNECTION {}", self.link.id())).await;
        }
    }
}
