//! Tests how examples are made, edited and carried, and that apps never get them.

use serde_json::json;

use super::{GREET, assert_says};
use crate::support::{Api, App, Engine};

const EDITOR: &str = "/w/demo/prompts/1";

#[tokio::test]
async fn examples_travel_in_bundles_and_the_api_and_reach_no_app() {
    let app = App::new(Engine::Sqlite).await;
    let example = json!({"name": "Zebra", "values": {"who": "zebra\r\nherd"}, "contains": ["zebra"], "doesNotContain": ["zebras"], "maxWords": 9, "maxCharacters": 90, "meets": ["A zebra"]});
    let (node, client) = app.start(&format!("workspace: {{libraryTools: true}}\nprompts: [{{name: greet, text: 'Hello, {{{{who}}}}', examples: [{example}]}}]")).await;
    let api = Api::new(&node, &app.token("demo", "script", &["--manage"]).await);
    assert_eq!(
        api.get("/demo/prompts/greet").await.body["definition"]["examples"],
        json!([example])
    );
    let member = app.member(&node, "member", &[]).await;
    let seen = json!([
        client.list("prompts").await,
        client.get("greet", json!({"who": "you"})).await,
        client.call("search", json!({"query": "zebra"})).await,
        client.call("fetch", json!({"id": "prompt:greet"})).await,
        member.open(EDITOR).await.source,
        member.open(&format!("{EDITOR}/suggest")).await.source,
        member.open("/w/demo/prompts?q=zebra").await.text("table"),
    ]);
    assert!(!seen.to_string().to_lowercase().contains("zebra"), "{seen}");

    let editor = app.member(&node, "editor", &[]).await;
    assert_says(
        &editor.fill(EDITOR, "Publish", &[]).await.text("#flash"),
        &["Nothing had changed"],
    );
    editor.fill(EDITOR, "Publish", &[("title", "Greet")]).await;
    assert_eq!(app.exported().await["prompts"][0]["examples"], json!([example]));
    for (examples, why) in [
        ("[{name: a}, {name: a}]", "two examples are named"),
        ("[{name: a, has: x}]", "unknown field"),
        ("[{name: a, maxWords: 0}]", "above 0"),
    ] {
        assert_says(
            &app.import_refused(&format!("prompts: [{{name: p, text: x, examples: {examples}}}]"))
                .await,
            &[why],
        );
    }
}

#[tokio::test]
async fn an_example_is_saved_from_the_preview_and_outlives_an_import_of_its_file() {
    let app = App::new(Engine::Sqlite).await;
    app.write("greet.md", "Hello, $ARGUMENTS");
    app.import_files(&["greet.md", "--markdown", "prompts"]).await;
    let node = app.serve(&[]).await;
    let editor = app.member(&node, "editor", &[]).await;
    let added = editor
        .fill(
            EDITOR,
            "Add an example from the preview",
            &[("sample.arguments", "you")],
        )
        .await;
    assert_eq!(added.value("examples[0].value.arguments"), "you");
    let refused = editor
        .press(
            &added,
            "Publish",
            &[
                ("examples[0].value.arguments", "all\nof you"),
                ("examples[0].maxWords", "few"),
            ],
        )
        .await;
    assert_says(&refused.text("#example-1[open] .error"), &["whole number"]);
    let previewed = editor.press(&refused, "Show in the preview", &[]).await;
    assert_eq!(previewed.text("#outcome .person"), "Hello, all of you");
    editor
        .press(
            &previewed,
            "Publish",
            &[("examples[0].maxWords", "5"), ("examples[0].contains", "Hi\n\n all ")],
        )
        .await;
    assert_says(
        &editor.open(&format!("{EDITOR}/history")).await.text("#changes"),
        &["arguments: all"],
    );

    app.write("greet.md", "Hi, $ARGUMENTS");
    app.import_files(&["greet.md", "--markdown", "prompts"]).await;
    assert_holds!(app.exported().await["prompts"][0], {"text": "~Hi,", "examples": [{"name": "Example 1", "values": {"arguments": "all\nof you"}, "contains": ["Hi", "all"], "maxWords": 5}]});
}

#[tokio::test]
async fn pasted_rows_read_alike_however_the_sheet_writes_them() {
    let app = App::new(Engine::Sqlite).await;
    let (node, _) = app.start(GREET).await;
    let editor = app.member(&node, "editor", &[]).await;
    let clean = "Example\twho\tContains\tMost words\nFirst\t007\t\"a\nb\"\t20\nSecond\t1.50\tc\t\n";
    for pasted in [
        clean.to_owned(),
        clean.replace('\t', ";"),
        clean.replace("20", "20.0"),
        clean.replace('\t', ","),
        clean.replace("who\tContains\tMost words", "WHO\t must contain \tmax_words"),
        format!("Our examples\n\n{}\n\n", clean.replace("\nSecond", "\n\nSecond")),
    ] {
        app.import(GREET).await;
        let added = editor.fill(EDITOR, "Add these rows", &[("pasted", &pasted)]).await;
        assert_eq!(added.value("pasted"), "", "{}", added.text(".error"));
        editor.press(&added, "Publish", &[]).await;
        let wanted = json!([{"name": "First", "values": {"who": "007"}, "contains": ["a", "b"], "maxWords": 20}, {"name": "Second", "values": {"who": "1.50"}, "contains": ["c"]}]);
        assert_eq!(app.exported().await["prompts"][0]["examples"], wanted, "{pasted}");
    }
    for (pasted, why) in [
        ("whom\tContains\na\tb", "\"whom\" is not known"),
        ("who\tMost words\na\tfew", "In row 2"),
        (&format!("who{}", "\nx".repeat(51)), "50 examples"),
    ] {
        let refused = editor.fill(EDITOR, "Save draft", &[("pasted", pasted)]).await;
        assert_says(&refused.text("#pasting .error"), &[why]);
        assert_eq!(refused.value("pasted"), pasted);
    }
    let saved = editor
        .fill(EDITOR, "Publish", &[("pasted", "who\tRemarks\nHer\ta\nHim\tb")])
        .await;
    assert_says(&saved.text(".notice"), &["left out: remarks"]);
    assert_holds!(app.exported().await["prompts"][0]["examples"], [{}, {}, {"name": "Example 3", "values": {"who": "Her"}}, {"name": "Example 4"}]);
}
