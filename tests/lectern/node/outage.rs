//! Tests a node that cannot reach its store.

use reqwest::Method;
use serde_json::json;
use sqlx::{Connection, Executor, PgConnection};

use crate::support::{Api, App, Client, Engine, PATIENCE, Proxy, WAITING_FOR_A_LOCK, eventually};

#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn a_node_degrades_then_gives_up_then_recovers() {
    let app = App::new(Engine::Postgres).await;
    app.add_source("CREATE TABLE t (a)", &["--writable"]).await;
    app.import("prompts: [{name: p, text: Before}]\ntools: [{name: w, source: db, writes: true, sql: DELETE FROM t}]")
        .await;
    let proxy = Proxy::to(app.database_url.as_ref().unwrap()).await;
    let patient = app.serve(&["--database-url", &proxy.url]).await;
    let hasty = app
        .serve(&["--database-url", &proxy.url, "--degraded-seconds", "0"])
        .await;
    let (client, unseen) = (app.client(&patient, &[]).await, app.client(&patient, &[]).await);
    assert_holds!(client.list("prompts").await, {"ttlMs": 60_000});
    let filter = json!({"promptsListChanged": true});
    let (mut kept, mut closed) = (
        client.listen(filter.clone()).await,
        client.at(&hasty).listen(filter).await,
    );

    proxy.set_connected(false);
    eventually("the node says that it is degraded", async || {
        patient.readiness().await.1["status"] == "degraded"
    })
    .await;
    assert_eq!(patient.readiness().await.0, 200);
    app.import("prompts: [{name: p, text: After}]").await;
    assert_holds!(client.list("prompts").await, {"ttlMs": 0, "prompts": [{"name": "p"}]});
    assert_eq!(client.said("p", json!({})).await, "Before");
    assert_holds!(client.call("w", json!({})).await, {"isError": true, "content": [{"text": "~Nothing was changed"}]});
    assert_eq!(unseen.send("prompts/list", json!({})).await.status, 503);

    assert_eq!(closed.next().await, None);
    assert_eq!(hasty.readiness().await.0, 503);
    assert_eq!(client.at(&hasty).send("prompts/list", json!({})).await.status, 503);
    assert_eq!(
        Client::new(format!("{}/healthz", hasty.base), "")
            .raw(Method::GET, "")
            .await
            .status,
        200
    );

    proxy.set_connected(true);
    assert_eq!(kept.notice().await, "prompts");
    for node in [&patient, &hasty] {
        eventually("the node is ready again", async || {
            node.readiness().await.1["status"] == "ready"
        })
        .await;
        assert_eq!(client.at(node).said("p", json!({})).await, "After");
    }
}

#[tokio::test]
async fn a_sqlite_store_that_cannot_be_read_degrades_the_node_too() {
    let app = App::new(Engine::Sqlite).await;
    let (node, client) = app.start("prompts: [{name: p, text: Kept}]").await;
    assert_holds!(client.list("prompts").await, {"ttlMs": 60_000});
    assert_holds!(node.readiness().await.1, {"status": "ready"});
    app.on_store("ALTER TABLE change_counter RENAME TO away").await;
    assert_holds!(node.readiness().await.1, {"status": "degraded"});
    assert_holds!(client.list("prompts").await, {"ttlMs": 0, "prompts": [{"name": "p"}]});
    app.on_store("ALTER TABLE away RENAME TO change_counter").await;
    eventually("the node is ready again", async || {
        node.readiness().await.1["status"] == "ready"
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn a_node_that_stalls_as_it_commits_does_not_hold_up_the_others() {
    let app = App::new(Engine::Postgres).await;
    let url = app.database_url.as_ref().unwrap();
    let (proxy, token) = (Proxy::to(url).await, app.token("demo", "t", &["--manage"]).await);
    let stalling = app.serve(&["--database-url", &proxy.url]).await;
    let mut holder = PgConnection::connect(url).await.unwrap();
    holder
        .execute("BEGIN; UPDATE change_counter SET number = number")
        .await
        .unwrap();
    let api = Api::new(&stalling, &token);
    let stall = async {
        eventually("the edit waits for the counter", async || {
            app.count(WAITING_FOR_A_LOCK).await == 1
        })
        .await;
        proxy.set_stalled(true);
        holder.execute("ROLLBACK").await.unwrap();
        tokio::time::timeout(PATIENCE, app.import("prompts: [{name: kept, text: x}]"))
            .await
            .unwrap();
        proxy.set_stalled(false);
    };
    let (reply, ()) = tokio::join!(api.send("PUT", "/demo/prompts/undone", json!({"text": "x"})), stall);
    assert_eq!(reply.status, 503);
    assert_holds!(app.exported().await, {"prompts": [{"name": "kept"}]});
}
