//! Tests elicitation, by which the server asks the client's user for input or confirmation.

use serde_json::{Value, json};

use crate::support::{App, Client, Events};

on_both_stores!(
    one_question_to_a_round,
    the_state_is_bound,
    a_write_runs_only_when_confirmed_and_once,
    the_2025_revisions_ask_on_the_calls_stream
);

const ITEMS: &str = r#"
    prompts:
      - {name: p, text: "{{topic}} for {{who}}", ask: [{key: k, message: "Who is {{topic}} for?", fields: [{name: who}]}]}
    tools:
      - name: book
        sql: SELECT :room || :guests || :meal
        returns: value
        parameters: [{name: room}]
        ask:
          - {key: size, message: "How many in {{room}}?", fields: [{name: guests, type: integer, minimum: 1}]}
          - {key: food, message: "For {{guests}}?", fields: [{name: meal, choices: [tea, lunch], default: tea}]}
"#;

fn answered(call: &Value, asked: &Value, key: &str, content: Value) -> Value {
    let mut next = call.clone();
    next["requestState"] = asked["requestState"].clone();
    next["inputResponses"] = json!({key: {"action": "accept", "content": content}});
    next
}

async fn one_question_to_a_round(app: App) {
    let (_node, client) = app.start(ITEMS).await;
    let other = app.serve(&[]).await;
    let call = json!({"name": "book", "arguments": {"room": "A"}});
    let first = client.ask("tools/call", call.clone()).await;
    assert_holds!(first, {"resultType": "input_required", "ttlMs": "$absent", "inputRequests": {"food": "$absent", "size": {
        "method": "elicitation/create", "params": {"message": "How many in A?", "requestedSchema": {"required": ["guests"]}},
    }}});
    for (key, content) in [("food", json!({})), ("size", json!({})), ("size", json!({"guests": 0}))] {
        assert_holds!(client.ask("tools/call", answered(&call, &first, key, content)).await, {"inputRequests": {"size": {}}});
    }
    let second = client
        .at(&other)
        .ask(
            "tools/call",
            answered(&call, &first, "size", json!({"guests": 3, "room": "B"})),
        )
        .await;
    assert_holds!(second, {"inputRequests": {"food": {"params": {"message": "For 3?"}}}});
    assert_holds!(client.ask("tools/call", answered(&call, &second, "food", json!({}))).await, {"structuredContent": "A3tea"});

    for arguments in [json!({}), json!({"room": "A", "guests": 2})] {
        assert_holds!(client.call("book", arguments).await, {"isError": true});
    }
    let get = json!({"name": "p", "arguments": {"topic": "Tea", "who": "the model"}});
    let asked = client.ask("prompts/get", get.clone()).await;
    assert_holds!(client.ask("prompts/get", answered(&get, &asked, "k", json!({"who": "us"}))).await, {"messages": [{"content": {"text": "Tea for us"}}]});

    for capabilities in [json!({}), json!({"elicitation": {"url": {}}})] {
        let mut unable = call.clone();
        unable["_meta"] = json!({"io.modelcontextprotocol/clientCapabilities": capabilities});
        assert_eq!(client.send("tools/call", unable).await.codes(), (400, -32021));
    }
    assert_holds!(client.in_session("2025-11-25").await.ask("tools/call", call).await, {"isError": true, "content": [{"text": "~show a form"}]});
}

async fn the_state_is_bound(app: App) {
    let (node, client) = app.start(ITEMS).await;
    let call = json!({"name": "book", "arguments": {"room": "A"}});
    let valid = answered(
        &call,
        &client.ask("tools/call", call.clone()).await,
        "size",
        json!({"guests": 1}),
    );
    let (mut other_arguments, mut tampered) = (valid.clone(), valid.clone());
    other_arguments["arguments"]["room"] = json!("B");
    tampered["requestState"] = json!(format!("AAAA{}", &valid["requestState"].as_str().unwrap()[4..]));
    let other_caller = app.client(&node, &[]).await;
    for (caller, params) in [
        (&client, other_arguments),
        (&client, tampered),
        (&other_caller, valid.clone()),
    ] {
        assert_holds!(caller.ask("tools/call", params).await, {"code": -32602, "message": "~requestState"});
    }
    app.import(&ITEMS.replace(":room ||", "'other' ||")).await;
    assert_holds!(client.ask("tools/call", valid).await, {"code": -32602});
}

async fn a_write_runs_only_when_confirmed_and_once(app: App) {
    app.add_source("CREATE TABLE t (a)", &["--writable"]).await;
    let (_node, client) = app
        .start(
            "
        tools:
          - {name: add, source: db, writes: true, sql: INSERT INTO t VALUES (1), ask: [{key: confirm, message: Sure}]}
          - {name: count, source: db, returns: value, sql: SELECT count(*) FROM t}
    ",
        )
        .await;
    let call = json!({"name": "add"});
    let unasked = client
        .ask("tools/call", answered(&call, &json!({}), "confirm", json!({})))
        .await;
    assert_eq!(unasked["resultType"], "input_required");
    let confirmed = answered(&call, &unasked, "confirm", json!({}));
    let mut declined = confirmed.clone();
    declined["inputResponses"]["confirm"] = json!({"action": "decline"});
    assert_holds!(client.ask("tools/call", declined).await, {"isError": true});
    assert_holds!(client.ask("tools/call", confirmed.clone()).await, {"structuredContent": {"affected": 1}});
    assert_holds!(client.ask("tools/call", confirmed).await, {"code": -32602});
    assert_holds!(client.call("count", json!({})).await, {"structuredContent": 1});
}

async fn reply(client: &Client, question: &Value, result: Value) {
    let answer = json!({"jsonrpc": "2.0", "id": question["id"], "result": result});
    assert_eq!(client.raw(reqwest::Method::POST, answer).await.status, 202);
}

async fn the_2025_revisions_ask_on_the_calls_stream(app: App) {
    let (_node, client) = app.start(ITEMS).await;
    let (other, accept) = (
        app.serve(&[]).await,
        |content: Value| json!({"action": "accept", "content": content}),
    );
    let book = async |session: &Client| {
        let mut stream = Events::new(
            session
                .begin("tools/call", json!({"name": "book", "arguments": {"room": "A"}}))
                .await,
        );
        (stream.next().await.unwrap(), stream)
    };
    for (revision, mode) in [("2025-06-18", "$absent"), ("2025-11-25", "form")] {
        let session = client.in_session_with(revision, json!({"elicitation": {}})).await;
        let (first, mut stream) = book(&session).await;
        assert_holds!(first, {"method": "elicitation/create", "params": {"message": "How many in A?", "mode": mode}});
        reply(
            &client.in_session(revision).await,
            &first,
            accept(json!({"guests": 99})),
        )
        .await;
        reply(&session.at(&other), &first, accept(json!({"guests": 3}))).await;
        let second = stream.next().await.unwrap();
        reply(&session, &second, accept(json!({"meal": "lunch"}))).await;
        assert_holds!(stream.next().await.unwrap(), {"id": 1, "result": {"structuredContent": {"value": "A3lunch"}}});
        assert_eq!(stream.next().await, None);

        for (answer, times, why) in [
            (json!({"action": "decline"}), 1, "~declined"),
            (Value::Null, 1, "~could not ask"),
            (accept(json!({"guests": 0})), 3, "~did not fit"),
        ] {
            let (mut message, mut stream) = book(&session).await;
            for _ in 0..times {
                reply(&session, &message, answer.clone()).await;
                message = stream.next().await.unwrap();
            }
            assert_holds!(message, {"result": {"isError": true, "content": [{"text": why}]}});
        }
        let mut stream = Events::new(
            session
                .begin("prompts/get", json!({"name": "p", "arguments": {"topic": "Tea"}}))
                .await,
        );
        reply(&session, &stream.next().await.unwrap(), accept(json!({"who": "us"}))).await;
        assert_holds!(stream.next().await.unwrap(), {"result": {"messages": [{"content": {"text": "Tea for us"}}]}});
    }
    assert_eq!(
        app.count("SELECT count(*) FROM changes WHERE change LIKE '%guests%'")
            .await,
        0
    );
}
