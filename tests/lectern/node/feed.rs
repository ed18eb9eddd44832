//! Tests that two nodes on one store never give a stale answer, and that nothing leaks between workspaces.

use serde_json::json;

use crate::support::{App, Engine};

on_both_stores!(
    no_stale_answer_after_an_edit,
    no_stale_answer_after_a_revocation,
    nothing_crosses_workspaces,
    a_break_in_the_feed_drops_caches,
    a_small_cache_still_answers,
    a_large_workspace_is_read_whole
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

/// On SQLite, small rows are read in packs of 500, and large ones by themselves.
async fn a_large_workspace_is_read_whole(app: App) {
    let text = |n: usize, edition: &str| {
        format!(
            "{edition} \"{n}\" \\ é\n{}.",
            "x".repeat(if n.is_multiple_of(97) { 5000 } else { n % 7 })
        )
    };
    let import = async |edition: &str| {
        let prompts = Vec::from_iter((0..700).map(|n| json!({"name": format!("p{n}"), "text": text(n, edition)})));
        let document = |n| json!({"name": format!("d{n}"), "uri": format!("docs://{n}"), "text": text(n, edition)});
        let mut resources = Vec::from_iter((0..400).map(document));
        resources.push(json!({"name": "bytes", "uri": "docs://bytes", "blob": "AP8AgA==", "mimeType": "image/png"}));
        resources.push(json!({"name": "long", "uri": "docs://long", "text": "y".repeat(20_000)}));
        app.import(&format!("prompts: {}\nresources: {}", json!(prompts), json!(resources)))
            .await;
    };
    import("first").await;
    app.on_store("UPDATE items SET trashed_at = 1 WHERE name = 'p3'").await;
    let node = app.serve(FAST).await;
    let client = app.client(&node, &[]).await;
    let names = Vec::from_iter((0..700).filter(|n| *n != 3).map(|n| format!("p{n}")));
    assert_eq!(client.all("prompts", "name").await, names);

    for edition in ["first", "second"] {
        import(edition).await;
        assert_eq!(client.all("resources", "name").await.len(), 402);
        for n in [0, 1, 97, 194, 399] {
            assert_eq!(client.said(&format!("p{n}"), json!({})).await, text(n, edition));
            assert_eq!(client.text_at(&format!("docs://{n}")).await, Some(text(n, edition)));
        }
        assert_eq!(client.said("p699", json!({})).await, text(699, edition));
        assert_eq!(client.read("docs://bytes").await["contents"][0]["blob"], "AP8AgA==");
        assert_eq!(client.text_at("docs://long").await, Some("y".repeat(20_000)));
    }
}

/// A node on SQLite looks at the header of the log's index, which a checkpoint starts afresh.
#[tokio::test]
async fn another_process_s_commit_is_seen_at_once_across_checkpoints() {
    let app = App::new(Engine::Sqlite).await;
    app.import("prompts: [{name: p, text: v0}]").await;
    let node = app.serve(FAST).await;
    let client = app.client(&node, &[]).await;
    for (round, checkpoint) in ["PASSIVE", "RESTART", "TRUNCATE"].iter().cycle().take(30).enumerate() {
        let next = format!("v{}", round + 1);
        app.on_store(&format!(
            "UPDATE versions SET outline = replace(outline, 'v{round}', '{next}'); \
             UPDATE change_counter SET epoch = '{next}'; PRAGMA wal_checkpoint({checkpoint})"
        ))
        .await;
        for _ in 0..2 {
            assert_eq!(client.said("p", json!({})).await, next, "{checkpoint}");
        }
    }
}
