//! Tests the record of calls and the API of the log of changes.

use serde_json::{Value, json};

use super::{Host, LIBRARY, assert_says, notes};
use crate::support::{App, Engine, eventually};

on_both_stores!(
    it_says_who_read_what_and_never_what_they_got,
    the_cap_drops_and_counts_old_calls_but_no_write,
    the_log_of_changes_has_an_api,
);

const WRITING: &str = "
    tools:
      - {name: notes, sql: SELECT 1 AS note}
      - {name: wipe, source: db, writes: true, sql: 'DELETE FROM orders WHERE tenant = :caller_tenant'}";

async fn recorded(host: &Host, query: &str) -> Vec<Value> {
    let (mut calls, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = host.api.done("GET", &format!("/demo/calls?{query}{cursor}"), "").await;
        calls.extend(page["items"].as_array().unwrap().clone());
        let Some(next) = page["nextCursor"].as_str() else {
            return calls;
        };
        cursor = format!("&cursor={next}");
    }
}

async fn it_says_who_read_what_and_never_what_they_got(app: App) {
    let host = Host::start(app, LIBRARY, &[]).await;
    host.app
        .import(r#"tools: [{name: kept, recordArguments: true, sql: "SELECT :a", parameters: [{name: a}]}]"#)
        .await;
    let client = host
        .node
        .client("demo", &host.app.token("demo", "laptop", &[]).await)
        .in_session("2025-11-25")
        .await;
    notes(&host.client("other", &[]).await).await;
    notes(&client).await;
    client.get("reply", json!({"id": "3"})).await;
    client.read("orders://2").await;
    client.call("kept", json!({"a": "=1+1"})).await;
    client.call("kept", json!({})).await;
    client.send("tools/call", json!({"name": "=missing"})).await;
    eventually("the calls are written", async || {
        !recorded(&host, "item=missing").await.is_empty()
    })
    .await;

    let all = json!(recorded(&host, "").await);
    assert_holds!(all, [
        {"item": "=missing", "outcome": "not_found", "kind": null},
        {"item": "kept", "outcome": "bad_arguments"},
        {"item": "kept", "outcome": "ok", "arguments": {"a": "=1+1"}, "library": null},
        {"item": "order", "uri": "orders://2", "outcome": "not_found", "rows": 0},
        {"item": "reply", "action": "get", "arguments": null},
        {"item": "voice", "action": "read", "uri": "docs://voice"},
        {"item": "order", "action": "read", "uri": "orders://3", "rows": 1},
        {"caller": "~laptop", "app": "test", "item": "notes", "library": "base", "version": 1, "rows": 2},
    ]);
    assert_eq!(json!(recorded(&host, "limit=2").await), all);
    let today = &all[0]["time"].as_str().unwrap()[..10];
    for (query, count) in [
        ("uri=orders://3", 1),
        ("uri=orders://", 0),
        ("uri=orders://*", 2),
        ("item=KEPT", 2),
        ("caller=nobody", 0),
        ("to=2020-01-01", 0),
        (&format!("item=missing&from={today}&to={today}"), 1),
    ] {
        assert_eq!(recorded(&host, query).await.len(), count, "{query}");
    }
    assert_eq!(
        host.app
            .count("SELECT count(*) FROM call_batches WHERE lines LIKE '%first %'")
            .await,
        0
    );

    let owner = host.app.member(&host.node, "owner", &[]).await;
    let page = owner.open("/w/demo/activity/calls?uri=orders://3").await;
    assert_holds!(json!(page.texts(".calls li")), ["~laptop read orders://3"]);
    let csv = owner
        .open("/w/demo/activity/calls/export")
        .await
        .source
        .replace('"', "");
    assert_eq!(csv.lines().count(), 9);
    assert_says(&csv, &[",'=missing,", ",read,template,order,base,1,ok,"]);
}

async fn the_cap_drops_and_counts_old_calls_but_no_write(app: App) {
    let host = Host::start(app, WRITING, &["--max-recorded-calls", "10"]).await;
    let client = host.client("demo", &[]).await;
    client.call("wipe", json!({})).await;
    assert_holds!(json!(recorded(&host, "").await), [{"action": "write", "outcome": "ok", "rows": 2}]);

    for _ in 0..30 {
        notes(&client).await;
    }
    eventually("each call is kept or counted", async || {
        let page = host.api.get("/demo/calls?item=notes").await.body;
        let kept = page["items"].as_array().unwrap().len() as i64;
        kept <= 10 && kept + page["dropped"].as_i64().unwrap() == 30
    })
    .await;
    assert_eq!(recorded(&host, "item=wipe").await.len(), 1);
}

#[tokio::test]
async fn a_node_that_stops_writes_what_it_has_and_the_retention_ends_it() {
    let host = Host::start(App::new(Engine::Sqlite).await, WRITING, &["--call-days", "0"]).await;
    let (mut node, client) = (host.app.serve(&[]).await, host.client("demo", &[]).await);
    notes(&client).await;
    client.call("wipe", json!({})).await;
    notes(&client.at(&node)).await;
    node.terminate().await;
    assert_holds!(json!(recorded(&host, "").await), [{"item": "notes"}, {"item": "wipe"}]);

    host.app
        .on_store("UPDATE call_batches SET last_at = last_at - 40 * 86400000")
        .await;
    let _sweeping = host.app.serve(&[]).await;
    eventually("old calls are forgotten", async || recorded(&host, "").await.len() == 1).await;
    assert_holds!(json!(recorded(&host, "").await), [{"item": "wipe"}]);
}

async fn the_log_of_changes_has_an_api(app: App) {
    let host = Host::start(app, LIBRARY, &[]).await;
    for name in ["a", "b", "c"] {
        host.put(&format!("/demo/prompts/{name}"), json!({"text": "x"})).await;
    }
    let first = host.api.get("/demo/changes?action=published&limit=2").await.body;
    assert_holds!(first, {"items": [{"subject": "~prompt c", "actor": "~host"}, {"subject": "~prompt b"}]});
    let next = format!(
        "/demo/changes?action=published&cursor={}",
        first["nextCursor"].as_str().unwrap()
    );
    assert_holds!(host.api.get(&next).await.body, {"items": [{"subject": "~prompt a"}], "nextCursor": "$absent"});
    assert_holds!(host.api.get("/../changes?action=followed").await.body, {"items": [{"subject": "~for other"}, {}]});
    assert_holds!(host.api.get("/demo/changes?from=soon").await.body, {"error": {"field": "from"}});
}
