//! Tests how the data types of Postgres, MySQL and MariaDB convert to and from JSON.

use serde_json::{Value, json};

use crate::support::{App, Database, Proxy};

on_servers!(postgres, pgbouncer: [postgres_values_arrive_exactly, postgres_takes_structured_arguments, postgres_types_follow_their_places, rows_can_be_secured_by_caller, a_read_is_one_round_trip]);
on_servers!(mariadb, mysql: [mysql_values_arrive_exactly, mysql_guesses_no_value, mysql_refuses_values_too_large_to_send]);

/// Asserts that a query returns the expected row, and that the row matches the tool's inferred output schema.
async fn assert_row(app: &App, database: &Database, setup: &str, sql: &str, expected: Vec<Value>) {
    let items = format!(
        "tools: [{}]",
        json!({"name": "t", "source": "db", "returns": "row", "sql": sql})
    );
    let (_node, client) = database.start(app, setup, &items).await;
    let result = client.call("t", json!({})).await;
    let row = result["structuredContent"]
        .as_object()
        .unwrap_or_else(|| panic!("{result}"));
    assert_eq!(row.len(), expected.len());
    row.values()
        .zip(&expected)
        .for_each(|(got, wanted)| assert_eq!(got, wanted));
    jsonschema::validate(
        &client.list("tools").await["tools"][0]["outputSchema"],
        &result["structuredContent"],
    )
    .unwrap();
}

async fn postgres_values_arrive_exactly(app: App, database: Database) {
    let setup = "CREATE TYPE mood AS ENUM ('ok', 'NULL'); CREATE DOMAIN small AS int; CREATE DOMAIN smalls AS small[];
                 CREATE TYPE pair AS (a int, b text)";
    let cases = [
        ("-9007199254740993", json!("-9007199254740993")),
        ("true", json!(true)),
        ("0.1::real", json!(0.1)),
        ("0.1::float8 + 0.2", json!(0.30000000000000004)),
        ("'-Infinity'::float8", json!("-Infinity")),
        ("1.50::numeric", json!("1.50")),
        ("'NaN'::numeric", json!("NaN")),
        ("'[1]'::text", json!("[1]")),
        ("''::bytea", json!("")),
        ("date '2031-03-09'", json!("2031-03-09")),
        ("date '0044-03-15 BC'", json!("0044-03-15 BC")),
        ("timestamp 'infinity'", json!("infinity")),
        (
            "timestamp '2031-03-09 00:10:00.123456'",
            json!("2031-03-09T00:10:00.123456"),
        ),
        ("timestamptz '2031-03-09 02:00+02'", json!("2031-03-09T00:00:00Z")),
        ("timetz '01:00:00.5+05:45'", json!("19:15:00.5Z")),
        ("interval '-1 day 90 minutes'", json!("P-1DT1H30M")),
        (
            r#"'{"n": 12345678901234567890, "d": 1.10, "z": null}'::jsonb"#,
            json!({"d": 1.1, "n": "12345678901234567890", "z": null}),
        ),
        ("'{}'::int[]", json!([])),
        ("'[0:1][1:1]={{1},{NULL}}'::int[]", json!([[1], [null]])),
        (
            r#"ARRAY['', 'a,b', 'q"\', 'NULL', NULL, '{}']"#,
            json!(["", "a,b", "q\"\\", "NULL", null, "{}"]),
        ),
        ("ARRAY['NULL']::mood[]", json!(["NULL"])),
        ("ARRAY['{1,2}'::smalls]", json!([[1, 2]])),
        (
            "ARRAY[timestamptz '2031-03-09 02:00+02']",
            json!(["2031-03-09T00:00:00Z"]),
        ),
        (r"ARRAY['\x00ff'::bytea]", json!(["AP8="])),
        ("ARRAY['[1]'::json]", json!([[1]])),
        (
            "ARRAY[box '(1,1),(0,0)', box '(2,2),(0,0)']",
            json!(["(1,1),(0,0)", "(2,2),(0,0)"]),
        ),
        ("ROW(1, 'x y')::pair", json!("(1,\"x y\")")),
        ("int4range(1, 5)", json!("[1,5)")),
        ("inet '192.0.2.1'", json!("192.0.2.1")),
        ("NULL::mood", json!(null)),
    ];
    let columns = Vec::from_iter(cases.iter().enumerate().map(|(n, (sql, _))| format!("{sql} AS c{n}")));
    assert_row(
        &app,
        &database,
        setup,
        &format!("SELECT {}", columns.join(", ")),
        cases.map(|(_, value)| value).into(),
    )
    .await;
}

async fn mysql_values_arrive_exactly(app: App, database: Database) {
    let cases = [
        ("bigint unsigned", "18446744073709551615", json!("18446744073709551615")),
        ("tinyint(1)", "2", json!(2)),
        ("bit(12)", "b'100000000001'", json!(2049)),
        ("float", "0.1", json!(0.1)),
        ("double", "0.1e0 + 0.2e0", json!(0.30000000000000004)),
        (
            "decimal(30, 2)",
            "1234567890123456789012.5",
            json!("1234567890123456789012.50"),
        ),
        ("varchar(9) COLLATE utf8mb4_bin", "'é😀'", json!("é😀")),
        ("text CHARACTER SET latin1", "'é'", json!("é")),
        ("varbinary(9)", "x'00ff'", json!("AP8=")),
        ("date", "'0000-00-00'", json!("0000-00-00")),
        (
            "datetime(6)",
            "'2031-03-09 00:10:00.1234'",
            json!("2031-03-09T00:10:00.1234"),
        ),
        ("timestamp NULL", "'2031-03-09 05:45:00'", json!("2031-03-09T00:00:00Z")),
        ("time(1)", "'-838:00:00.5'", json!("-838:00:00.5")),
        ("year", "2031", json!(2031)),
        ("set('a', 'b')", "'a,b'", json!("a,b")),
        if database.is_mysql {
            ("json", "'[12345678901234567890]'", json!(["12345678901234567890"]))
        } else {
            (
                "uuid",
                "'00000000-0000-4000-8000-00000000002a'",
                json!("00000000-0000-4000-8000-00000000002a"),
            )
        },
        ("int", "NULL", json!(null)),
    ];
    let columns = Vec::from_iter(
        cases
            .iter()
            .enumerate()
            .map(|(n, (declared, ..))| format!("c{n} {declared}")),
    )
    .join(", ");
    let setup = format!(
        "SET sql_mode = ''; CREATE TABLE t ({columns}); INSERT INTO t VALUES ({})",
        cases.each_ref().map(|(_, sql, _)| *sql).join(", ")
    );
    assert_row(
        &app,
        &database,
        &setup,
        "SELECT * FROM t",
        cases.map(|(.., value)| value).into(),
    )
    .await;
}

async fn postgres_takes_structured_arguments(app: App, database: Database) {
    let items = r#"
        tools:
          - name: t
            source: db
            returns: row
            sql: >-
              SELECT tags && :tags AS overlaps, doc @> :doc AS holds, doc -> 'k' = :tags AS same, doc ? 'k' AS has,
              tags[lo:2] AS slice, date '2031-03-09' - :days AS day, :big + 1 AS next, round(:price, 1) AS price, :flag AS flag FROM t
            parameters:
              - {name: tags, type: array, items: {type: string}}
              - {name: doc, type: object}
              - {name: days, type: integer}
              - {name: big, type: integer}
              - {name: price, type: number}
              - {name: flag, type: boolean}"#;
    let setup = r#"CREATE TABLE t AS SELECT ARRAY['a', 'b"'] AS tags, '{"k": ["b\""]}'::jsonb AS doc, 2 AS lo"#;
    let (_node, client) = database.start(&app, setup, items).await;
    let result = client
        .call(
            "t",
            json!({"tags": ["b\""], "doc": {}, "days": 1, "big": 5_000_000_000_i64, "price": 1.25, "flag": false}),
        )
        .await;
    assert_holds!(result, {"structuredContent": {
        "overlaps": true, "holds": true, "same": true, "has": true, "slice": ["b\""], "day": "2031-03-08", "next": 5_000_000_001_i64, "price": "1.3", "flag": false,
    }});
}

/// The result is cached, so this also shows that the cache key includes caller attributes that the SQL does not name.
async fn rows_can_be_secured_by_caller(app: App, database: Database) {
    let setup = "CREATE TABLE t AS SELECT n FROM generate_series(1, 4) n; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
                 ALTER TABLE t FORCE ROW LEVEL SECURITY;
                 CREATE POLICY own ON t USING (n = ANY (nullif(current_setting('lectern.caller_stores', true), '')::int[]))";
    let items = r#"
        workspace: {attributes: {stores: {type: array, items: {type: integer}}}}
        tools:
          - {name: all, source: db, cacheMs: 60000, text: "{{n}}", sql: SELECT n FROM t ORDER BY n}
          - {name: named, source: db, text: "{{n}}", sql: "SELECT n FROM t WHERE n IN (:caller_stores) ORDER BY n"}"#;
    let (node, nobody) = database.start(&app, setup, items).await;
    let (first, second) = (
        app.client(&node, &["--attr", "stores=1,2"]).await,
        app.client(&node, &["--attr", "stores=4"]).await,
    );
    for (client, tool, seen) in [
        (&first, "all", "1\n2"),
        (&nobody, "all", "No rows."),
        (&second, "all", "4"),
        (&first, "named", "1\n2"),
    ] {
        assert_holds!(client.call(tool, json!({})).await, {"content": [{"text": seen}]});
    }
    let set = ["source", "set", "db", database.url.as_str(), "--workspace", "demo"];
    assert!(!app.run(&set).await.contains("every row"));
    database.run("ALTER TABLE t NO FORCE ROW LEVEL SECURITY").await;
    assert!(app.run(&set).await.contains("sees every row of \"t\""));
}

async fn a_read_is_one_round_trip(app: App, database: Database) {
    database.run("CREATE TABLE t AS SELECT 1 AS id, ARRAY[1] AS list").await;
    let proxy = Proxy::to(database.url.as_str()).await;
    app.connect(&proxy.url).await;
    app.import(r#"templates: [{name: t, uriTemplate: "t://{id}", source: db, sql: "SELECT * FROM t WHERE id = :id"}]"#)
        .await;
    let node = app.serve(&["--watch-ms", "600000"]).await;
    let client = app.client(&node, &[]).await;
    client.text_at("t://1").await.unwrap();
    proxy.round_trips();
    client.text_at("t://1").await.unwrap();
    assert_eq!(proxy.round_trips(), 1);

    let mut streams = Vec::new();
    for spelling in ["t://1", "T://1", "t://%31"] {
        streams.push(client.listen(json!({"resourceSubscriptions": [spelling]})).await);
    }
    assert_eq!(
        proxy.round_trips(),
        1,
        "listeners who would get the same answer share a read"
    );
}

async fn postgres_types_follow_their_places(app: App, database: Database) {
    let items = r#"
        tools:
          - name: set
            source: db
            writes: true
            returns: row
            sql: UPDATE t SET amount = :amount WHERE share = :share RETURNING amount, left(:text, :n) AS start, to_jsonb(:text) AS j
            parameters: [{name: amount, type: number}, {name: share, type: number}, {name: text}, {name: n, type: integer}]
          - name: group
            source: db
            returns: row
            sql: SELECT date_trunc(:unit, at) AS period, count(*) AS n FROM t GROUP BY date_trunc(:unit, at)
            parameters: [{name: unit}]"#;
    let setup =
        "CREATE TABLE t AS SELECT 0::numeric(20, 2) AS amount, 0.1::real AS share, timestamp '2031-03-09' AS at";
    let (_node, client) = database.start(&app, setup, items).await;
    let result = client
        .call(
            "set",
            json!({"amount": 12_345_678_901_234.56, "share": 0.1, "text": "abc", "n": 2}),
        )
        .await;
    assert_holds!(result, {"structuredContent": {"amount": "12345678901234.56", "start": "ab", "j": "abc"}});
    assert_holds!(client.call("group", json!({"unit": "year"})).await, {"structuredContent": {"period": "2031-01-01T00:00:00"}});
}

async fn mysql_guesses_no_value(app: App, database: Database) {
    let items = r#"
        templates: [{name: t, uriTemplate: "t://{id}", source: db, sql: "SELECT id FROM t WHERE id = :id"}]
        tools:
          - {name: since, source: db, writes: true, sql: "DELETE FROM t WHERE day >= :x", parameters: [{name: x}]}
          - {name: coded, source: db, writes: true, sql: "DELETE FROM t WHERE code = :x", parameters: [{name: x, type: integer}]}
          - {name: at, source: db, returns: value, sql: "SELECT count(*) FROM t WHERE seen = :x", parameters: [{name: x, format: date-time}]}
          - {name: deep, source: db, sql: "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 5000) SELECT max(n) FROM c"}"#;
    let setup = "CREATE TABLE t (id int, day date, code varchar(9), seen timestamp NULL); INSERT INTO t VALUES (1, '2031-03-09', 'abc', '2031-03-09 05:45')";
    let (_node, client) = database.start(&app, setup, items).await;
    for (tool, arguments) in [
        ("since", json!({"x": "last week"})),
        ("coded", json!({"x": 0})),
        ("deep", json!({})),
    ] {
        assert_holds!(client.call(tool, arguments).await, {"isError": true});
    }
    assert_eq!(database.count("t").await, 1);
    for key in ["1abc.", "1%27", "1%F0%9F%98%80", "1%01"] {
        assert_eq!(client.text_at(&format!("t://{key}")).await, None, "{key}");
    }
    assert_holds!(client.call("at", json!({"x": "2031-03-09T02:00:00+02:00"})).await, {"structuredContent": 1});
}

async fn mysql_refuses_values_too_large_to_send(app: App, database: Database) {
    app.connect(database.url.as_str()).await;
    app.import(
        "tools: [{name: t, source: db, parameters: [{name: a}], sql: 'SELECT length(concat(:a, :a, :a, :a)) AS n'}]",
    )
    .await;
    let node = app
        .serve(&["--max-query-bytes", "262144", "--max-request-bytes", "262144"])
        .await;
    let client = app.client(&node, &[]).await;
    let refused = client.call("t", json!({"a": "x".repeat(200_000)})).await;
    assert_holds!(refused, {"isError": true, "content": [{"text": "~--max-query-bytes"}]});
    assert_holds!(client.call("t", json!({"a": "x"})).await, {"structuredContent": {"rows": [{"n": 4}]}});
}
