//! Tests notifications about changed rows. To show that one was not sent, a test changes something else and checks that
//! this notification arrives first.

use serde_json::json;

use crate::support::{App, Client, Node};

on_both_stores!(
    only_a_difference_is_told,
    a_write_or_an_upload_is_told_at_once,
    the_read_after_a_notice_is_fresh,
    a_session_hears_of_rows
);

const TABLE: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, region TEXT, unshown TEXT);
                     INSERT INTO t VALUES (1, 'a', 'eu', ''), (2, 'b', 'us', ''), (9, 'marker', 'eu', '')";
const ITEMS: &str = r#"
templates:
  - name: t
    uriTemplate: t://{id}
    source: db
    text: "{{name}}"
    sql: SELECT * FROM t WHERE id = :id AND region = :caller_region
    list: SELECT id FROM t WHERE region = :caller_region
    ttlMs: 600000
"#;

async fn start(app: &App, watch_ms: &str) -> (Node, Client) {
    app.import(ITEMS).await;
    let node = app.serve(&["--watch-ms", watch_ms, "--watch-reads", "5000"]).await;
    let client = app.client(&node, &["--attr", "region=eu"]).await;
    (node, client)
}

async fn only_a_difference_is_told(app: App) {
    app.add_source(TABLE, &[]).await;
    let (_node, client) = start(&app, "30").await;
    let mut events = client
        .listen(json!({"resourceSubscriptions": ["t://1", "t://2", "t://3", "t://9"]}))
        .await;
    let mut lists = client.listen(json!({"resourcesListChanged": true})).await;
    let steps = [
        ("UPDATE t SET name = 'new' WHERE id = 1", Some("t://1")),
        (
            "UPDATE t SET unshown = 'x'; UPDATE t SET name = 'not theirs' WHERE id = 2",
            None,
        ),
        ("INSERT INTO t VALUES (3, 'c', 'eu', '')", Some("t://3")),
        ("DELETE FROM t WHERE id = 1", Some("t://1")),
        ("ALTER TABLE t RENAME TO away", None),
    ];
    for (sql, notice) in steps {
        app.on_source(sql);
        if let Some(uri) = notice {
            assert_eq!(events.notice().await, uri);
        }
        if sql.starts_with("INSERT") || sql.starts_with("DELETE") {
            assert_eq!(lists.notice().await, "resources");
        }
        if sql.starts_with("ALTER") {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            app.on_source("ALTER TABLE away RENAME TO t");
        }
        for _ in 0..2 {
            app.on_source("UPDATE t SET name = name || '!' WHERE id = 9");
            assert_eq!(events.notice().await, "t://9", "after {sql}");
        }
    }
}

async fn a_write_or_an_upload_is_told_at_once(app: App) {
    app.upload("id,name,region\n1,a,eu\n2,b,eu", &[]).await.unwrap();
    app.on_source(TABLE);
    app.run(&[
        "source",
        "add",
        "live",
        "sqlite:source.db",
        "--workspace",
        "demo",
        "--writable",
    ])
    .await;
    app.import(
        r#"
        resources: [{name: count, uri: "live://count", source: live, sql: SELECT count(*) AS n FROM t}]
        templates: [{name: row, uriTemplate: "up://{id}", source: db, sql: "SELECT name FROM db WHERE id = :id"}]
        tools: [{name: clear, source: live, writes: true, sql: DELETE FROM t}]"#,
    )
    .await;
    let (node, other) = (app.serve(&["--watch-ms", "3600000"]).await, app.serve(&[]).await);
    let client = app.client(&node, &[]).await;
    let mut events = client
        .listen(json!({"resourceSubscriptions": ["live://count", "up://1", "up://2"]}))
        .await;
    app.upload("id,name,region\n1,a,us\n2,changed,eu", &[]).await.unwrap();
    assert_eq!(events.notice().await, "up://2");
    client.at(&other).call("clear", json!({})).await;
    assert_eq!(events.notice().await, "live://count");
}

async fn the_read_after_a_notice_is_fresh(app: App) {
    app.add_source(TABLE, &[]).await;
    let ((_node, client), other) = (start(&app, "30").await, app.serve(&[]).await);
    client.at(&other).read("t://1").await;
    app.on_source("UPDATE t SET name = 'before the listen'");
    let mut events = client.listen(json!({"resourceSubscriptions": ["t://1"]})).await;
    assert_eq!(client.at(&other).text_at("t://1").await.unwrap(), "before the listen");
    for round in 0..10 {
        client.at(&other).read("t://1").await;
        app.on_source(&format!("UPDATE t SET name = '{round}'"));
        events.notice().await;
        assert_eq!(client.at(&other).text_at("t://1").await, Some(round.to_string()));
    }
}

async fn a_session_hears_of_rows(app: App) {
    app.add_source(TABLE, &[]).await;
    let (_node, client) = start(&app, "30").await;
    let session = client.in_session("2025-11-25").await;
    let mut events = session.open_stream().await;
    session.ask("resources/subscribe", json!({"uri": "t://1"})).await;
    app.on_source("UPDATE t SET name = 'new'");
    assert_eq!(events.notice().await, "t://1");

    // Republishing notifies before the watched row is read again. A change right after that must not be missed.
    app.import(&ITEMS.replace("{{name}}", "Name: {{name}}")).await;
    assert_eq!([events.notice().await, events.notice().await], ["resources", "t://1"]);
    app.on_source("UPDATE t SET name = 'newer'");
    assert_eq!(events.notice().await, "t://1");
}

#[tokio::test]
async fn a_stuck_query_holds_up_no_other() {
    let app = App::new(crate::support::Engine::Sqlite).await;
    app.add_source(TABLE, &[]).await;
    let stuck = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE (SELECT max(unshown) FROM t) > '') SELECT count(*) AS n FROM c";
    app.on_source("PRAGMA journal_mode = WAL");
    app.import(&format!(
        r#"resources: [{{name: stuck, uri: "t://stuck", source: db, timeoutMs: 300000, sql: "{stuck}"}}]"#
    ))
    .await;
    let (_node, client) = start(&app, "30").await;
    let mut events = client
        .listen(json!({"resourceSubscriptions": ["t://stuck", "t://1"]}))
        .await;
    for round in 0..3 {
        app.on_source(&format!("UPDATE t SET unshown = 'x', name = '{round}'"));
        assert_eq!(events.notice().await, "t://1");
    }
}
