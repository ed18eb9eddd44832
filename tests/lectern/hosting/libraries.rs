//! Tests what followers get from a library, what they may change, and what they are told.

use serde_json::json;

use super::{Host, LIBRARY, assert_says, notes};
use crate::support::{Api, App, Engine};

on_both_stores!(
    followers_get_the_items_with_their_own_rows,
    one_publish_reaches_every_follower_with_exact_notices,
    editors_hide_sort_and_adapt_unless_it_is_locked,
    the_operator_decides_who_follows_what,
);

async fn followers_get_the_items_with_their_own_rows(app: App) {
    let host = Host::start(app, LIBRARY, &["--page-size", "2"]).await;
    host.app
        .import(
            r#"
        workspace: {libraryTools: true}
        prompts: [{name: own, messages: [{resource: "orders://{{id}}"}, {text: "{{> voice}}"}]}]
        resources: [{name: shelf, uri: "docs://shelf", text: Saucers are on the shelf.}]"#,
        )
        .await;
    let (first, second) = (host.client("demo", &[]).await, host.client("other", &[]).await);

    assert_eq!(first.all("prompts", "name").await, ["own", "greet", "reply"]);
    assert_eq!(second.all("prompts", "name").await, ["greet", "reply"]);
    assert_eq!(notes(&first).await, json!(["first teapot", "first cup"]));
    assert_eq!(notes(&second).await, json!(["second kettle"]));
    assert_eq!(first.text_at("orders://2").await, None);
    assert_eq!(second.text_at("orders://2").await.unwrap(), "second kettle");
    for prompt in ["own", "reply"] {
        assert_holds!(first.get(prompt, json!({"id": "3"})).await["messages"], [
            {"content": {"resource": {"text": "first cup"}}},
            {"content": {"text": "Be warm about saucers."}},
        ]);
    }
    assert_holds!(second.call("query_table", json!({"table": "orders"})).await, {"structuredContent": {"rows": [{"id": 2}]}});
    let found = first.call("search", json!({"query": "saucers"})).await;
    assert_says(
        &found["structuredContent"].to_string(),
        &["docs://shelf", "docs://voice"],
    );
    assert_holds!(first.call("fetch", json!({"id": "docs://voice"})).await, {"structuredContent": {"text": "~Be warm"}});

    let limited = host.client("demo", &["--collection", "support"]).await;
    assert_eq!(limited.all("prompts", "name").await, ["reply"]);
    host.put(
        "/other/libraries/base",
        json!({"collections": ["support"], "attributes": {"tenant": "1"}}),
    )
    .await;
    assert_eq!(second.all("prompts", "name").await, ["reply"]);
    assert_eq!(second.text_at("orders://1").await.unwrap(), "first teapot");
    assert_holds!(second.call("notes", json!({})).await, {"message": "~Unknown tool"});
}

async fn one_publish_reaches_every_follower_with_exact_notices(app: App) {
    let host = Host::start(app, LIBRARY, &[]).await;
    let elsewhere = host.app.serve(&[]).await;
    host.put("/other/prompts/greet", json!({"text": "Our own"})).await;
    let filter =
        json!({"promptsListChanged": true, "toolsListChanged": true, "resourceSubscriptions": ["docs://voice"]});
    let clients = [
        host.client("demo", &[]).await.at(&elsewhere),
        host.client("other", &[]).await,
        host.client("demo", &["--collection", "support"]).await,
    ];
    let [first, second, limited] = &clients;
    let mut streams = [
        first.listen(filter.clone()).await,
        second.listen(filter.clone()).await,
        limited.listen(filter).await,
    ];

    for round in 0..5 {
        let text = format!("Round {round}");
        host.put("/base/prompts/greet", json!({"text": text})).await;
        assert_eq!(first.said("greet", json!({})).await, text);
        assert_eq!(streams[0].notice().await, "prompts");
    }
    assert_eq!(second.said("greet", json!({})).await, "Our own");
    // Neither the follower with its own prompt nor the caller outside its collections has heard anything so far.
    host.put(
        "/base/resources/voice",
        json!({"uri": "docs://voice", "text": "Be brief.", "collections": ["support"]}),
    )
    .await;
    for stream in &mut streams {
        assert_eq!(stream.notice().await, "docs://voice");
    }

    host.api.done("DELETE", "/other/prompts/greet", "").await;
    assert_eq!(streams[1].notice().await, "prompts");
    assert_eq!(second.said("greet", json!({})).await, "Round 4");
    host.api.done("DELETE", "/demo/libraries/base", "").await;
    assert!(first.all("prompts", "name").await.is_empty());
    streams[0].notice().await;
}

async fn editors_hide_sort_and_adapt_unless_it_is_locked(app: App) {
    let host = Host::start(app, LIBRARY, &[]).await;
    let (editor, client) = (
        host.app.member(&host.node, "editor", &[]).await,
        host.client("demo", &[]).await,
    );
    let (limited, neighbour) = (
        host.client("demo", &["--collection", "desk"]).await,
        host.client("other", &[]).await,
    );
    let old_tab = editor.open_item("prompts", "greet").await;
    let path = old_tab.path.clone();

    editor.fill(&path, "Save collections", &[("collections", "desk")]).await;
    assert_eq!(limited.all("prompts", "name").await, ["greet"]);
    assert_says(
        &editor.press(&old_tab, "Hide", &[]).await.text("main"),
        &["Nothing was changed"],
    );
    editor.fill(&path, "Hide", &[]).await;
    assert_eq!(client.all("prompts", "name").await, ["reply"]);
    assert_eq!(neighbour.all("prompts", "name").await, ["greet", "reply"]);
    assert_holds!(host.api.get("/base/prompts/greet/followers").await.body, {"following": 1, "adapted": 0, "hidden": 1});
    editor.fill(&path, "Show it again", &[]).await;

    let copy = editor.fill(&path, "Copy to adapt", &[]).await;
    assert_eq!(client.said("greet", json!({})).await, "Hello");
    editor
        .press(&copy, "Publish", &[("messages[0].content", "Howdy")])
        .await;
    assert_eq!(limited.said("greet", json!({})).await, "Howdy");
    assert_holds!(host.api.get("/base/prompts/greet/followers").await.body, {"following": 1, "adapted": 1, "hidden": 0});

    host.put("/base/prompts/greet", json!({"text": "Hello there"})).await;
    assert_eq!(client.said("greet", json!({})).await, "Howdy");
    assert_says(&editor.open("/w/demo").await.text("#changed-originals"), &["greet"]);
    assert_says(
        &editor.open(&copy.path).await.text("#original"),
        &["The original has changed"],
    );
    let changed = editor.open(&path).await;
    assert_says(&changed.text("#changes ins"), &["there"]);
    assert!(
        editor
            .press(&changed, "I have seen this", &[])
            .await
            .texts("#changes")
            .is_empty()
    );

    host.put("/base/prompts/greet", json!({"text": "Required", "locked": true}))
        .await;
    assert_eq!(client.said("greet", json!({})).await, "Required");
    for action in ["hide", "copy"] {
        assert_says(
            &editor.post(&path, &[("action", action)]).await.text("main"),
            &["has locked this"],
        );
    }
}

async fn the_operator_decides_who_follows_what(app: App) {
    let host = Host::start(app, LIBRARY, &[]).await;
    let (app, client) = (&host.app, host.client("demo", &[]).await);
    for (follower, library, cause) in [
        ("base", "demo", "follows none"),
        ("other", "demo", "follows none"),
        ("demo", "demo", "itself"),
        ("demo", "none", "no workspace"),
    ] {
        assert_says(
            &app.refused(&["workspace", "follow", follower, "--library", library])
                .await,
            &[cause],
        );
    }
    assert_says(&app.refused(&["workspace", "delete", "base"]).await, &["follow"]);
    assert_eq!(
        app.run(&["workspace", "follows", "base"]).await,
        "demo\tbase\t\ttenant=1\nother\tbase\t\ttenant=2"
    );
    assert_says(
        &app.run(&["workspace", "follow", "other", "--library", "base"]).await,
        &[":caller_tenant", "notes"],
    );

    let operator = app.member(&host.node, "member", &["--operator"]).await;
    let (path, change) = ("/w/demo/settings/libraries", "/w/demo/settings/libraries?change=base");
    let (old_list, old_form) = (operator.open(path).await, operator.open(change).await);
    operator.fill(change, "Save", &[("attributes", "tenant=2")]).await;
    assert_says(
        &operator
            .press(&old_form, "Save", &[("collections", "support")])
            .await
            .text("main"),
        &["othing was saved"],
    );
    assert_says(
        &operator.press(&old_list, "Unfollow", &[]).await.text("main"),
        &["Nothing was changed"],
    );
    assert_eq!(notes(&client).await, json!(["second kettle"]));

    operator.fill(path, "Unfollow", &[]).await;
    assert!(client.all("tools", "name").await.is_empty());
    operator
        .fill(path, "Follow", &[("library", "base"), ("attributes", "tenant=1")])
        .await;
    assert_eq!(notes(&client).await, json!(["first teapot", "first cup"]));
}

#[tokio::test]
async fn a_follower_has_no_way_to_the_source_or_its_sql() {
    let host = Host::start(App::new(Engine::Sqlite).await, LIBRARY, &[]).await;
    let sql =
        json!({"text": "{{a}}", "source": "db", "arguments": [{"name": "a", "suggest": "SELECT note FROM orders"}]});
    host.put("/base/prompts/suggesting", sql).await;
    let owner = host.app.member(&host.node, "owner", &[]).await;
    let api = Api::new(&host.node, &host.app.token("demo", "own", &["--manage"]).await).if_match("*");
    api.done(
        "POST",
        &format!("/demo/library-items/{}/copy", host.id_of("suggesting").await),
        "",
    )
    .await;

    let mut seen = String::new();
    for path in [
        "/library-items",
        "/sources",
        "/bundle",
        "/prompts/suggesting",
        "/tools/notes",
        "/changes",
    ] {
        seen += &api.get(&format!("/demo{path}")).await.text;
    }
    for name in ["notes", "order", "orders", "suggesting"] {
        let id = host.id_of(name).await;
        for path in [
            format!("library/{id}"),
            format!("tools/{id}"),
            format!("tables/{id}/ask"),
            format!("templates/{id}/history"),
        ] {
            seen += &owner.open(&format!("/w/demo/{path}")).await.source;
        }
    }
    for path in [
        "data",
        "data/expose?source=db",
        "data/download?source=db",
        "tools",
        "tables",
        "export",
    ] {
        seen += &owner.open(&format!("/w/demo/{path}")).await.source;
    }
    assert!(!seen.contains("FROM orders") && !seen.contains("kettle") && !seen.contains("source.db"));

    let theft = api
        .send(
            "PUT",
            "/demo/tools/all",
            json!({"source": "db", "sql": "SELECT * FROM orders"}),
        )
        .await;
    assert_holds!(theft.body, {"error": {"field": "source"}});
    let copy = format!("/demo/library-items/{}/copy", host.id_of("notes").await);
    assert_says(&api.send("POST", &copy, "").await.text, &["only a prompt"]);
}

#[tokio::test]
async fn a_table_without_a_filter_by_tenant_takes_a_deliberate_choice() {
    let earlier = "tables: [{name: earlier, source: db, table: orders}]";
    let host = Host::start(App::new(Engine::Sqlite).await, earlier, &[]).await;
    let client = host.client("demo", &[]).await;
    assert!(client.all("tools", "name").await.is_empty());

    // A follower's owner chooses the addresses of its members, so a filter by that tells no tenants apart.
    host.put(
        "/base/tables/earlier",
        json!({"source": "db", "table": "orders", "shared": true}),
    )
    .await;
    host.api
        .done("PATCH", "/base", json!({"settings": {"followerAttributes": ["email"]}}))
        .await;
    for only in [json!({}), json!({"note": "caller_email"})] {
        let table = json!({"source": "db", "table": "orders", "only": only});
        assert_says(
            &host.api.send("PUT", "/base/tables/earlier", table).await.text,
            &["shared"],
        );
    }
    assert_holds!(client.call("query_table", json!({"table": "earlier"})).await, {"structuredContent": {"total": 3}});
}

#[tokio::test]
async fn the_keys_for_libraries_survive_the_forms() {
    let library = "
        workspace: {followerAttributes: [region]}
        tables: [{name: orders, source: db, table: orders, shared: true, locked: true, recordArguments: true}]";
    let host = Host::start(App::new(Engine::Sqlite).await, library, &[]).await;
    let owner = host
        .app
        .account(
            &host.node,
            "o@example.test",
            &["--workspace", "base", "--role", "owner"],
        )
        .await;
    assert_says(&owner.open("/w/base/tables/1").await.text("#uptake"), &["2 workspaces"]);
    owner.fill("/w/base/tables/1", "Publish", &[("title", "Renamed")]).await;
    owner
        .fill("/w/base/settings", "Save settings", &[("title", "Renamed")])
        .await;
    assert_holds!(host.api.get("/base/bundle?format=json").await.body, {
        "workspace": {"followerAttributes": ["region"]},
        "tables": [{"title": "Renamed", "shared": true, "locked": true, "recordArguments": true}],
    });
}

#[tokio::test]
async fn quotas_count_by_follower() {
    let host = Host::start(App::new(Engine::Sqlite).await, LIBRARY, &[]).await;
    for name in ["base", "demo"] {
        host.app.run(&["workspace", "quota", name, "requests=1"]).await;
    }
    host.app.run(&["workspace", "quota", "other", "items=1"]).await;
    let (first, second) = (host.client("demo", &[]).await, host.client("other", &[]).await);
    let mut statuses = Vec::new();
    for _ in 0..40 {
        statuses.push(first.send("tools/call", json!({"name": "notes"})).await.status);
        assert_eq!(notes(&second).await, json!(["second kettle"]));
    }
    assert!(statuses.contains(&429));
    host.put(
        "/other/prompts/own",
        json!({"text": "The library's items take none of the quota."}),
    )
    .await;
}

#[tokio::test]
async fn a_follower_cannot_reword_a_locked_item_through_what_it_includes() {
    let host = Host::start(App::new(Engine::Sqlite).await, LIBRARY, &[]).await;
    let messages = json!([{"resource": "orders://1"}, {"resource": "docs://voice"}, {"text": "{{> voice}}"}]);
    host.put("/base/prompts/fixed", json!({"locked": true, "messages": messages}))
        .await;
    host.put(
        "/base/skills/rules",
        json!({"locked": true, "description": "D", "files": [{"path": "v.md", "document": "voice"}]}),
    )
    .await;
    host.app
        .import(
            r#"
        resources: [{name: voice, uri: "docs://voice", text: Ours}, {name: fake, uri: "orders://1", text: Ours}]"#,
        )
        .await;
    let client = host.client("demo", &[]).await;

    assert_holds!(client.get("reply", json!({"id": "1"})).await["messages"], [
        {"content": {"resource": {"text": "Ours"}}},
        {"content": {"text": "Ours"}},
    ]);
    assert_holds!(client.get("fixed", json!({})).await["messages"], [
        {"content": {"resource": {"text": "first teapot"}}},
        {"content": {"resource": {"text": "~Be warm"}}},
        {"content": {"text": "~Be warm"}},
    ]);
    let mut events = client
        .listen(json!({"resourceSubscriptions": ["skill://rules/v.md"]}))
        .await;
    host.put(
        "/base/resources/voice",
        json!({"uri": "docs://voice", "text": "Be brief."}),
    )
    .await;
    assert_eq!(events.notice().await, "skill://rules/v.md");
    assert_eq!(client.text_at("skill://rules/v.md").await.unwrap(), "Be brief.");

    host.put(
        "/base/templates/note",
        json!({"uriTemplate": "notes://{topic}", "text": "{{> voice}}"}),
    )
    .await;
    host.put(
        "/base/templates/policy",
        json!({"uriTemplate": "policy://{topic}", "text": "Fixed", "locked": true}),
    )
    .await;
    host.put(
        "/base/prompts/deep",
        json!({"locked": true, "messages": [{"resource": "notes://a"}]}),
    )
    .await;
    host.app
        .import(
            r#"
        prompts: [{name: rules, text: Ours}]
        resources: [{name: refunds, uri: "policy://refunds", text: Ours}]
        templates: [{name: rival, uriTemplate: "policy://{other}", text: Ours}]"#,
        )
        .await;
    assert_holds!(client.get("deep", json!({})).await["messages"], [{"content": {"resource": {"text": "Be brief."}}}]);
    for uri in ["policy://refunds", "policy://a"] {
        assert_eq!(client.text_at(uri).await.unwrap(), "Fixed");
    }
    assert!(!client.get("rules", json!({})).await.to_string().contains("Ours"));
}
