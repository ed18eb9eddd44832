//! Tests adding a model, what it is sent, and the guards on its key, its address and its calls.

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{GREET, assert_says, try_it};
use crate::support::{App, Engine, Model, PATIENCE, sources};

on_both_stores!(
    the_key_is_never_shown_and_stays_with_its_address,
    the_daily_cap_holds_across_nodes
);

const SETTINGS: &str = "/w/demo/settings/model";

async fn the_key_is_never_shown_and_stays_with_its_address(app: App) {
    app.import(GREET).await;
    let (node, model, other) = (
        app.serve(&["--source-host", "127.0.0.1"]).await,
        Model::start().await,
        Model::start().await,
    );
    let owner = app.member(&node, "owner", &[]).await;
    assert!(
        owner
            .open("/w/demo/prompts/1")
            .await
            .texts("#trial, button[value=compare]")
            .is_empty()
    );
    let pasted = format!(" {}/chat/completions/ ", model.address);
    let fields = [
        ("provider", ""),
        ("address", &pasted),
        ("name", "m"),
        ("key", " sk-secret "),
    ];
    let saved = owner.fill(SETTINGS, "Save and test", &fields).await;
    assert_says(&saved.text("#flash"), &["the model answers"]);
    assert!(!saved.source.contains("sk-secret"));
    assert_eq!(
        app.count("SELECT count(*) FROM models WHERE settings || sealed_key NOT LIKE '%sk-secret%'")
            .await,
        1
    );

    owner.fill(SETTINGS, "Save and test", &[("name", "renamed")]).await;
    assert_holds!(json!(model.requests()), [{"model": "m", "authorization": "Bearer sk-secret"}, {"model": "renamed", "authorization": "Bearer sk-secret"}]);
    for (button, changes) in [("Save and test", &[("name", "old")][..]), ("Remove the model", &[])] {
        assert_says(
            &owner.press(&saved, button, changes).await.text("main"),
            &["Someone has changed this"],
        );
    }
    owner
        .fill(SETTINGS, "Save and test", &[("address", &other.address)])
        .await;
    assert_holds!(json!(other.requests()), [{"model": "renamed", "authorization": null}]);
    assert_says(
        &owner.open("/w/demo/prompts/1").await.text("#trial"),
        &["renamed at 127.0.0.1:"],
    );
    owner.fill(SETTINGS, "Remove the model", &[]).await;
    assert_eq!(app.count("SELECT count(*) FROM models").await, 0);
}

#[tokio::test]
async fn an_owner_reaches_only_hosts_that_the_operator_allows() {
    let app = App::new(Engine::Sqlite).await;
    let ((strict, _), model) = (app.start(GREET).await, Model::start().await);
    let owner = app.member(&strict, "owner", &[]).await;
    let with_password = model.address.replace("//", "//a:b@");
    for (address, why) in [
        (&*model.address, "has not allowed"),
        (&with_password, "any password"),
        ("file:///v1", "rite an address"),
    ] {
        let refused = owner
            .fill(
                SETTINGS,
                "Save and test",
                &[("provider", ""), ("address", address), ("name", "m")],
            )
            .await;
        assert_eq!(refused.status, 422);
        assert_says(&refused.text(".error"), &[why]);
    }
    assert!(model.requests().is_empty());

    // The guard is asked at each call, so a node without the permission sends nothing.
    let lenient = app.serve(&["--source-host", "127.0.0.0/8"]).await;
    owner
        .at(&lenient)
        .fill(
            SETTINGS,
            "Save and test",
            &[("provider", ""), ("address", &model.address), ("name", "m")],
        )
        .await;
    assert_says(&try_it(&owner).await, &["has not allowed"]);
    assert_eq!(model.requests().len(), 1);

    let limited = app.member(&lenient, "owner", &["--collection", "a"]).await;
    assert_eq!(limited.fill(SETTINGS, "Remove the model", &[]).await.status, 403);
}

#[tokio::test]
async fn the_model_gets_what_an_app_would() {
    let app = App::new(Engine::Sqlite).await;
    let model = Model::of(&app).await;
    let (node, client) = app.start(r#"
        workspace: {instructions: Be kind.}
        prompts:
          - name: greet
            messages: [{resource: "docs://policy"}, {text: "Hello, {{who}}"}, {role: assistant, text: Hi}, {media: "docs://logo"}, {role: assistant, text: Dear}]
        resources: [{name: policy, uri: "docs://policy", text: Thirty days}, {name: logo, uri: "docs://logo", mimeType: image/png, blob: AAAA}]"#).await;
    client.get("greet", json!({"who": "x"})).await;
    assert!(model.requests().is_empty());
    model.behave(|_| {
        Model::says("**Fine** <img src=x onerror=alert(1)> ![a](https://example.com/a.png) [b](javascript:alert(1))")
    });
    let editor = app.member(&node, "editor", &[]).await;
    let page = editor
        .fill(
            "/w/demo/prompts/1",
            "Try with the model",
            &[("sample.who", "you"), ("messages[1].content", "Unsaved, {{who}}")],
        )
        .await;
    assert_holds!(json!(model.requests()), [{"stream": true, "tools": "$absent", "messages": [
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": "<document uri=\"docs://policy\">\nThirty days\n</document>\n\nUnsaved, you"},
        {"role": "assistant", "content": "Hi"},
        {"role": "user", "content": [{"image_url": {"url": "data:image/png;base64,AAAA"}}, {"text": "~with these words:\nDear"}]},
    ]}]);
    assert_eq!(page.texts("#answer strong"), ["Fine"]);
    assert!(page.texts("#answer img, #answer [href]").is_empty());
    assert_says(&page.text("#answer"), &["<img src=x", "11 tokens in, 7 out"]);
    assert_eq!(page.value("messages[1].content"), "Unsaved, {{who}}");
    model.behave(|_| Model::says(&format!("{} Deep", ">".repeat(60_000))));
    let page = editor.fill("/w/demo/prompts/1", "Try with the model", &[]).await;
    assert_eq!(page.texts("#answer blockquote"), ["Deep"; 24]);
}

async fn the_daily_cap_holds_across_nodes(app: App) {
    let model = Model::of(&app).await;
    app.run(&[
        "model",
        "set",
        "m",
        &model.address,
        "--workspace",
        "demo",
        "--daily-calls",
        "3",
    ])
    .await;
    let ((one, _), other) = (app.start(GREET).await, app.serve(&[]).await);
    let editor = app.member(&one, "editor", &[]).await;
    let visitors = Vec::from_iter([&one, &other].repeat(4).into_iter().map(|node| editor.at(node)));
    let answers = futures_util::future::join_all(visitors.iter().map(try_it)).await;
    assert_eq!(
        answers
            .iter()
            .filter(|answer| answer.contains("its 3 model calls for today"))
            .count(),
        5,
        "{answers:?}"
    );
    assert_eq!(model.requests().len(), 3);
    assert_says(
        &app.run(&["model", "show", "--workspace", "demo"]).await,
        &["3 of 3 calls today"],
    );
    app.on_store("UPDATE model_calls SET day = day - 86400000").await;
    assert_says(&try_it(&editor).await, &["Hello, you"]);
}

#[tokio::test]
async fn text_is_passed_on_as_it_comes_and_stopping_hangs_up() {
    let app = App::new(Engine::Sqlite).await;
    let (model, (node, _), hung_up) = (Model::of(&app).await, app.start(GREET).await, CancellationToken::new());
    let own = hung_up.clone();
    model.behave(move |_| Model::hangs(&own));
    let editor = app.member(&node, "editor", &[]).await;
    let page = editor.open("/w/demo/prompts/1").await;
    let mut response = editor.begin(&page, "Try with the model", &[("_streamed", "on")]).await;
    let mut received = String::new();
    while !received.contains(r#"{"text":"Begun"}"#) {
        received += std::str::from_utf8(&response.chunk().await.unwrap().unwrap()).unwrap();
    }
    assert!(!hung_up.is_cancelled());
    drop(response);
    tokio::time::timeout(PATIENCE, hung_up.cancelled()).await.unwrap();
}

#[test]
fn nothing_that_serves_mcp_can_call_a_model() {
    for module in ["mcp", "subscriptions", "handler"] {
        for (file, source) in sources(
            &std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("src")
                .join(module),
        ) {
            assert!(!source.contains("llm::") && !source.contains("service::"), "{file}");
        }
    }
}
