//! Tests the item editors through plain forms, without script.

use serde_json::json;

use crate::support::{App, Visitor};

on_both_stores!(
    a_prompt,
    documents_and_files,
    templates_and_tools,
    nothing_is_lost_by_saving,
    a_colleague_saves_first,
    a_sign_in_expires
);

const MESSAGE: &str = "messages[0].content";

async fn a_prompt(app: App) {
    let (node, client) = app.start("prompts: []").await;
    let editor = app.member(&node, "editor", &[]).await;
    let untitled = editor
        .fill(
            "/w/demo/prompts/new",
            "Publish",
            &[(MESSAGE, "\nDear {{who}},\nabout {{what}}")],
        )
        .await;
    assert_eq!(
        (untitled.status, untitled.text("#field-title-error").as_str()),
        (422, "Give it a title.")
    );
    let draft = editor.press(&untitled, "Save draft", &[("title", "First try")]).await;
    assert!(client.all("prompts", "name").await.is_empty());

    let changes = [
        ("title", "Say Hello!"),
        ("arguments[0].title", "Who"),
        ("arguments[1].default", "tea"),
    ];
    let published = editor.press(&draft, "Publish", &changes).await;
    assert_eq!(
        published.text("[role=status]"),
        "Published. Connected apps will be told."
    );
    assert_holds!(client.list("prompts").await, {"prompts": [{"name": "say-hello", "arguments": [
        {"name": "who", "title": "Who", "required": true}, {"name": "what", "required": false},
    ]}]});
    assert_eq!(
        client.said("say-hello", json!({"who": "you"})).await,
        "\nDear you,\nabout tea"
    );

    let two_turns = editor
        .press(
            &published,
            "Add turn",
            &[("title", "Renamed"), (MESSAGE, "{{who}}{{#ps}}!{{/ps}} {{what}}")],
        )
        .await;
    editor
        .press(
            &two_turns,
            "Publish",
            &[("messages[1].role", "assistant"), ("messages[1].content", "Hello")],
        )
        .await;
    assert_holds!(client.get("say-hello", json!({"who": "you"})).await, {"messages": [{"content": {"text": "you tea"}}, {"role": "assistant"}]});

    for title in ["返信", "要約"] {
        editor
            .fill("/w/demo/prompts/new", "Publish", &[("title", title), (MESSAGE, "x")])
            .await;
    }
    assert_eq!(client.all("prompts", "name").await, ["say-hello", "fan-xin", "yao-yue"]);
    let clash = editor.fill(&published.path, "Publish", &[("name", "fan-xin")]).await;
    assert!(clash.text("details[open] #field-name-error").contains("Another prompt"));

    let drafted = editor.fill(&published.path, "Save draft", &[(MESSAGE, "Oops")]).await;
    assert!(
        editor
            .press(&drafted, "Discard draft", &[])
            .await
            .value(MESSAGE)
            .starts_with("{{who}}")
    );
    assert_eq!(
        editor
            .open(&format!("{}/history", published.path))
            .await
            .texts(".versions li")
            .len(),
        4
    );
    let trashed = editor.fill(&published.path, "Delete", &[]).await;
    assert_holds!(client.get("say-hello", json!({})).await, {"message": "~Unknown"});
    editor.press(&trashed, "Undo", &[]).await;
    assert_eq!(client.all("prompts", "name").await[0], "say-hello");
}

async fn documents_and_files(app: App) {
    app.import("prompts: []").await;
    let node = app.serve(&["--max-resource-bytes", "1000"]).await;
    let (client, editor) = (app.client(&node, &[]).await, app.member(&node, "editor", &[]).await);
    let fields = [
        ("title", "Returns policy"),
        ("text", "# Returns\n"),
        ("annotations.priority", "0.8"),
        ("annotations.audience", r#"["user"]"#),
    ];
    let written = editor.fill("/w/demo/resources/new", "Publish", &fields).await;
    assert_holds!(client.list("resources").await, {"resources": [
        {"uri": "docs://returns-policy", "mimeType": "text/markdown", "annotations": {"audience": ["user"], "priority": 0.8}},
    ]});
    assert_eq!(client.text_at("docs://returns-policy").await.unwrap(), "# Returns\n");

    let replaced = editor.upload(&written, "Publish", "policy.png", &[0, 1, 2, 255]).await;
    assert_holds!(client.read("docs://returns-policy").await, {"contents": [{"blob": "AAEC/w==", "mimeType": "image/png"}]});
    editor.press(&replaced, "Publish", &[("title", "Picture")]).await;
    assert_holds!(client.read("docs://returns-policy").await, {"contents": [{"blob": "AAEC/w=="}]});

    let blank = editor.open("/w/demo/resources/new").await;
    editor
        .upload(&blank, "Publish", "Café notes.TXT", "\u{feff}Café".as_bytes())
        .await;
    assert_eq!(client.text_at("docs://cafe-notes").await.unwrap(), "Café");
    assert!(
        editor
            .upload(&blank, "Publish", "big.txt", &[b'x'; 1001])
            .await
            .text("#field-file-error")
            .contains("1000 bytes")
    );
    assert!(
        editor
            .upload(&blank, "Publish", "old.txt", b"Caf\xe9 \xa35")
            .await
            .value("text")
            == "Café £5"
    );
}

async fn templates_and_tools(app: App) {
    app.add_source(
        "CREATE TABLE teas (id INTEGER PRIMARY KEY, name); INSERT INTO teas VALUES (1, 'Sencha'), (2, 'Assam');",
        &[],
    )
    .await;
    let (node, client) = app.start("prompts: []").await;
    let developer = app.member(&node, "developer", &[]).await;
    let template = [
        ("title", "Tea"),
        ("uriTemplate", "teas://{id}"),
        ("source", "db"),
        ("sql", "SELECT * FROM tea WHERE id = :id"),
        ("list", "SELECT id FROM teas"),
    ];
    let refused = developer.fill("/w/demo/templates/new", "Publish", &template).await;
    assert_eq!(refused.text("#field-sql-error"), "No such table: tea.");
    developer
        .press(
            &refused,
            "Publish",
            &[
                ("sql", "SELECT * FROM teas WHERE id = :id"),
                ("parameters[0].type", "integer"),
            ],
        )
        .await;
    assert_eq!(client.all("resources", "uri").await, ["teas://1", "teas://2"]);

    let tool = [
        ("title", "Find teas"),
        ("source", "db"),
        ("sql", "SELECT id FROM teas WHERE name LIKE :word LIMIT :most"),
        ("link", "teas://{id}"),
    ];
    let draft = developer.fill("/w/demo/tools/new", "Save draft", &tool).await;
    let typed = [
        ("parameters[1].type", "integer"),
        ("parameters[1].default", "5"),
        ("parameters[1].keywords", "{oops"),
    ];
    let refused = developer.press(&draft, "Publish", &typed).await;
    assert!(refused.text("#field-parameters-1-keywords-error").contains("JSON"));
    developer
        .press(&refused, "Publish", &[("parameters[1].keywords", r#"{"minimum": 1}"#)])
        .await;
    assert_holds!(client.list("tools").await, {"tools": [{"name": "find-teas", "inputSchema": {
        "required": ["word"], "properties": {"most": {"type": "integer", "default": 5, "minimum": 1}},
    }}]});
    assert_holds!(client.call("find-teas", json!({"word": "a%"})).await, {"content": [{}, {"uri": "teas://2"}]});

    let report = [
        ("title", "Count"),
        ("source", "db"),
        ("sql", "SELECT count(*) AS n FROM teas"),
        ("returns", ""),
    ];
    developer
        .fill("/w/demo/resources/new?report=true", "Publish", &report)
        .await;
    assert_eq!(client.text_at("docs://count").await.unwrap(), r#"{"n":2}"#);
}

/// A bundle that uses every key of the format, with values that a round trip through a form could alter.
const EVERYTHING: &str = r#"
    prompts:
      - name: item
        title: TITLE
        description: "Two\r\nlines "
        folder: " spaced "
        collections: ["a, b", c]
        icons: [{src: "https://example.test/i.png", mimeType: image/png, sizes: [any], theme: light}]
        source: db
        arguments:
          - {name: unused, required: false}
          - {name: a, title: A, description: "x\ny", default: " d", choices: [" d", "e\nf"], suggest: "SELECT :value"}
        messages: [{text: "\r\n{{a}}\r{{b}}\0"}, {role: assistant, link: "a://b"}]
        ask: [{key: k, message: "Sure?", fields: [{name: why, minLength: 1}]}]
    resources:
      - {name: item, title: TITLE, uri: "a://b", text: "", listed: false, ttlMs: 0, original: {name: o.docx, blob: AAEC},
         annotations: {audience: [assistant, user], priority: 0.35, lastModified: "2030-01-01T00:00:00Z"}}
    templates:
      - {name: item, title: TITLE, uriTemplate: "a://t/{id}{?q}", source: db, sql: "SELECT :id AS id, :q AS b", returns: rows, mimeType: a/b,
         parameters: [{name: id, type: integer, description: Key, minimum: 1}], list: SELECT 1 AS id, listOrder: [-id],
         columns: {id: {type: decimal, scale: 0}}, text: "{{b}}", maxRows: 1, maxBytes: 100, timeoutMs: 50}
    tools:
      - {name: item, title: TITLE, source: db, sql: "SELECT :a AS a", returns: row, link: "a://t/{a}", text: "{{a}}", cacheMs: 5,
         parameters: [{name: a, type: array, required: false, default: [1], choices: [1, 2], items: {type: integer}}, {name: spare}],
         outputSchema: {type: object}, annotations: {title: Old, readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false}}
"#;

async fn nothing_is_lost_by_saving(app: App) {
    app.add_source("CREATE TABLE t (a)", &[]).await;
    // Saving declares the placeholders that the editor found, so the expected bundle gains the argument `b`.
    let expected = EVERYTHING
        .replace("TITLE", "After")
        .replace("\"SELECT :value\"}", "\"SELECT :value\"}\n          - {name: b}");
    let (node, _client) = app.start(&EVERYTHING.replace("TITLE", "Before")).await;
    let (developer, editor) = (
        app.member(&node, "developer", &[]).await,
        app.member(&node, "editor", &[]).await,
    );
    for (visitor, list) in [
        (&editor, "prompts"),
        (&editor, "resources"),
        (&developer, "templates"),
        (&developer, "tools"),
    ] {
        let untouched = visitor
            .press(&visitor.open_item(list, "Before").await, "Publish", &[])
            .await;
        assert_eq!(
            untouched.text("[role=status], [role=alert]"),
            "Nothing had changed.",
            "{list}"
        );
        assert_eq!(
            visitor.press(&untouched, "Publish", &[("title", "After")]).await.status,
            200,
            "{list}"
        );
    }
    let report = app
        .run(&["import", "--workspace", "demo", "--dry-run", &app.bundle(&expected)])
        .await;
    assert!(report.contains("4 unchanged"), "{report}");
}

async fn a_colleague_saves_first(app: App) {
    let (node, client) = app.start("prompts: [{name: p, text: Original}]").await;
    let (first, second) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "editor", &[]).await,
    );
    let (theirs, mine) = (
        first.open_item("prompts", "p").await,
        second.open_item("prompts", "p").await,
    );
    first.press(&theirs, "Publish", &[(MESSAGE, "Theirs")]).await;
    let warned = second.press(&mine, "Publish", &[(MESSAGE, "Mine")]).await;
    assert_eq!((warned.status, warned.value(MESSAGE).as_str()), (409, "Mine"));
    assert_eq!(client.said("p", json!({})).await, "Theirs");
    second.press(&warned, "Publish", &[]).await;
    assert_eq!(client.said("p", json!({})).await, "Mine");
}

async fn a_sign_in_expires(app: App) {
    let (node, client) = app.start("prompts: [{name: p, text: Original}]").await;
    app.run(&[
        "user",
        "create",
        "one@example.test",
        "--password-stdin",
        "--workspace",
        "demo",
        "--role",
        "editor",
    ])
    .await;
    let editor = Visitor::signed_in(&node, "one@example.test", "correct horse").await;
    let page = editor.open_item("prompts", "p").await;
    app.on_store("UPDATE web_sessions SET expires_at = 0").await;
    let asked = editor.press(&page, "Publish", &[(MESSAGE, "An hour's\nwork")]).await;
    let asked_again = editor
        .press(
            &asked,
            "Sign in",
            &[("email", "one@example.test"), ("password", "mistyped")],
        )
        .await;
    let resumed = editor
        .press(&asked_again, "Sign in", &[("password", "correct horse")])
        .await;
    assert_eq!(client.said("p", json!({})).await, "Original");
    editor.press(&resumed, "Publish", &[]).await;
    assert_eq!(client.said("p", json!({})).await, "An hour's\nwork");
}
