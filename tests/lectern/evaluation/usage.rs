//! Tests what an editor is shown of each item's use.

use serde_json::json;

use super::assert_says;
use crate::support::{App, Engine, eventually};

on_both_stores!(use_is_shown_by_version_app_and_cause);

fn from_app(name: &str, arguments: serde_json::Value) -> serde_json::Value {
    json!({"name": "greet", "arguments": arguments, "_meta": {"io.modelcontextprotocol/clientInfo": {"name": name, "version": "1"}}})
}

async fn use_is_shown_by_version_app_and_cause(app: App) {
    let items = |text| {
        format!("prompts: [{{name: greet, text: '{text} {{{{who}}}}', collections: [a]}}, {{name: idle, text: x}}]")
    };
    let ((node, one), other_node) = (app.start(&items("Hello")).await, app.serve(&[]).await);
    let other = app
        .client(&node, &[])
        .await
        .in_session("2025-11-25")
        .await
        .at(&other_node);
    let who = json!({"who": "private words"});
    one.ask("prompts/get", from_app("<b>Chat</b>", who.clone())).await;
    one.ask("prompts/get", from_app("<b>Chat</b>", json!({}))).await;
    app.import(&items("Hi")).await;
    one.get("greet", who.clone()).await;
    for _ in 0..3 {
        other.get("greet", who.clone()).await;
    }
    let editor = app.member(&node, "editor", &["--collection", "a"]).await;
    let path = editor.open("/w/demo/prompts/1").await.link("Use");
    eventually("all uses are counted", async || {
        editor.open(&path).await.text("figcaption") == "6 uses, 1 error"
    })
    .await;
    let page = editor.open(&path).await;
    assert_eq!(
        page.texts("#by-version td"),
        [
            "Version 2 Published",
            "Uses 4",
            "Errors 0",
            "Version 1",
            "Uses 2",
            "Errors 1"
        ]
    );
    assert_eq!(
        page.texts("#by-app td:first-child"),
        ["test", "<b>Chat</b>", "Apps that give no name"]
    );
    assert_eq!(page.text("#people"), "By 2 people");
    assert_says(&page.text("#errors"), &["A value was missing"]);
    assert_eq!(editor.open("/w/demo/prompts/2/use").await.status, 404);
    assert!(editor.open("/w/demo").await.texts("#unused").is_empty());

    let overview = app.member(&node, "editor", &[]).await.open("/w/demo").await;
    assert_eq!(
        (overview.texts("#failing a"), overview.texts("#unused a")),
        (vec!["greet".to_owned()], vec!["idle".to_owned()])
    );
}

#[tokio::test]
async fn a_client_cannot_fill_the_store_with_names() {
    let app = App::new(Engine::Sqlite).await;
    let (mut node, client) = app.start("prompts: [{name: greet, text: x}]").await;
    for number in 0..100 {
        client
            .ask(
                "prompts/get",
                from_app(&format!("{number}{}", "é".repeat(500)), json!({})),
            )
            .await;
    }
    node.terminate().await;
    assert_eq!(
        app.count("SELECT count(DISTINCT app) FROM detailed_uses WHERE length(app) <= 60")
            .await,
        31
    );
    assert_eq!(app.count("SELECT sum(uses) FROM detailed_uses").await, 100);
}
