//! Tests the 2025 revisions of MCP, which use sessions, over HTTP.

use reqwest::Method;
use serde_json::json;

use crate::support::{App, Engine, Events, FOREVER, eventually};

on_both_stores!(
    each_revision_has_its_shapes,
    a_session_is_its_callers,
    subscriptions_on_any_node,
    sessions_expire,
    batches,
    only_a_notification_cancels
);

const ITEMS: &str = r#"
    resources: [{name: r, title: R, uri: "a://r", text: x, icons: [{src: "https://example.test/i.png"}]}]
    prompts: [{name: p, messages: [{link: "a://r"}]}]
    tools: [{name: t, sql: SELECT 42, returns: value}]
"#;

async fn each_revision_has_its_shapes(app: App) {
    let (_node, client) = app.start(ITEMS).await;
    let hello = client
        .sessionless()
        .ask("initialize", json!({"protocolVersion": "2031-01-01"}))
        .await;
    assert_holds!(hello, {"protocolVersion": "2025-11-25", "serverInfo": {"name": "lectern"}, "capabilities": {"completions": {}}});

    let [november, june, march] = [
        client.in_session("2025-11-25").await,
        client.in_session("2025-06-18").await,
        client.in_session("2025-03-26").await,
    ];
    for session in [&november, &june, &march] {
        assert_eq!(session.ask("ping", json!({})).await, json!({}));
        assert_eq!(
            session.ask("logging/setLevel", json!({"level": "debug"})).await,
            json!({})
        );
        assert_holds!(session.read("a://r").await, {"contents": [{}], "ttlMs": "$absent", "resultType": "$absent"});
        assert_holds!(session.read("a://none").await, {"code": -32002, "data": {"uri": "a://none"}});
        assert_holds!(session.ask("server/discover", json!({})).await, {"code": -32601});
    }
    assert_holds!(november.list("resources").await, {"resources": [{"title": "R", "icons": [{}]}], "cacheScope": "$absent"});
    assert_holds!(june.list("resources").await, {"resources": [{"title": "R", "icons": "$absent"}]});
    assert_holds!(march.list("resources").await, {"resources": [{"title": "$absent", "annotations": {"lastModified": "$absent"}}]});
    assert_holds!(june.list("tools").await, {"tools": [{"outputSchema": {"type": "object", "required": ["value"]}}]});
    assert_holds!(june.call("t", json!({})).await, {"structuredContent": {"value": 42}, "content": [{"text": r#"{"value":42}"#}]});
    assert_holds!(march.list("tools").await, {"tools": [{"outputSchema": "$absent"}]});
    assert_holds!(march.call("t", json!({})).await, {"structuredContent": "$absent", "content": [{"text": "~42"}]});
    assert_holds!(june.get("p", json!({})).await, {"messages": [{"content": {"type": "resource_link"}}]});
    assert_holds!(march.get("p", json!({})).await, {"messages": [{"content": {"type": "text", "text": "R: a://r"}}]});
    assert_eq!(
        june.with("MCP-Protocol-Version", "1999-01-01")
            .send("ping", json!({}))
            .await
            .status,
        400
    );
}

async fn a_session_is_its_callers(app: App) {
    let (node, client) = app.start(ITEMS).await;
    let other_node = app.serve(&[]).await;
    app.run(&["workspace", "create", "open", "--anonymous"]).await;
    let session = client.in_session("2025-11-25").await;
    let (mut other_token, mut other_workspace) = (session.clone(), session.with("Authorization", ""));
    other_token.token = app.client(&node, &[]).await.token;
    other_workspace.url = node.client("open", "").url;
    for stranger in [other_token, other_workspace, session.with("Mcp-Session-Id", "invented")] {
        assert_eq!(stranger.send("ping", json!({})).await.status, 404);
        assert_eq!(stranger.raw(Method::DELETE, "").await.status, 404);
    }
    assert_eq!(client.sessionless().all("prompts", "name").await, ["p"]);

    let mut events = session.at(&other_node).open_stream().await;
    assert_eq!(session.raw(Method::DELETE, "").await.status, 200);
    assert_eq!(session.at(&other_node).send("ping", json!({})).await.status, 404);
    assert_eq!(events.next().await, None);
}

async fn subscriptions_on_any_node(app: App) {
    let (mut first, client) = app.start(ITEMS).await;
    let second = app.serve(&[]).await;
    let session = client.in_session("2025-06-18").await;
    let edit = async |text: &str| {
        app.import(&format!("resources: [{{name: r, uri: 'a://r', text: {text}}}]"))
            .await
    };
    let mut elsewhere = session.at(&second).open_stream().await;
    let mut replaced = session.open_stream().await;
    let mut events = session.open_stream().await;
    assert_eq!((elsewhere.next().await, replaced.next().await), (None, None));
    assert_eq!(
        session
            .at(&second)
            .ask("resources/subscribe", json!({"uri": "a://r"}))
            .await,
        json!({})
    );
    edit("one").await;
    assert_eq!([events.notice().await, events.notice().await], ["resources", "a://r"]);

    first.terminate().await;
    let restarted = app.serve(&[]).await;
    let mut events = session.at(&restarted).open_stream().await;
    edit("two").await;
    assert_eq!([events.notice().await, events.notice().await], ["resources", "a://r"]);
    session
        .at(&second)
        .ask("resources/unsubscribe", json!({"uri": "a://r"}))
        .await;
    edit("three").await;
    app.import("prompts: [{name: q, text: x}]").await;
    assert_eq!(
        std::collections::BTreeSet::from([events.notice().await, events.notice().await]),
        ["prompts", "resources"].map(String::from).into()
    );
}

async fn sessions_expire(app: App) {
    let node = app.serve(&["--session-idle-seconds", "3"]).await;
    let client = app.client(&node, &[]).await;
    let listening = client.in_session("2025-11-25").await;
    let _stream = listening.open_stream().await;
    let idle = client.in_session("2025-11-25").await;
    assert_eq!(idle.send("ping", json!({})).await.status, 200);
    tokio::time::sleep(std::time::Duration::from_millis(3500)).await;
    assert_eq!(idle.send("ping", json!({})).await.status, 404);
    assert_eq!(listening.send("ping", json!({})).await.status, 200);
}

async fn batches(app: App) {
    let (_node, client) = app.start(ITEMS).await;
    let march = client.in_session("2025-03-26").await;
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let request = |id, method| json!({"jsonrpc": "2.0", "id": id, "method": method});
    let batch = json!([request("a", "tools/list"), notification, request("b", "nothing"), 7]);
    assert_holds!(march.raw(Method::POST, &batch).await.body,
        [{"id": "a", "result": {"tools": [{}]}}, {"id": "b", "error": {"code": -32601}}, {"error": {"code": -32600}}]);
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let latest = json!([{"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": meta}}]);
    assert_holds!(march.raw(Method::POST, latest).await.body, [{"id": 1, "error": {"code": -32600}}]);
    assert_eq!(march.raw(Method::POST, json!([notification])).await.status, 202);
    for refused in [json!([]), json!(vec![request("a", "ping"); 101])] {
        assert_eq!(march.raw(Method::POST, refused).await.codes(), (400, -32600));
    }
    assert_eq!(
        client
            .in_session("2025-06-18")
            .await
            .raw(Method::POST, &batch)
            .await
            .codes(),
        (400, -32600)
    );
}

async fn only_a_notification_cancels(app: App) {
    app.import(&format!(
        "tools: [{{name: slow, sql: '{FOREVER}', timeoutMs: 300000}}, {{name: quick, sql: SELECT 1, timeoutMs: 700}}]"
    ))
    .await;
    let (node, other) = (app.serve(&["--workspace-queries", "1"]).await, app.serve(&[]).await);
    let client = app.client(&node, &[]).await;
    let (session, neighbour) = (
        client.in_session("2025-11-25").await,
        client.in_session("2025-11-25").await,
    );
    let cancellation = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    let start = async || {
        Events::new(
            session
                .begin("tools/call", json!({"name": "slow", "_meta": {"progressToken": 9}}))
                .await,
        )
    };
    let is_free = async || client.call("quick", json!({})).await["isError"] == false;

    drop(start().await);
    neighbour.raw(Method::POST, &cancellation).await;
    assert!(!is_free().await);
    assert_eq!(session.at(&other).raw(Method::POST, &cancellation).await.status, 202);
    eventually("the query stops", is_free).await;

    let mut events = start().await;
    session.raw(Method::POST, &cancellation).await;
    while let Some(message) = events.next().await {
        assert_eq!(message["method"], "notifications/progress");
    }
}

#[tokio::test]
async fn a_batch_ends_with_its_token_and_nothing_large_enters_the_feed() {
    let app = App::new(Engine::Sqlite).await;
    let (_node, client) = app
        .start(&format!("tools: [{{name: slow, sql: \"{FOREVER}\", timeoutMs: 5000}}]"))
        .await;
    let session = client.in_session("2025-03-26").await;
    assert_holds!(session.ask("resources/unsubscribe", json!({"uri": "x".repeat(9000)})).await, {"code": -32602});
    let cancel =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "x".repeat(9000)}});
    session.raw(Method::POST, cancel).await;
    assert!(app.count("SELECT max(length(change)) FROM changes").await < 1000);

    let batch = json!([
        {"jsonrpc": "2.0", "id": 1, "method": "resources/subscribe", "params": {"uri": "docs://begun"}},
        {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "slow"}},
        {"jsonrpc": "2.0", "id": 3, "method": "tools/list"},
    ]);
    let (reply, _) = tokio::join!(session.raw(Method::POST, batch), async {
        let has_begun = async || app.count("SELECT count(*) FROM mcp_subscriptions").await == 1;
        eventually("the batch has begun", has_begun).await;
        app.run(&["workspace", "suspend", "demo"]).await
    });
    assert_holds!(reply.body[2], {"error": {"message": "~suspended"}});
}
