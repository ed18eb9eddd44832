//! Tests prompts, resources and tools over MCP, with their cache hints and the order of their lists.

use serde_json::json;

use crate::support::App;

on_both_stores!(
    prompts,
    resources,
    tools,
    given_schemas,
    cache_hints,
    pages_and_cursors,
    a_broken_item_is_alone
);

const LIBRARY: &str = r#"
    resources:
      - name: guide
        uri: docs://guide
        title: The guide
        mimeType: text/markdown
        text: "Étape 1"
        icons: [{src: "https://example.test/i.png", sizes: [48x48], theme: dark}]
        annotations: {audience: [assistant], priority: 0.5}
      - {name: pixel, uri: "img://pixel", mimeType: image/png, blob: AAEC/w==}
      - {name: hidden, uri: "docs://hidden", text: Unlisted, listed: false}
      - {name: clock, uri: "db://clock", sql: "SELECT 12 AS hour"}
    templates:
      - {name: card, uriTemplate: "cards://{id}", text: "card {{id}}"}
    prompts:
      - name: translate
        title: Translate
        description: Into another language.
        arguments: [{name: into, description: The language, default: French}]
        text: "{{text}} into {{into}}{{#note}} ({{note}}){{/note}}"
      - name: mixed
        messages:
          - {resource: "cards://{{id}}"}
          - {link: "docs://guide"}
          - {media: "img://pixel"}
          - {role: assistant, text: "Well,"}
"#;

async fn prompts(app: App) {
    let (_node, client) = app.start(LIBRARY).await;
    assert_holds!(client.list("prompts").await, {"nextCursor": "$absent", "prompts": [
        {"name": "translate", "title": "Translate", "arguments": [
            {"name": "into", "description": "The language", "required": false},
            {"name": "text", "required": true},
            {"name": "note", "required": false},
        ]},
        {"name": "mixed"},
    ]});
    assert_holds!(client.get("translate", json!({"text": "Hi", "unknown": "x"})).await, {
        "description": "Into another language.", "resultType": "complete", "ttlMs": "$absent", "cacheScope": "$absent",
        "messages": [{"role": "user", "content": {"type": "text", "text": "Hi into French"}}],
    });
    assert_holds!(client.get("mixed", json!({"id": 7})).await, {"messages": [
        {"content": {"type": "resource", "resource": {"uri": "cards://7", "mimeType": "text/plain", "text": "card 7"}}},
        {"content": {"type": "resource_link", "uri": "docs://guide", "name": "guide", "title": "The guide"}},
        {"content": {"type": "image", "mimeType": "image/png", "data": "AAEC/w=="}},
        {"role": "assistant", "content": {"text": "Well,"}},
    ]});
    assert_holds!(client.get("translate", json!({"text": ""})).await, {"code": -32602, "message": "~text"});
    assert_holds!(client.get("nothing", json!({})).await, {"code": -32602});
}

async fn resources(app: App) {
    let (_node, client) = app.start(LIBRARY).await;
    assert_holds!(client.list("resources").await, {"resources": [
        {"uri": "docs://guide", "size": 8, "icons": [{"sizes": ["48x48"], "theme": "dark"}],
            "annotations": {"audience": ["assistant"], "priority": 0.5, "lastModified": "~Z"}},
        {"uri": "img://pixel", "size": 4},
        {"uri": "db://clock", "mimeType": "application/json", "size": "$absent"},
    ]});
    assert_holds!(client.list("resources/templates").await, {"resourceTemplates": [{"name": "card", "uriTemplate": "cards://{id}"}]});
    assert_holds!(client.read("DOCS://guide").await, {"ttlMs": 60_000, "cacheScope": "private",
        "contents": [{"uri": "DOCS://guide", "mimeType": "text/markdown", "text": "Étape 1"}]});
    assert_holds!(client.read("img://pixel").await, {"contents": [{"blob": "AAEC/w==", "text": "$absent"}]});
    assert_holds!(client.read("db://clock").await, {"ttlMs": 0, "contents": [{"text": r#"{"hour":12}"#}]});
    assert_eq!(client.text_at("docs://hidden").await.unwrap(), "Unlisted");
    assert_holds!(client.read("docs://none").await, {"code": -32602, "data": {"uri": "docs://none"}});

    // This text is too large to keep in the catalog, so it is loaded from the store when it is read.
    for word in ["first ", "other "] {
        let long = word.repeat(100_000);
        app.import(&format!(
            "resources: [{{name: long, uri: 'docs://long', text: '{long}'}}]"
        ))
        .await;
        assert_eq!(client.text_at("docs://long").await.unwrap(), long);
    }
}

async fn tools(app: App) {
    let (_node, client) = app.start(r#"
        templates: [{name: card, uriTemplate: "cards://{id}", text: x}]
        tools:
          - {name: half, sql: "SELECT :n / 2 AS half", parameters: [{name: n, type: number}], returns: row, text: "{{n}}: {{half}}"}
          - {name: value, sql: SELECT 'x', returns: value}
          - {name: none, sql: SELECT 1 AS n WHERE 0, returns: row}
          - {name: cards, sql: "SELECT 'a b' AS id UNION ALL SELECT NULL", link: "cards://{id}"}
          - name: blocks
            returns: content
            sql: >-
              SELECT 'text' AS type, 'Hi' AS text, NULL AS data, NULL AS mimeType, NULL AS uri
              UNION ALL SELECT 'audio', NULL, x'00ff', 'audio/wav', NULL UNION ALL SELECT 'resource', 'Body', NULL, NULL, 'a://b'
    "#).await;
    let (listed, text) = (
        client.list("tools").await,
        json!({"type": "string", "description": "The result in the words of the tool's author."}),
    );
    assert_eq!(
        listed["tools"][0],
        json!({
            "name": "half",
            "inputSchema": {"type": "object", "properties": {"n": {"type": "number"}}, "required": ["n"], "additionalProperties": false},
            "outputSchema": {"type": "object", "properties": {"half": {}, "text": text}, "required": ["half"], "additionalProperties": false},
            "annotations": {"readOnlyHint": true},
        })
    );
    assert_holds!(client.call("half", json!({"n": 5})).await,
        {"content": [{"text": "5: 2.5"}], "structuredContent": {"half": 2.5}, "ttlMs": "$absent", "cacheScope": "$absent"});
    assert_holds!(client.call("value", json!({})).await, {"structuredContent": "x", "content": [{"text": "\"x\""}]});
    assert_holds!(client.call("none", json!({})).await, {"isError": true, "structuredContent": "$absent"});
    assert_holds!(client.call("half", json!({"n": "five"})).await, {"isError": true, "content": [{"text": "~n: "}]});
    assert_holds!(client.call("nothing", json!({})).await, {"code": -32602});
    assert_holds!(client.call("blocks", json!({})).await, {"structuredContent": "$absent", "content": [
        {"type": "text", "text": "Hi"}, {"type": "audio", "data": "AP8="}, {"type": "resource", "resource": {"uri": "a://b", "text": "Body"}},
    ]});
    let cards = client.call("cards", json!({})).await;
    assert_holds!(cards, {"content": [
        {"text": cards["structuredContent"].to_string()}, {"type": "resource_link", "uri": "cards://a%20b", "mimeType": "text/plain"},
    ]});
    jsonschema::validate(&listed["tools"][3]["outputSchema"], &cards["structuredContent"]).unwrap();
}

async fn given_schemas(app: App) {
    let (_node, client) = app
        .start(
            r##"
        tools:
          - name: ship
            sql: SELECT :weight AS weight, json_extract(:to, '$.zip') AS zip
            returns: row
            inputSchema:
              type: object
              $defs: {place: {type: object, properties: {zip: {type: string}}, required: [zip]}}
              properties: {weight: {type: integer, default: 1}, to: {$ref: "#/$defs/place"}}
            outputSchema: {type: object, properties: {weight: {maximum: 10}}}
    "##,
        )
        .await;
    assert_holds!(client.list("tools").await, {"tools": [{"inputSchema": {"$defs": {"place": {}}, "additionalProperties": "$absent"}}]});
    assert_holds!(client.call("ship", json!({"to": {"zip": 1234}})).await, {"structuredContent": {"weight": 1, "zip": "1234"}});
    assert_holds!(client.call("ship", json!({"to": {}})).await, {"isError": true, "content": [{"text": "~zip"}]});
    assert_holds!(client.call("ship", json!({"weight": 11})).await, {"isError": true, "content": [{"text": "~output schema"}]});
}

async fn cache_hints(app: App) {
    let (node, client) = app
        .start(
            "
        workspace:
          instructions: Be kind.
          cache: {tools/list: {ttlMs: 5, scope: public}, resources/list: {ttlMs: 7000, scope: public}}
    ",
        )
        .await;
    assert_holds!(client.ask("server/discover", json!({})).await, {
        "instructions": "Be kind.", "ttlMs": 60_000, "cacheScope": "private", "_meta": {"io.modelcontextprotocol/serverInfo": {"name": "lectern"}},
        "capabilities": {"prompts": {"listChanged": true}, "resources": {"subscribe": true}, "tools": {"listChanged": true}},
    });
    assert_holds!(client.list("prompts").await, {"ttlMs": 60_000, "cacheScope": "private"});
    assert_holds!(client.list("resources").await, {"ttlMs": 7000, "cacheScope": "public"});

    app.import("templates: [{name: n, uriTemplate: 'n://{n}', text: x, list: SELECT 1 AS n, ttlMs: 300}]")
        .await;
    assert_holds!(client.list("resources").await, {"ttlMs": 300, "cacheScope": "private"});
    assert_holds!(client.list("tools").await, {"ttlMs": 5, "cacheScope": "public"});

    let limited = node.client("demo", &app.token("demo", "limited", &["--collection", "some"]).await);
    for caller in [&client, &limited] {
        assert_holds!(caller.list("tools").await, {"ttlMs": 5, "cacheScope": "private"});
    }
    app.run(&["token", "revoke", "--workspace", "demo", "--name", "limited"])
        .await;
    assert_holds!(client.list("tools").await, {"cacheScope": "public"});
    app.import("prompts: [{name: p, text: x, collections: [some]}]").await;
    assert_holds!(client.list("tools").await, {"cacheScope": "private"});
}

async fn pages_and_cursors(app: App) {
    let names = ["e", "a", "d", "b", "c"];
    app.import(&format!(
        "prompts: {}",
        json!(names.map(|name| json!({"name": name, "text": "x"})))
    ))
    .await;
    let (node, twin) = (
        app.serve(&["--page-size", "2"]).await,
        app.serve(&["--page-size", "2"]).await,
    );
    let (client, other) = (app.client(&node, &[]).await, app.client(&node, &[]).await);
    assert_eq!(client.all("prompts", "name").await, names);

    let first = client.send("prompts/list", json!({})).await;
    assert_eq!(first.text, client.at(&twin).send("prompts/list", json!({})).await.text);
    let cursor = json!({"cursor": first.body["result"]["nextCursor"]});
    assert_holds!(client.at(&twin).ask("prompts/list", cursor.clone()).await, {"prompts": [{"name": "d"}, {"name": "b"}]});
    assert_holds!(other.ask("prompts/list", cursor.clone()).await, {"code": -32602});
    assert_holds!(client.ask("tools/list", cursor).await, {"code": -32602});
    assert_holds!(client.ask("prompts/list", json!({"cursor": "invented"})).await, {"code": -32602});
}

async fn a_broken_item_is_alone(app: App) {
    app.import("prompts: [{name: good, text: Fine}, {name: bad, text: Doomed}]")
        .await;
    app.on_store(r#"UPDATE versions SET outline = '{"name":"bad","future":1}' WHERE outline LIKE '%Doomed%'"#)
        .await;
    let node = app.serve(&[]).await;
    let client = app.client(&node, &[]).await;
    assert_eq!(client.all("prompts", "name").await, ["good"]);
    let list = app.member(&node, "developer", &[]).await.open("/w/demo/prompts").await;
    assert!(list.text(".items .error").contains("future"), "{}", list.text("main"));

    app.import("prompts: [{name: bad, text: Mended}]").await;
    assert_eq!(client.said("bad", json!({})).await, "Mended");
}
