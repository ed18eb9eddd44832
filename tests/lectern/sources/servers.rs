//! Tests the behaviour that sources share on every kind of database server.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::{App, Database, Proxy, eventually};

on_servers!(postgres, pgbouncer, mariadb, mysql: [
    parameters_are_bound,
    listings_page_and_complete,
    only_the_engine_decides_what_writes,

    a_write_is_one_transaction,
    limits_apply_while_fetching,
    a_dropped_call_stops_its_query,
    nothing_outlives_a_call,
    an_outage_is_told_and_passes,
    changed_columns_are_told,
]);

const NOTES: &str = "CREATE TABLE notes (id int PRIMARY KEY, body varchar(40), day date);
    INSERT INTO notes VALUES (0, 'zero', NULL), (1, 'it''s', '2031-03-09'), (2, 'Éa \"b\", {c}', '2031-03-10')";

async fn parameters_are_bound(app: App, database: Database) {
    let items = r#"
        templates: [{name: note, uriTemplate: "notes://{id}", source: db, sql: "SELECT body FROM notes WHERE id = :id"}]
        tools:
          - name: find
            source: db
            text: "{{id}}"
            sql: >-
              SELECT id FROM notes WHERE (:day IS NULL OR day = :day) AND id NOT IN (:without)
              AND (:bodies IS NULL OR body IN (:bodies)) AND id < :below ORDER BY id DESC LIMIT :most; -- newest first
            parameters:
              - {name: day, required: false}
              - {name: without, type: array, items: {type: integer}, default: []}
              - {name: bodies, type: array, items: {type: string}, required: false}
              - {name: below, type: number, default: 9.5}
              - {name: most, type: integer, default: 9}
          - name: echo
            source: db
            returns: row
            sql: SELECT :text AS t, :big * :big AS square, substr(:text, :start) AS tail, :half + :half AS whole
            parameters: [{name: text}, {name: big, type: integer}, {name: start, type: integer}, {name: half, type: number}]"#;
    let (_node, client) = database.start(&app, NOTES, items).await;
    let cases = [
        (json!({}), "2\n1\n0"),
        (json!({"day": "2031-03-09"}), "1"),
        (json!({"without": [1, 99_999_999_999_i64]}), "2\n0"),
        (json!({"bodies": ["it's", "Éa \"b\", {c}", "\\", "NULL"]}), "2\n1"),
        (json!({"bodies": []}), "No rows."),
        (json!({"below": 1.5, "most": 1}), "1"),
    ];
    for (arguments, found) in cases {
        assert_holds!(client.call("find", arguments).await, {"content": [{"text": found}]});
    }
    // Send a fraction and then a whole number for the same parameter. The second must not be read with the wrong type.
    for (half, whole) in [(json!(0.25), json!(0.5)), (json!(2), json!(4))] {
        let result = client
            .call(
                "echo",
                json!({"text": "'; --😀", "big": 100_000, "start": 4, "half": half}),
            )
            .await;
        assert_holds!(result, {"structuredContent": {"t": "'; --😀", "square": 10_000_000_000_i64, "tail": "--😀", "whole": whole}});
    }
    assert_eq!(client.text_at("notes://1").await.unwrap(), r#"{"body":"it's"}"#);
    for key in ["abc", "1abc", "99999999999999999999"] {
        assert_eq!(client.text_at(&format!("notes://{key}")).await, None, "{key}");
    }
}

async fn listings_page_and_complete(app: App, database: Database) {
    let types = database.pick(
        ["size", "real", "timestamptz"],
        ["enum('small', 'large')", "float", "timestamp(3) NULL"],
    );
    let rows = (1..=12).map(|n| {
        let moment = if n % 4 == 0 {
            "NULL".to_owned()
        } else {
            format!("'2031-03-0{} 10:00:00.5'", n % 3 + 1)
        };
        format!(
            "('{}', {n}, '{}', 0.{}, {moment})",
            ["Éire", "Eu"][n % 2],
            ["small", "large"][n / 3 % 2],
            n % 3 + 1
        )
    });
    let sql = format!(
        "{} CREATE TABLE t (area varchar(9), n int, size {}, share {}, seen {}); INSERT INTO t VALUES {}",
        database.pick("CREATE TYPE size AS ENUM ('small', 'large');", ""),
        types[0],
        types[1],
        types[2],
        Vec::from_iter(rows).join(", ")
    );
    let template = |order: &str| {
        format!(
            r#"templates: [{{name: t, uriTemplate: "t://{{area}}/{{n}}", source: db, text: x, list: "SELECT area, n, size, seen, max(share) AS share, concat(repeat('x', 1100), n % 5) AS wordy FROM t GROUP BY 1, 2, 3, 4", listOrder: [{order}]}}]"#
        )
    };
    let (_node, client) = database.start(&app, &sql, &template("")).await;
    let small_pages = app.serve(&["--resource-page-size", "2"]).await;
    let paging = client.at(&small_pages);
    for order in ["", "seen", "-seen", "size, -share", "-size, share, seen", "wordy"] {
        app.import(&template(order)).await;
        let whole = client.all("resources", "uri").await;
        assert_eq!(
            (whole.len(), paging.all("resources", "uri").await),
            (12, whole),
            "{order}"
        );
    }
    let complete = async |name: &str, value: &str, others| {
        let asked = json!({"ref": {"type": "ref/resource", "uri": "t://{area}/{n}"}, "argument": {"name": name, "value": value}, "context": {"arguments": others}});
        client.ask("completion/complete", asked).await["completion"]["values"].clone()
    };
    assert_eq!(complete("area", "éI", json!({})).await, json!(["Éire"]));
    assert_eq!(complete("area", "%", json!({})).await, json!([]));
    assert_eq!(complete("n", "1", json!({"area": "Eu"})).await, json!(["1", "11"]));
}

async fn only_the_engine_decides_what_writes(app: App, database: Database) {
    let hidden = database.pick(
        "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM notes; SELECT 1'",
        "CREATE FUNCTION wipe() RETURNS int BEGIN DELETE FROM notes; RETURN 1; END",
    );
    let items = "tools: [{name: wipe, source: db, sql: SELECT wipe() AS n}]";
    let (_node, client) = database.start(&app, &format!("{NOTES}; {hidden}"), items).await;
    assert_holds!(client.call("wipe", json!({})).await, {"isError": true, "content": [{"text": "~writes: true"}]});
    let refusals = [
        (
            if database.is_mysql {
                "DELETE FROM notes"
            } else {
                "DELETE FROM notes RETURNING id"
            },
            false,
            "writes: true",
        ),
        ("DROP TABLE notes", true, "only SELECT, INSERT"),
        ("COMMIT", true, "only SELECT, INSERT"),
        ("SELECT 1; DELETE FROM notes", true, "more than one"),
        ("SELECT 1 AS a) q, (SELECT 2", false, "syntax"),
        ("SELECT nothing_like_it FROM notes", false, "nothing_like_it"),
        ("SELECT id, id FROM notes", false, "two columns"),
    ];
    for (sql, writes, cause) in refusals {
        let refusal = app
            .import_refused(&format!(
                "tools: [{{name: t, source: db, writes: {writes}, sql: '{sql}'}}]"
            ))
            .await;
        assert!(refusal.contains(cause), "{sql}: {refusal}");
    }
    assert_eq!(database.count("notes").await, 3);
}

async fn a_write_is_one_transaction(app: App, database: Database) {
    // MySQL, unlike MariaDB, has no RETURNING.
    let returning = if database.is_mysql {
        ""
    } else {
        "RETURNING id, id * 2 AS twice, 'it''s' AS said"
    };
    let items = format!(
        r#"
        tools:
          - {{name: touch, source: db, writes: true, sql: "UPDATE notes SET body = 'zero' WHERE id < 2"}}
          - name: add
            source: db
            writes: true
            maxRows: 1
            sql: INSERT INTO notes(id) VALUES (:a), (:b) {returning}
            parameters: [{{name: a, type: integer}}, {{name: b, type: integer}}]
          - {{name: clear, source: db, writes: true, sql: "DELETE FROM notes WHERE id = 8 {returning}"}}"#
    );
    let (node, client) = database.start(&app, NOTES, &items).await;
    assert_holds!(client.list("tools").await["tools"][0], {"annotations": {"readOnlyHint": false, "destructiveHint": true}});
    assert_holds!(client.call("touch", json!({})).await, {"structuredContent": {"affected": 2}});
    assert_holds!(client.call("add", json!({"a": 7, "b": 1})).await, {"isError": true, "content": [{"text": "~uplicate"}]});
    assert_eq!(database.count("notes").await, 3);
    let added = if database.is_mysql {
        json!({"affected": 2})
    } else {
        json!({"rows": [{"id": 7, "twice": 14, "said": "it's"}], "truncated": true})
    };
    assert_holds!(client.call("add", json!({"a": 7, "b": 8})).await, {"structuredContent": added});

    let owner = app.member(&node, "owner", &[]).await;
    let tried = owner
        .press(&owner.open_item("tools", "clear").await, "Try it", &[])
        .await;
    assert!(
        tried.text("#outcome").contains("rolled back"),
        "{}",
        tried.text("#outcome")
    );
    assert_eq!(database.count("notes").await, 5);
    assert!(client.call("clear", json!({})).await["structuredContent"].is_object());
    assert_eq!(database.count("notes").await, 4);
    let log = owner.open("/w/demo/activity").await.text(".events");
    assert_eq!(
        ["called tool", "failed in calling tool"].map(|action| log.matches(action).count()),
        [3, 1]
    );
}

async fn limits_apply_while_fetching(app: App, database: Database) {
    // The join has a hundred billion rows, so the test ends only if the limits apply while fetching.
    let digits = (0..11).map(|n| format!("ten t{n}")).collect::<Vec<_>>().join(", ");
    let items = format!(
        r#"
        tools:
          - {{name: many, source: db, maxRows: 3, sql: "SELECT t0.n FROM {digits}"}}
          - {{name: wide, source: db, maxRows: 9999, sql: "SELECT repeat('x', 100000) AS x FROM {digits} LIMIT 99999999"}}
          - {{name: huge, source: db, sql: "SELECT repeat('x', 40000000) AS x"}}"#
    );
    let sql = "CREATE TABLE ten (n int); INSERT INTO ten VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)";
    let (_node, client) = database
        .start(
            &app,
            &format!("{sql}; {}", database.pick("ANALYZE ten", "DO 0")),
            &items,
        )
        .await;
    for (tool, count) in [("many", 3), ("wide", 2), ("huge", database.pick(1, 0)), ("many", 3)] {
        let mut result = client.call(tool, json!({})).await;
        result["structuredContent"]["rows"].take();
        assert_holds!(result, {"structuredContent": {"count": count, "truncated": true}});
    }
    eventually("the server stops sending", async || database.sessions(true).await == 0).await;
}

async fn a_dropped_call_stops_its_query(app: App, database: Database) {
    let items = r#"
        tools:
          - {name: long, source: db, timeoutMs: 300000, sql: SELECT SLEEP(200) AS done}
          - {name: short, source: db, timeoutMs: 100, sql: SELECT SLEEP(200) AS done}
          - {name: write, source: db, writes: true, timeoutMs: 300000, sql: "UPDATE notes SET body = concat('x', SLEEP(200))"}"#;
    let (_node, client) = database.start(&app, NOTES, items).await;
    assert_holds!(client.call("short", json!({})).await, {"isError": true, "content": [{"text": "~100 ms"}]});
    for tool in ["long", "write"] {
        eventually("nothing runs", async || database.sessions(true).await == 0).await;
        tokio::select! {
            result = client.call(tool, json!({})) => panic!("{result}"),
            () = eventually("the query runs", async || database.sessions(true).await == 1) => {}
        }
    }
    eventually("nothing runs", async || database.sessions(true).await == 0).await;
    assert_eq!(database.count("notes WHERE body LIKE 'x%'").await, 0);
}

async fn nothing_outlives_a_call(app: App, database: Database) {
    let (leave, look) = database.pick(
        (
            "set_config('my.mark', 'left', false) AS a, pg_advisory_lock(7) AS b",
            "nullif(current_setting('my.mark', true), '')",
        ),
        ("@mark := 'left' AS a, get_lock(database(), 0) AS b", "@mark"),
    );
    let items = format!(
        r#"
        tools:
          - {{name: read, source: db, sql: "SELECT {leave}"}}
          - {{name: write, source: db, writes: true, sql: "SELECT {leave}"}}
          - {{name: fail, source: db, sql: "SELECT {leave}, (SELECT id FROM notes WHERE id >= n.id) AS c FROM notes n"}}
          - {{name: look, source: db, returns: value, sql: "SELECT {look} AS mark"}}"#
    );
    let (_node, client) = database.start(&app, NOTES, &items).await;
    let locks = database.pick(
        "pg_locks JOIN pg_database d ON d.oid = database WHERE locktype = 'advisory' AND datname = current_database()",
        "DUAL WHERE is_used_lock(database())",
    );
    for tool in ["read", "write", "fail"] {
        let result = client.call(tool, json!({})).await;
        assert_eq!(result["isError"] == true, tool == "fail", "{result}");
        assert_eq!(database.count(locks).await, 0, "{tool}");
        for result in join_all((0..4).map(|_| client.call("look", json!({})))).await {
            assert_holds!(result, {"structuredContent": null});
        }
    }
}

async fn an_outage_is_told_and_passes(app: App, database: Database) {
    database.run(NOTES).await;
    let proxy = Proxy::to(database.url.as_str()).await;
    app.connect(&proxy.url).await;
    app.import(
        r#"
        resources: [{name: doc, uri: "docs://a", text: a}]
        templates: [{name: note, uriTemplate: "notes://{id}", source: db, sql: "SELECT 1 AS a FROM notes WHERE id = :id", list: SELECT id FROM notes}]
        tools: [{name: add, source: db, writes: true, sql: "INSERT INTO notes (id) VALUES (9)"}, {name: other, sql: SELECT 1 AS a}]"#,
    )
    .await;
    let log = std::fs::File::create(app.path("log")).unwrap();
    let node = app
        .serve_with(&[], |command| command.stderr(log).env("LECTERN_LOG", "trace"))
        .await;
    let (client, developer) = (app.client(&node, &[]).await, app.member(&node, "developer", &[]).await);
    assert_eq!(client.all("resources", "uri").await.len(), 4);

    proxy.set_connected(false);
    let (read, write, page) = (
        client.read("notes://1").await,
        client.call("add", json!({})).await,
        developer.open("/w/demo/data").await,
    );
    assert_holds!(read, {"code": -32603, "message": "~the database cannot be used"});
    assert_holds!(write, {"isError": true, "content": [{"text": "~the database cannot be used"}]});
    assert_holds!(client.list("resources").await, {"resources": [{"uri": "docs://a"}], "ttlMs": 0});
    assert_holds!(client.call("other", json!({})).await, {"structuredContent": {"count": 1}});
    assert!(page.text("#source-db").contains("Not working"));
    for text in [
        read.to_string(),
        write.to_string(),
        page.source,
        std::fs::read_to_string(app.path("log")).unwrap(),
    ] {
        assert!(!text.contains(Database::PASSWORD));
    }

    proxy.set_connected(true);
    assert!(client.text_at("notes://1").await.is_some());
    // A pooled connection that died while idle must not make the next call fail.
    proxy.set_connected(false);
    developer.open("/w/demo/prompts").await;
    proxy.set_connected(true);
    assert_holds!(client.call("add", json!({})).await, {"structuredContent": {"affected": 1}});
}

async fn changed_columns_are_told(app: App, database: Database) {
    let items = "tools: [{name: all, source: db, sql: SELECT * FROM t}, {name: one, source: db, returns: row, sql: SELECT a FROM t}]";
    let (_node, client) = database
        .start(&app, "CREATE TABLE t (a int); INSERT INTO t VALUES (1)", items)
        .await;
    assert_holds!(client.list("tools").await["tools"][1]["outputSchema"], {"properties": {"a": {"type": ["integer", "string", "null"]}}});
    let retype = |to: &str| format!("ALTER TABLE t {} {to}", database.pick("ALTER a TYPE", "MODIFY a"));
    let changes = [
        (
            "all",
            "ALTER TABLE t ADD b int".to_owned(),
            "ALTER TABLE t DROP b".to_owned(),
            "~columns have changed",
        ),
        (
            "one",
            retype("double precision"),
            retype("int"),
            "~columns have changed",
        ),
        (
            "one",
            "ALTER TABLE t RENAME COLUMN a TO z".to_owned(),
            "ALTER TABLE t RENAME COLUMN z TO a".to_owned(),
            "~column",
        ),
    ];
    for (tool, change, back, cause) in changes {
        database.run(&change).await;
        assert_holds!(client.call(tool, json!({})).await, {"isError": true, "content": [{"text": cause}]});
        database.run(&back).await;
        assert!(client.call(tool, json!({})).await["structuredContent"].is_object());
    }
}
