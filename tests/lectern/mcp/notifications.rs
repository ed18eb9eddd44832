//! Tests `subscriptions/listen`. To show that a notification was not sent, a test causes a different one and checks
//! that it arrives first.

use serde_json::json;

use crate::support::App;

on_both_stores!(
    the_stream_itself,
    only_real_changes_notify,
    only_those_who_can_see_it_hear,
    watched_uris,
    stream_limits
);

const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

async fn ring(app: &App, round: usize) {
    app.import(&format!(
        "tools: [{{name: bell, sql: SELECT {round}, collections: [support]}}]"
    ))
    .await;
}

async fn the_stream_itself(app: App) {
    let (mut node, client) = app.start("prompts: []").await;
    let mut events = client.listen(json!({"toolsListChanged": true})).await;
    assert_eq!(events.response.headers()["x-accel-buffering"], "no");
    app.import("prompts: [{name: unasked, text: x}]").await;
    ring(&app, 0).await;
    assert_holds!(events.next().await.unwrap(), {"method": "notifications/tools/list_changed", "params": {"_meta": {SUBSCRIPTION: 1}}});
    let keep_alive = async { while !events.line().await.unwrap().starts_with(':') {} };
    tokio::time::timeout(crate::support::PATIENCE, keep_alive)
        .await
        .unwrap();

    assert!(node.terminate().await.success());
    assert_holds!(events.next().await.unwrap(), {"id": 1, "result": {"resultType": "complete", "_meta": {SUBSCRIPTION: 1}}});
    assert_eq!(events.next().await, None);
}

async fn only_real_changes_notify(app: App) {
    let (node, client) = app.start("prompts: [{name: a, text: A}, {name: b, text: B}]").await;
    let editor = app.member(&node, "editor", &[]).await;
    let mut events = client
        .listen(json!({"promptsListChanged": true, "toolsListChanged": true}))
        .await;
    let path = editor.open_item("prompts", "a").await.path;

    app.import("prompts: [{name: a, text: A}, {name: b, text: B}]").await;
    app.import_refused("prompts: [{name: a, text: Z}]\nresources: [{name: r, uri: 'a://b', text: x}, {name: s, uri: 'a://b', text: x}]").await;
    editor.fill(&path, "Publish", &[]).await;
    editor
        .fill(&path, "Save draft", &[("messages[0].content", "Draft")])
        .await;
    let unpublished = editor
        .fill(
            "/w/demo/prompts/new",
            "Save draft",
            &[("title", "c"), ("messages[0].content", "C")],
        )
        .await;
    editor
        .post(&format!("{}/move", unpublished.path), &[("to", "up")])
        .await;
    editor.press(&unpublished, "Delete", &[]).await;
    ring(&app, 0).await;
    assert_eq!(events.notice().await, "tools");

    let deeds = [
        (&path, "Publish"),
        (&format!("{path}/history"), "Restore"),
        (&"/w/demo/prompts".to_owned(), "Move down"),
        (&path, "Delete"),
    ];
    for (page, button) in deeds {
        editor.fill(page, button, &[]).await;
        assert_eq!(events.notice().await, "prompts", "{button}");
    }
    editor.post(&format!("{path}/untrash"), &[]).await;
    assert_eq!(events.notice().await, "prompts");
    assert_eq!(client.all("prompts", "name").await, ["b", "a"]);
    assert_eq!(client.said("a", json!({})).await, "A");
    app.import("workspace: {libraryTools: true}").await;
    assert_eq!(events.notice().await, "tools");
}

async fn only_those_who_can_see_it_hear(app: App) {
    let node = app.serve(&[]).await;
    let filter = json!({"promptsListChanged": true, "toolsListChanged": true, "resourceSubscriptions": ["docs://pay"]});
    let mut support = app
        .client(&node, &["--collection", "support"])
        .await
        .listen(filter)
        .await;
    app.import(
        "prompts: [{name: p, text: x, collections: [finance]}]\nresources: [{name: pay, uri: 'docs://pay', text: x}]",
    )
    .await;
    ring(&app, 0).await;
    assert_eq!(support.notice().await, "tools");
    for collection in ["support", "finance"] {
        app.import(&format!("prompts: [{{name: p, text: x, collections: [{collection}]}}]"))
            .await;
        assert_eq!(support.notice().await, "prompts", "moving to {collection}");
    }
}

async fn watched_uris(app: App) {
    let (_node, client) = app
        .start("resources: [{name: fixed, uri: 'kb://fixed', text: x}]")
        .await;
    let mut events = client
        .listen(json!({"toolsListChanged": true, "resourceSubscriptions": ["KB://fixed", "kb://row", "other://x"]}))
        .await;
    let edits = [
        ("resources: [{name: fixed, uri: 'kb://fixed', text: y}]", "KB://fixed"),
        ("templates: [{name: t, uriTemplate: 'kb://{x}', text: x}]", "kb://row"),
        ("resources: [{name: fixed, uri: 'kb://moved', text: y}]", "KB://fixed"),
    ];
    for (round, (edit, uri)) in edits.into_iter().enumerate() {
        app.import(edit).await;
        assert_eq!(events.notice().await, uri);
        ring(&app, round).await;
        assert_eq!(events.notice().await, "tools");
    }
}

async fn stream_limits(app: App) {
    let node = app.serve(&["--max-streams", "1", "--max-watched-uris", "2"]).await;
    let client = app.client(&node, &[]).await;
    let listen = async |uris: &[&str]| {
        client
            .begin(
                "subscriptions/listen",
                json!({"notifications": {"resourceSubscriptions": uris}}),
            )
            .await
    };
    assert!(
        listen(&["a://1", "a://2", "a://3"])
            .await
            .text()
            .await
            .unwrap()
            .contains("--max-watched-uris")
    );
    let first = listen(&[]).await;
    assert_eq!(listen(&[]).await.status(), 429);
    app.client(&node, &[]).await.listen(json!({})).await;
    drop(first);
    crate::support::eventually("the closed stream's place is free", async || {
        listen(&[]).await.status() == 200
    })
    .await;
}
