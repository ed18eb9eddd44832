//! Tests comparing a draft with the published version, in the browser, in review and from the command line.

use std::sync::atomic::{AtomicBool, Ordering};

use axum::response::IntoResponse;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{assert_says, finished};
use crate::support::{App, Engine, Model, PATIENCE, eventually};

on_both_stores!(
    the_reviewer_sees_which_checks_changed,
    a_run_is_followed_and_stopped_on_another_node
);

const EDITOR: &str = "/w/demo/prompts/1";
const COMPARE: &str = "/w/demo/prompts/1/compare";
const CHECK: [&str; 3] = ["check", "--workspace", "demo"];
const CHECKED: &str = "
    prompts:
      - name: greet
        text: 'Hello, {{who}}'
        examples:
          - {name: Short, values: {who: you}, contains: [hello], maxWords: 3}
          - {name: Polite, values: {who: all}, meets: [It says please.]}";

/// Makes the model repeat what it is sent, and as a judge look for the word "kindly".
async fn judging_model(app: &App) -> Model {
    let model = Model::of(app).await;
    model.behave(|request| match Model::last_text(request) {
        text if text.contains("Requirement:") => Model::says(if text.contains("indly") {
            "It does.\nPASS"
        } else {
            "It does not.\nFAIL"
        }),
        text => Model::says(text),
    });
    model
}

async fn the_reviewer_sees_which_checks_changed(app: App) {
    let (model, (node, client)) = (
        judging_model(&app).await,
        app.start(&format!("    workspace: {{review: true}}{CHECKED}")).await,
    );
    let (writer, reviewer) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "editor", &[]).await,
    );
    assert_eq!(
        writer
            .fill(EDITOR, "Compare", &[("messages[0].content", "Kindly greet {{who}}")])
            .await
            .path,
        COMPARE
    );
    let page = finished(&writer, COMPARE).await;
    assert_says(
        &page.text("#comparison"),
        &["The draft passes 2 of 3 checks. 1 check got better, and 1 got worse."],
    );
    assert_eq!(page.texts(".result > summary"), ["Short Worse", "Polite Better"]);
    assert_eq!(page.texts("#result-1 .reply"), ["Hello, you", "Kindly greet you"]);
    assert_eq!(
        page.texts("#result-2 .verdicts p"),
        [
            "It says please. Model-judged It does not.",
            "It says please. Model-judged Changed It does."
        ]
    );
    assert_eq!(model.requests().len(), 6);
    assert_eq!(client.said("greet", json!({"who": "x"})).await, "Hello, x");

    let review = format!("{EDITOR}/review");
    writer
        .fill(EDITOR, "Submit for review", &[("note", "A note makes a new version")])
        .await;
    assert_says(
        &reviewer.open(&review).await.text("#signal"),
        &["of this very draft", "Kindly greet you"],
    );
    writer
        .fill(
            EDITOR,
            "Submit for review",
            &[("messages[0].content", "Hello kindly, {{who}}")],
        )
        .await;
    let stale = reviewer.open(&review).await;
    assert_says(&stale.text("#comparison"), &["of an earlier text"]);
    assert_eq!(reviewer.press(&stale, "Run again", &[]).await.path, review);
    assert_says(
        &finished(&reviewer, &review).await.text("#comparison"),
        &["of this very draft", "passes 3 of 3"],
    );
}

async fn a_run_is_followed_and_stopped_on_another_node(app: App) {
    let (model, (node, _), other) = (Model::of(&app).await, app.start(CHECKED).await, app.serve(&[]).await);
    let (editor, hung_up) = (app.member(&node, "editor", &[]).await, CancellationToken::new());
    let own = hung_up.clone();
    model.behave(move |request| {
        if Model::last_text(request).contains("all") {
            Model::hangs(&own)
        } else {
            Model::says("Hello")
        }
    });
    editor.fill(EDITOR, "Compare", &[]).await;
    let elsewhere = editor.at(&other);
    eventually("progress shows", async || {
        elsewhere
            .open(COMPARE)
            .await
            .text("#comparison")
            .contains("1 of 2 examples done")
    })
    .await;
    let stopped = elsewhere.fill(COMPARE, "Stop", &[]).await;
    assert_says(
        &stopped.text("#signal"),
        &["ended after 1 of 2 examples", "stopped by editor", "Short Passes"],
    );
    tokio::time::timeout(PATIENCE, hung_up.cancelled()).await.unwrap();

    app.on_store("UPDATE comparisons SET ending = NULL, alive_at = 0").await;
    assert_says(
        &editor.open(COMPARE).await.text("#comparison"),
        &["The server stopped while it ran"],
    );
}

#[tokio::test]
async fn a_run_waits_out_a_rate_limit_and_ends_on_a_lasting_fault() {
    let app = App::new(Engine::Sqlite).await;
    let (model, (node, _)) = (Model::of(&app).await, app.start(CHECKED).await);
    let (editor, has_refused) = (app.member(&node, "editor", &[]).await, AtomicBool::new(false));
    model.behave(move |request| match Model::last_text(request) {
        _ if !has_refused.swap(true, Ordering::SeqCst) => {
            ([("retry-after", "0")], Model::refuses(429, json!({}))).into_response()
        }
        "Hello, you" => Model::streams([json!({"content": "Hello"})], "length"),
        _ => Model::says("Perhaps"),
    });
    editor
        .fill(EDITOR, "Compare", &[("title", "Only the title is new")])
        .await;
    let page = finished(&editor, COMPARE).await;
    assert_eq!(
        page.texts(".result > summary"),
        ["Short No whole answer", "Polite Does not pass"]
    );
    assert_says(
        &page.text("#signal"),
        &["which send the same text", "cut off", "no clear verdict"],
    );
    assert_eq!(model.requests().len(), 4);

    model.behave(|_| Model::refuses(401, json!({})));
    editor.fill(EDITOR, "Compare", &[("messages[0].content", "Kept")]).await;
    assert_says(
        &finished(&editor, COMPARE).await.text("#comparison"),
        &["ended after 0 of 2", "did not accept the key"],
    );
    app.run(&[
        "model",
        "set",
        "m",
        &model.address,
        "--workspace",
        "demo",
        "--daily-calls",
        "8",
    ])
    .await;
    let refused = editor
        .fill(EDITOR, "Compare", &[("messages[0].content", "Kept too")])
        .await;
    assert_says(
        &refused.text("main"),
        &["Draft saved", "takes up to 6 model calls", "leaves 2"],
    );
    assert_eq!(editor.open(EDITOR).await.value("messages[0].content"), "Kept too");
}

#[tokio::test]
async fn an_answer_about_one_persons_rows_is_not_shown_to_another() {
    let app = App::new(Engine::Sqlite).await;
    let (_model, (node, _)) = (
        Model::of(&app).await,
        app.start(
            r#"
        prompts: [{name: pay, messages: [{resource: "pay://mine"}], examples: [{name: A, contains: [pay]}]}]
        resources: [{name: mine, uri: "pay://mine", sql: "SELECT 'secret of ' || :caller_team AS pay"}]"#,
        )
        .await,
    );
    let in_team = async |role, team| app.member(&node, role, &["--attr", team]).await;
    let runner = in_team("editor", "team=a").await;
    runner.fill(EDITOR, "Compare", &[]).await;
    assert_says(&finished(&runner, COMPARE).await.text(".reply"), &["secret of a"]);
    for (role, team, is_shown) in [
        ("editor", "team=a", true),
        ("developer", "team=b", false),
        ("owner", "team=b", true),
    ] {
        let page = in_team(role, team).await.open(COMPARE).await;
        assert_eq!(
            (
                page.source.contains("secret of a"),
                page.source.contains("that you do not get")
            ),
            (is_shown, !is_shown),
            "{role}"
        );
    }
    assert_eq!(
        app.member(&node, "editor", &["--collection", "c"])
            .await
            .open(COMPARE)
            .await
            .status,
        404
    );
}

#[tokio::test]
async fn the_command_exits_with_1_on_a_failed_check() {
    let app = App::new(Engine::Sqlite).await;
    assert_says(&app.refused(&CHECK).await, &["nothing was checked"]);
    app.import(CHECKED).await;
    assert_says(&app.refused(&CHECK).await, &["has no model"]);
    let model = judging_model(&app).await;
    let failed = app.attempt(&CHECK, "").await;
    assert_eq!(failed.status.code(), Some(1));
    assert_says(
        &String::from_utf8(failed.stdout).unwrap(),
        &[
            "ok   greet (published): Short",
            "FAIL greet (published): Polite",
            "fails (model-judged): It says please.",
        ],
    );

    app.import_files(&[&app.bundle(&CHECKED.replace("Hello,", "Hello kindly,")), "--draft"])
        .await;
    assert_says(
        &app.run(&CHECK).await,
        &["ok   greet (draft): Polite", "now passes", "passed: 2"],
    );
    assert_says(
        &app.refused(&["check", "nothing", "--workspace", "demo"]).await,
        &["there is no prompt"],
    );
    app.import_files(&[&app.bundle(&CHECKED.replace("{{who}}", "{{whom}}")), "--draft"])
        .await;
    assert_says(
        &String::from_utf8(app.attempt(&CHECK, "").await.stdout).unwrap(),
        &["no value for the field whom"],
    );
    model.behave(|_| Model::refuses(402, json!({})));
    assert_says(&app.refused(&CHECK).await, &["no credit left"]);
}

#[tokio::test]
async fn an_example_gets_the_row_that_an_app_would_and_an_error_is_not_shown_to_others() {
    let app = App::new(Engine::Sqlite).await;
    let (_model, (node, _)) = (Model::of(&app).await, app.start(r#"
        prompts:
          - {name: usual, arguments: [{name: id, default: bob}], messages: [{resource: "row://{{id}}"}], examples: [{name: A}]}
          - {name: failing, messages: [{resource: "row://{{id}}"}], examples: [{name: A, values: {id: x}}]}
        templates:
          - name: row
            uriTemplate: "row://{id}"
            sql: "SELECT :id AS id WHERE :id <> 'x' OR :caller_team = 'b'"
            list: "SELECT 'alice' AS id""#).await);
    let runner = app.member(&node, "editor", &["--attr", "team=a"]).await;
    runner.fill(EDITOR, "Compare", &[]).await;
    assert_says(&finished(&runner, COMPARE).await.text(".reply"), &["row://bob"]);
    let path = runner.fill("/w/demo/prompts/2", "Compare", &[]).await.path;
    assert_says(&finished(&runner, &path).await.text(".result .notice"), &["row://x"]);
    let other = app.member(&node, "editor", &["--attr", "team=b"]).await;
    assert_eq!(
        other.open(&path).await.text(".result .notice"),
        "There was no whole answer."
    );
}
