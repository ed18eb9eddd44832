//! Tests the editor's preview, "Try it" and "View as".

use serde_json::json;

use crate::support::{App, Engine};

on_both_stores!(
    a_preview_has_the_persons_rights,
    trying_a_write_keeps_nothing,
    markdown_is_sanitised,
    viewing_as_another
);

const ORDERS: &str = "CREATE TABLE orders (id INTEGER PRIMARY KEY, region, what);
    INSERT INTO orders VALUES (1, 'north', 'Kettle'), (2, 'south', 'Teapot');";
const ITEMS: &str = r#"
    templates:
      - {name: order, title: Order, uriTemplate: "shop://orders/{id}", source: db, collections: [support],
         sql: "SELECT what FROM orders WHERE id = :id AND region = :caller_region",
         list: "SELECT id, what AS title FROM orders WHERE region = :caller_region"}
    resources: [{name: pay, title: Salaries, uri: "docs://pay", text: Confidential, collections: [finance]}]
"#;

async fn a_preview_has_the_persons_rights(app: App) {
    app.add_source(ORDERS, &[]).await;
    let (node, _client) = app.start(ITEMS).await;
    let editor = app
        .member(&node, "editor", &["--collection", "support", "--attr", "region=south"])
        .await;
    let blank = editor.open("/w/demo/prompts/new").await;
    assert!(
        editor
            .press(&blank, "Document", &[])
            .await
            .texts(".offers strong")
            .is_empty()
    );
    let picking = editor.press(&blank, "Database row", &[]).await;
    assert_eq!(picking.texts(".offers strong"), ["Order", "Teapot"]);
    let attached = editor
        .press(
            &picking,
            "Refresh",
            &[("action", &picking.attribute(".offers button", "value"))],
        )
        .await;
    assert_eq!(attached.text("#outcome dd"), "Teapot");
    for change in [
        ("sample.id", "1"),
        ("messages[1].content", "docs://pay"),
        ("messages[0].content", "{{> pay}}"),
    ] {
        let page = editor.press(&attached, "Refresh", &[change]).await;
        assert!(page.text("#outcome").contains("cannot be read"), "{change:?}");
        assert!(
            ["Kettle", "Confidential", "Salaries"]
                .iter()
                .all(|secret| !page.source.contains(secret))
        );
    }
}

async fn trying_a_write_keeps_nothing(app: App) {
    app.add_source(ORDERS, &["--writable"]).await;
    let (node, client) = app
        .start(r#"tools:
  - {name: count, source: db, sql: SELECT count(*) FROM orders, returns: value}
  - {name: purge, source: db, writes: true, sql: "DELETE FROM orders WHERE :why <> ''", ask: [{key: sure, message: "Why?", fields: [{name: why}]}]}"#)
        .await;
    let owner = app.member(&node, "owner", &[]).await;
    let unanswered = owner
        .press(&owner.open_item("tools", "purge").await, "Try it", &[])
        .await;
    assert!(unanswered.text("#outcome").contains("needs an answer"));
    let tried = owner.press(&unanswered, "Try it", &[("sample.why", "Spring")]).await;
    assert_eq!(tried.text("#outcome .pairs"), "affected2");
    assert!(tried.text(".facts").contains("rolled back") && tried.text(".wire").contains("structuredContent"));
    assert_holds!(client.call("count", json!({})).await, {"structuredContent": 2});
    assert!(
        owner
            .open("/w/demo/activity")
            .await
            .text("main")
            .contains("without keeping the change, tool purge")
    );
}

async fn markdown_is_sanitised(app: App) {
    let (node, _client) = app.start("prompts: []").await;
    let editor = app.member(&node, "editor", &[]).await;
    let text = "# Hi\n\n<script>go()</script>\n\n**b** <img src=x onerror=go()> [c](javascript:go()) ![d](https://example.test/d.png) [e](/logout) [f](https://example.test/)";
    let page = editor.fill("/w/demo/resources/new", "Refresh", &[("text", text)]).await;
    assert_eq!(
        (
            page.text(".markdown h3").as_str(),
            page.text(".markdown strong").as_str()
        ),
        ("Hi", "b")
    );
    assert!(page.text(".markdown").contains("<script>go()</script>") && page.texts("main :is(script, img)").is_empty());
    assert_eq!(page.texts(".markdown [href]"), ["f"]);
}

async fn viewing_as_another(app: App) {
    app.add_source(ORDERS, &[]).await;
    let (node, _client) = app.start(ITEMS).await;
    let north = node.client(
        "demo",
        &app.token("demo", "North", &["--collection", "support", "--attr", "region=north"])
            .await,
    );
    let (owner, limited) = (
        app.member(&node, "owner", &[]).await,
        app.member(&node, "owner", &["--collection", "finance"]).await,
    );
    let view = owner.fill("/w/demo/connect", "View as", &[("who", "token-2")]).await;
    assert!(owner.open("/w/demo/connect").await.text("#signal").contains("Waiting"));
    assert_eq!(view.texts("#resources code"), north.all("resources", "uri").await);
    assert_eq!(owner.press(&view, "Read", &[]).await.text("#read dd"), "Kettle");
    assert!(
        owner
            .press(&view, "Read", &[("uri", "docs://pay")])
            .await
            .text("#read")
            .contains("not found")
    );
    assert!(
        owner
            .open("/w/demo/activity")
            .await
            .text("main")
            .contains("viewed the workspace as token North, and read")
    );
    assert_eq!(
        limited
            .post("/w/demo/connect/view-as", &[("who", "token-2")])
            .await
            .status,
        404
    );
}

#[tokio::test]
async fn a_draft_past_the_size_limit_is_not_previewed() {
    let app = App::new(Engine::Sqlite).await;
    let node = app.serve(&["--max-prompt-bytes", "1024"]).await;
    let editor = app.member(&node, "editor", &[]).await;
    for (length, fits) in [(10, true), (2000, false)] {
        let text = format!("{{{{who}}}} {}", "x".repeat(length));
        let page = editor
            .fill("/w/demo/prompts/new", "Refresh", &[("messages[0].content", &text)])
            .await;
        assert_eq!(page.texts("#samples input").len(), usize::from(fits));
        assert_eq!(
            page.text("#outcome").contains("1 KiB"),
            !fits,
            "{}",
            page.text("#outcome")
        );
    }
}
