//! Tests Streamable HTTP in revision 2026-07-28: the errors for bad requests, progress and cancellation.

use reqwest::Method;
use serde_json::json;

use crate::support::{App, Client, Events, FOREVER};

on_both_stores!(
    credentials,
    hosts_and_origins,
    malformed_requests,
    mirrored_headers,
    limits,
    progress_and_hanging_up
);

const HELLO: &str = "prompts: [{name: hello, text: Hello}]";

async fn credentials(app: App) {
    let (node, client) = app.start(HELLO).await;
    app.run(&["workspace", "create", "other"]).await;
    app.run(&["workspace", "create", "open", "--anonymous"]).await;
    let operator = app.run(&["token", "create", "--operator", "--name", "root"]).await;
    let strangers = [
        ("demo", ""),
        ("demo", "wrong"),
        ("demo", &operator),
        ("other", &client.token),
        ("none", &client.token),
        ("%00", ""),
        ("open", "wrong"),
    ];
    let mut bodies = Vec::new();
    for (workspace, token) in strangers {
        let reply = node.client(workspace, token).send("tools/list", json!({})).await;
        assert_eq!(reply.status, 401, "{workspace} with {token:?}");
        assert!(
            reply.headers["www-authenticate"]
                .to_str()
                .unwrap()
                .starts_with("Bearer")
        );
        bodies.push(reply.text);
    }
    assert!(bodies.iter().all(|body| *body == bodies[0]));
    assert_holds!(node.client("open", "").list("prompts").await, {"prompts": []});
    assert_eq!(
        Client::new(format!("{}/", client.url), &client.token)
            .all("prompts", "name")
            .await,
        ["hello"]
    );
    let misplaced = Client::new(format!("{}/mcp", node.base), "")
        .send("tools/list", json!({}))
        .await;
    assert!(misplaced.status == 404 && misplaced.text.contains("/w/WORKSPACE/mcp"));
}

async fn hosts_and_origins(app: App) {
    let flags = [
        "--public-url",
        "https://mcp.example.test",
        "--allowed-host",
        "inner.test",
        "--allowed-origin",
        "https://app.test",
    ];
    let node = app.serve(&flags).await;
    let client = app.client(&node, &[]).await;
    let cases = [
        ("Origin", "https://elsewhere.test", 403),
        ("Origin", "null", 403),
        ("Origin", "http://127.0.0.1:1", 403),
        ("Host", "elsewhere.test", 403),
        ("Origin", "https://mcp.example.test", 200),
        ("Origin", "https://app.test", 200),
        ("Origin", &node.base, 200),
        ("Host", "MCP.example.test", 200),
        ("Host", "inner.test:8080", 200),
    ];
    for (header, value, status) in cases {
        let reply = client.with(header, value).send("tools/list", json!({})).await;
        assert_eq!(
            (reply.status, reply.text.contains("--public-url")),
            (status, status == 403),
            "{header}: {value}"
        );
    }
    let preflight = client
        .with("Origin", "https://app.test")
        .with("Access-Control-Request-Method", "POST")
        .raw(Method::OPTIONS, "")
        .await;
    assert_eq!(preflight.headers["access-control-allow-origin"], "https://app.test");
    let page = Client::new(format!("{}/login", node.base), "")
        .with("Origin", "https://app.test")
        .raw(Method::POST, "")
        .await;
    assert!(page.status == 403 && page.text.contains("Origin"));
}

async fn malformed_requests(app: App) {
    let (_node, client) = app.start(HELLO).await;
    let bodies = [
        ("{", -32700),
        (&"[".repeat(100_000), -32700),
        ("7", -32600),
        (r#"[{"jsonrpc":"2.0","id":1,"method":"tools/list"}]"#, -32600),
        (r#"{"id":1,"method":"tools/list"}"#, -32600),
        (r#"{"jsonrpc":"2.0","id":null,"method":"tools/list"}"#, -32600),
        (r#"{"jsonrpc":"2.0","id":1,"method":"tools/list","params":[]}"#, -32600),
        (r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#, -32602),
    ];
    for (body, code) in bodies {
        assert_eq!(client.raw(Method::POST, body).await.codes(), (400, code), "{body:.80}");
    }
    let no_capabilities = json!({"_meta": {"io.modelcontextprotocol/clientCapabilities": null}});
    assert_eq!(client.send("tools/list", no_capabilities).await.codes(), (400, -32602));
    let future = json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}});
    assert_eq!(client.send("tools/list", future.clone()).await.codes(), (400, -32020));
    let reply = client
        .with("MCP-Protocol-Version", "2099-01-01")
        .send("tools/list", future)
        .await;
    assert_holds!(reply.body, {"id": 1, "error": {"code": -32022, "data": {"requested": "2099-01-01"}}});
    assert_eq!(reply.body["error"]["data"]["supported"][0], "2026-07-28");
    for method in [
        "tools/polish",
        "ping",
        "initialize",
        "resources/subscribe",
        "logging/setLevel",
    ] {
        assert_eq!(client.send(method, json!({})).await.codes(), (404, -32601), "{method}");
    }
    assert_eq!(client.send("prompts/get", json!({})).await.codes(), (200, -32602));
    assert_eq!(
        client
            .with("Content-Type", "text/plain")
            .send("tools/list", json!({}))
            .await
            .status,
        415
    );
    assert_eq!(
        client
            .raw(Method::POST, r#"{"jsonrpc":"2.0","method":"notifications/anything"}"#)
            .await
            .status,
        202
    );
    for verb in [Method::GET, Method::DELETE, Method::PUT] {
        assert_eq!(client.raw(verb, "").await.status, 405);
    }
}

async fn mirrored_headers(app: App) {
    let (_node, client) = app.start(r#"
        prompts: [{name: hello, text: Hello}]
        tools:
          - name: route
            sql: SELECT :region AS region, :shard AS shard
            parameters: [{name: region, x-mcp-header: Region}, {name: shard, type: integer, required: false, x-mcp-header: Shard}]
    "#).await;
    let wrong = [
        ("Mcp-Method", ""),
        ("Mcp-Method", "PROMPTS/GET"),
        ("Mcp-Name", ""),
        ("Mcp-Name", "other"),
        ("Mcp-Name", "=?base64?!?="),
        ("MCP-Protocol-Version", ""),
    ];
    for (header, value) in wrong {
        assert_eq!(
            client
                .with(header, value)
                .send("prompts/get", json!({"name": "hello"}))
                .await
                .codes(),
            (400, -32020),
            "{header}: {value}"
        );
    }
    assert_eq!(
        client
            .with("Mcp-Name", "=?base64?aGVsbG8=?=")
            .said("hello", json!({}))
            .await,
        "Hello"
    );

    let cases = [
        ("eu", "", json!({"region": "eu"}), 200),
        ("=?base64?w6k=?=", "4.0", json!({"region": "é", "shard": 4}), 200),
        ("eu", "", json!({"region": "eu", "shard": null}), 200),
        ("", "", json!({"region": "eu"}), 400),
        ("us", "", json!({"region": "eu"}), 400),
        ("eu", "4", json!({"region": "eu"}), 400),
    ];
    for (region, shard, arguments, status) in cases {
        let client = client.with("Mcp-Param-Region", region).with("Mcp-Param-Shard", shard);
        assert_eq!(
            client
                .send("tools/call", json!({"name": "route", "arguments": arguments}))
                .await
                .status,
            status,
            "{arguments}"
        );
    }
}

async fn limits(app: App) {
    app.import("prompts: [{name: echo, text: '{{a}}{{a}}{{a}}'}]").await;
    let node = app.serve(&["--max-answer-bytes", "3000"]).await;
    let client = app.client(&node, &[]).await;
    let reply = client
        .send(
            "prompts/get",
            json!({"name": "echo", "arguments": {"a": "x".repeat(4 << 20)}}),
        )
        .await;
    assert!(reply.status == 413 && reply.text.contains("4 MiB"), "{}", reply.text);
    assert_eq!(client.said("echo", json!({"a": "x".repeat(1000)})).await.len(), 3000);
    assert_holds!(client.get("echo", json!({"a": "x".repeat(1001)})).await, {"code": -32602, "message": "~--max-answer-bytes"});

    let strict = app.serve(&["--rate-limit", "1", "--rate-burst", "2"]).await;
    let mut refused = None;
    for _ in 0..100 {
        refused = refused
            .or(Some(client.at(&strict).send("tools/list", json!({})).await).filter(|reply| reply.status == 429));
    }
    assert!(refused.unwrap().headers.contains_key("retry-after"));
    assert_holds!(app.client(&strict, &[]).await.list("tools").await, {"tools": []});
}

async fn progress_and_hanging_up(app: App) {
    app.import(&format!("tools: [{{name: slow, sql: '{FOREVER}', timeoutMs: 300000}}, {{name: quick, sql: SELECT 1 AS n, timeoutMs: 20000}}]")).await;
    let node = app.serve(&["--workspace-queries", "1"]).await;
    let client = app.client(&node, &[]).await;
    let mut events = Events::new(
        client
            .begin("tools/call", json!({"name": "slow", "_meta": {"progressToken": "p"}}))
            .await,
    );
    for step in 1..=2 {
        assert_holds!(events.next().await.unwrap(), {"method": "notifications/progress", "params": {"progressToken": "p", "progress": step}});
    }
    drop(events);
    // The workspace has one query permit, so this call succeeds only if hanging up stopped the slow query.
    assert_holds!(client.call("quick", json!({})).await, {"isError": false});
    let without_a_query = client
        .send("prompts/list", json!({"_meta": {"progressToken": 5}}))
        .await;
    assert_eq!(without_a_query.headers["content-type"], "application/json");
}
