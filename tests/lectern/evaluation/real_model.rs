//! Tests against llama.cpp's server with a real, very small model. `.ci/run` installs both.

use std::process::Stdio;

use super::{assert_says, finished};
use crate::support::{App, Engine, eventually, http, variable};

/// The model is too small to be relied on for more than a well-known fact, and to call a tool at all.
#[tokio::test]
#[ignore = "needs llama-server and a model, named by LECTERN_TEST_LLAMA_SERVER and LECTERN_TEST_CHAT_MODEL"]
async fn llama_cpp_answers_is_checked_and_calls_a_tool() {
    let app = App::new(Engine::Sqlite).await;
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
        .to_string();
    let (alias, template) = (
        format!("own-{}", rand::random::<u64>()),
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/model/tools.jinja"),
    );
    let mut server = app.program(variable("LECTERN_TEST_LLAMA_SERVER"));
    server.args([
        "--model",
        &variable("LECTERN_TEST_CHAT_MODEL"),
        "--host",
        "127.0.0.1",
        "--port",
        &port,
        "--alias",
        &alias,
        "--api-key",
        "right",
    ]);
    server
        .args("--ctx-size 1024 --parallel 1 --threads 1 --temp 0 --predict 60 --jinja --chat-template-file".split(' '))
        .arg(template);
    let _server = server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let address = format!("http://127.0.0.1:{port}");
    eventually("llama-server has loaded its model", async || {
        let Ok(response) = http()
            .build()
            .unwrap()
            .get(format!("{address}/v1/models"))
            .bearer_auth("right")
            .send()
            .await
        else {
            return false;
        };
        response.text().await.is_ok_and(|models| models.contains(&alias))
    })
    .await;

    let (node, _) = app.start("
        prompts:
          - name: capital
            text: 'What is the capital of {{country}}?'
            examples: [{name: France, values: {country: France}, contains: [Paris]}]
        tools: [{name: weather, description: Gives the weather in a city., parameters: [{name: city}], sql: \"SELECT 'Sunny in ' || :city AS weather\"}]").await;
    let editor = app.member(&node, "editor", &[]).await;
    let try_with = async |key: &str, country: &str| {
        let set = app
            .attempt(
                &["model", "set", &alias, &address, "--workspace", "demo", "--key-stdin"],
                key,
            )
            .await;
        assert!(set.status.success());
        editor
            .fill(
                "/w/demo/prompts/1",
                "Try with the model",
                &[("sample.country", country)],
            )
            .await
            .text("#answer")
    };
    assert_says(&try_with("wrong", "France").await, &["did not accept the key"]);
    assert_says(
        &try_with("right", &"far away ".repeat(2000)).await,
        &["too long for this model"],
    );
    let answer = try_with("right", "France").await;
    assert!(
        answer.contains("Paris") && answer.contains("tokens in") && !answer.contains("About "),
        "{answer}"
    );

    assert_says(&app.run(&["check", "--workspace", "demo"]).await, &["ok   capital"]);
    editor
        .fill(
            "/w/demo/prompts/1",
            "Compare",
            &[("messages[0].content", "What is the capital of Italy?")],
        )
        .await;
    assert_says(
        &finished(&editor, "/w/demo/prompts/1/compare").await.text("#signal"),
        &["1 check got worse", "Rome"],
    );

    let chat = editor
        .fill("/w/demo/chat", "Ask", &[("question", "What is the weather in Paris?")])
        .await;
    assert_says(&chat.text(".tool-call"), &["weather", "Sunny in Paris"]);
}
