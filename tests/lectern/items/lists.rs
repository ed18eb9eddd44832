//! Tests searching, filtering and acting on the lists of items.

use serde_json::json;

use crate::support::{App, Page, Visitor, eventually};

on_both_stores!(search_and_filters, several_at_once, a_duplicate_is_whole, use_is_shown);

const ITEMS: &str = r#"
    prompts:
      - {name: a, text: "ÄRGER mit 100% Tee", folder: One, collections: [x], arguments: [{name: f, choices: [p, q]}]}
      - {name: b, messages: [{text: お茶を淹れる}], folder: Two}
      - {name: c, description: Tee for two, text: z, folder: One}
    resources: [{name: r, uri: "a://r", text: "Deep in the Teapot"}]
"#;

async fn with_ticked(visitor: &Visitor, list: &Page, labels: &[&str], button: &str, name: &str) -> Page {
    let boxes = labels
        .iter()
        .map(|label| ["name", "value"].map(|key| list.attribute(&format!("[aria-label='Select {label}']"), key)));
    let boxes: Vec<_> = boxes.collect();
    let fields = boxes
        .iter()
        .map(|[name, value]| (name.as_str(), value.as_str()))
        .chain([("name", name)]);
    visitor.press(list, button, &fields.collect::<Vec<_>>()).await
}

async fn search_and_filters(app: App) {
    let (node, client) = app.start(ITEMS).await;
    let other_node = app.serve(&[]).await;
    let (editor, member) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "member", &[]).await,
    );
    let found =
        async |visitor: &Visitor, query: &str| visitor.open(&format!("/w/demo/{query}")).await.text(".item-text a");
    assert_eq!(found(&editor, "prompts").await, "a b c");
    let path = editor.open_item("prompts", "b").await.path;
    editor
        .at(&other_node)
        .fill(&path, "Save draft", &[("description", "Unreleased")])
        .await;
    let cases = [
        ("prompts?q=tee", "a c"),
        ("prompts?q=tee+ärg", "a"),
        ("prompts?q=%25", "a"),
        ("prompts?q=茶", "b"),
        ("prompts?q=user", ""),
        ("prompts?q=unreleased", "b"),
        ("prompts?folder=One&page=7", "a c"),
        ("prompts?folder=One&collection=x", "a"),
        ("prompts?state=draft", "b"),
        ("resources?q=teapot", "r"),
    ];
    for (query, expected) in cases {
        assert_eq!(found(&editor, query).await, expected, "{query}");
    }
    assert_eq!(
        found(&member, "prompts?q=unreleased").await + &found(&member, "prompts?state=draft").await,
        ""
    );
    let limited = app.member(&node, "editor", &["--collection", "x"]).await;
    assert_eq!(
        limited.open("/w/demo/prompts").await.texts("[name=folder] option"),
        ["All folders", "One"]
    );
    assert_eq!(
        editor
            .fill("/w/demo/prompts?folder=One", "Move down", &[])
            .await
            .text(".item-text a"),
        "c a"
    );
    assert_eq!(client.all("prompts", "name").await, ["b", "c", "a"]);
}

async fn several_at_once(app: App) {
    let (node, _client) = app.start(ITEMS).await;
    let (editor, sales) = (
        app.member(&node, "editor", &[]).await,
        app.client(&node, &["--collection", "sales"]).await,
    );
    editor
        .press(
            &editor.open_item("prompts", "c").await,
            "Save draft",
            &[("messages[0].content", "Draft")],
        )
        .await;
    let list = with_ticked(
        &editor,
        &editor.open("/w/demo/prompts").await,
        &["b", "c"],
        "Add to this collection",
        "sales",
    )
    .await;
    assert_eq!(sales.all("prompts", "name").await, ["b", "c"]);
    assert_ne!(sales.said("c", json!({})).await, "Draft");
    let list = with_ticked(&editor, &list, &["b", "c"], "Publish selected", "").await;
    assert_eq!(sales.said("c", json!({})).await, "Draft");
    let list = with_ticked(&editor, &list, &["b"], "Take out of this collection", "sales").await;
    assert_eq!(sales.all("prompts", "name").await, ["c"]);
    let list = with_ticked(&editor, &list, &["a", "b"], "Move to this folder", "Three").await;
    assert_eq!(list.texts(".folder"), ["Three", "Three", "One"]);
    with_ticked(&editor, &list, &["a", "c"], "Delete selected", "").await;
    with_ticked(
        &editor,
        &editor.open("/w/demo/prompts?trash=true").await,
        &["c"],
        "Restore selected",
        "",
    )
    .await;
    assert_eq!(editor.open("/w/demo/prompts").await.text(".item-text a"), "b c");
}

async fn a_duplicate_is_whole(app: App) {
    let (node, client) = app.start(ITEMS).await;
    let editor = app.member(&node, "editor", &[]).await;
    for (list, label) in [("prompts", "a"), ("resources", "r")] {
        editor
            .fill(&editor.open_item(list, label).await.link("Duplicate"), "Publish", &[])
            .await;
    }
    assert_holds!(client.get("a-copy", json!({"f": "other"})).await, {"message": "~one of p, q"});
    assert_eq!(client.text_at("docs://r-copy").await, client.text_at("a://r").await);
}

async fn use_is_shown(app: App) {
    let (node, client) = app.start(ITEMS).await;
    let editor = app.member(&node, "editor", &[]).await;
    editor.open_item("prompts", "b").await;
    client.said("c", json!({})).await;
    let used = async || {
        Vec::from_iter(
            editor
                .open("/w/demo/prompts")
                .await
                .texts(".item-times")
                .iter()
                .map(|text| text.contains("Used")),
        )
    };
    eventually("the use is shown", async || used().await[2]).await;
    assert_eq!(used().await, [false, false, true]);
}
