//! Tests connections to database servers: TLS, allowed hosts, passwords and pools.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::{App, Database, Engine, Proxy, eventually};

on_servers!(postgres, mariadb, mysql: [
    tls_is_checked_as_asked,
    a_tenant_reaches_only_allowed_hosts,
    a_password_is_never_shown_and_can_be_changed,
    a_superuser_is_warned_of,
    a_pool_is_small_and_closes,
]);
on_servers!(pgbouncer: [required_tls_is_not_given_up]);

async fn add(app: &App, url: &str) -> Result<(), String> {
    let output = app
        .attempt(
            &[
                "source",
                "add",
                &format!("s{}", rand::random::<u32>()),
                "-",
                "--workspace",
                "demo",
            ],
            url,
        )
        .await;
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8(output.stderr).unwrap())
    }
}

async fn tls_is_checked_as_asked(app: App, database: Database) {
    let (by_address, authority) = (database.url.as_str(), Database::authority());
    let by_name = by_address.replace("127.0.0.1", "localhost");
    let cases = [
        (format!("{by_address}?sslmode=require"), true),
        (format!("{by_name}?sslmode=verify-full"), false),
        (format!("{by_name}?ssl-mode=VERIFY_CA"), false),
        (
            format!("{by_address}?sslmode=verify-ca&sslrootcert={authority}"),
            database.is_postgres,
        ),
        (
            format!("{by_address}?sslmode=verify-full&sslrootcert={authority}"),
            false,
        ),
        (format!("{by_name}?sslmode=verify-full&sslrootcert={authority}"), true),
    ];
    for (url, works) in cases {
        let added = add(&app, &url).await;
        assert!(
            added
                .as_ref()
                .map_or_else(|cause| !works && cause.contains("certificate"), |()| works),
            "{url}: {added:?}"
        );
    }
    let cipher = database.pick(
        "SELECT count(cipher) AS n FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
        "SELECT count(*) AS n FROM information_schema.session_status WHERE variable_name = 'SSL_CIPHER' AND variable_value > ''",
);
    let cipher = if database.is_mysql {
        &cipher.replace("information_schema", "performance_schema")
    } else {
        cipher
    };
    let (_node, client) = database
        .start(
            &app,
            "SELECT 1",
            &format!(r#"tools: [{{name: t, source: db, returns: value, sql: "{cipher}"}}]"#),
        )
        .await;
    assert_holds!(client.call("t", json!({})).await, {"structuredContent": 1});
    app.run(&[
        "source",
        "set",
        "db",
        &format!("{by_address}?sslmode=disable"),
        "--workspace",
        "demo",
    ])
    .await;
    assert_holds!(client.call("t", json!({})).await, {"structuredContent": 0});
}

async fn required_tls_is_not_given_up(app: App, database: Database) {
    assert!(
        add(&app, &format!("{}?sslmode=require", database.url))
            .await
            .unwrap_err()
            .contains("does not offer TLS")
    );
}

async fn a_tenant_reaches_only_allowed_hosts(app: App, database: Database) {
    let proxy = Proxy::to(database.url.as_str()).await;
    let (closed, narrow, open) = (
        app.serve(&[]).await,
        app.serve(&["--source-host", "127.0.0.2/32"]).await,
        app.serve(&["--source-host", "127.0.0.2,localhost"]).await,
    );
    let developer = app.member(&open, "developer", &[]).await;
    let url = proxy.url.replace("127.0.0.1", "localhost");
    let fields = [("name", "db"), ("url", url.as_str())];
    for node in [&closed, &narrow] {
        let page = developer
            .at(node)
            .fill("/w/demo/data/database", "Add source", &fields)
            .await;
        assert!(page.text("#field-url-error").contains("that the operator allows"));
    }
    assert_eq!(proxy.round_trips(), 0);
    assert!(
        developer
            .fill("/w/demo/data/database", "Add source", &fields)
            .await
            .text("#source-db")
            .contains("Working")
    );
    assert!(
        developer
            .at(&narrow)
            .open("/w/demo/data")
            .await
            .text("#source-db")
            .contains("that the operator allows")
    );
}

async fn a_password_is_never_shown_and_can_be_changed(app: App, database: Database) {
    let node = app.serve(&["--source-host", "127.0.0.1"]).await;
    let developer = app.member(&node, "developer", &[]).await;
    let wrong = database.url.as_str().replace(Database::PASSWORD, "wr@ng/secret");
    let refused = developer
        .fill("/w/demo/data/database", "Test connection", &[("url", &wrong)])
        .await;
    assert_eq!(
        refused.text("#field-url-error"),
        "The database cannot be used: it refused the user or the password."
    );
    let tested = developer
        .press(&refused, "Test connection", &[("url", database.url.as_str())])
        .await;
    assert!(tested.text("[role=status]").contains("It works"));
    let added = developer.press(&tested, "Add source", &[("name", "db")]).await;
    assert!(added.text("#source-db").contains("Working"));

    let changing = developer.open(&added.link("Change address")).await;
    database
        .run(&format!(
            "ALTER USER {} {} 'n@w secret'",
            database.name,
            database.pick("PASSWORD", "IDENTIFIED BY")
        ))
        .await;
    let url = database.url.as_str().replace(Database::PASSWORD, "n@w secret");
    let changed = developer.press(&changing, "Save address", &[("url", &url)]).await;
    assert!(changed.text("#source-db").contains("Working"));
    for page in [refused, tested, added, changing, changed] {
        assert!(!page.source.contains("secret"), "{}", page.path);
    }
}

async fn a_superuser_is_warned_of(app: App, database: Database) {
    assert!(!app.connect(database.url.as_str()).await.contains("warning"));
    assert!(
        app.run(&[
            "source",
            "set",
            "db",
            database.admin_url.as_str(),
            "--workspace",
            "demo"
        ])
        .await
        .contains("superuser")
    );
    let node = app.serve(&[]).await;
    assert!(
        app.member(&node, "developer", &[])
            .await
            .open("/w/demo/data")
            .await
            .text("#source-db .notice")
            .contains("superuser")
    );
}

async fn a_pool_is_small_and_closes(app: App, database: Database) {
    let which = database.pick(
        "pg_backend_pid() AS id, pg_sleep(0.1)",
        "connection_id() AS id, sleep(0.1)",
    );
    let (_idle, client) = database
        .start(
            &app,
            "SELECT 1",
            &format!("tools: [{{name: t, source: db, returns: value, sql: 'SELECT {which} AS s'}}]"),
        )
        .await;
    let node = app
        .serve(&["--source-connections", "2", "--source-idle-seconds", "2"])
        .await;
    let client = client.at(&node);
    client.list("tools").await;
    eventually("no connection is open before a call", async || {
        database.sessions(false).await == 0
    })
    .await;
    let results = join_all((0..6).map(|_| client.call("t", json!({})))).await;
    let used = std::collections::HashSet::<_>::from_iter(
        results
            .iter()
            .map(|result| result["structuredContent"].as_i64().unwrap()),
    );
    assert!(used.len() <= 2);
    eventually("the connections close", async || database.sessions(false).await == 0).await;
}

#[tokio::test]
#[ignore = "needs the database servers that .ci/databases starts"]
async fn no_source_reaches_the_store() {
    // This is created first so that it is dropped last, since its role is granted rights in the store's database.
    let database = Database::postgres().await;
    let app = App::new(Engine::Postgres).await;
    let store = url::Url::parse(app.database_url.as_ref().unwrap()).unwrap();
    assert!(add(&app, store.as_str()).await.unwrap_err().contains("own tables"));

    let mut neighbour = database.url.clone();
    neighbour.set_path(store.path());
    app.on_store(&format!(
        "CREATE TABLE orders (id int); GRANT SELECT ON orders TO {}",
        database.name
    ))
    .await;
    add(&app, neighbour.as_str()).await.unwrap();
    let migration = include_str!("../../../migrations/postgres/0001_initial.sql");
    for table in migration
        .split("CREATE TABLE ")
        .skip(1)
        .filter_map(|rest| rest.split(' ').next())
        // A later migration drops this one.
        .filter(|table| *table != "search_index")
    {
        app.on_store(&format!("GRANT SELECT ON {table} TO {}", database.name))
            .await;
        assert!(
            add(&app, neighbour.as_str())
                .await
                .is_err_and(|cause| cause.contains("own tables")),
            "{table}"
        );
        app.on_store(&format!("REVOKE SELECT ON {table} FROM {}", database.name))
            .await;
    }

    let node = app.serve(&["--source-host", "127.0.0.1"]).await;
    let fields = [("name", "db"), ("url", database.admin_url.as_str())];
    let page = app
        .member(&node, "owner", &[])
        .await
        .fill("/w/demo/data/database", "Add source", &fields)
        .await;
    assert!(page.text("#field-url-error").contains("read their files"));
    assert!(
        app.connect(database.admin_url.as_str())
            .await
            .contains("every workspace")
    );
}
