//! Tests the chat in which a model has the workspace's tools.

use serde_json::{Value, json};

use super::assert_says;
use crate::support::{App, Engine, Model, Node, Visitor};

const CHAT: &str = "/w/demo/chat";
const TOOLS: &str = r#"
    workspace: {libraryTools: true}
    resources:
      - {name: hours, uri: "docs://hours", text: We open at nine., collections: [shop]}
      - {name: safe, uri: "docs://safe", text: The safe opens with 4711.}
    tools:
      - {name: me, sql: "SELECT :caller_email AS email", collections: [shop]}
      - {name: wipe, source: db, writes: true, sql: DELETE FROM t, collections: [shop], ask: [{key: sure, message: "Sure?"}]}"#;

async fn stage() -> (App, Node, Model, Visitor) {
    let app = App::new(Engine::Sqlite).await;
    app.add_source("CREATE TABLE t (id); INSERT INTO t VALUES (1)", &["--writable"])
        .await;
    let (model, (node, _)) = (Model::of(&app).await, app.start(TOOLS).await);
    let editor = app.member(&node, "editor", &["--collection", "shop"]).await;
    (app, node, model, editor)
}

fn call(index: Option<u8>, id: &str, name: &str, arguments: Value) -> Value {
    json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]})
}

#[tokio::test]
async fn each_call_is_shown_and_made_as_the_person() {
    let (app, node, model, editor) = stage().await;
    model.behave(|request| match request["messages"].as_array().unwrap().len() {
        1 => Model::streams(
            [
                call(Some(0), "a", "search", json!("{\"query\":")),
                call(Some(1), "b", "me", json!("")),
                json!({"tool_calls": [{"index": 0, "function": {"arguments": "\"opens\"}"}}]}),
                // These are as Gemini and Mistral send them: without an index, and with an object for the arguments.
                call(None, "c", "wipe", json!({})),
                json!({"tool_calls": [{"extra_content": {"google": {"thought_signature": "s"}}}]}),
                call(None, "d", "fetch", json!("{broken")),
                call(None, "", "made_up", json!("{}")),
            ],
            "stop",
        ),
        _ => Model::says("At nine."),
    });
    let page = editor.fill(CHAT, "Ask", &[("question", "When?")]).await;
    assert_eq!(
        page.texts(".tool-call code"),
        ["search", "me", "wipe", "fetch", "made_up"]
    );
    assert_eq!(page.texts(".tool-call .badge"), ["Only tried", "Error", "Error"]);
    assert_says(
        &page.text("#conversation"),
        &["We open at nine.", "At nine.", "22 tokens in"],
    );
    assert!(!page.source.contains("4711"));
    let requests = model.requests();
    assert_holds!(requests[0]["tools"][0], {"type": "function", "function": {"name": "me", "parameters": {"type": "object"}}});
    assert_holds!(requests[1]["messages"], [
        {"content": "When?"},
        {"tool_calls": [{"id": "a"}, {}, {"extra_content": {"google": {}}}, {"function": {"arguments": "{}"}}, {}]},
        {"role": "tool", "tool_call_id": "a"},
        {"content": "~editor"},
        {"content": "~Nothing was changed"},
        {"content": "~not a JSON object"},
        {"content": "~Unknown tool"},
    ]);
    let source = rusqlite::Connection::open(app.path("source.db")).unwrap();
    assert_eq!(source.query_row("SELECT count(*) FROM t", [], |row| row.get(0)), Ok(1));

    editor.press(&page, "Ask", &[("question", "And then?")]).await;
    assert_eq!(model.requests()[0]["messages"].as_array().unwrap().len(), 9);
    let colleague = app.member(&node, "editor", &[]).await;
    model.behave(|_| Model::says("Hello"));
    colleague
        .fill(
            CHAT,
            "Ask",
            &[("question", "Mine"), ("conversation", &page.value("conversation"))],
        )
        .await;
    assert_holds!(model.requests()[0]["messages"], [{"content": "Mine"}]);
}

#[tokio::test]
async fn rounds_are_capped_and_a_failed_question_is_kept() {
    let (_app, _node, model, editor) = stage().await;
    model.behave(|_| Model::streams([call(Some(0), "a", "me", json!("{}"))], "tool_calls"));
    let page = editor.fill(CHAT, "Ask", &[("question", "Forever")]).await;
    assert_says(&page.text("[role=alert]"), &["after 8 rounds"]);
    assert_eq!(
        (
            model.requests().len(),
            page.value("question"),
            page.value("conversation")
        ),
        (8, "Forever".to_owned(), String::new())
    );

    model.behave(|_| Model::streams([call(Some(0), "a", "wipe", json!("{}"))], "length"));
    let page = editor.press(&page, "Ask", &[]).await;
    assert_says(&page.text("[role=alert]"), &["cut off"]);
    assert!(page.texts(".tool-call").is_empty());
}
