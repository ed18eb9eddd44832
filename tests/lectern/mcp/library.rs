//! Tests the built-in library tools, which search and fetch a workspace's documents and prompts.

use serde_json::json;

use crate::support::{App, Client};

on_both_stores!(searching, fetching_and_prompts);

async fn found(client: &Client, query: &str) -> Vec<String> {
    let result = client.call("search", json!({"query": query})).await;
    let results = result["structuredContent"]["results"]
        .as_array()
        .unwrap_or_else(|| panic!("{result}"));
    results
        .iter()
        .map(|hit| hit["id"].as_str().unwrap().replace("docs://", ""))
        .collect()
}

async fn searching(app: App) {
    let long = format!(
        "{} zeppelin",
        (0..200_000).map(|n| format!("w{n} ")).collect::<String>()
    );
    let (node, client) = app.start(&format!(r#"
        bundle: docs
        workspace: {{libraryTools: true}}
        resources:
          - {{name: shipping, uri: "docs://shipping", text: "Parcels leave daily. A refund is rare. Write to <post/office>.", collections: [a]}}
          - {{name: money, uri: "docs://money", title: Refunds, text: "We refund within a week."}}
          - {{name: aside, uri: "docs://aside", text: refund, listed: false}}
          - {{name: long, uri: "docs://long", text: "{long}"}}
    "#)).await;
    assert_eq!(found(&client, "how do refunds work?").await, ["money", "shipping"]);
    assert_eq!(found(&client, "OFFICE").await, ["shipping"]);
    assert_eq!(found(&client, "zeppelin").await, ["long"]);
    assert_eq!(found(&client, "\"parcel* AND (body: -\0 '").await, ["shipping"]);
    assert!(found(&client, " ?! ").await.is_empty());
    assert_eq!(
        found(&app.client(&node, &["--collection", "a"]).await, "refund").await,
        ["shipping"]
    );

    let next = app.bundle("bundle: docs\nresources: [{name: money, uri: 'docs://money', text: Vouchers only}]");
    app.run(&["import", "--workspace", "demo", "--draft", &next]).await;
    assert!(found(&client, "voucher").await.is_empty());
    app.run(&["import", "--workspace", "demo", "--prune", &next]).await;
    assert!(found(&client, "refund").await.is_empty());
    assert_eq!(found(&client, "voucher").await, ["money"]);
}

async fn fetching_and_prompts(app: App) {
    app.import(r#"
        resources: [{name: d, title: Doc, uri: "docs://d", text: Body}, {name: i, uri: "img://i", mimeType: image/png, blob: AAEC}]
        templates: [{name: row, uriTemplate: "rows://{id}", sql: "SELECT :id AS id"}]
        prompts: [{name: p, messages: [{text: "Hi {{who}}"}, {role: assistant, text: Hello}]}]
        tools: [{name: search, sql: "SELECT 'own'", returns: value}]
    "#).await;
    let node = app.serve(&["--page-size", "2"]).await;
    let client = app.client(&node, &[]).await;
    assert_holds!(client.call("fetch", json!({"id": "docs://d"})).await, {"code": -32602});
    app.import("workspace: {libraryTools: true}").await;
    assert_eq!(
        client.all("tools", "name").await,
        ["search", "fetch", "list_prompts", "get_prompt"]
    );
    assert_holds!(client.call("search", json!({})).await, {"structuredContent": "own"});

    let document = client.call("fetch", json!({"id": "docs://d"})).await;
    assert_holds!(document, {"content": [{"text": document["structuredContent"].to_string()}],
        "structuredContent": {"id": "docs://d", "title": "Doc", "text": "Body", "url": "docs://d"}});
    assert_holds!(client.call("fetch", json!({"id": "rows://7"})).await, {"structuredContent": {"text": r#"{"id":"7"}"#}});
    assert_holds!(client.call("fetch", json!({"id": "img://i"})).await, {"content": [{}, {"type": "image"}]});
    assert_holds!(client.call("list_prompts", json!({})).await, {"structuredContent": {"prompts": [{"arguments": [{"name": "who"}]}]}});
    let get = json!({"name": "p", "arguments": {"who": "you"}});
    assert_holds!(client.call("get_prompt", get.clone()).await, {"content": [{"text": "Hi you"}, {"text": "[assistant]"}, {"text": "Hello"}]});
    assert_holds!(client.call("get_prompt", json!({"name": "p"})).await, {"isError": true, "content": [{"text": "~who"}]});

    let limited = app.client(&node, &["--collection", "none"]).await;
    assert_holds!(limited.call("fetch", json!({"id": "docs://d"})).await, {"isError": true});
    assert_holds!(limited.call("get_prompt", get).await, {"isError": true});
    assert_holds!(limited.call("list_prompts", json!({})).await, {"structuredContent": {"prompts": []}});
}
