//! Tests serving the rows of a SQLite source as resources and as tool results.

use serde_json::json;

use crate::support::App;

on_both_stores!(parameters, caller_values, values_and_columns, truncation, writes);

const ORDERS: &str = "
    CREATE TABLE orders (id INTEGER PRIMARY KEY, region TEXT, code TEXT, scan BLOB);
    INSERT INTO orders VALUES (1, 'eu', '10', x'00ff'), (2, 'us', NULL, NULL), (3, 'eu', 'null', NULL);
";

async fn parameters(app: App) {
    app.add_source(ORDERS, &[]).await;
    let (_node, client) = app.start(r#"
        tools:
          - name: find
            source: db
            returns: value
            sql: >-
              SELECT group_concat(id, '') FROM orders
              WHERE (:code IS NULL OR code = :code) AND (:ids IS NULL OR id IN (:ids)) AND (:codes IS NULL OR code IN (:codes)); -- all
            parameters:
              - {name: code, required: false}
              - {name: ids, type: array, items: {type: integer}, required: false}
              - {name: codes, type: array, items: {type: integer}, required: false}
          - name: types
            returns: value
            sql: SELECT typeof(:i) || typeof(:n) || :b || :s
            parameters: [{name: i, type: integer}, {name: n, type: number, default: 1}, {name: b, type: boolean}, {name: s, choices: [12]}]
    "#).await;
    let cases = [
        (json!({}), json!("123")),
        (json!({"code": null}), json!("123")),
        (json!({"code": "null"}), json!("3")),
        (json!({"code": 10}), json!("1")),
        (json!({"code": "' OR '1'='1"}), json!(null)),
        (json!({"ids": [3, "1"]}), json!("13")),
        (json!({"ids": "[2]"}), json!("2")),
        (json!({"ids": []}), json!(null)),
        (json!({"ids": Vec::from_iter(2..50_000)}), json!("23")),
        (json!({"codes": [10]}), json!("1")),
    ];
    for (arguments, found) in cases {
        assert_holds!(client.call("find", arguments).await, {"isError": false, "structuredContent": found});
    }
    assert_holds!(client.call("types", json!({"i": 2.0, "b": "true", "s": 12})).await, {"structuredContent": "integerreal112"});
    for (arguments, named) in [
        (json!({"colour": 1}), "~colour"),
        (json!({"ids": [2.5]}), "~ids"),
        (json!({"caller_id": "x"}), "~caller_id"),
    ] {
        assert_holds!(client.call("find", arguments).await, {"isError": true, "content": [{"text": named}]});
    }
    assert_holds!(client.call("types", json!({"i": 1e30, "b": true, "s": "12"})).await, {"isError": true});
}

async fn caller_values(app: App) {
    app.add_source(ORDERS, &[]).await;
    let (node, bare) = app
        .start(
            r#"
        workspace: {attributes: {orders: {type: array, items: {type: integer}}}}
        templates:
          - name: order
            uriTemplate: orders://{id}
            source: db
            parameters: [{name: id, type: integer}]
            sql: SELECT id, code FROM orders WHERE id = :id AND (:caller_region IS NULL OR region = :caller_region)
            list: SELECT id FROM orders WHERE :caller_region IS NULL OR region = :caller_region
        tools:
          - {name: mine, source: db, sql: "SELECT sum(id) FROM orders WHERE id + 0 IN (:caller_orders)", returns: value}
          - {name: who, sql: "SELECT :caller_workspace || ' ' || :caller_id", returns: value}
          - {name: email, sql: "SELECT :caller_email", returns: value}
    "#,
        )
        .await;
    let european = app
        .client(&node, &["--attr", "region=eu", "--attr", "orders=1, 3"])
        .await;
    assert_eq!(european.text_at("orders://1").await.unwrap(), r#"{"id":1,"code":"10"}"#);
    assert_eq!(european.all("resources", "uri").await, ["orders://1", "orders://3"]);
    assert_holds!(european.call("mine", json!({})).await, {"structuredContent": 4});
    for (client, uri) in [
        (&european, "orders://2"),
        (&european, "orders://1%20OR%201"),
        (&bare, "orders://1"),
    ] {
        assert_eq!(client.text_at(uri).await, None);
    }
    assert!(bare.all("resources", "uri").await.is_empty());
    assert_holds!(bare.call("mine", json!({})).await, {"isError": true, "content": [{"text": "~caller_orders"}]});
    assert_holds!(bare.call("email", json!({})).await, {"isError": true});
    let (one, other) = (bare.call("who", json!({})).await, european.call("who", json!({})).await);
    assert_holds!(one, {"structuredContent": "~demo token-"});
    assert_ne!(one, other);
    for attribute in ["orders=one", "id=1"] {
        let cause = app
            .refused(&[
                "token",
                "create",
                "--workspace",
                "demo",
                "--name",
                "bad",
                "--attr",
                attribute,
            ])
            .await;
        assert!(cause.contains("attributes"), "{cause}");
    }
}

async fn values_and_columns(app: App) {
    app.add_source(ORDERS, &[]).await;
    let (_node, client) = app.start(r#"
        templates:
          - {name: scan, uriTemplate: "scans://{id}", source: db, sql: "SELECT * FROM orders WHERE id = :id", blobColumn: scan, mimeType: image/png}
          - {name: region, uriTemplate: "regions://{r}", source: db, sql: "SELECT id FROM orders WHERE region = :r", returns: rows}
          - {name: lines, uriTemplate: "lines://{r}", source: db, sql: "SELECT id FROM orders WHERE region = :r", returns: rows, text: "{{r}} {{id}}"}
        tools:
          - name: odd
            returns: row
            sql: >-
              SELECT -9007199254740992 AS big, -9e999 AS low, 2.0 AS two, CAST(x'61ff' AS TEXT) AS broken, '[1]' AS plain,
              '[1]' AS nested, 1 AS flag, 0.1 + 0.2 AS money
            columns: {nested: {type: json}, flag: {type: boolean}, money: {type: decimal, scale: 2}}
          - {name: misfit, sql: "SELECT 'many' AS n", columns: {n: {type: integer}}}
          - {name: everything, source: db, sql: SELECT * FROM orders}
    "#).await;
    let expected = r#"{"big":"-9007199254740992","low":"-Infinity","two":2,"broken":"a�","plain":"[1]","nested":[1],"flag":true,"money":"0.30"}"#;
    assert_holds!(client.call("odd", json!({})).await, {"content": [{"text": expected}]});
    assert_holds!(client.call("misfit", json!({})).await, {"isError": true, "content": [{"text": "~\"n\""}]});
    assert_holds!(client.read("scans://1").await, {"contents": [{"blob": "AP8=", "mimeType": "image/png"}]});
    assert_eq!(client.text_at("scans://2").await, None);
    assert_eq!(
        client.text_at("regions://none").await.unwrap(),
        r#"{"rows":[],"count":0,"truncated":false}"#
    );
    assert_eq!(client.text_at("lines://eu").await.unwrap(), "eu 1\neu 3");

    assert_holds!(client.call("everything", json!({})).await, {"isError": false});
    app.on_source("ALTER TABLE orders ADD COLUMN secret");
    assert_holds!(client.call("everything", json!({})).await, {"isError": true, "content": [{"text": "~columns have changed"}]});
    app.import("tools: [{name: everything, source: db, sql: SELECT * FROM orders}]")
        .await;
    assert_holds!(client.call("everything", json!({})).await, {"isError": false});
}

async fn truncation(app: App) {
    let count = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < :last) SELECT n FROM c";
    let last = "parameters: [{name: last, type: integer}]";
    let (_node, client) = app
        .start(&format!(
            "
        tools:
          - {{name: usual, sql: '{count}', {last}}}
          - {{name: small, sql: '{count}', {last}, maxBytes: 23}}
          - {{name: wide, sql: 'SELECT zeroblob(1000000) AS b'}}
          - {{name: wide_row, sql: 'SELECT zeroblob(1000000) AS b', returns: row}}
    "
        ))
        .await;
    assert_holds!(client.call("usual", json!({"last": 200})).await, {"structuredContent": {"count": 200, "truncated": false}, "content": [{}]});
    assert_holds!(client.call("usual", json!({"last": i64::MAX})).await,
        {"structuredContent": {"count": 200, "truncated": true}, "content": [{}, {"text": "~200 rows"}]});
    assert_holds!(client.call("small", json!({"last": 9})).await, {"structuredContent": {"count": 3, "truncated": true}});
    let wide = client.call("wide", json!({})).await;
    assert_holds!(wide, {"structuredContent": {"rows": [{"b": "~AAAA…[cut]"}], "truncated": true}, "content": [{}, {"text": "~256 KiB"}]});
    assert!(wide["structuredContent"].to_string().len() < 257 << 10);
    assert_holds!(client.call("wide_row", json!({})).await, {"isError": false, "structuredContent": {"b": "~AAAA…[cut]"}});
}

async fn writes(app: App) {
    app.add_source(ORDERS, &["--writable"]).await;
    let (node, client) = app.start(r#"
        tools:
          - {name: add, source: db, writes: true, returns: row, sql: "INSERT INTO orders (region) VALUES ('asia') RETURNING id"}
          - {name: clash, source: db, writes: true, sql: "INSERT OR FAIL INTO orders (id) VALUES (50), (1)"}
          - {name: clear, source: db, writes: true, sql: "DELETE FROM orders WHERE region = :r", parameters: [{name: r}]}
          - {name: count, source: db, returns: value, sql: SELECT count(*) FROM orders}
    "#).await;
    assert_holds!(client.list("tools").await["tools"][0], {"annotations": {"readOnlyHint": false}});
    assert_holds!(client.call("add", json!({})).await, {"structuredContent": {"id": 4}});
    assert_holds!(client.call("clash", json!({})).await, {"isError": true, "content": [{"text": "~UNIQUE"}]});
    assert_holds!(client.call("clear", json!({"r": "eu"})).await, {"structuredContent": {"affected": 2}});
    assert_holds!(client.call("clear", json!({"r": "eu"})).await, {"structuredContent": {"affected": 0}});
    assert_holds!(client.call("count", json!({})).await, {"structuredContent": 2});
    let activity = app
        .member(&node, "owner", &[])
        .await
        .open("/w/demo/activity")
        .await
        .text(".events");
    assert!(
        activity.contains("called tool clear") && !activity.contains("called tool count"),
        "{activity}"
    );
    for sql in [
        "DROP TABLE orders",
        "COMMIT",
        "VACUUM",
        "PRAGMA user_version = 1",
        "CREATE TABLE t (a)",
    ] {
        let cause = app
            .import_refused(&format!("tools: [{{name: t, source: db, writes: true, sql: '{sql}'}}]"))
            .await;
        assert!(cause.contains("only SELECT, INSERT"), "{sql}: {cause}");
    }
}
