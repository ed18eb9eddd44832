//! Tests that keeping a Postgres statement prepared changes no answer.

use serde_json::{Value, json};

use crate::support::{App, Client, Database, Engine, eventually};

on_servers!(postgres, pgbouncer: [a_kept_plan_gives_nothing_old, a_changed_schema_costs_no_call]);

async fn value(client: &Client, tool: &str, arguments: Value) -> Value {
    let result = client.call(tool, arguments).await;
    result
        .get("structuredContent")
        .unwrap_or_else(|| panic!("{result}"))
        .clone()
}

#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn a_busy_statement_is_prepared_once() {
    let (app, database) = (App::new(Engine::Sqlite).await, Database::postgres().await);
    let items = "tools:
      - name: runs
        source: db
        returns: value
        sql: SELECT max(generic_plans + custom_plans) AS n FROM pg_prepared_statements WHERE statement LIKE '%generic_plans%'";
    let (_node, client) = database.start(&app, "SELECT 1", items).await;
    eventually("one statement serves several calls", async || {
        value(&client, "runs", json!({})).await.as_i64() > Some(5)
    })
    .await;
}

async fn a_kept_plan_gives_nothing_old(app: App, database: Database) {
    // Postgres computes an immutable function once for each plan, and people do mark such functions that way.
    let tables = "
        CREATE FUNCTION tenant() RETURNS text IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN RETURN current_setting('lectern.caller_tenant'); END $$;
        CREATE TABLE t AS SELECT * FROM (VALUES ('a', 'of a'), ('b', 'of b')) AS v(tenant, note);
        ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY own ON t USING (tenant = tenant());";
    let items = r#"tools:
      - {name: note, source: db, returns: value, sql: SELECT note FROM t}
      - {name: now, source: db, returns: value, sql: "SELECT 'now'::timestamptz AS at"}"#;
    let (node, _) = database.start(&app, tables, items).await;
    let (first, second) = (
        app.client(&node, &["--attr", "tenant=a"]).await,
        app.client(&node, &["--attr", "tenant=b"]).await,
    );
    for _ in 0..8 {
        assert_eq!(value(&first, "note", json!({})).await, "of a");
        assert_eq!(value(&second, "note", json!({})).await, "of b");
    }
    for _ in 0..8 {
        assert_ne!(
            value(&first, "now", json!({})).await,
            value(&first, "now", json!({})).await
        );
    }
}

async fn a_changed_schema_costs_no_call(app: App, database: Database) {
    let tables = "
        CREATE TABLE t AS SELECT 1 AS id, 'x' AS code, DATE '2026-03-01' AS day;
        CREATE FUNCTION forget() RETURNS int LANGUAGE plpgsql AS $$ BEGIN DEALLOCATE ALL; RETURN 1; END $$;";
    let items = "tools:
      - {name: row, source: db, returns: row, sql: 'SELECT id, day FROM t WHERE code = :code', parameters: [{name: code}]}
      - {name: forget, source: db, sql: SELECT forget()}
      - {name: touch, source: db, writes: true, sql: UPDATE t SET id = id}";
    let (_node, client) = database.start(&app, tables, items).await;
    let check = async || {
        for _ in 0..3 {
            assert_eq!(
                value(&client, "row", json!({"code": "x"})).await,
                json!({"id": 1, "day": "2026-03-01"})
            );
        }
    };
    check().await;
    for change in [
        "ALTER TABLE t ALTER id TYPE bigint",
        "CREATE TYPE letter AS ENUM ('x'); ALTER TABLE t ALTER code TYPE letter USING code::letter",
        "DROP TABLE t; CREATE TABLE t AS SELECT DATE '2026-03-01' AS day, 'x' AS code, 1 AS id",
    ] {
        database.run(change).await;
        check().await;
    }
    for tool in ["forget", "touch"] {
        value(&client, tool, json!({})).await;
        check().await;
    }
}
