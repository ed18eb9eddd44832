//! Tests the built-in library tools, apart from what `tests/lectern/search` covers.

use serde_json::json;

use crate::support::App;

on_both_stores!(fetching_and_prompts);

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
        "structuredContent": {"id": "docs://d", "title": "Doc", "text": "Body", "url": format!("{}/w/demo/read?id=docs://d", node.base)}});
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
