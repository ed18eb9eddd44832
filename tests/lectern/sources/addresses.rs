//! Tests that URLs, TLS and time zones work as in a database's own clients, for both sources and the store.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream, UnixListener},
};

use crate::support::{App, Database, Engine, http, variable};

on_servers!(postgres, mariadb, mysql: [
    addresses_are_taken_as_providers_give_them,
    queries_run_in_the_databases_own_zone,
    a_first_row_that_is_too_large_is_cut,
]);

mod only {
    use super::*;

    on_servers!(postgres: [
        a_schema_a_limit_and_a_kind_of_server_have_their_meaning,
        the_store_checks_tls_as_a_source_does,
        a_pinned_certificate_and_direct_tls_work,
        a_public_address_is_checked_by_default,
    ]);
    on_servers!(pgbouncer: [a_schema_and_a_zone_hold_behind_a_pooler]);
    on_servers!(mariadb, mysql: [a_write_that_cannot_be_undone_is_not_tried, a_zone_with_summer_time_is_converted]);
}

async fn outcome(mut command: tokio::process::Command) -> Result<String, String> {
    let output = command.stderr(std::process::Stdio::piped()).output().await.unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() {
        Ok(printed)
    } else {
        Err(printed)
    }
}

fn adding(app: &App, url: &str) -> tokio::process::Command {
    app.command(&[
        "source",
        "add",
        &format!("s{}", rand::random::<u32>()),
        url,
        "--workspace",
        "demo",
    ])
}

fn opening(app: &App, url: &str) -> tokio::process::Command {
    app.command(&["workspace", "list", "--database-url", url])
}

#[track_caller]
fn assert_ends(outcome: Result<String, String>, cause: &str, url: &str) {
    assert!(
        outcome
            .as_ref()
            .map_or_else(|said| !cause.is_empty() && said.contains(cause), |_| cause.is_empty()),
        "{url}: {outcome:?}"
    );
}

async fn addresses_are_taken_as_providers_give_them(app: App, database: Database) {
    let (name, port, authority) = (&database.name, database.url.port().unwrap(), Database::authority());
    let (scheme, place) = (database.pick("postgresql", "mysql"), format!("localhost:{port}/{name}"));
    let (password, driver) = (Database::PASSWORD, database.pick("psycopg", "pymysql"));
    let plain = format!("{scheme}://{name}:{password}@{place}");
    let cases = [
        (format!("{scheme}+{driver}://{name}:{password}@{place}"), ""),
        (format!("jdbc:{scheme}://{place}?user={name}&password={password}"), ""),
        (
            format!("{plain}?sslmode=require&supa=base-pooler.x&pgbouncer=true&connection_limit=1&pool_timeout=9"),
            "",
        ),
        (format!("{plain}?ssl=true"), "certificate"),
        (format!("{plain}?ssl=true&sslrootcert={authority}"), ""),
        (format!("{plain}?sslaccept=strict"), "certificate"),
        (format!("{plain}?sslaccept=strict&sslcert={authority}"), ""),
        (format!("{plain}?sslaccept=accept_invalid_certs"), ""),
        (format!(r#"{plain}?ssl={{"rejectUnauthorized":true}}"#), "certificate"),
        (format!(r#"{plain}?ssl={{"rejectUnauthorized":false}}"#), ""),
        (
            format!("{plain}?useSSL=true&verifyServerCertificate=true"),
            "certificate",
        ),
        (format!("{plain}?sslrootcert=system"), "certificate"),
        (
            format!("{plain}?sslmode=require&sslmod=verify-full"),
            "setting number 2",
        ),
    ];
    for (url, cause) in cases {
        assert_ends(outcome(adding(&app, &url)).await, cause, &url);
    }
    let mut with_system_roots = adding(&app, &format!("{plain}?sslrootcert=system"));
    with_system_roots.env("SSL_CERT_FILE", authority);
    outcome(with_system_roots).await.unwrap();
}

async fn a_schema_a_limit_and_a_kind_of_server_have_their_meaning(app: App, database: Database) {
    database.run(r#"CREATE SCHEMA "Shop"; CREATE TABLE "Shop".t AS SELECT 1 AS n; CREATE TABLE t AS SELECT 'other' AS other"#).await;
    app.connect(&format!(
        "{}?schema=Shop&connection_limit=1&target_session_attrs=read-write",
        database.url
    ))
    .await;
    let (_node, client) = app
        .start(
            "tools: [{name: t, source: db, returns: value, sql: 'SELECT n * pg_backend_pid() FROM t, pg_sleep(0.1)'}]",
        )
        .await;
    let results = futures_util::future::join_all((0..3).map(|_| client.call("t", json!({})))).await;
    assert!(
        results
            .iter()
            .all(|result| result["structuredContent"].is_i64() && *result == results[0]),
        "{results:?}"
    );

    let (port, closed) = (
        database.url.port().unwrap(),
        TcpListener::bind("127.0.0.1:0").await.unwrap(),
    );
    let two_hosts = database.url.as_str().replace(
        &format!(":{port}"),
        &format!(":{},127.0.0.1:{port}", closed.local_addr().unwrap().port()),
    );
    tokio::spawn(async move { while closed.accept().await.is_ok() {} });
    let cases = [
        (format!("{two_hosts}?target_session_attrs=prefer-standby"), ""),
        (
            format!("{}?target_session_attrs=standby", database.url),
            "not the kind of server",
        ),
        (
            database.url.as_str().replacen(&database.name, "kept_out", 1),
            "pg_hba.conf",
        ),
    ];
    for (url, cause) in cases {
        assert_ends(outcome(adding(&app, &url)).await, cause, &url);
    }
}

async fn a_schema_and_a_zone_hold_behind_a_pooler(app: App, database: Database) {
    database
        .run("CREATE SCHEMA shop; CREATE TABLE shop.t AS SELECT timestamptz '2026-03-01 20:00Z' AS at")
        .await;
    app.connect(&format!("{}?schema=shop&timezone=Australia/Sydney", database.url))
        .await;
    let (_node, client) = app
        .start("tools: [{name: t, source: db, returns: row, sql: 'SELECT at, at::date AS day FROM t'}]")
        .await;
    assert_holds!(client.call("t", json!({})).await, {"structuredContent": {"at": "2026-03-01T20:00:00Z", "day": "2026-03-02"}});
}

async fn the_store_checks_tls_as_a_source_does(app: App, database: Database) {
    let stranger = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    app.write("wrong.pem", stranger.cert.pem());
    database
        .run(&format!("ALTER USER {} PASSWORD 'p#ss/w?rd'", database.name))
        .await;
    let url = database
        .url
        .as_str()
        .replace(Database::PASSWORD, "p#ss/w?rd")
        .replace("127.0.0.1", "localhost");
    let pooled = url.replace(
        &format!(":{}/", database.url.port().unwrap()),
        &format!(":{}/", variable("LECTERN_TEST_PGBOUNCER_PORT")),
    );
    let checked = format!("{url}?sslmode=verify-full&sslrootcert={}", Database::authority());
    let cases = [
        (url.clone(), ""),
        (checked.clone(), ""),
        (format!("{url}?sslmode=require&sslrootcert=wrong.pem"), "certificate"),
        (format!("{url}?sslrootcert=system"), "certificate"),
        (format!("{pooled}?channel_binding=require"), "does not offer TLS"),
        (format!("{url}?schema=elsewhere"), "not in the schema"),
    ];
    for (url, cause) in cases {
        assert_ends(outcome(opening(&app, &url)).await, cause, &url);
    }
    let mut with_system_roots = opening(&app, &format!("{url}?sslrootcert=system"));
    with_system_roots.env("SSL_CERT_FILE", Database::authority());
    outcome(with_system_roots).await.unwrap();

    let (key, app) = (
        std::fs::read(app.path("data/secret.key")).unwrap(),
        App::on(Some(checked)),
    );
    app.write("data/secret.key", key);
    app.run(&["workspace", "create", "demo"]).await;
    let (_node, client) = app.start("prompts: [{name: p, text: one}]").await;
    let mut events = client.listen(json!({"promptsListChanged": true})).await;
    app.import("prompts: [{name: p, text: two}]").await;
    assert_eq!(events.notice().await, "prompts");
}

/// Imitates a server set up as in Postgres's manual, whose self-signed certificate is marked as a CA.
async fn a_pinned_certificate_and_direct_tls_work(app: App, database: Database) {
    drop(http());
    let (key, mut parameters) = (KeyPair::generate().unwrap(), CertificateParams::default());
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = parameters.self_signed(&key).unwrap();
    app.write("pinned.pem", certificate.pem());
    app.write(
        "other.pem",
        parameters.self_signed(&KeyPair::generate().unwrap()).unwrap().pem(),
    );
    #[expect(deprecated, reason = "`http` has installed the provider")]
    let builder = rustls::ServerConfig::builder().with_no_client_auth();
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(key.serialize_der());
    let mut config = builder
        .with_single_cert(vec![certificate.der().clone()], key.into())
        .unwrap();
    config.alpn_protocols.push(b"postgresql".into());
    let (acceptor, server) = (
        tokio_rustls::TlsAcceptor::from(Arc::new(config)),
        database.url.port().unwrap(),
    );

    for (is_direct, setting) in [(false, "sslmode=verify-ca"), (true, "sslnegotiation=direct")] {
        let (listener, acceptor, mut url) = (
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
            acceptor.clone(),
            database.url.clone(),
        );
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        tokio::spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let acceptor = acceptor.clone();
                tokio::spawn(async move {
                    if !is_direct {
                        near.read_u64().await?;
                        near.write_u8(b'S').await?;
                    }
                    let mut near = acceptor.accept(near).await?;
                    assert!(!is_direct || near.get_ref().1.alpn_protocol().is_some());
                    copy_bidirectional(&mut near, &mut TcpStream::connect(("127.0.0.1", server)).await?).await
                });
            }
        });
        let [pinned, other] = ["pinned", "other"].map(|file| format!("{url}?{setting}&sslrootcert={file}.pem"));
        assert_ends(outcome(adding(&app, &other)).await, "certificate", &other);
        assert_ends(outcome(opening(&app, &other)).await, "certificate", &other);
        // Only one case opens the database as a store, because it cannot be added as a source after that.
        assert_ends(
            outcome(if is_direct {
                opening(&app, &pinned)
            } else {
                adding(&app, &pinned)
            })
            .await,
            "",
            &pinned,
        );
    }
}

/// Each command runs in an isolated network, where the only host has a public address and relays to the test's server.
async fn a_public_address_is_checked_by_default(app: App, database: Database) {
    const HOST: &str = "11.0.0.1";
    let (listener, server) = (
        UnixListener::bind(app.path("relay")).unwrap(),
        database.url.port().unwrap(),
    );
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            tokio::spawn(async move {
                copy_bidirectional(&mut near, &mut TcpStream::connect(("127.0.0.1", server)).await?).await
            });
        }
    });
    let script = format!(
        r#"ip link set lo up && ip address add {HOST}/32 dev lo || exit 9
        socat TCP-LISTEN:{server},fork UNIX-CONNECT:relay >/dev/null 2>&1 & trap "kill $!" EXIT
        until ss -Hltn | grep -q .; do sleep 0.05; done
        "$@""#
    );
    let isolated = |arguments: &[&str]| {
        let mut command = app.program("unshare");
        command
            .args([
                "--map-root-user",
                "--net",
                "sh",
                "-c",
                &script,
                "sh",
                env!("CARGO_BIN_EXE_lectern"),
            ])
            .args(arguments);
        outcome(command)
    };
    let url = database.url.as_str().replace("127.0.0.1", HOST);
    for arguments in [
        &["source", "add", "db", &url, "--workspace", "demo"][..],
        &["workspace", "list", "--database-url", &url],
    ] {
        let refusal = isolated(arguments).await.unwrap_err();
        assert!(
            refusal.contains("sslrootcert=PATH") && refusal.contains("sslmode=require"),
            "{refusal}"
        );
    }
    let printed = isolated(&[
        "source",
        "add",
        "db",
        &format!("{url}?sslmode=require"),
        "--workspace",
        "demo",
    ])
    .await
    .unwrap();
    assert!(printed.contains("certificate is not checked"), "{printed}");
}

/// The test servers are 5:45 ahead of UTC.
async fn queries_run_in_the_databases_own_zone(app: App, database: Database) {
    let sql = database.pick(
        "SET TIME ZONE 'Asia/Kathmandu';
         CREATE TABLE t (at timestamptz, written timestamp DEFAULT now()); INSERT INTO t VALUES ('2026-03-01 20:00Z')",
        "CREATE TABLE t (at timestamp, written datetime DEFAULT now()); INSERT INTO t (at) VALUES ('2026-03-02 01:45')",
    );
    let items = "tools:
      - {name: day, source: db, returns: row, parameters: [{name: at, format: date-time}],
         sql: 'SELECT at, CAST(at AS date) AS day FROM t WHERE at = :at'}
      - {name: since, source: db, returns: value, parameters: [{name: at, format: date-time}], sql: 'SELECT count(*) FROM t WHERE written > :at'}
      - {name: add, source: db, writes: true, sql: INSERT INTO t (at) VALUES (now())}";
    let (_node, client) = database.start(&app, sql, items).await;
    let day = async || client.call("day", json!({"at": "2026-03-01T21:00:00+01:00"})).await;
    assert_holds!(day().await, {"structuredContent": {"at": "2026-03-01T20:00:00Z", "day": "2026-03-02"}});
    client.call("add", json!({})).await;
    assert_eq!(
        database
            .count("t a, t b WHERE a.written < b.written + INTERVAL '1' HOUR")
            .await,
        4
    );
    let soon = (time::OffsetDateTime::now_utc() + time::Duration::HOUR)
        .replace_nanosecond(0)
        .unwrap();
    let soon = soon.format(&time::format_description::well_known::Rfc3339).unwrap();
    assert_holds!(client.call("since", json!({"at": soon})).await, {"structuredContent": 0});

    let zone = database.pick("options=-c%20TimeZone%3DAmerica/Lima", "timezone=-05:00");
    app.run(&[
        "source",
        "set",
        "db",
        &format!("{}?{zone}", database.url),
        "--workspace",
        "demo",
    ])
    .await;
    assert_holds!(day().await, {"structuredContent": {"at": "2026-03-01T20:00:00Z", "day": "2026-03-01"}});
}

/// `.ci/databases` gives these servers' machines Sydney's zone, whose clocks went back at 03:00 on 5 April 2026.
async fn a_zone_with_summer_time_is_converted(app: App, database: Database) {
    database.run("SET time_zone = '+00:00'; CREATE TABLE t (at timestamp(2) PRIMARY KEY); INSERT INTO t VALUES ('2026-01-01 20:00:00.25'), ('2026-04-04 16:30'), ('2026-07-01 20:00')").await;
    app.connect(&format!("{}?timezone=SYSTEM", database.url)).await;
    let items = "tools: [{name: t, source: db, parameters: [{name: at, format: date-time}], sql: 'SELECT at, hour(at) AS h FROM t WHERE at >= :at ORDER BY at'}]";
    let (_node, client) = app.start(items).await;
    let rows = json!([{"at": "2026-01-01T20:00:00.25Z", "h": 7}, {"at": "2026-04-05T02:30:00", "h": 2}, {"at": "2026-07-01T20:00:00Z", "h": 6}]);
    assert_eq!(
        client.call("t", json!({"at": "2026-01-01T20:00:00.25Z"})).await["structuredContent"]["rows"],
        rows
    );
    assert_holds!(client.call("t", json!({"at": "2026-01-01T20:00:01Z"})).await, {"structuredContent": {"count": 2}});
}

async fn a_write_that_cannot_be_undone_is_not_tried(app: App, database: Database) {
    let sql = "CREATE TABLE old (n int PRIMARY KEY) ENGINE = MyISAM; CREATE VIEW over_old AS SELECT * FROM old; CREATE TABLE new (n int)";
    let tools = ["old", "over_old", "new"].map(|table| {
        format!("{{name: {table}, source: db, writes: true, sql: 'INSERT INTO {table} VALUES (1), (1)'}}")
    });
    let (node, client) = database
        .start(&app, sql, &format!("tools: [{}]", tools.join(", ")))
        .await;
    let developer = app.member(&node, "developer", &[]).await;
    for (table, is_refused) in [("old", true), ("over_old", true), ("new", false)] {
        let tried = developer
            .press(&developer.open_item("tools", table).await, "Try it", &[])
            .await;
        assert_eq!(
            tried.text("#outcome").contains("cannot be tried"),
            is_refused,
            "{}",
            tried.text("#outcome")
        );
        assert_eq!(database.count(table).await, 0);
    }
    assert_holds!(client.call("old", json!({})).await, {"isError": true, "content": [{"text": "~part of the change was kept"}]});
}

async fn assert_cuts(app: &App, long: &str) {
    let sql = format!("SELECT 7 AS id, {long} AS body, ''end'' AS last UNION ALL SELECT 8, ''b'', ''c''");
    let tools = ["rows", "row"]
        .map(|returns| format!("{{name: {returns}, source: db, returns: {returns}, maxBytes: 500, sql: '{sql}'}}"));
    let (_node, client) = app.start(&format!("tools: [{}]", tools.join(", "))).await;
    let rows = client.call("rows", json!({})).await;
    assert_holds!(rows, {"structuredContent": {"rows": [{"id": 7, "body": "~…[cut]", "last": "end"}], "truncated": true}});
    assert!(
        (300..=500).contains(&rows["structuredContent"]["rows"][0].to_string().len()),
        "{rows}"
    );
    assert_holds!(client.call("row", json!({})).await, {"structuredContent": {"id": 7, "body": "~…[cut]"}, "content": [{}, {"text": "~larger than the limit"}]});
}

async fn a_first_row_that_is_too_large_is_cut(app: App, database: Database) {
    app.connect(database.url.as_str()).await;
    assert_cuts(&app, r#"repeat(''é"'', 1000000)"#).await;
}

#[tokio::test]
async fn a_first_row_from_sqlite_is_cut_too() {
    let app = App::new(Engine::Sqlite).await;
    app.add_source("CREATE TABLE t (n)", &[]).await;
    assert_cuts(&app, r#"replace(hex(zeroblob(500000)), ''0'', ''é"'')"#).await;
}

#[tokio::test]
async fn a_file_that_changed_under_a_node_is_read_anew() {
    for mode in ["DELETE", "WAL"] {
        let app = App::new(Engine::Sqlite).await;
        let sql =
            |value| format!("PRAGMA journal_mode = {mode}; CREATE TABLE db (v); INSERT INTO db VALUES ('{value}')");
        app.add_source(&sql("old"), &[]).await;
        let (_node, client) = app
            .start("tools: [{name: t, source: db, returns: value, sql: SELECT v FROM db}]")
            .await;
        assert_holds!(client.call("t", json!({})).await, {"structuredContent": "old"});
        rusqlite::Connection::open(app.path("new.db"))
            .unwrap()
            .execute_batch(&sql("new"))
            .unwrap();
        std::fs::copy(app.path("new.db"), app.path("source.db")).unwrap();
        assert_holds!(client.call("t", json!({})).await, {"structuredContent": "new"});
    }
    let app = App::new(Engine::Sqlite).await;
    app.upload("v\nwhole", &[]).await.unwrap();
    let (_node, client) = app
        .start("tools: [{name: t, source: db, returns: value, sql: SELECT v FROM db}]")
        .await;
    for copy in std::fs::read_dir(app.path("data/uploads")).unwrap() {
        std::fs::File::options()
            .write(true)
            .open(copy.unwrap().path())
            .unwrap()
            .set_len(5000)
            .unwrap();
    }
    assert_holds!(client.call("t", json!({})).await, {"structuredContent": "whole"});
}
