//! Tests exporting, and editing one workspace both in git and in the browser.

use serde_json::{Value, json};

use crate::support::{App, Engine};

on_both_stores!(export_import_export_gives_the_same_bytes);

const SHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/demo/shop.yaml");

fn schema() -> jsonschema::Validator {
    jsonschema::validator_for(&serde_json::from_str(include_str!("../../../docs/bundle.schema.json")).unwrap()).unwrap()
}

async fn export_import_export_gives_the_same_bytes(app: App) {
    app.on_source(include_str!("../../../demo/shop.sql"));
    let texts = [
        "no",
        "007",
        "1e3",
        "null",
        " lead",
        "trail \n",
        "a\r\nb",
        "\ttab\n\n\n",
        "# x: y",
        "真\u{2028}\u{85}",
        "\n x",
    ];
    let awkward = texts.iter().enumerate().map(|(number, text)| {
        json!({"name": format!("{number:02}"), "uri": format!("docs://{number}"), "text": text, "annotations": {"priority": 0.50}})
    });
    let original = json!({"name": "a.docx", "blob": "AP8A"});
    let resources =
        Vec::from_iter(awkward.chain([json!({"name": "o", "uri": "docs://o", "text": "", "original": original})]));
    app.write(
        "awkward.json",
        json!({"$schema": "bundle.schema.json", "format": 1, "resources": resources}).to_string(),
    );
    let mut files = vec![SHOP.to_owned(), "awkward.json".to_owned()];
    for (workspace, ending) in [
        ("first", "yaml"),
        ("second", "json"),
        ("third", "yaml"),
        ("fourth", "json"),
    ] {
        app.run(&["workspace", "create", workspace]).await;
        app.run(&["source", "add", "shop", "sqlite:source.db", "--workspace", workspace])
            .await;
        app.run(
            &[
                vec!["import", "--workspace", workspace],
                files.iter().map(String::as_str).collect(),
            ]
            .concat(),
        )
        .await;
        files = vec![format!("{workspace}.{ending}")];
        assert!(
            app.run(&["export", "--workspace", workspace, &files[0]])
                .await
                .contains("these sources, which are left out: shop")
        );
    }
    let read = |name| std::fs::read_to_string(app.path(name)).unwrap();
    assert_eq!(
        (read("first.yaml"), read("second.json")),
        (read("third.yaml"), read("fourth.json"))
    );
    assert!(!read("first.yaml").contains("source.db"));
    assert!(
        app.run(&["import", "--workspace", "first", "first.yaml"])
            .await
            .contains("0 added, 0 changed")
    );

    let bundle: Value = serde_json::from_str(&read("second.json")).unwrap();
    let kept = bundle["resources"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|resource| resource["annotations"]["priority"] == 0.5);
    assert_eq!(
        Vec::from_iter(kept.map(|resource| resource["text"].as_str().unwrap())),
        texts
    );
    assert_eq!(schema().validate(&bundle).map_err(|error| error.to_string()), Ok(()));
}

#[tokio::test]
async fn git_and_the_browser_share_a_workspace() {
    let app = App::new(Engine::Sqlite).await;
    let (node, client) = app
        .start("bundle: kit\nprompts: [{name: a, text: x}, {name: b, text: x}]")
        .await;
    let developer = app.member(&node, "developer", &[]).await;
    developer
        .fill(
            "/w/demo/prompts/new",
            "Publish",
            &[("title", "Own"), ("messages[0].content", "x")],
        )
        .await;
    let long = "word ".repeat(40);
    let text = format!("First line\n{long}end\n");
    app.import(&format!(
        "prompts: [{}]",
        json!({"name": "a", "description": long.trim(), "text": text})
    ))
    .await;
    developer
        .press(
            &developer.open_item("prompts", "b").await,
            "Save draft",
            &[("title", "Unfinished")],
        )
        .await;

    assert!(
        app.run(&["export", "--workspace", "demo", "--bundle", "kit", "kit.yaml"])
            .await
            .contains("Drafts are left out: 1")
    );
    let kit = std::fs::read_to_string(app.path("kit.yaml")).unwrap();
    let tidy = format!(
        "format: 1\nbundle: kit\nprompts:\n- name: a\n  description: {}\n  text: |\n    First line\n    {long}end\n- name: b\n  text: x\n",
        long.trim()
    );
    assert_eq!(kit, tidy);
    app.write("kit.yaml", kit.replace("- name: b\n  text: x\n", ""));
    app.import_files(&["kit.yaml", "--prune"]).await;
    assert_eq!(client.all("prompts", "name").await, ["a", "own"]);

    let (headers, bytes) = developer.download("/w/demo/export").await;
    assert_eq!(headers["content-disposition"], "attachment; filename=\"demo.yaml\"");
    assert_eq!(
        String::from_utf8(bytes).unwrap().trim(),
        app.run(&["export", "--workspace", "demo", "-"]).await
    );
}

#[tokio::test]
async fn the_schema_finds_what_an_import_would_refuse() {
    let app = App::empty(Engine::Sqlite).await;
    assert_eq!(
        app.run(&["schema"]).await,
        include_str!("../../../docs/bundle.schema.json").trim()
    );
    for (prompt, is_valid) in [
        (
            json!({"name": "p", "arguments": [{"name": "a", "choices": [1, "b"]}]}),
            true,
        ),
        (json!({"name": "p", "sql": "x"}), false),
        (json!({"text": "x"}), false),
        (json!({"name": "p", "messages": [{"role": "system"}]}), false),
    ] {
        assert_eq!(
            schema().is_valid(&json!({"format": 1, "prompts": [prompt]})),
            is_valid,
            "{prompt}"
        );
    }
}

#[tokio::test]
async fn the_deepest_schema_comes_back() {
    let app = App::new(Engine::Sqlite).await;
    let bundle = |levels| {
        let schema = (0..levels).fold(
            json!({"type": "string"}),
            |inner, _| json!({"type": "object", "properties": {"a": inner}}),
        );
        json!({"format": 1, "tools": [{"name": "deep", "sql": "SELECT :a AS a", "inputSchema": schema}]})
    };
    let node = app.serve(&[]).await;
    let api = crate::support::Api::new(&node, &app.token("demo", "api", &["--manage"]).await);
    assert!(
        api.send("POST", "/demo/bundle?fileName=b.json", bundle(61))
            .await
            .text
            .contains("120 levels")
    );
    api.done("POST", "/demo/bundle?fileName=b.json", bundle(59)).await;
    assert_holds!(app.client(&node, &[]).await.call("deep", json!({"a": {}})).await, {"isError": false});
    for (query, name) in [("", "b.yaml"), ("?format=json", "b.json")] {
        let exported = api.get(&format!("/demo/bundle{query}")).await.text;
        assert_holds!(api.done("POST", &format!("/demo/bundle?fileName={name}"), exported).await, {"unchanged": 1});
    }
}

#[tokio::test]
async fn an_export_past_the_limit_of_a_file_comes_back() {
    let app = App::new(Engine::Sqlite).await;
    let documents =
        ["a", "b", "c"].map(|name| json!({"name": name, "uri": format!("docs://{name}"), "text": name.repeat(4000)}));
    app.import(&format!("resources: {}", json!(documents))).await;
    app.run(&["export", "--workspace", "demo", "all.yaml"]).await;
    let commented = format!(
        "# yaml-language-server: $schema=x\n{}",
        std::fs::read_to_string(app.path("all.yaml")).unwrap()
    );
    app.write("all.yaml", commented);
    assert!(
        app.import_files(&["all.yaml", "--max-upload-bytes", "10000"])
            .await
            .contains("3 unchanged")
    );

    let node = app.serve(&["--max-upload-bytes", "10000"]).await;
    let api = crate::support::Api::new(&node, &app.token("demo", "api", &["--manage"]).await);
    for (part, count) in [(1, 2), (2, 1)] {
        let exported = api.get(&format!("/demo/bundle?part={part}")).await.text;
        assert_holds!(api.done("POST", "/demo/bundle", exported).await, {"unchanged": count});
    }
    assert_eq!(api.get("/demo/bundle?part=3").await.status, 404);
}
