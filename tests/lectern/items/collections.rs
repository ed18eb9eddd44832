//! Tests that no MCP method reveals an item outside the collections that a caller is limited to.

use serde_json::json;

use crate::support::App;

on_both_stores!(the_rest_looks_absent, publishing_warns_of_what_some_cannot_read);

async fn the_rest_looks_absent(app: App) {
    let (node, whole) = app
        .start(
            r#"
        resources:
          - {name: faq, uri: "docs://faq", text: Open, collections: [support, sales]}
          - {name: pay, uri: "docs://pay", title: Salaries, text: Secret, collections: [finance]}
          - {name: loose, uri: "docs://loose", text: In no collection}
        templates:
          - {name: staff, uriTemplate: "staff://{id}", text: x, list: SELECT 1 AS id, collections: [finance]}
        prompts:
          - {name: embed, collections: [support], messages: [{resource: "{{uri}}"}]}
          - {name: include, collections: [support], text: "{{> pay}}"}
          - {name: point, collections: [support], messages: [{link: "docs://pay"}]}
          - {name: budget, collections: [finance], text: x}
        tools: [{name: payroll, sql: SELECT 1, collections: [finance]}]
    "#,
        )
        .await;
    let support = app.client(&node, &["--collection", "support"]).await;
    assert_eq!(whole.all("resources", "name").await, ["faq", "pay", "loose", "staff-1"]);
    assert_eq!(support.all("resources", "name").await, ["faq"]);
    // List twice, to check that neither caller gets a list that was cached for the other.
    for _ in 0..2 {
        assert_eq!(support.all("prompts", "name").await, ["embed", "include", "point"]);
        assert_eq!(
            whole.all("prompts", "name").await,
            ["embed", "include", "point", "budget"]
        );
    }
    assert!(
        support.all("resources/templates", "name").await.is_empty() && support.all("tools", "name").await.is_empty()
    );
    for uri in ["docs://pay", "docs://loose", "staff://1"] {
        assert_eq!(support.text_at(uri).await, None);
        assert_holds!(support.get("embed", json!({"uri": uri})).await, {"code": -32602});
    }
    assert_holds!(support.get("embed", json!({"uri": "docs://faq"})).await, {"messages": [{"content": {"resource": {"text": "Open"}}}]});
    assert_holds!(support.get("include", json!({})).await, {"code": -32602});
    assert_holds!(support.get("point", json!({})).await, {"messages": [{"content": {"name": "docs://pay", "title": "$absent"}}]});
    assert_holds!(support.get("budget", json!({})).await, {"code": -32602, "message": "~Unknown"});
    assert_holds!(support.call("payroll", json!({})).await, {"code": -32602, "message": "~Unknown"});
    for target in [
        json!({"type": "ref/prompt", "name": "budget"}),
        json!({"type": "ref/resource", "uri": "staff://{id}"}),
    ] {
        assert_holds!(support.ask("completion/complete", json!({"ref": target, "argument": {"name": "id", "value": ""}})).await, {"code": -32602});
    }
}

async fn publishing_warns_of_what_some_cannot_read(app: App) {
    let said = app
        .import(
            r#"
        resources: [{name: pay, uri: "docs://pay", text: x, collections: [finance]}]
        templates: [{name: mine, uriTemplate: "mine://{id}", sql: "SELECT :id AS id, :caller_team AS team"}]
        prompts:
          - {name: fine, collections: [finance], text: "{{> pay}}"}
          - {name: narrow, collections: [support], messages: [{resource: "docs://pay"}]}
          - {name: dangling, text: "{{> gone}}"}
          - {name: personal, messages: [{resource: "mine://{{id}}"}]}
    "#,
        )
        .await;
    let warnings: Vec<&str> = said.lines().filter(|line| line.starts_with("warning")).collect();
    assert_holds!(
        json!(warnings),
        [
            "~narrow will fail. It uses docs://pay, which is not in the collection support",
            "~dangling will fail. It uses gone",
            "~caller's team",
            "~has the attribute team"
        ]
    );
}
