//! Tests quotas, fairness between workspaces, suspension and deletion.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::{App, Engine, Events, FOREVER, OAuthApp, PASSWORD, Visitor};

on_both_stores!(
    items_and_bytes_stop_at_their_quotas,
    suspension_keeps_everyone_out_and_everything_in,
    deleting_a_workspace_leaves_nothing_of_it,
);

async fn set_quota(app: &App, quota: &str) {
    app.run(&["workspace", "quota", "demo", quota]).await;
}

async fn items_and_bytes_stop_at_their_quotas(app: App) {
    let (node, client) = app.start("prompts: [{name: a, text: x}]").await;
    let owner = app.member(&node, "owner", &[]).await;
    set_quota(&app, "items=2").await;
    let refused = app
        .import_refused("prompts: [{name: b, text: x}, {name: c, text: x}]")
        .await;
    assert!(refused.contains("quota is 2 items"), "{refused}");
    let add = async |title: &str, text: &str| {
        owner
            .fill("/w/demo/resources/new", "Publish", &[("title", title), ("text", text)])
            .await
    };
    let racing = join_all(["one", "two", "three"].map(|title| add(title, "Typed with care"))).await;
    assert_eq!(
        (
            client.all("prompts", "name").await.len(),
            client.all("resources", "name").await.len()
        ),
        (1, 1)
    );
    let refused = racing.iter().find(|page| page.status == 422).unwrap();
    assert!(refused.text("[role=alert]").contains("quota is 2 items"));
    assert_eq!(refused.value("text"), "Typed with care");

    // Moving an item to the trash frees its place in the quota, so restoring it must check the quota again.
    let path = owner.open_item("prompts", "a").await.path;
    owner.post(&format!("{path}/trash"), &[]).await;
    assert_eq!(add("four", "x").await.status, 200);
    assert!(
        owner
            .post(&format!("{path}/untrash"), &[])
            .await
            .text("main")
            .contains("quota is 2 items")
    );

    app.run(&["workspace", "quota", "demo", "items=none", "bytes=64KiB"])
        .await;
    assert_eq!(add("fits", &"a".repeat(40_000)).await.status, 200);
    assert!(
        add("too much", &"b".repeat(40_000))
            .await
            .text("[role=alert]")
            .contains("quota is 64 KiB")
    );
    let sheet = format!("id,text\n1,{}\n", "c".repeat(30_000));
    assert!(app.upload(sheet, &[]).await.unwrap_err().contains("quota is 64 KiB"));
    assert!(
        owner
            .open("/w/demo/settings/hosting")
            .await
            .text("#holdings")
            .contains("At most 64 KiB")
    );
    assert!(
        app.refused(&["workspace", "quota", "demo", "bytes=lots"])
            .await
            .contains("such as 500 M")
    );
}

#[tokio::test]
async fn requests_and_streams_are_counted_across_a_workspaces_tokens() {
    let app = App::new(Engine::Sqlite).await;
    let (node, first) = app.start("prompts: [{name: a, text: x}]").await;
    app.run(&["workspace", "create", "other", "--anonymous"]).await;
    let (second, other) = (app.client(&node, &[]).await, node.client("other", ""));
    let filter = json!({"promptsListChanged": true});
    set_quota(&app, "streams=1").await;
    let _open = first.listen(filter.clone()).await;
    let refused = second
        .send("subscriptions/listen", json!({"notifications": filter}))
        .await;
    assert!(
        refused.status == 429 && refused.text.contains("quota"),
        "{}",
        refused.text
    );
    other.listen(filter).await;

    set_quota(&app, "requests=1").await;
    let replies = join_all((0..60).map(|turn| [&first, &second][turn % 2].send("prompts/list", json!({})))).await;
    let refused = replies.iter().find(|reply| reply.status == 429).unwrap();
    assert!(refused.text.contains("workspace's quota") && refused.headers.contains_key("retry-after"));
    assert!(replies.iter().filter(|reply| reply.status == 200).count() >= 5);
    assert_eq!(other.status().await, 200);
    set_quota(&app, "requests=none").await;
    assert!(
        join_all((0..60).map(|_| first.status()))
            .await
            .iter()
            .all(|status| *status == 200)
    );
}

#[tokio::test]
async fn slow_queries_hold_up_only_their_own_workspace() {
    let app = App::new(Engine::Sqlite).await;
    let tools = format!(
        "tools: [{{name: slow, sql: \"{FOREVER}\", timeoutMs: 300000}}, {{name: quick, sql: SELECT 1, returns: value, timeoutMs: 2000}}]"
    );
    app.run(&["workspace", "create", "other", "--anonymous"]).await;
    app.run(&["import", "--workspace", "other", &app.bundle(&tools)]).await;
    app.import(&tools).await;
    // One workspace's limit equals the node's, so it could take every permit if none were kept for others.
    let node = app.serve(&["--node-queries", "3", "--workspace-queries", "3"]).await;
    let (busy, other) = (app.client(&node, &[]).await, node.client("other", ""));
    let slow = json!({"name": "slow", "_meta": {"progressToken": 1}});
    let running = Vec::from_iter(
        join_all((0..6).map(|_| busy.begin("tools/call", slow.clone())))
            .await
            .into_iter()
            .map(Events::new),
    );
    assert_holds!(other.call("quick", json!({})).await, {"structuredContent": 1});
    assert_holds!(busy.call("quick", json!({})).await, {"isError": true});
    drop(running);

    set_quota(&app, "queries=1").await;
    assert_holds!(busy.call("quick", json!({})).await, {"structuredContent": 1});
    let _running = Events::new(busy.begin("tools/call", slow).await);
    assert_holds!(busy.call("quick", json!({})).await, {"isError": true});
}

async fn suspension_keeps_everyone_out_and_everything_in(app: App) {
    let (node, client) = app.start("prompts: [{name: a, text: x}]").await;
    let (owner, oauth) = (app.member(&node, "owner", &[]).await, OAuthApp::public(&node).await);
    let operator = app.account(&node, "root@example.test", &["--operator"]).await;
    let (tokens, invitation) = (
        oauth.tokens(&owner).await,
        owner.invite("demo", "a@example.test", "member").await,
    );
    let mut stream = client.listen(json!({"promptsListChanged": true})).await;
    let statuses = async || {
        let pages = [
            owner.open("/w/demo/prompts").await.status,
            owner.open(&invitation).await.status,
        ];
        (
            pages,
            client.status().await,
            oauth.client(&tokens).status().await,
            oauth.refresh(&tokens).await.status,
        )
    };
    operator.fill("/w/demo/settings/hosting", "Suspend", &[]).await;
    assert_eq!(
        (statuses().await, stream.next().await),
        (([403, 403], 403, 403, 503), None)
    );
    assert_eq!(node.client("demo", "wrong").status().await, 401);
    assert_eq!(
        owner
            .post("/w/demo/settings/hosting", &[("action", "resume")])
            .await
            .status,
        403
    );
    app.run(&["workspace", "resume", "demo"]).await;
    assert_eq!(statuses().await, ([200, 200], 200, 200, 200));
    assert_eq!(client.all("prompts", "name").await, ["a"]);
}

async fn deleting_a_workspace_leaves_nothing_of_it(app: App) {
    app.upload("id,name\n1,x\n", &[]).await.unwrap();
    let (mut node, client) = app.start("resources: [{name: a, uri: 'docs://a', text: words}]").await;
    let operator = app.account(&node, "root@example.test", &["--operator"]).await;
    let owner = Visitor::new(&node);
    owner
        .accept(&operator.invite("demo", "owner@example.test", "owner").await, PASSWORD)
        .await;
    owner.invite("demo", "waiting@example.test", "member").await;
    OAuthApp::public(&node).await.tokens(&owner).await;
    client
        .in_session("2025-11-25")
        .await
        .ask("resources/subscribe", json!({"uri": "docs://a"}))
        .await;
    client.text_at("docs://a").await.unwrap();
    let mut stream = client.listen(json!({"promptsListChanged": true})).await;

    let delete = async |name| {
        operator
            .fill("/w/demo/settings/hosting", "Delete workspace", &[("name", name)])
            .await
    };
    assert_eq!((delete("dem").await.status, delete("demo").await.status), (422, 200));
    assert_eq!((client.status().await, stream.next().await), (401, None));
    assert_eq!(
        Visitor::new(&node).sign_in("owner@example.test", PASSWORD).await.status,
        422
    );
    assert!(
        operator
            .open("/installation/activity")
            .await
            .text(".events")
            .contains("deleted workspace demo")
    );
    node.terminate().await;
    let outliving = [
        "installation",
        "change_counter",
        "changes",
        "workspace_names",
        "users",
        "attempts",
        "audit",
        "web_sessions",
        "setup_links",
    ];
    let tables = include_str!("../../../migrations/sqlite/0001_initial.sql")
        .split("CREATE TABLE ")
        .skip(1);
    for table in tables
        .map(|rest| rest.split(' ').next().unwrap())
        .filter(|table| !outliving.contains(table))
    {
        assert_eq!(app.count(&format!("SELECT count(*) FROM {table}")).await, 0, "{table}");
    }
    assert_eq!(
        app.count("SELECT count(*) FROM audit WHERE workspace_id IS NOT NULL")
            .await,
        0
    );
}
