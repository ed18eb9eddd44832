//! Tests the result cache. The queries return a random number, so two equal results mean a cache hit.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{App, Client, eventually};

on_both_stores!(
    a_result_is_reused_for_the_same_question,
    a_write_empties_every_node,
    misses_share_a_query_and_a_budget
);

const ITEMS: &str = r#"
templates: [{name: t, uriTemplate: "t://{id}", ttlMs: 600000, sql: "SELECT :id AS id, random() AS r"}]
tools:
  - {name: kept, source: db, cacheMs: 600000, returns: value, sql: "SELECT random() AS r, :a AS a, :caller_region AS region", parameters: [{name: a, default: x}]}
  - {name: elsewhere, cacheMs: 600000, returns: value, sql: SELECT random() AS r}
  - {name: brief, cacheMs: 100, returns: value, sql: SELECT random() AS r}
  - {name: never, returns: value, sql: SELECT random() AS r}
  - {name: write, source: db, writes: true, sql: DELETE FROM t}
  - name: slow
    cacheMs: 600000
    returns: value
    sql: WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 300000) SELECT random() AS r, count(*) AS n FROM c
  - {name: large, cacheMs: 600000, returns: value, sql: "SELECT random() AS r, :a AS a, zeroblob(30000) AS b", parameters: [{name: a}]}
"#;

async fn value(client: &Client, tool: &str, arguments: Value) -> String {
    let result = client.call(tool, arguments).await;
    result
        .get("structuredContent")
        .unwrap_or_else(|| panic!("{result}"))
        .to_string()
}

async fn a_result_is_reused_for_the_same_question(app: App) {
    app.add_source("CREATE TABLE t (a)", &["--writable"]).await;
    let (node, _client) = app.start(ITEMS).await;
    let of = async |region: &str| app.client(&node, &["--attr", region]).await;
    let (client, alike, unlike) = (of("region=eu").await, of("region=eu").await, of("region=us").await);
    let first = value(&client, "kept", json!({})).await;
    assert_eq!(value(&alike, "kept", json!({"a": "x"})).await, first);
    assert_ne!(value(&unlike, "kept", json!({})).await, first);
    assert_ne!(value(&client, "kept", json!({"a": "y"})).await, first);
    assert_ne!(
        value(&client, "never", json!({})).await,
        value(&client, "never", json!({})).await
    );
    let brief = value(&client, "brief", json!({})).await;
    eventually("a result expires", async || {
        value(&client, "brief", json!({})).await != brief
    })
    .await;

    let (fresh, again) = (client.read("t://1").await, client.read("t://1").await);
    assert_eq!(
        (&fresh["ttlMs"], &fresh["contents"]),
        (&json!(600_000), &again["contents"])
    );
    assert!(
        again["ttlMs"].as_u64().unwrap() < 600_000,
        "the hint is the time that is left"
    );
    app.import(&ITEMS.replace("name: kept,", "name: kept, title: New,"))
        .await;
    assert_ne!(value(&client, "kept", json!({})).await, first);
}

async fn a_write_empties_every_node(app: App) {
    app.add_source("CREATE TABLE t (a)", &["--writable"]).await;
    let ((_node, writer), other) = (app.start(ITEMS).await, app.serve(&[]).await);
    let reader = app.client(&other, &["--attr", "region=eu"]).await;
    let elsewhere = value(&reader, "elsewhere", json!({})).await;
    for _ in 0..10 {
        let before = value(&reader, "kept", json!({})).await;
        writer.call("write", json!({})).await;
        assert_ne!(value(&reader, "kept", json!({})).await, before);
    }
    assert_eq!(value(&reader, "elsewhere", json!({})).await, elsewhere);
}

async fn misses_share_a_query_and_a_budget(app: App) {
    app.add_source("CREATE TABLE t (a)", &["--writable"]).await;
    app.import(ITEMS).await;
    let node = app.serve(&["--result-bytes", "100000"]).await;
    let client = app.client(&node, &[]).await;
    let together = join_all((0..6).map(|_| value(&client, "slow", json!({})))).await;
    assert!(together.iter().all(|one| *one == together[0]));

    let mut firsts = Vec::new();
    for a in 0..5 {
        firsts.push(value(&client, "large", json!({"a": a})).await);
    }
    assert_eq!(value(&client, "large", json!({"a": 4})).await, firsts[4]);
    assert_ne!(value(&client, "large", json!({"a": 0})).await, firsts[0]);
}
