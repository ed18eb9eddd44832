//! Tests that an editor's own app gets drafts, and that no other app does.

use serde_json::json;

use super::{GREET, assert_says};
use crate::support::{App, Client, Engine, Node, OAuthApp, Visitor};

on_both_stores!(only_the_chosen_app_gets_drafts_and_hears_of_them);

const DRAFTS: &str = "/w/demo/connect/drafts";

async fn draft_app(node: &Node, person: &Visitor) -> Client {
    let page = person
        .fill(DRAFTS, "Create token for drafts", &[("name", "Mine")])
        .await;
    node.client("demo", &page.texts("#new-token code")[0])
}

async fn only_the_chosen_app_gets_drafts_and_hears_of_them(app: App) {
    let ((node, usual), other) = (
        app.start(&format!("workspace: {{libraryTools: true}}\n{GREET}")).await,
        app.serve(&[]).await,
    );
    let editor = app
        .account(&node, "e@example.test", &["--workspace", "demo", "--role", "editor"])
        .await;
    let oauth = OAuthApp::public(&node).await;
    let (unchosen, chosen) = (
        oauth.client(&oauth.tokens(&editor).await),
        oauth.client(&oauth.tokens(&editor).await).at(&other),
    );
    editor.fill(DRAFTS, "Send drafts", &[]).await;
    let filter = json!({"promptsListChanged": true, "toolsListChanged": true});
    let (mut events, mut usual_events) = (
        chosen.listen(json!({"promptsListChanged": true})).await,
        usual.listen(filter).await,
    );
    let who = json!({"who": "you"});

    for text in ["Howdy", "Greetings"] {
        editor
            .fill(
                "/w/demo/prompts/1",
                "Save draft",
                &[("messages[0].content", &format!("{text}, {{{{who}}}}"))],
            )
            .await;
        assert_eq!(events.notice().await, "prompts");
        assert_eq!(chosen.said("greet", who.clone()).await, format!("{text}, you"));
    }
    editor
        .fill(
            "/w/demo/resources/new",
            "Save draft",
            &[("title", "Plan"), ("text", "Unicorns")],
        )
        .await;
    assert_holds!(chosen.list("prompts").await, {"prompts": [{"title": "[Draft] greet", "description": "[Draft]"}], "ttlMs": 0, "cacheScope": "private"});
    assert_holds!(chosen.ask("server/discover", json!({})).await, {"instructions": "~trying drafts"});
    assert_holds!(chosen.call("search", json!({"query": "unicorns"})).await, {"structuredContent": {"results": [{"title": "[Draft] Plan"}]}});
    for client in [&usual, &unchosen, &usual.at(&other)] {
        assert_eq!(client.said("greet", who.clone()).await, "Hello, you");
        assert_holds!(client.call("search", json!({"query": "unicorns"})).await, {"structuredContent": {"results": []}});
    }
    // The first that other apps hear is of a publication.
    app.import("tools: [{name: t, sql: SELECT 1}]").await;
    assert_eq!(usual_events.notice().await, "tools");

    editor.fill("/w/demo/prompts/1", "Discard draft", &[]).await;
    assert_holds!(chosen.list("prompts").await, {"prompts": [{"title": "$absent"}]});
    let owner = app.member(&node, "owner", &[]).await;
    assert_eq!(owner.post(DRAFTS, &[("on", "1")]).await.status, 404);
    assert_eq!(chosen.all("resources", "name").await, ["plan"]);
    owner
        .press(
            &owner.open_member("e@example.test").await,
            "Save member",
            &[("role", "member")],
        )
        .await;
    assert!(chosen.all("resources", "name").await.is_empty());
}

#[tokio::test]
async fn a_draft_of_sql_goes_only_to_those_who_may_publish_it() {
    let app = App::new(Engine::Sqlite).await;
    app.add_source(
        "CREATE TABLE t (id, secret); INSERT INTO t VALUES (1, 'hidden')",
        &["--writable"],
    )
    .await;
    let (node, _) = app.start("
        tools: [{name: n, sql: SELECT 1 AS n, collections: [a]}, {name: wipe, source: db, writes: true, sql: DELETE FROM t}]
        tables: [{name: t, source: db, table: t, columns: [id]}]").await;
    let drafts = app.bundle(
        "
        tools: [{name: n, sql: SELECT 2 AS n, collections: [b]}, {name: new, sql: SELECT 3}]
        tables: [{name: t, source: db, table: t, columns: [id, secret]}]",
    );
    app.import_files(&[&drafts, "--draft"]).await;
    let gets = async |role, flags: &[&str]| {
        let client = draft_app(&node, &app.member(&node, role, flags).await).await;
        let seen = json!([
            client.call("n", json!({})).await,
            client.list("tools").await,
            client.call("query_table", json!({"table": "t"})).await
        ])
        .to_string();
        [r#""n":2"#, r#""name":"new""#, r#""hidden""#].map(|sign| seen.contains(sign))
    };
    assert_eq!(gets("editor", &[]).await, [false; 3]);
    assert_eq!(gets("developer", &[]).await, [true; 3]);
    assert_eq!(gets("developer", &["--collection", "b"]).await, [false; 3]);
    app.import("workspace: {review: true}").await;
    assert_eq!(gets("developer", &[]).await, [false; 3]);
    assert_eq!(gets("owner", &[]).await, [true; 3]);

    let owner = app.member(&node, "owner", &[]).await;
    let client = draft_app(&node, &owner).await;
    assert_holds!(client.call("wipe", json!({})).await, {"isError": true, "content": [{"text": "~Nothing was changed"}]});
    assert_says(
        &client.call("query_table", json!({"table": "t"})).await.to_string(),
        &["hidden"],
    );
    // SQL that does not work yet leaves the published version in place.
    owner
        .fill(
            "/w/demo/tools/1",
            "Save draft",
            &[("sql", "SELECT nothing FROM nowhere")],
        )
        .await;
    assert_says(&client.call("n", json!({})).await.to_string(), &[r#""n":1"#]);
    owner.fill("/w/demo/connect/apps", "Disconnect", &[]).await;
    assert_eq!(client.status().await, 401);
}
