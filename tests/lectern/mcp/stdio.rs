//! Tests `lectern stdio`. Every line that it writes must parse as JSON.

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use crate::support::{App, FOREVER, LATEST, PATIENCE};

on_both_stores!(
    without_a_handshake,
    with_a_handshake,
    bad_lines,
    cancellation,
    a_batch_holds_up_nothing
);

struct Process {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Process {
    fn start(app: &App, flags: &[&str]) -> Self {
        let mut child = app
            .command(&[&["stdio", "--workspace", "demo"], flags].concat())
            .spawn()
            .unwrap();
        Self {
            output: BufReader::new(child.stdout.take().unwrap()).lines(),
            child,
        }
    }

    async fn write(&mut self, line: impl std::fmt::Display) {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{line}\r\n").as_bytes())
            .await
            .unwrap();
    }

    async fn next(&mut self) -> Option<Value> {
        let line = tokio::time::timeout(PATIENCE, self.output.next_line())
            .await
            .unwrap()
            .unwrap()?;
        Some(serde_json::from_str(&line).unwrap())
    }

    async fn exchange(&mut self, line: impl std::fmt::Display) -> Value {
        self.write(line).await;
        self.next().await.unwrap()
    }
}

fn plain(id: u32, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn stateless(id: u32, method: &str, mut params: Value) -> Value {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!(LATEST);
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    plain(id, method, params)
}

fn cancel(id: u32) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
}

async fn without_a_handshake(app: App) {
    app.import(
        "
        prompts: [{name: p, text: x, collections: [a]}, {name: other, text: x}]
        tools: [{name: t, sql: 'SELECT :caller_team', returns: value, collections: [a]}]
    ",
    )
    .await;
    let mut process = Process::start(&app, &["--collection", "a", "--attr", "team=blue"]);
    assert_holds!(process.exchange(stateless(1, "prompts/list", json!({}))).await, {"id": 1, "result": {"prompts": [{"name": "p"}], "ttlMs": 60_000}});
    for id in [2, 3] {
        let acknowledged = process
            .exchange(stateless(
                id,
                "subscriptions/listen",
                json!({"notifications": {"promptsListChanged": true}}),
            ))
            .await;
        assert_eq!(acknowledged["method"], "notifications/subscriptions/acknowledged");
    }
    process.write(cancel(2)).await;
    let node = app.serve(&[]).await;
    let editor = app.member(&node, "editor", &[]).await;
    editor
        .press(
            &editor.open_item("prompts", "p").await,
            "Publish",
            &[("title", "From the browser")],
        )
        .await;
    assert_holds!(process.next().await.unwrap(),
        {"method": "notifications/prompts/list_changed", "params": {"_meta": {"io.modelcontextprotocol/subscriptionId": 3}}});

    process.write(stateless(4, "tools/call", json!({"name": "t"}))).await;
    drop(process.child.stdin.take());
    assert_holds!(process.next().await.unwrap(), {"id": 4, "result": {"structuredContent": "blue"}});
    assert_holds!(process.next().await.unwrap(), {"id": 3, "result": {"resultType": "complete"}});
    assert_eq!(process.next().await, None);
    assert!(process.child.wait().await.unwrap().success());
}

async fn with_a_handshake(app: App) {
    app.import(
        "
        resources: [{name: r, uri: 'a://r', mimeType: audio/wav, blob: AAEC}]
        prompts: [{name: p, messages: [{media: 'a://r'}]}]
        tools: [{name: t, sql: SELECT 1}]
    ",
    )
    .await;
    for (revision, block) in [("2024-11-05", "text"), ("2025-11-25", "audio")] {
        let mut process = Process::start(&app, &[]);
        assert_holds!(process.exchange(plain(1, "initialize", json!({"protocolVersion": revision}))).await, {"result": {"protocolVersion": revision}});
        process
            .write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))
            .await;
        assert_holds!(process.exchange(plain(2, "prompts/get", json!({"name": "p"}))).await, {"result": {"messages": [{"content": {"type": block}}]}});
        assert_eq!(
            process
                .exchange(plain(3, "resources/subscribe", json!({"uri": "a://r"})))
                .await["result"],
            json!({})
        );
        app.import(&format!(
            "resources: [{{name: r, title: '{revision}', uri: 'a://r', mimeType: audio/wav, blob: AAEC}}]"
        ))
        .await;
        assert_holds!(process.next().await.unwrap(), {"method": "notifications/resources/list_changed"});
        assert_holds!(process.next().await.unwrap(), {"method": "notifications/resources/updated", "params": {"uri": "a://r"}});
    }
}

async fn bad_lines(app: App) {
    assert!(
        app.refused(&["stdio", "--workspace", "none"])
            .await
            .contains("no workspace")
    );
    let mut process = Process::start(&app, &["--max-request-bytes", "300"]);
    assert_holds!(process.exchange("\n{").await, {"error": {"code": -32700}});
    assert_holds!(process.exchange("x".repeat(1000)).await, {"error": {"message": "~--max-request-bytes"}});
    assert_holds!(process.exchange(plain(1, "tools/list", json!({}))).await, {"id": 1, "error": {"code": -32602}});
    process
        .exchange(plain(2, "initialize", json!({"protocolVersion": "2025-03-26"})))
        .await;
    assert_holds!(process.exchange(json!([plain(3, "ping", json!({})), plain(4, "tools/list", json!({}))])).await, [{"id": 3}, {"id": 4}]);
}

async fn cancellation(app: App) {
    app.import(&format!(
        "tools: [{{name: slow, sql: '{FOREVER}', timeoutMs: 300000}}, {{name: quick, sql: SELECT 1, timeoutMs: 20000}}]"
    ))
    .await;
    let mut process = Process::start(&app, &["--workspace-queries", "1"]);
    let progress = process
        .exchange(stateless(
            1,
            "tools/call",
            json!({"name": "slow", "_meta": {"progressToken": "p"}}),
        ))
        .await;
    assert_eq!(progress["method"], "notifications/progress");
    process.write(cancel(1)).await;
    let mut message = process
        .exchange(stateless(2, "tools/call", json!({"name": "quick"})))
        .await;
    while message["method"] == "notifications/progress" {
        message = process.next().await.unwrap();
    }
    assert_holds!(message, {"id": 2, "result": {"isError": false}});
}

async fn a_batch_holds_up_nothing(app: App) {
    app.import(&format!("tools: [{{name: slow, sql: '{FOREVER}', timeoutMs: 300000}}]"))
        .await;
    let mut process = Process::start(&app, &[]);
    process
        .exchange(plain(1, "initialize", json!({"protocolVersion": "2025-03-26"})))
        .await;
    process
        .write(json!([
            plain(2, "tools/call", json!({"name": "slow"})),
            plain(3, "tools/list", json!({}))
        ]))
        .await;
    assert_holds!(process.exchange(plain(4, "ping", json!({}))).await, {"id": 4});
    assert_holds!(process.exchange(cancel(2)).await, [{"id": 3, "result": {"tools": [{"name": "slow"}]}}]);
}
