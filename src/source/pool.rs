//! Pools connections to database servers. They open on demand, and only a clean one is reused.
//!
//! All sources on one server share its connection cap. Sources with the same address share their connections too.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::time::timeout;

use super::{
    error::{Result, SourceError},
    job::QueryPermit,
};
use crate::{
    model::{
        WorkspaceId,
        fair::{Shares, Sizes},
        limits::Limits,
    },
    net::{Address, Peer, SessionKind},
};

/// The connect timeout, which applies separately to each IP address that a host name resolves to.
const CONNECT_WAIT: Duration = Duration::from_secs(4);
/// A connection older than this is not reused, so the checks made on connecting are repeated even for a busy source.
const LIFETIME: Duration = Duration::from_secs(600);

/// A connection to a database server that the pool can manage.
pub trait Link: Sized + Send + 'static {
    fn open(address: &Address, peer: &Peer, limits: &Limits) -> impl Future<Output = Result<Self>> + Send;

    /// Returns whether the server is of the kind that the address asks for, such as a primary or a standby.
    fn is_of_kind(&mut self, _: SessionKind) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(true) }
    }

    /// Returns whether the connection still works after it has been idle.
    fn is_alive(&mut self) -> impl Future<Output = bool> + Send;

    /// Returns whether the last call finished and left no state behind, so that the connection can be reused.
    fn is_clean(&self) -> bool;

    /// Clears the session state that outlives a transaction, before another workspace gets the connection. Returns
    /// whether that worked.
    fn hand_over(&mut self) -> impl Future<Output = bool> + Send;

    /// Stops whatever the server is still doing for this connection, and closes it.
    fn abandon(self, address: &Address) -> impl Future<Output = ()> + Send;
}

/// A stack of idle connections. The most recently used one is reused first, so that the others can time out.
pub struct Idle<T>(Mutex<Vec<(Instant, T)>>);

impl<T> Default for Idle<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Idle<T> {
    pub fn put(&self, connection: T) {
        self.0.lock().push((Instant::now(), connection));
    }

    pub fn take(&self) -> Option<T> {
        self.0.lock().pop().map(|(_, connection)| connection)
    }

    pub fn close(&self, max_idle: Duration) {
        self.0.lock().retain(|(since, _)| since.elapsed() < max_idle);
    }
}

/// An idle connection to a server, with the workspace that used it last.
struct IdleConnection<L> {
    link: L,
    /// The whole address, with the user and the password.
    address: Arc<str>,
    workspace: WorkspaceId,
    opened: Instant,
    since: Instant,
}

/// One database server, at a host and port. Its busy and idle connections together stay within the cap.
struct Server<L> {
    working: Shares,
    /// The idle connections, with the one that has been idle longest first.
    idle: Mutex<Vec<IdleConnection<L>>>,
}

/// The servers of one engine, keyed by host and port or by socket path.
pub struct ServerList<L>(Mutex<HashMap<String, Weak<Server<L>>>>);

impl<L> Default for ServerList<L> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<L> ServerList<L> {
    fn of(&self, address: &Address, limits: &Limits) -> Arc<Server<L>> {
        let host = address
            .host_ip
            .map_or_else(|| address.host.to_lowercase(), |ip| ip.to_string());
        let mut servers = self.0.lock();
        let known = servers
            .entry(
                address
                    .socket
                    .clone()
                    .unwrap_or_else(|| format!("{host} {}", address.port)),
            )
            .or_default();
        known.upgrade().unwrap_or_else(|| {
            let cap = usize::from(limits.server_connections);
            let sizes = Sizes::places(cap, (cap / 2).max(limits.source_connections.into()), cap / 4);
            let server = Arc::new(Server {
                working: Shares::new(sizes),
                idle: Mutex::default(),
            });
            *known = Arc::downgrade(&server);
            server
        })
    }

    pub fn close_idle(&self, max_idle: Duration) {
        let close = |server: Arc<Server<L>>| server.idle.lock().retain(|idle| idle.since.elapsed() < max_idle);
        self.0.lock().retain(|_, server| server.upgrade().map(close).is_some());
    }
}

/// One workspace's pool of connections to one address.
pub struct Pool<L> {
    address: Address,
    key: Arc<str>,
    limits: Arc<Limits>,
    working: Shares,
    server: Arc<Server<L>>,
}

/// A connection borrowed for one call. Dropping the lease returns a clean connection to the pool. Any other is closed,
/// and its query is cancelled.
pub struct Lease<L: Link> {
    pool: Arc<Pool<L>>,
    connection: Option<(Instant, L)>,
    permit: Arc<QueryPermit>,
}

impl<L: Link> Pool<L> {
    pub fn new(address: Address, servers: &ServerList<L>, limits: Arc<Limits>) -> Self {
        let max_connections = limits
            .source_connections
            .min(address.most_connections.unwrap_or(u16::MAX))
            .into();
        let (key, server) = (
            serde_json::json!(address).to_string().into(),
            servers.of(&address, &limits),
        );
        Self {
            address,
            key,
            limits,
            working: Shares::new(Sizes::places(max_connections, max_connections, 0)),
            server,
        }
    }

    pub fn shares(&self) -> Vec<Shares> {
        vec![self.working.clone(), self.server.working.clone()]
    }

    /// Takes one of the workspace's own idle connections. If it has none and the server is at its cap, this takes
    /// another workspace's connection to the same address. Failing that, it closes the longest idle connections to make
    /// room for a new one.
    fn take_idle(&self, workspace: WorkspaceId) -> Option<IdleConnection<L>> {
        let mut idle = self.server.idle.lock();
        if let Some(own) = idle
            .iter()
            .rposition(|one| one.workspace == workspace && one.address == self.key)
        {
            return Some(idle.remove(own));
        }
        let free_slots = usize::from(self.limits.server_connections).saturating_sub(self.server.working.used());
        let excess = idle.len().checked_sub(free_slots).filter(|excess| *excess > 0)?;
        if let Some(other) = idle.iter().position(|one| one.address == self.key) {
            return Some(idle.remove(other));
        }
        idle.drain(..excess);
        None
    }

    pub fn lease(self: &Arc<Self>, permit: Arc<QueryPermit>) -> Lease<L> {
        Lease {
            pool: self.clone(),
            connection: None,
            permit,
        }
    }

    async fn open(&self) -> Result<L> {
        let (kind, mut fallback) = (self.address.session_kind, None);
        let mut last_error = SourceError::from("it does not answer");
        for peer in self.address.peers(&self.limits.source_host).await? {
            let opening = async {
                let mut link = L::open(&self.address, &peer, &self.limits).await?;
                Ok((link.is_of_kind(kind).await?, link))
            };
            match timeout(CONNECT_WAIT, opening).await {
                Ok(Ok((true, link))) => return Ok(link),
                Ok(Ok((false, link))) if matches!(kind, SessionKind::PreferPrimary | SessionKind::PreferStandby) => {
                    fallback.get_or_insert(link);
                }
                Ok(Ok(_)) => last_error = "it is not the kind of server that target_session_attrs asks for".into(),
                Ok(Err(error)) => last_error = error,
                Err(_) => last_error = "it does not answer".into(),
            }
        }
        fallback.ok_or(last_error)
    }
}

impl<L: Link> Lease<L> {
    pub async fn connect(&mut self) -> Result<&mut L> {
        let workspace = self.permit.owner;
        while let Some(IdleConnection {
            mut link,
            opened,
            workspace: last,
            ..
        }) = self.pool.take_idle(workspace)
        {
            if opened.elapsed() < LIFETIME
                && link.is_alive().await
                && (last == workspace || Box::pin(link.hand_over()).await)
            {
                return Ok(&mut self.connection.insert((opened, link)).1);
            }
        }
        let link = Box::pin(self.pool.open()).await?;
        Ok(&mut self.connection.insert((Instant::now(), link)).1)
    }
}

impl<L: Link> Drop for Lease<L> {
    fn drop(&mut self) {
        match self.connection.take() {
            Some((opened, link)) if link.is_clean() => {
                let (address, workspace) = (self.pool.key.clone(), self.permit.owner);
                self.pool.server.idle.lock().push(IdleConnection {
                    link,
                    address,
                    workspace,
                    opened,
                    since: Instant::now(),
                });
            }
            Some((_, link)) => {
                let (pool, permit) = (self.pool.clone(), self.permit.clone());
                tokio::spawn(async move {
                    let _ = timeout(CONNECT_WAIT, link.abandon(&pool.address)).await;
                    drop(permit);
                });
            }
            None => {}
        }
    }
}
