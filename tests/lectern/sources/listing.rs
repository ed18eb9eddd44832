//! Tests templates that list their rows as resources.

use serde_json::json;

use crate::support::App;

on_both_stores!(
    every_row_once_in_order,
    rows_changing_between_pages,
    a_failed_listing_is_left_out
);

async fn every_row_once_in_order(app: App) {
    app.add_source("
        CREATE TABLE t (a TEXT, b INTEGER, rank, PRIMARY KEY (a, b));
        WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 23)
        INSERT INTO t SELECT 'é/' || (n % 3), n, CASE n % 5 WHEN 0 THEN NULL WHEN 1 THEN 9e999 WHEN 2 THEN 'x' ELSE n % 2 END FROM c;
        INSERT INTO t VALUES (NULL, 1, 1), ('', 1, 1);
    ", &[]).await;
    let template = |name: &str, order: &str| {
        format!(
            "{{name: {name}, uriTemplate: '{name}://{{a}}/{{b}}', source: db, listOrder: [{order}], \
          sql: 'SELECT b FROM t WHERE a = :a AND b = :b', list: 'SELECT * FROM t; -- all'}}"
        )
    };
    let resources = json!(Vec::from_iter(
        (0..4).map(|n| json!({"name": format!("r{n}"), "uri": format!("r://{n}"), "text": "x"}))
    ));
    app.import(&format!(
        "resources: {resources}\ntemplates: [{}, {}]",
        template("down", "-rank"),
        template("up", "rank, -b")
    ))
    .await;

    let source = rusqlite::Connection::open(app.path("source.db")).unwrap();
    let mut expected: Vec<String> = (0..4).map(|n| format!("r://{n}")).collect();
    for (name, order) in [("down", "rank DESC, a, b"), ("up", "rank, b DESC, a")] {
        let sql =
            format!("SELECT '{name}://%C3%A9%2F' || substr(a, 3) || '/' || b FROM t WHERE a <> '' ORDER BY {order}");
        expected.extend(
            source
                .prepare(&sql)
                .unwrap()
                .query_map([], |row| row.get::<_, String>(0))
                .unwrap()
                .map(Result::unwrap),
        );
    }
    for size in ["1", "4", "7", "500"] {
        let node = app.serve(&["--resource-page-size", size]).await;
        let client = app.client(&node, &[]).await;
        assert_eq!(client.all("resources", "uri").await, expected, "pages of {size}");
        assert!(client.text_at(expected.last().unwrap()).await.is_some());
    }
}

async fn rows_changing_between_pages(app: App) {
    app.add_source(
        "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (10), (20), (30), (40);",
        &[],
    )
    .await;
    app.import(r#"templates: [{name: t, uriTemplate: "t://{id}", source: db, text: x, list: "SELECT id, 'No. ' || id AS title FROM t"}]"#).await;
    let node = app.serve(&["--resource-page-size", "2"]).await;
    let client = app.client(&node, &[]).await;
    let first = client.list("resources").await;
    assert_holds!(first, {"ttlMs": 0, "resources": [{"uri": "t://10", "name": "t-10", "title": "No. 10"}, {"uri": "t://20"}]});
    app.on_source("DELETE FROM t WHERE id <= 20");
    assert_holds!(client.ask("resources/list", json!({"cursor": first["nextCursor"]})).await,
        {"resources": [{"uri": "t://30"}, {"uri": "t://40"}], "nextCursor": "$absent"});
}

async fn a_failed_listing_is_left_out(app: App) {
    app.add_source("CREATE TABLE t (id); INSERT INTO t VALUES (1);", &[])
        .await;
    let (node, client) = app
        .start(
            r#"
        templates:
          - {name: frail, uriTemplate: "frail://{id}", source: db, text: x, list: SELECT id FROM t, ttlMs: 5000}
          - {name: sound, uriTemplate: "sound://{id}", text: x, list: SELECT 1 AS id, ttlMs: 900000}
    "#,
        )
        .await;
    app.on_source("ALTER TABLE t RENAME TO gone");
    assert_holds!(client.list("resources").await, {"ttlMs": 0, "resources": [{"uri": "sound://1"}]});
    let developer = app.member(&node, "developer", &[]).await;
    let error = async || developer.open("/w/demo/templates").await.text(".error");
    crate::support::eventually("it is marked", async || {
        error().await.contains(r#"the table "t", which is gone"#)
    })
    .await;
    app.on_source("ALTER TABLE gone RENAME TO t");
    assert_holds!(client.list("resources").await, {"ttlMs": 5000, "resources": [{}, {}]});
    developer.open("/w/demo/data").await;
    assert_eq!(error().await, "");
}
