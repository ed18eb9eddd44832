//! Tests that traces reach a collector by OTLP, as part of the client's trace.

use std::sync::Arc;

use axum::{Router, body::Bytes, routing::post};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{App, Engine};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT: &str = "00f067aa0ba902b7";

/// Makes one call with `traceparent` in the header or else in `_meta`, and returns what the collector was sent.
async fn collected(protocol: Option<&str>, in_header: bool) -> Vec<Bytes> {
    let (listener, bodies) = (
        tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(),
        Arc::new(Mutex::new(Vec::new())),
    );
    let (address, kept) = (format!("http://{}", listener.local_addr().unwrap()), bodies.clone());
    let collector = Router::new().route("/v1/traces", post(async move |body: Bytes| kept.lock().push(body)));
    tokio::spawn(axum::serve(listener, collector).into_future());

    let app = App::new(Engine::Sqlite).await;
    app.import("tools: [{name: echo, sql: 'SELECT :a AS unsaid', parameters: [{name: a}]}]")
        .await;
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", address.as_str()),
        ("NO_PROXY", "127.0.0.1"),
    ];
    let protocol = protocol.map(|name| ("OTEL_EXPORTER_OTLP_PROTOCOL", name));
    let mut node = app
        .serve_with(&[], |command| command.envs(variables).envs(protocol))
        .await;
    let (client, traceparent) = (app.client(&node, &[]).await, format!("00-{TRACE}-{PARENT}-01"));
    let mut params = json!({"name": "echo", "arguments": {"a": "unsaid"}});
    if in_header {
        client
            .in_session("2025-11-25")
            .await
            .with("traceparent", &traceparent)
            .ask("tools/call", params)
            .await;
    } else {
        params["_meta"] = json!({"traceparent": traceparent});
        client.ask("tools/call", params).await;
    }
    node.terminate().await;
    std::mem::take(&mut bodies.lock())
}

#[tokio::test]
async fn spans_continue_the_trace_of_the_client_and_hold_no_values() {
    for in_header in [true, false] {
        let bodies = collected(Some("http/json"), in_header).await;
        assert!(!String::from_utf8_lossy(&bodies.concat()).contains("unsaid"));
        let batches = bodies.iter().map(|body| serde_json::from_slice::<Value>(body).unwrap());
        let spans = Vec::from_iter(batches.flat_map(|batch| {
            batch["resourceSpans"][0]["scopeSpans"][0]["spans"]
                .as_array()
                .unwrap()
                .clone()
        }));
        let span = |name: &str| {
            spans
                .iter()
                .find(|span| span["name"] == name)
                .unwrap_or_else(|| panic!("{spans:?}"))
        };

        let call = span("tools/call echo");
        let request = spans
            .iter()
            .find(|span| span["name"] == "POST mcp" && span["spanId"] == call["parentSpanId"]);
        assert_holds!(span("query sqlite"), {"traceId": TRACE, "parentSpanId": call["spanId"]});
        assert_holds!(if in_header { request.unwrap() } else { call }, {"traceId": TRACE, "parentSpanId": PARENT});
    }
}

#[tokio::test]
async fn protobuf_is_the_default() {
    let (sent, trace) = (collected(None, true).await.concat(), hex::decode(TRACE).unwrap());
    assert!(sent.windows(trace.len()).any(|bytes| bytes == trace));
}
