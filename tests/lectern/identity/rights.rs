//! Tests what each role may do, including requests that its pages do not offer.

use serde_json::json;

use crate::support::{App, Page, Visitor};

on_both_stores!(
    only_developers_see_sql_and_none_names_a_file,
    an_editor_cannot_change_sql,
    collections_limit_members_too,
    another_workspace_looks_absent
);

const ITEMS: &str = r#"
    prompts:
      - {name: p, text: "{{a}}", collections: [support], arguments: [{name: a, suggest: "SELECT 'hidden_sql'"}]}
      - {name: secret, text: x, collections: [finance]}
    tools: [{name: t, sql: "SELECT 'hidden_sql'", collections: [support]}]
"#;

async fn only_developers_see_sql_and_none_names_a_file(app: App) {
    app.add_source("CREATE TABLE t (a)", &[]).await;
    let (node, _client) = app.start(ITEMS).await;
    let source_path = app.path("source.db").display().to_string();
    for (rank, role) in ["member", "editor", "developer", "owner"].into_iter().enumerate() {
        let visitor = app.member(&node, role, &[]).await;
        let (prompt, tool) = (
            visitor.open_item("prompts", "p").await,
            visitor.open_item("tools", "t").await,
        );
        let history = async |page: &Page| visitor.open(&format!("{}/history", page.path)).await;
        let found = visitor.open("/w/demo/prompts?q=hidden_sql").await.texts(".item-text a");
        assert_eq!(found.len(), usize::from(rank >= 2));
        let histories = [history(&prompt).await, history(&tool).await];
        for page in [&prompt, &tool].into_iter().chain(&histories) {
            assert_eq!(page.source.contains("hidden_sql"), rank >= 2, "{role} at {}", page.path);
        }
        let file = visitor
            .post("/w/demo/data/database", &[("name", "again"), ("url", &source_path)])
            .await;
        assert!(file.text("main").contains(if rank >= 2 {
            "Only the installation's operator"
        } else {
            "developer role"
        }));
    }
}

async fn an_editor_cannot_change_sql(app: App) {
    app.add_source("CREATE TABLE t (a)", &[]).await;
    let (node, client) = app.start(ITEMS).await;
    let (editor, developer) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "developer", &[]).await,
    );
    let suggestions = async || {
        let asked = json!({"ref": {"type": "ref/prompt", "name": "p"}, "argument": {"name": "a", "value": ""}});
        client.ask("completion/complete", asked).await["completion"]["values"].clone()
    };
    let path = editor.open_item("prompts", "p").await.path;
    for change in [
        ("arguments[0].suggest", "SELECT 'mine'"),
        ("arguments[0].suggest", ""),
        ("source", "db"),
    ] {
        for button in ["Save draft", "Publish"] {
            assert!(
                editor
                    .fill(&path, button, &[change])
                    .await
                    .text("[role=alert]")
                    .contains("developer role"),
                "{change:?}"
            );
        }
    }
    assert_eq!(
        editor.fill(&path, "Publish", &[("title", "Reworded")]).await.status,
        200
    );

    developer
        .fill(&path, "Save draft", &[("arguments[0].suggest", "SELECT 'next'")])
        .await;
    assert!(
        editor
            .fill(&path, "Publish", &[])
            .await
            .text("[role=alert]")
            .contains("developer role")
    );
    assert_eq!(editor.fill(&path, "Discard draft", &[]).await.status, 403);
    assert_eq!(suggestions().await, json!(["hidden_sql"]));
    developer.fill(&path, "Publish", &[]).await;
    assert_eq!(
        editor.fill(&format!("{path}/history"), "Restore", &[]).await.status,
        403
    );
    assert_eq!(suggestions().await, json!(["next"]));
}

async fn collections_limit_members_too(app: App) {
    let (node, _client) = app.start(ITEMS).await;
    let (whole, member) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "member", &[]).await,
    );
    let limited = app.member(&node, "owner", &["--collection", "support"]).await;
    let secret = whole.open_item("prompts", "secret").await.path;
    assert_eq!(limited.open("/w/demo/prompts").await.texts(".item-text a"), ["p"]);
    for page in [
        limited.open(&secret).await,
        limited.open(&format!("{secret}/history")).await,
        limited.post(&format!("{secret}/trash"), &[]).await,
    ] {
        assert_eq!(page.status, 404);
    }
    let moved_away = limited
        .press(
            &limited.open_item("prompts", "p").await,
            "Publish",
            &[("collections", "finance")],
        )
        .await;
    assert!(moved_away.text("#field-collections-error").contains("support"));
    assert_eq!(
        limited
            .fill("/w/demo/connect", "Create token", &[("name", "wider")])
            .await
            .status,
        422
    );
    assert_eq!(
        limited
            .fill("/w/demo/settings", "Save settings", &[("anonymous", "on")])
            .await
            .status,
        403
    );

    whole.fill(&secret, "Save draft", &[("title", "Unannounced")]).await;
    let draft = whole
        .fill(
            "/w/demo/prompts/new",
            "Save draft",
            &[("title", "Unannounced"), ("messages[0].content", "x")],
        )
        .await;
    assert_eq!(
        member.open("/w/demo/prompts").await.texts(".item-text a"),
        ["p", "secret"]
    );
    assert_eq!(
        (
            member.open(&secret).await.text("h1").as_str(),
            member.open(&draft.path).await.status
        ),
        ("secret", 404)
    );
}

async fn another_workspace_looks_absent(app: App) {
    let (node, client) = app.start(ITEMS).await;
    app.run(&["workspace", "create", "other"]).await;
    app.run(&[
        "user",
        "create",
        "other@example.test",
        "--password-stdin",
        "--workspace",
        "other",
        "--role",
        "owner",
    ])
    .await;
    let outsider = Visitor::signed_in(&node, "other@example.test", "correct horse").await;
    let ours = app
        .member(&node, "owner", &[])
        .await
        .open_item("prompts", "p")
        .await
        .path;
    assert_eq!(outsider.open("/workspaces").await.texts(".choices .hint"), ["other"]);
    assert_eq!(
        outsider.open("/w/demo").await.source,
        outsider.open("/w/never").await.source
    );
    for path in [ours.clone(), ours.replace("/demo/", "/other/")] {
        assert_eq!(outsider.open(&path).await.status, 404);
        for deed in ["", "/trash", "/untrash", "/move", "/discard", "/history", "/review"] {
            assert_eq!(
                outsider
                    .post(
                        &format!("{path}{deed}"),
                        &[("action", "publish"), ("version", "1"), ("newest", "1")]
                    )
                    .await
                    .status,
                404,
                "{path}{deed}"
            );
        }
    }
    assert_eq!(client.all("prompts", "name").await, ["p", "secret"]);
}
