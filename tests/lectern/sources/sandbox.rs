//! Tests the sandbox that restricts SQL on a SQLite source.

use serde_json::json;

use crate::support::{App, Engine, Events, FOREVER};

on_both_stores!(
    only_reads_are_saved,
    runaway_queries,
    a_busy_workspace_is_alone,
    a_dead_source_is_alone,
    a_lock_is_waited_for_as_long_as_the_call_lasts
);

async fn only_reads_are_saved(app: App) {
    app.add_source(
        "CREATE TABLE t (a); CREATE VIRTUAL TABLE docs USING fts5 (body); INSERT INTO docs VALUES ('green tea');",
        &["--writable"],
    )
    .await;
    let statements = [
        "WITH x AS (SELECT 1) DELETE FROM t",
        "INSERT INTO t VALUES (1) RETURNING a",
        "SELECT 1; DELETE FROM t",
        "ATTACH 'other.db' AS o",
        "VACUUM INTO 'copy.db'",
        "PRAGMA writable_schema = 1",
        "PRAGMA table_info(t)",
        "CREATE TEMP TABLE x (a)",
        "BEGIN",
        "SELECT load_extension('x')",
        "SELECT @other",
        "SELECT \"misspelt\" FROM t",
    ];
    for sql in statements {
        let cause = app
            .import_refused(&format!(
                "tools: [{}]",
                json!({"name": "t", "source": "db", "sql": sql})
            ))
            .await;
        assert!(cause.contains("tool \"t\": sql: "), "{sql}: {cause}");
    }
    assert!(!app.path("other.db").exists() && !app.path("copy.db").exists());
    assert!(
        app.import_refused("tools: [{name: t, writes: true, sql: SELECT 1}]")
            .await
            .contains("writable")
    );

    let (_node, client) = app
        .start(
            r#"
        tools:
          - {name: words, source: db, returns: value, sql: "SELECT body FROM docs WHERE docs MATCH 'tea'"}
          - {name: columns, source: db, returns: value, sql: "SELECT name FROM pragma_table_info('t')"}
          - {name: path, source: db, sql: "SELECT file FROM pragma_database_list"}
    "#,
        )
        .await;
    assert_holds!(client.call("words", json!({})).await, {"structuredContent": "green tea"});
    assert_holds!(client.call("columns", json!({})).await, {"structuredContent": "a"});
    assert_holds!(client.call("path", json!({})).await, {"isError": true});
}

async fn runaway_queries(app: App) {
    let hoard = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT n, randomblob(20000) AS b FROM c ORDER BY b";
    app.import(&format!(
        r#"
        tools:
          - {{name: endless, sql: '{FOREVER}', timeoutMs: 100}}
          - {{name: huge, sql: 'SELECT length(randomblob(100000000))'}}
          - {{name: pattern, sql: "SELECT 'a' LIKE :p", parameters: [{{name: p}}]}}
          - {{name: hoard, sql: 'SELECT group_concat(n) FROM ({hoard} LIMIT 1000000)', timeoutMs: 20000}}
    "#
    ))
    .await;
    let node = app.serve(&["--sqlite-temp-bytes", "1000000"]).await;
    let client = app.client(&node, &[]).await;
    assert_holds!(client.call("endless", json!({})).await, {"isError": true, "content": [{"text": "~100 ms"}]});
    assert_holds!(client.call("huge", json!({})).await, {"isError": true, "content": [{"text": "~32 MiB"}]});
    assert_holds!(client.call("pattern", json!({"p": "%a".repeat(1000)})).await, {"isError": true, "content": [{"text": "~pattern"}]});
    #[cfg(target_os = "linux")]
    assert_holds!(client.call("hoard", json!({})).await, {"isError": true, "content": [{"text": "~temporary space"}]});
}

async fn a_busy_workspace_is_alone(app: App) {
    let tools = format!(
        "tools: [{{name: slow, sql: '{FOREVER}', timeoutMs: 300000}}, {{name: quick, sql: SELECT 1, timeoutMs: 2000}}]"
    );
    app.import(&tools).await;
    app.run(&["workspace", "create", "quiet", "--anonymous"]).await;
    app.run(&["import", "--workspace", "quiet", &app.bundle(&tools)]).await;
    let node = app.serve(&["--workspace-queries", "1", "--node-queries", "2"]).await;
    let client = app.client(&node, &[]).await;
    let mut running = Vec::new();
    for _ in 0..3 {
        running.push(Events::new(
            client
                .begin("tools/call", json!({"name": "slow", "_meta": {"progressToken": 1}}))
                .await,
        ));
    }
    assert_holds!(node.client("quiet", "").call("quick", json!({})).await, {"isError": false});
    assert_holds!(client.list("tools").await, {"tools": [{}, {}]});
    assert_holds!(client.call("quick", json!({})).await, {"isError": true, "content": [{"text": "~2000 ms"}]});
}

async fn a_dead_source_is_alone(app: App) {
    app.add_source("CREATE TABLE t (a); INSERT INTO t VALUES ('old');", &[])
        .await;
    let (node, client) = app
        .start("tools: [{name: a, source: db, returns: value, sql: SELECT a FROM t}, {name: b, sql: SELECT 1}]")
        .await;
    assert_holds!(client.call("a", json!({})).await, {"structuredContent": "old"});
    std::fs::rename(app.path("source.db"), app.path("moved.db")).unwrap();

    let fresh = app.serve(&[]).await;
    for client in [client.at(&node), client.at(&fresh)] {
        assert_holds!(client.list("tools").await, {"tools": [{"outputSchema": {}}, {}]});
        let failed = client.call("a", json!({})).await;
        assert!(
            failed["isError"] == true && !failed.to_string().contains("source.db"),
            "{failed}"
        );
        assert_holds!(client.call("b", json!({})).await, {"isError": false});
    }
    app.on_source("CREATE TABLE t (a); INSERT INTO t VALUES ('new');");
    assert_holds!(client.call("a", json!({})).await, {"structuredContent": "new"});
}

#[tokio::test]
async fn neither_the_store_nor_a_stray_file_can_be_a_source() {
    let app = App::new(Engine::Sqlite).await;
    std::fs::write(app.path("notes.txt"), "not a database ".repeat(50)).unwrap();
    let cases = [
        ("sqlite:data/lectern.db", "Lectern store"),
        ("sqlite:notes.txt", "not a database"),
        ("sqlite:none.db", "no file"),
        ("none.db", "sqlite:"),
    ];
    for (url, cause) in cases {
        let said = app.refused(&["source", "add", "db", url, "--workspace", "demo"]).await;
        assert!(said.contains(cause), "{url}: {said}");
    }
    assert!(!app.path("none.db").exists());
}

async fn a_lock_is_waited_for_as_long_as_the_call_lasts(app: App) {
    app.add_source("CREATE TABLE t (a)", &[]).await;
    app.import("tools: [{name: read, source: db, sql: SELECT a FROM t, timeoutMs: 300000}, {name: other, sql: SELECT 1, timeoutMs: 3000}]").await;
    let node = app.serve(&["--workspace-queries", "1"]).await;
    let (client, lock) = (
        app.client(&node, &[]).await,
        rusqlite::Connection::open(app.path("source.db")).unwrap(),
    );
    lock.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let read = async || {
        Events::new(
            client
                .begin("tools/call", json!({"name": "read", "_meta": {"progressToken": 1}}))
                .await,
        )
    };
    drop(read().await);
    assert_holds!(client.call("other", json!({})).await, {"isError": false});

    let mut waiting = read().await;
    lock.execute_batch("COMMIT").unwrap();
    while let Some(message) = waiting.next().await {
        if message.get("id").is_some() {
            return assert_holds!(message, {"result": {"isError": false}});
        }
    }
    panic!("no result came");
}
