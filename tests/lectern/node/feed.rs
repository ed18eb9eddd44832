//! Tests that two nodes on one store never give a stale answer, and that nothing leaks between workspaces.

use serde_json::json;

use crate::support::App;

on_both_stores!(
    no_stale_answer_after_an_edit,
    no_stale_answer_after_a_revocation,
    nothing_crosses_workspaces,
    a_break_in_the_feed_drops_caches,
    a_small_cache_still_answers
);

const FAST: &[&str] = &["--rate-limit", "1000000"];

async fn no_stale_answer_after_an_edit(app: App) {
    app.import("prompts: [{name: p, text: '0'}]").await;
    let (one, two) = (app.serve(FAST).await, app.serve(FAST).await);
    let client = app.client(&one, &[]).await;
    let editor = app.member(&one, "editor", &[]).await;
    // Keep the nodes busy, so that a request could wrongly share a read of the feed that began before an edit.
    let load = [&one, &two, &two].map(|node| {
        let client = client.at(node);
        tokio::spawn(async move {
            let mut newest = 0;
            while newest < 60 {
                let seen: u32 = client.said("p", json!({})).await.parse().unwrap();
                assert!(seen >= newest, "went back from {newest} to {seen}");
                newest = seen;
            }
        })
    });
    let mut page = editor.open_item("prompts", "p").await;
    for round in 1..=60 {
        let (writer, reader) = if round % 2 == 0 { (&one, &two) } else { (&two, &one) };
        let text = round.to_string();
        // Check before following the redirect, so that the other node gets no time to catch up.
        editor
            .at(writer)
            .press_and_stay(&page, "Publish", &[("messages[0].content", &text)])
            .await;
        assert_eq!(client.at(reader).said("p", json!({})).await, text);
        page = editor.open(&page.path).await;
    }
    for reader in load {
        reader.await.unwrap();
    }
}

async fn no_stale_answer_after_a_revocation(app: App) {
    let (one, two) = (app.serve(FAST).await, app.serve(FAST).await);
    let owner = app.member(&one, "owner", &[]).await;
    for round in 0..10 {
        let page = owner
            .fill("/w/demo/connect", "Create token", &[("name", &round.to_string())])
            .await;
        let client = two.client("demo", &page.text("#new-token code"));
        let mut events = client.listen(json!({"promptsListChanged": true})).await;
        owner.press_and_stay(&page, "Revoke", &[]).await;
        for node in [&two, &one] {
            assert_eq!(client.at(node).send("prompts/list", json!({})).await.status, 401);
        }
        app.import(&format!("prompts: [{{name: p, text: '{round}'}}]")).await;
        assert_eq!(events.next().await, None);
    }

    owner
        .fill("/w/demo/settings", "Save settings", &[("anonymous", "on")])
        .await;
    let mut events = two.client("demo", "").listen(json!({})).await;
    owner
        .press_and_stay(
            &owner.open("/w/demo/settings").await,
            "Save settings",
            &[("anonymous", "")],
        )
        .await;
    assert_eq!(two.client("demo", "").send("prompts/list", json!({})).await.status, 401);
    assert_eq!(events.next().await, None);
}

async fn nothing_crosses_workspaces(app: App) {
    app.run(&["workspace", "create", "other"]).await;
    app.add_source("CREATE TABLE t (a)", &[]).await;
    let import =
        async |workspace: &str, yaml: &str| app.run(&["import", "--workspace", workspace, &app.bundle(yaml)]).await;
    let twins = |word: &str| {
        format!(
            "
        workspace: {{libraryTools: true}}
        prompts: [{{name: p, text: {word}}}, {{name: q, text: x}}]
        resources: [{{name: r, uri: 'a://r', text: {word}}}]
        templates: [{{name: t, uriTemplate: 'a://t/{{x}}', text: {word}}}]
    "
        )
    };
    import("demo", &twins("ours")).await;
    import("other", &twins("theirs")).await;
    let (one, two) = (
        app.serve(&["--page-size", "1"]).await,
        app.serve(&["--page-size", "1"]).await,
    );
    let (ours, theirs) = (
        app.client(&one, &[]).await,
        two.client("other", &app.token("other", "t", &[]).await),
    );
    let filter = json!({"promptsListChanged": true, "resourcesListChanged": true, "toolsListChanged": true, "resourceSubscriptions": ["a://r", "a://t/1"]});
    let mut listeners = [
        theirs.at(&one).listen(filter.clone()).await,
        theirs.listen(filter.clone()).await,
    ];
    let mut own = ours.at(&two).listen(filter).await;

    import("demo", &twins("changed")).await;
    for notice in ["prompts", "resources", "a://r", "a://t/1"] {
        assert_eq!(own.notice().await, notice);
    }
    for node in [&one, &two] {
        for (client, word) in [(ours.at(node), "changed"), (theirs.at(node), "theirs")] {
            assert_eq!(client.said("p", json!({})).await, word);
            assert_eq!(client.text_at("a://r").await.unwrap(), word);
            assert_eq!(client.text_at("a://t/1").await.unwrap(), word);
        }
    }
    assert_holds!(theirs.call("search", json!({"query": "changed"})).await, {"structuredContent": {"results": []}});
    assert_holds!(theirs.ask("prompts/list", json!({"cursor": ours.list("prompts").await["nextCursor"]})).await, {"code": -32602});
    let borrowed = app.bundle("tools: [{name: t, source: db, sql: SELECT a FROM t}]");
    assert!(
        app.refused(&["import", "--workspace", "other", &borrowed])
            .await
            .contains("no source")
    );

    // The other workspace's first notification is about its own change, so it got none about `demo`.
    import("other", "tools: [{name: own, sql: SELECT 1}]").await;
    for listener in &mut listeners {
        assert_eq!(listener.notice().await, "tools");
    }
}

async fn a_break_in_the_feed_drops_caches(app: App) {
    let (_node, client) = app.start("prompts: [{name: p, text: v0}]").await;
    let mut events = client.listen(json!({"promptsListChanged": true})).await;
    let breaks = ["epoch = 'restored'", "number = number + 5", "number = number - 1"];
    for (round, jump) in breaks.into_iter().enumerate() {
        assert_eq!(client.said("p", json!({})).await, format!("v{round}"));
        let next = format!("v{}", round + 1);
        app.on_store(&format!(
            "UPDATE versions SET outline = replace(outline, 'v{round}', '{next}'); UPDATE change_counter SET {jump}"
        ))
        .await;
        assert_eq!(events.notice().await, "prompts");
        assert_eq!(client.said("p", json!({})).await, next, "{jump}");
    }
}

async fn a_small_cache_still_answers(app: App) {
    app.run(&["workspace", "create", "other", "--anonymous"]).await;
    let node = app.serve(&["--catalog-bytes", "1"]).await;
    let client = app.client(&node, &[]).await;
    let mut events = client.listen(json!({"promptsListChanged": true})).await;
    for text in ["one", "two"] {
        app.import(&format!("prompts: [{{name: p, text: {text}}}]")).await;
        assert_eq!(events.notice().await, "prompts");
        assert_eq!(client.said("p", json!({})).await, text);
        assert_holds!(node.client("other", "").list("prompts").await, {"prompts": []});
    }
}
