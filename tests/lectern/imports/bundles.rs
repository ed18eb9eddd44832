//! Tests importing bundles.

use serde_json::json;

use crate::support::App;

on_both_stores!(
    refusals_name_the_item_and_field,
    all_or_nothing,
    order_and_settings,
    drafts_dry_runs_and_pruning,
    files_as_people_save_them
);

async fn refusals_name_the_item_and_field(app: App) {
    let long = "x".repeat(256 * 1024 + 1);
    let cases = [
        ("prompts", json!({"text": "x", "colour": "red"}), "colour"),
        ("prompts", json!({}), "text"),
        ("prompts", json!({"text": long}), "text"),
        (
            "prompts",
            json!({"messages": [{"role": "system", "text": "x"}]}),
            "messages[0].role",
        ),
        (
            "prompts",
            json!({"messages": [{"text": "x"}, {"text": "x", "link": "a://b"}]}),
            "messages[1]",
        ),
        (
            "prompts",
            json!({"text": "x", "arguments": [{"name": "a"}, {"name": "a"}]}),
            "arguments[1].name",
        ),
        (
            "prompts",
            json!({"text": "x", "arguments": [{"name": "a", "choices": ["b"], "default": "c"}]}),
            "arguments[0].default",
        ),
        (
            "prompts",
            json!({"text": "x", "arguments": [{"name": "a", "suggest": "SELECT :b"}]}),
            "arguments[0].suggest",
        ),
        (
            "prompts",
            json!({"text": "x", "icons": [{"src": "javascript:alert(1)"}]}),
            "icons[0].src",
        ),
        (
            "prompts",
            json!({"text": "x", "ask": [{"key": "k", "message": "?", "fields": [{"name": "o", "type": "object"}]}]}),
            "ask[0].fields[0].type",
        ),
        ("resources", json!({"uri": "no scheme", "text": "x"}), "uri"),
        ("resources", json!({"uri": "a://b", "blob": "not base64!"}), "blob"),
        (
            "resources",
            json!({"uri": "a://b", "text": "x", "annotations": {"priority": 2}}),
            "annotations.priority",
        ),
        ("resources", json!({"uri": "a://b", "text": "x", "ttlMs": -1}), "ttlMs"),
        (
            "templates",
            json!({"uriTemplate": "a://{x", "text": "x"}),
            "uriTemplate",
        ),
        (
            "templates",
            json!({"uriTemplate": "a://{x}{y}", "text": "x"}),
            "uriTemplate",
        ),
        (
            "templates",
            json!({"uriTemplate": "a://{caller_id}", "text": "x"}),
            "uriTemplate",
        ),
        ("templates", json!({"uriTemplate": "a://{x}", "text": "{{y}}"}), "text"),
        (
            "templates",
            json!({"uriTemplate": "a://{x}", "text": "x", "list": "SELECT 1 AS y"}),
            "list",
        ),
        (
            "templates",
            json!({"uriTemplate": "a://{x}", "text": "x", "list": "SELECT 1 AS x", "listOrder": ["-y"]}),
            "listOrder",
        ),
        ("tools", json!({"sql": "SELEC 1"}), "sql"),
        ("tools", json!({"sql": "SELECT 1 AS k, 2 AS k"}), "sql"),
        ("tools", json!({"sql": "SELECT :mystery"}), "sql"),
        ("tools", json!({"sql": "SELECT 1", "source": "nowhere"}), "source"),
        ("tools", json!({"sql": "SELECT 1", "maxRows": 10_001}), "maxRows"),
        ("tools", json!({"sql": "SELECT 1 AS a", "link": "a://{b}"}), "link"),
        (
            "tools",
            json!({"sql": "SELECT 1 AS a", "columns": {"b": {"type": "json"}}}),
            "columns.b",
        ),
        (
            "tools",
            json!({"sql": "SELECT 1", "parameters": [{"name": "caller_x"}]}),
            "parameters[0].name",
        ),
        (
            "tools",
            json!({"sql": "SELECT 1", "parameters": [{"name": "a", "descripton": "x"}]}),
            "parameters[0].descripton",
        ),
        (
            "tools",
            json!({"sql": "SELECT 1", "parameters": [{"name": "a", "type": "integer", "default": "x"}]}),
            "parameters[0].default",
        ),
        (
            "tools",
            json!({"sql": "SELECT 1", "parameters": [{"name": "a", "type": "number", "x-mcp-header": "A"}]}),
            "parameters",
        ),
        (
            "tools",
            json!({"sql": "SELECT 1", "parameters": [{"name": "a", "x-mcp-header": "two words"}]}),
            "parameters",
        ),
        (
            "tools",
            json!({"sql": "SELECT 1", "inputSchema": {"type": "array"}}),
            "inputSchema",
        ),
        (
            "tools",
            json!({"sql": "SELECT 1", "inputSchema": {"type": "object", "$ref": "https://example.invalid/s"}}),
            "inputSchema",
        ),
    ];
    for (kind, mut item, field) in cases {
        item["name"] = json!("culprit");
        let cause = app.import_refused(&format!("{kind}: [{item}]")).await;
        assert!(
            cause.contains(&format!("\"culprit\": {field}: ")),
            "wanted {field}: {cause:.300}"
        );
    }
    assert!(app.import_refused("prompt: []").await.contains("prompt: unknown key"));
    assert!(
        app.import_refused("prompts: [{name: a.b, text: x}]")
            .await
            .contains("\"a.b\": name: ")
    );
    assert!(
        app.import_refused("prompts: [{name: a, text: x}, {name: a, text: y}]")
            .await
            .contains("two")
    );
    assert!(
        app.import_refused("workspace: {cache: {tools/call: {ttlMs: 1}}}")
            .await
            .contains("tools/call")
    );
}

async fn all_or_nothing(app: App) {
    let (_node, client) = app
        .start("resources: [{name: a, uri: 'x://1', text: A}, {name: b, uri: 'x://2', text: B}]")
        .await;
    // The URI conflict is found only after the first file has been written, so that write must be rolled back.
    let files = [
        app.bundle("prompts: [{name: p, text: x}]"),
        app.bundle("resources: [{name: c, uri: 'X://%31', text: C}]"),
    ];
    assert!(
        app.refused(&["import", "--workspace", "demo", &files[0], &files[1]])
            .await
            .contains("\"c\": uri: ")
    );
    assert!(client.all("prompts", "name").await.is_empty());
    assert!(
        app.import_refused(
            "templates: [{name: s, uriTemplate: 'x://{a}', text: x}, {name: t, uriTemplate: 'x://{b}', text: x}]"
        )
        .await
        .contains("uriTemplate")
    );

    app.import("resources: [{name: a, uri: 'x://2', text: A}, {name: b, uri: 'x://1', text: B}]")
        .await;
    assert_eq!(client.text_at("x://1").await.unwrap(), "B");
}

fn prompts(names: &str) -> String {
    format!(
        "prompts: {}",
        json!(Vec::from_iter(
            names.chars().map(|name| json!({"name": name, "text": "x"}))
        ))
    )
}

async fn order_and_settings(app: App) {
    let (_node, client) = app
        .start(&format!("workspace: {{instructions: Kept}}\n{}", prompts("abcd")))
        .await;
    app.import(&format!(
        "workspace: {{cache: {{prompts/list: {{ttlMs: 1}}}}}}\n{}",
        prompts("eda")
    ))
    .await;
    assert_eq!(client.all("prompts", "name").await.concat(), "ebcda");
    assert_holds!(client.ask("server/discover", json!({})).await, {"instructions": "Kept"});
    assert!(
        app.import(&prompts("eda"))
            .await
            .ends_with("0 added, 0 changed, 3 unchanged, 0 trashed.")
    );
}

async fn drafts_dry_runs_and_pruning(app: App) {
    let (_node, client) = app.start(&format!("bundle: git\n{}", prompts("ab"))).await;
    app.import(&prompts("z")).await;
    let next = app.bundle("bundle: git\nprompts: [{name: c, text: New}, {name: b, text: Changed}]");
    let import = async |flags: &[&str]| {
        app.run(&[&["import", "--workspace", "demo", &next], flags].concat())
            .await
    };

    assert!(import(&["--dry-run", "--prune"]).await.contains("trashed prompt a"));
    import(&["--draft"]).await;
    assert_eq!(client.all("prompts", "name").await.concat(), "abz");
    assert_eq!(client.said("b", json!({})).await, "x");
    import(&["--prune"]).await;
    assert_eq!(client.all("prompts", "name").await.concat(), "czb");
    assert_eq!(client.said("b", json!({})).await, "Changed");
    assert!(
        app.refused(&["import", "--workspace", "demo", &app.bundle(&prompts("a")), "--prune"])
            .await
            .contains("bundle name")
    );
}

async fn files_as_people_save_them(app: App) {
    let yaml = "format: 1\nprompts:\n  - name: p\n    description:\n    text: |\n      Café\n      two\n";
    let json = r#"{"format": 1, "prompts": [{"name": "p", "text": "Café\ntwo\n"}]}"#;
    let utf16 = |text: &str| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    let files = [
        ("plain.yaml", yaml.as_bytes().to_vec()),
        (
            "windows.YML",
            format!("\u{feff}---\n{yaml}").replace('\n', "\r\n").into_bytes(),
        ),
        ("wide.yaml", utf16(yaml)),
        ("marked.JSON", format!("\u{feff}{json}").into_bytes()),
        ("json.txt", json.as_bytes().to_vec()),
    ];
    for (index, (name, bytes)) in files.into_iter().enumerate() {
        std::fs::write(app.path(name), bytes).unwrap();
        assert_eq!(
            app.run(&["import", "--workspace", "demo", name])
                .await
                .contains("1 unchanged"),
            index > 0,
            "{name}"
        );
    }
    for (bytes, cause) in [
        (&b"format: 1\n# Caf\xe9"[..], "UTF-8"),
        (b"", "format: 1"),
        (b"format: 2", "format 1"),
        (b"a: [", "line 1"),
    ] {
        std::fs::write(app.path("bad.yaml"), bytes).unwrap();
        let said = app.refused(&["import", "--workspace", "demo", "bad.yaml"]).await;
        assert!(said.contains("bad.yaml") && said.contains(cause), "{said}");
    }
}
