//! Tests placeholders and URI matching through an MCP client.

use serde_json::json;

use crate::support::App;

on_both_stores!(placeholders, uri_matching);

async fn placeholders(app: App) {
    let (_node, client) = app
        .start(
            r#"
        resources: [{name: sign-off, uri: "docs://sign-off", text: "Yours, {{nobody}}"}]
        templates: [{name: tag, uriTemplate: "kb://tags/{t}", text: "[{{t}}] {{> sign-off}}"}]
        prompts:
          - {name: braces, text: '{"a":{"b":1}} {% x %} \{{x}} {{ x }}'}
          - {name: letter, text: "{{#formal}}Sir. {{> sign-off}}{{/formal}}{{^formal}}Hi{{/formal}}"}
          - {name: pick, text: "{{answer}}", arguments: [{name: answer, choices: [yes, no, 007, 3], default: no}]}
          - {name: tagged, messages: [{resource: "kb://tags/{{t}}"}]}
    "#,
        )
        .await;
    let hostile = "<b>&\"{{x}}\"\r\n\0";
    assert_eq!(
        client.said("braces", json!({"x": hostile})).await,
        format!(r#"{{"a":{{"b":1}}}} {{% x %}} {{{{x}}}} {hostile}"#)
    );
    assert_eq!(client.said("letter", json!({"formal": ""})).await, "Hi");
    assert_eq!(
        client.said("letter", json!({"formal": "y"})).await,
        "Sir. Yours, {{nobody}}"
    );
    for (given, said) in [("", "no"), ("yes", "yes"), ("007", "007"), ("3", "3")] {
        assert_eq!(client.said("pick", json!({"answer": given})).await, said);
    }
    assert_holds!(client.get("pick", json!({"answer": "maybe"})).await, {"code": -32602, "message": "~answer"});

    app.import("resources: [{name: sign-off, uri: 'docs://sign-off', text: Bye}]")
        .await;
    assert_holds!(client.get("tagged", json!({"t": "a/b c"})).await,
        {"messages": [{"content": {"resource": {"uri": "kb://tags/a%2Fb%20c", "text": "[a/b c] Bye"}}}]});
}

async fn uri_matching(app: App) {
    let (_node, client) = app
        .start(
            r#"
        resources: [{name: fixed, uri: "kb://a/fixed", text: stored}]
        templates:
          - {name: wide, uriTemplate: "kb://{+path}", text: "wide {{path}}"}
          - {name: narrow, uriTemplate: "kb://a/{x}", text: "narrow {{x}}"}
          - {name: accent, uriTemplate: "kb://café/{x}", text: "café {{x}}"}
          - name: query
            uriTemplate: "q://find{?word,max}"
            parameters: [{name: max, type: integer, maximum: 50, default: 10}]
            text: "{{word}}|{{max}}"
    "#,
        )
        .await;
    let cases = [
        ("kb://a/fixed", Some("stored")),
        ("kb://a/1+1%2541", Some("narrow 1+1%41")),
        ("kb://a/b/c", Some("wide a/b/c")),
        ("kb://café/1", Some("café 1")),
        ("KB://caf%c3%a9/1", Some("café 1")),
        ("q://find", Some("|10")),
        ("q://find?max=2&word=a%26b", Some("a&b|2")),
        ("q://find?word=&max=", Some("|10")),
        ("q://find?max=51", None),
        ("q://find?max=many", None),
    ];
    for (uri, text) in cases {
        assert_eq!(client.text_at(uri).await.as_deref(), text, "{uri}");
    }
}
