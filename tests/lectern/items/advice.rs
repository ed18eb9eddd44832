//! Tests the advice that is shown about items, and the fixes that it offers.

use serde_json::json;

use crate::support::{App, eventually};

on_both_stores!(each_hint_and_its_fix, what_nobody_uses);

async fn each_hint_and_its_fix(app: App) {
    app.add_source(
        "CREATE TABLE teas (id INTEGER PRIMARY KEY, name); INSERT INTO teas VALUES (7, 'Sencha')",
        &[],
    )
    .await;
    let described = "description: Says clearly what it does and when to use it.";
    let long_name = "n".repeat(60);
    let (node, client) = app
        .start(&format!(r#"
            prompts: [{{name: dangling, text: "{{{{> gone}}}}"}}]
            resources: [{{name: r, uri: "a://r", text: x}}]
            templates: [{{name: unlisted, uriTemplate: "a://t/{{id}}", text: x}}]
            tools:
              - {{name: all, {described}, source: db, sql: SELECT id FROM teas}}
              - {{name: one, {described}, source: db, returns: row, sql: "SELECT name FROM teas WHERE id = :id", parameters: [{{name: id, type: integer, description: Key}}]}}
              - {{name: thin, sql: "SELECT :a", parameters: [{{name: a}}]}}
              - {{name: {long_name}, {described}, sql: "SELECT :a", inputSchema: {{type: object, oneOf: [{{properties: {{a: {{description: A}}}}}}]}}}}
              - {{name: fine, {described}, sql: "SELECT :a", parameters: [{{name: a, description: A}}]}}"#))
        .await;
    let (owner, editor) = (
        app.member(&node, "owner", &[]).await,
        app.member(&node, "editor", &[]).await,
    );
    let overview = owner.open("/w/demo").await;
    assert_holds!(
        json!(overview.texts(".advice p")),
        [
            "~dangling It uses gone",
            "~oneOf",
            "~name is long",
            "~thin Its description",
            "~to send as a",
            "~one With all",
            "~all It only reads",
            "~unlisted Its rows",
            "~by itself",
        ]
    );
    assert_eq!(editor.open("/w/demo").await.texts(".advice a[dir]"), ["dangling"]);
    assert!(owner.open("/w/demo/tools").await.text(".paging").contains("tokens"));

    for tool in ["all", "one"] {
        owner
            .fill(
                &owner.open_item("tools", tool).await.link("Make it a resource"),
                "Publish",
                &[],
            )
            .await;
    }
    assert_eq!(
        client.all("resources", "uri").await,
        ["a://r", "docs://all", "rows://one/7"]
    );
    assert_eq!(client.text_at("rows://one/7").await.unwrap(), r#"{"name":"Sencha"}"#);
    owner.press(&overview, "Let it search", &[]).await;
    assert!(client.all("tools", "name").await.contains(&"search".to_owned()));
}

async fn what_nobody_uses(app: App) {
    app.import("prompts: [{name: idle, text: x}, {name: busy, text: x}]")
        .await;
    app.on_store("UPDATE items SET published_at = published_at - 7862400000")
        .await;
    let (node, client) = app.start("prompts: [{name: new, text: x}]").await;
    let editor = app.member(&node, "editor", &[]).await;
    assert_eq!(editor.open("/w/demo").await.texts(".advice a"), ["idle", "busy"]);
    client.said("busy", json!({})).await;
    eventually("only the idle one is named", async || {
        editor.open("/w/demo").await.texts(".advice a") == ["idle"]
    })
    .await;
    editor.fill("/w/demo", "Move to the trash", &[]).await;
    assert_eq!(client.all("prompts", "name").await, ["busy", "new"]);
}
