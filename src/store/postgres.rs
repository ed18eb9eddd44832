//! Connecting to a Postgres store, and migrating it.

use std::{io, net::Ipv4Addr, sync::Arc};

use sqlx::{
    ConnectOptions, Connection, Executor, PgConnection,
    postgres::{PgConnectOptions, PgPoolOptions, PgSslMode},
};
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use super::{
    error::OpenError,
    limits::{CONNECTIONS, READ_WAIT},
    pool::Pool,
};
use crate::{
    model::sql::engine::Engine,
    net::{self, Address, HostError, ParsedUrl, SessionKind, Stream, Tls, UrlContext},
};

/// The advisory lock that a node holds while it migrates.
const MIGRATION_LOCK: i64 = i64::from_be_bytes(*b"lectern\0");
/// The feed reads on one connection outside the pool, and listens on another.
const FEED_CONNECTIONS: u32 = 2;

/// Connects to the store and migrates it. `schema` is the newest migration to apply.
pub async fn open(url: &str, schema: i64) -> Result<Pool, OpenError> {
    let parsed = net::parse::parse(
        url,
        UrlContext {
            operator: true,
            authority: None,
        },
    )
    .map_err(|error| OpenError::Address(error.message))?;
    let size = parsed.address.most_connections.map_or(CONNECTIONS, |max| {
        u32::from(max).saturating_sub(FEED_CONNECTIONS).clamp(2, CONNECTIONS)
    });
    let search_path = parsed.address.search_path.clone();
    // PgBouncer refuses the extra_float_digits start-up parameter.
    let mut options = connect_options(parsed)
        .await?
        .extra_float_digits(None)
        .disable_statement_logging();
    if let Some(search_path) = search_path {
        options = in_schema(options, &search_path).await?;
    }
    let behind_pooler = !is_direct(&options).await;
    // A named statement would stay behind on a server connection, where its name would mean another to the next client.
    let unnamed = options.clone().statement_cache_capacity(0);
    let mut first = connect(&unnamed).await?;
    // Take a transaction lock, since sqlx's own migration lock belongs to the session, which a pooler does not keep.
    let mut transaction = first.begin().await?;
    transaction
        .execute(sqlx::query("SELECT pg_advisory_xact_lock($1)").bind(MIGRATION_LOCK))
        .await?;
    sqlx::migrate!("migrations/postgres")
        .set_locking(false)
        .run_to(schema, &mut *transaction)
        .await?;
    transaction.commit().await?;
    first.close().await?;
    let pool = PgPoolOptions::new().max_connections(size).acquire_timeout(READ_WAIT);
    Ok(Pool::Postgres {
        pool: pool.connect_lazy_with(if behind_pooler { unnamed } else { options }),
        behind_pooler,
    })
}

/// Builds sqlx's options. What the URL leaves out comes from `PGPASSWORD`, `~/.pgpass` and the like, as it does for
/// psql.
async fn connect_options(parsed: ParsedUrl) -> Result<PgConnectOptions, OpenError> {
    let ParsedUrl {
        engine,
        mut address,
        states_tls,
        states_port,
        client_certificate,
    } = parsed;
    let refuse = |why: &str| Err(OpenError::Address(why.to_owned()));
    match engine {
        Engine::Postgres => {}
        Engine::Sqlite | Engine::MySql => {
            return refuse("it must start with postgres://; leave it out to use SQLite in the data directory");
        }
    }
    // A feed that was read from a standby would be behind.
    if !address.fallbacks.is_empty()
        || !matches!(
            address.session_kind,
            SessionKind::Any | SessionKind::ReadWrite | SessionKind::Primary
        )
    {
        return refuse("it must name one host, which always leads to the server that takes writes");
    }
    let given = [
        ("host", address.socket.clone().unwrap_or(address.host.clone())),
        (
            "port",
            if states_port {
                address.port.to_string()
            } else {
                String::new()
            },
        ),
        ("hostaddr", address.host_ip.map(|ip| ip.to_string()).unwrap_or_default()),
        ("user", address.user.clone()),
        ("password", address.password.clone().unwrap_or_default()),
        ("dbname", address.database.clone()),
        ("options", address.options.clone().unwrap_or_default()),
    ];
    let url = Url::parse_with_params("postgres://", given.into_iter().filter(|(_, value)| !value.is_empty()));
    let mut options = PgConnectOptions::from_url(&url.map_err(|error| OpenError::Address(error.to_string()))?)?;
    if options.get_socket().is_some()
        || options.get_host().starts_with('/')
        || (!states_tls && std::env::var_os("PGSSLMODE").is_some())
    {
        return Ok(options);
    }
    (address.host, address.port) = (options.get_host().to_owned(), options.get_port());
    if !states_tls {
        address
            .choose_tls(&[])
            .await
            .map_err(|error| OpenError::Unreachable(error.to_string()))?;
    }
    let from_environment = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    if address.authority.is_none() && !address.system_roots && address.tls >= Tls::VerifyCa {
        match from_environment("PGSSLROOTCERT") {
            Some(word) if word == "system" => address.system_roots = true,
            path => {
                address.authority = path
                    .as_deref()
                    .map(net::read_certificates)
                    .transpose()
                    .map_err(|error| OpenError::Address(error.message))?
            }
        }
    }
    if let Some((certificate, key)) =
        client_certificate.or(from_environment("PGSSLCERT").zip(from_environment("PGSSLKEY")))
    {
        options = options.ssl_client_cert(certificate).ssl_client_key(key);
        if let Some(authority) = address.authority {
            options = options.ssl_root_cert_from_pem(authority.into());
        }
    } else if address.tls >= Tls::VerifyCa || address.direct_tls {
        let port = start_tunnel(address)
            .await
            .map_err(|error| OpenError::Unreachable(error.to_string()))?;
        return Ok(options
            .host("127.0.0.1")
            .hostaddr(Ipv4Addr::LOCALHOST)
            .port(port)
            .ssl_mode(PgSslMode::Disable));
    }
    Ok(options.ssl_mode(match address.tls {
        Tls::Disable => PgSslMode::Disable,
        Tls::Prefer => PgSslMode::Prefer,
        Tls::Require => PgSslMode::Require,
        Tls::VerifyCa => PgSslMode::VerifyCa,
        Tls::VerifyFull => PgSslMode::VerifyFull,
    }))
}

/// Why the tunnel cannot reach the store, or cannot be started.
#[derive(Debug, thiserror::Error)]
enum TunnelError {
    #[error(transparent)]
    Host(#[from] HostError),
    #[error("{}", net::explain(.0))]
    Dial(io::Error),
    #[error("it does not answer")]
    NoAnswer,
    #[error(transparent)]
    Listen(io::Error),
}

/// Starts a tunnel to the store and returns its loopback port. sqlx connects there, and Lectern does the TLS as it does
/// for a source. This is needed because sqlx trusts the public CAs beside the one that is given, and supports neither a
/// pinned certificate nor the system's CAs.
async fn start_tunnel(address: Address) -> Result<u16, TunnelError> {
    async fn dial(address: &Address) -> Result<Box<dyn Stream>, TunnelError> {
        let mut failure = TunnelError::NoAnswer;
        for peer in address.peers(&[]).await? {
            match tokio::time::timeout(READ_WAIT, net::dial_postgres(address, &peer)).await {
                Ok(Ok((stream, _))) => return Ok(stream),
                Ok(Err(error)) => failure = TunnelError::Dial(error),
                Err(_) => failure = TunnelError::NoAnswer,
            }
        }
        Err(failure)
    }
    async fn relay(address: Arc<Address>, mut local: TcpStream) -> io::Result<(u64, u64)> {
        local.set_nodelay(true)?;
        let remote = dial(&address)
            .await
            .inspect_err(|error| tracing::warn!(why = error.to_string(), "cannot reach the store"));
        tokio::io::copy_bidirectional(&mut local, &mut remote.map_err(io::Error::other)?).await
    }
    // Connect once now, since through the tunnel an error would only show as a closed connection.
    dial(&address).await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .await
        .map_err(TunnelError::Listen)?;
    let (port, address) = (
        listener.local_addr().map_err(TunnelError::Listen)?.port(),
        Arc::new(address),
    );
    tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((local, _)) => drop(tokio::spawn(relay(address.clone(), local))),
                // The process may be out of file descriptors for a moment.
                Err(_) => tokio::time::sleep(READ_WAIT / 50).await,
            }
        }
    });
    Ok(port)
}

/// Adds the search path to the options. It fails if that schema has no store while the default one has, since starting
/// an empty store would look like the loss of all data.
async fn in_schema(options: PgConnectOptions, search_path: &str) -> Result<PgConnectOptions, OpenError> {
    async fn has_store(options: &PgConnectOptions) -> sqlx::Result<bool> {
        let found = connect(options)
            .await?
            .execute("SELECT 1 WHERE to_regclass('change_counter') IS NOT NULL")
            .await?;
        Ok(found.rows_affected() > 0)
    }
    // `public` is the default schema and needs no setting, which a pooler would refuse.
    if search_path.trim_matches('"') == "public" {
        return Ok(options);
    }
    let inside = options.clone().options([("search_path", search_path)]);
    if !has_store(&inside).await? && has_store(&options).await? {
        return Err(OpenError::Address(
            "the store is not in the schema that it names; take that setting away".to_owned(),
        ));
    }
    Ok(inside)
}

/// Opens one connection outside any pool. A pool would retry a refused connection until its time ran out, and then hide
/// the cause.
async fn connect(options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    let connecting = tokio::time::timeout(2 * READ_WAIT, options.connect()).await;
    connecting.map_err(|_| sqlx::Error::Io(io::ErrorKind::TimedOut.into()))?
}

/// Returns whether the server is reached without a pooler. It sends an unknown start-up setting, which a pooler refuses
/// or drops since its server connections are shared.
async fn is_direct(options: &PgConnectOptions) -> bool {
    let Ok(mut probe) = connect(&options.clone().options([("lectern.direct", "on")])).await else {
        return false;
    };
    let arrived = probe.execute("SHOW lectern.direct").await.is_ok();
    probe.close().await.is_ok() && arrived
}
