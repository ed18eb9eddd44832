//! Tests each way in which a provider fails, and the ways in which providers differ when they do not.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{GREET, assert_says, try_it};
use crate::support::{App, Engine, Model};

type Case = (fn(&Value) -> Response, &'static [&'static str]);

fn error(status: u16, message: &str) -> Response {
    Model::refuses(status, json!({"error": {"message": message}}))
}

fn begun() -> String {
    Model::chunk(json!({"content": "Begun"}), None)
}

async fn try_all(cases: &[Case]) {
    let app = App::new(Engine::Sqlite).await;
    app.import(GREET).await;
    let (model, node) = (Model::of(&app).await, app.serve(&["--model-seconds", "3"]).await);
    let editor = app.member(&node, "editor", &[]).await;
    for (behaviour, said) in cases {
        model.behave(*behaviour);
        let page = editor
            .fill(
                "/w/demo/prompts/1",
                "Try with the model",
                &[("messages[0].content", "Unsaved")],
            )
            .await;
        assert_says(&page.text("#answer"), said);
        assert_eq!(page.value("messages[0].content"), "Unsaved");
        assert!(!page.source.contains("sk-sec"), "{said:?}");
    }
}

#[tokio::test]
async fn each_failure_gets_a_plain_message_and_the_draft_stays() {
    try_all(&[
        (
            |_| error(401, "Incorrect API key provided: sk-sec***et"),
            &["did not accept the key"],
        ),
        (
            |_| Model::refuses(400, json!([{"error": {"message": "Please pass a valid API key"}}])),
            &["did not accept the key"],
        ),
        (
            |_| error(403, "sk-secret is for another region"),
            &["does not allow", "[the key] is for another region"],
        ),
        (|_| error(402, "Pay"), &["no credit left"]),
        (
            |_| Model::refuses(429, json!({"error": {"type": "insufficient_quota"}})),
            &["no credit left"],
        ),
        (
            |_| ([("retry-after", "17")], error(429, "Slow down")).into_response(),
            &["Try again in 17 seconds", "Slow down"],
        ),
        (|_| error(404, "No such model"), &["no model of this name"]),
        (
            |_| error(400, "request exceeds the available context size"),
            &["too long for this model"],
        ),
        (
            |_| Model::refuses(422, json!({"message": {"detail": [{"msg": "<b>Bad</b> field"}]}})),
            &["refused the request", "<b>Bad</b> field"],
        ),
        (|_| error(529, "Overloaded"), &["has a fault or is overloaded"]),
        (
            |_| (StatusCode::BAD_GATEWAY, "<html>").into_response(),
            &["has a fault or is overloaded"],
        ),
        (
            |_| (StatusCode::TEMPORARY_REDIRECT, [("location", "/v1/chat/completions")]).into_response(),
            &["does not answer as a chat model"],
        ),
        (
            |_| axum::response::Html("<html>Welcome</html>").into_response(),
            &["does not answer as a chat model"],
        ),
        (
            |_| Model::refuses(200, json!({"error": {"code": 429, "message": "Upstream"}})),
            &["limiting how often"],
        ),
        (
            |_| Model::events(begun() + "data: {\"error\": {\"message\": \"Fell over\"}}\n\n"),
            &["Begun", "Fell over"],
        ),
        (
            |_| Model::events(begun()),
            &["Begun", "broke before the answer was finished"],
        ),
        (
            |_| Model::hangs(&CancellationToken::new()),
            &["Begun", "did not finish within 3 seconds"],
        ),
        (
            |_| Model::streams([json!({"content": "Begun"})], "length"),
            &["Begun", "cut off"],
        ),
        (
            |_| {
                Model::streams(
                    [json!({"tool_calls": [{"id": "a", "function": {"name": "unoffered"}}]})],
                    "tool_calls",
                )
            },
            &["empty answer"],
        ),
        (|_| Model::streams([], "content_filter"), &["content filter"]),
        (
            |_| Model::streams([json!({"content": " \n", "reasoning": "Hm"})], "stop"),
            &["empty answer"],
        ),
        (
            |_| Model::streams([json!({"content": "é".repeat(40_000)})], "stop"),
            &["ééé", "longer than 64 KiB"],
        ),
    ])
    .await;
}

#[tokio::test]
async fn providers_that_differ_from_openai_are_understood() {
    try_all(&[
        (
            |request| match request.get("stream_options") {
                Some(_) => Model::refuses(
                    422,
                    json!({"detail": [{"loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted"}]}),
                ),
                None => Model::says("Without the option"),
            },
            &["Without the option 11 tokens in"],
        ),
        (
            |_| {
                Model::refuses(
                    200,
                    json!({"choices": [{"message": {"content": "Not streamed"}, "finish_reason": "stop"}]}),
                )
            },
            &["Not streamed About "],
        ),
        (
            |_| Model::events(Model::chunk(json!({"content": "No mark"}), Some("stop")).replace('\n', "\r\n")),
            &["No mark About "],
        ),
        (
            |_| {
                Model::streams(
                    [json!({"content": [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Parts"}]})],
                    "stop",
                )
            },
            &["Parts 11"],
        ),
        (
            |_| Model::streams([json!({"content": null, "refusal": "I cannot"})], "stop"),
            &["I cannot 11"],
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_server_that_is_down_is_named_as_that() {
    let app = App::new(Engine::Sqlite).await;
    // The port stays bound without listening, so no other program can be behind it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    app.run(&[
        "model",
        "set",
        "m",
        &format!("http://{}", socket.local_addr().unwrap()),
        "--workspace",
        "demo",
    ])
    .await;
    let (node, _) = app.start(GREET).await;
    assert_says(
        &try_it(&app.member(&node, "editor", &[]).await).await,
        &["could not be reached"],
    );
}
