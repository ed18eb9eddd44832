//! Tests that the defaults grant no more access than was intended, and that a stranger cannot lock anyone out.

use serde_json::json;

use crate::support::{Api, App, Engine, Issuer, OAuthApp, PASSWORD, Visitor};

on_both_stores!(
    tools_that_write_are_granted_by_name,
    an_owners_tokens_go_with_the_owner,
    a_known_browser_is_not_locked_out,
    an_old_backup_asks_about_its_credentials
);

async fn tools_that_write_are_granted_by_name(app: App) {
    app.run(&["workspace", "create", "open", "--anonymous"]).await;
    app.on_source("CREATE TABLE t (a)");
    app.run(&[
        "source",
        "add",
        "db",
        "sqlite:source.db",
        "--workspace",
        "open",
        "--writable",
    ])
    .await;
    let import = async |yaml: &str| app.run(&["import", "--workspace", "open", &app.bundle(yaml)]).await;
    import(
        "
        workspace: {cache: {tools/list: {scope: public}}}
        tools:
          - {name: count, source: db, returns: value, sql: SELECT count(*) FROM t}
          - {name: add, source: db, writes: true, sql: INSERT INTO t VALUES (1), collections: [desk]}
          - {name: wipe, source: db, writes: true, sql: DELETE FROM t}",
    )
    .await;
    let (node, issuer) = (app.serve(&[]).await, Issuer::start().await);
    let trust = async |flags: &[&str]| {
        app.run(&[&["workspace", "trust", "open", "--issuer", &issuer.url], flags].concat())
            .await
    };
    trust(&[]).await;
    let (stranger, named) = (
        node.client("open", ""),
        node.client("open", &app.token("open", "t", &[]).await),
    );
    let customer = node.client("open", &issuer.sign(&stranger.url, json!({})));
    assert_eq!(named.all("tools", "name").await, ["count", "add", "wipe"]);
    for caller in [&stranger, &customer] {
        assert_holds!(caller.list("tools").await, {"tools": [{"name": "count"}], "cacheScope": "private"});
        assert_holds!(caller.call("add", json!({})).await, {"message": "~Unknown tool"});
    }

    import("workspace: {anonymousWriteTools: [add]}").await;
    assert_eq!(
        (
            stranger.all("tools", "name").await.join(" "),
            customer.all("tools", "name").await.join(" ")
        ),
        ("count add".to_owned(), "count".to_owned())
    );
    assert_holds!(stranger.call("add", json!({})).await, {"structuredContent": {"affected": 1}});
    trust(&["--write-tool", "wipe"]).await;
    assert_eq!(customer.all("tools", "name").await, ["count", "wipe"]);
    trust(&["--collection", "desk"]).await;
    assert_holds!(customer.call("add", json!({})).await, {"structuredContent": {"affected": 1}});
    import("workspace: {anonymousWriteTools: []}").await;
    assert_holds!(stranger.call("add", json!({})).await, {"message": "~Unknown tool"});
    assert_eq!(stranger.call("count", json!({})).await["structuredContent"], 2);
}

async fn token_made_by(owner: &Visitor, name: &str) -> String {
    let page = owner
        .fill("/w/demo/connect", "Create token", &[("name", name), ("role", "owner")])
        .await;
    page.texts("code")
        .into_iter()
        .find(|text| text.starts_with("lct_"))
        .unwrap()
}

async fn an_owners_tokens_go_with_the_owner(app: App) {
    let node = app.serve(&[]).await;
    let (staying, rights) = (
        app.member(&node, "owner", &[]).await,
        ["--workspace", "demo", "--role", "owner"],
    );
    let (own, works) = (token_made_by(&staying, "own").await, async |token: &str| {
        node.client("demo", token).status().await == 200
    });
    let api = Api::new(&node, &own);
    for way in ["page", "demotion", "command", "role", "account", "api", "operator"] {
        for keeps in [false, true] {
            let name = format!("{way}-{keeps}");
            let email = format!("{name}@example.test");
            let leaving = app
                .account(&node, &email, if way == "operator" { &["--operator"] } else { &rights })
                .await;
            let token = token_made_by(&leaving, &name).await;
            let second = Api::new(&node, &token)
                .done("POST", "/demo/tokens", json!({"name": format!("by {name}")}))
                .await;
            let (tick, flag) = (
                ("keep_tokens", if keeps { "on" } else { "" }),
                keeps.then_some("--keep-tokens"),
            );
            let run = async |words: &[&str]| app.run(&[words, flag.as_slice()].concat()).await;
            let said = match way {
                "page" => {
                    let page = staying.open_member(&email).await;
                    assert!(page.text("#on-removal").contains(&name));
                    staying.press(&page, "Remove member", &[tick]).await.text("main")
                }
                "demotion" => staying
                    .press(
                        &staying.open_member(&email).await,
                        "Save member",
                        &[("role", "editor"), tick],
                    )
                    .await
                    .text("main"),
                "command" => run(&["user", "remove", &email, "--workspace", "demo"]).await,
                "role" => {
                    run(&[
                        "user",
                        "role",
                        &email,
                        "--workspace",
                        "demo",
                        "--role",
                        "owner",
                        "--collection",
                        "a",
                    ])
                    .await
                }
                "api" => api
                    .done("DELETE", &format!("/demo/members/{email}?keepTokens={keeps}"), "")
                    .await
                    .to_string(),
                _ => run(&["user", "delete", &email]).await,
            };
            assert!(way == "api" || said.contains(&format!("{name}, by {name}")), "{said}");
            assert_eq!(
                [works(&token).await, works(second["token"].as_str().unwrap()).await],
                [keeps; 2],
                "{name}"
            );
        }
    }
    assert!(works(&own).await);
}

async fn a_known_browser_is_not_locked_out(app: App) {
    let node = app.serve(&["--sign-in-attempts", "2"]).await;
    let (owner, rival) = (app.member(&node, "owner", &[]).await, app.tenant(&node, "rival").await);
    let (ann, email) = (Visitor::new(&node), "ann@example.test");
    ann.accept(&owner.invite("demo", email, "editor").await, PASSWORD).await;
    let guesser = Visitor::new(&node);
    guesser
        .accept(&rival.invite("rival", email, "member").await, "the rival's own")
        .await;
    app.on_store("DELETE FROM web_sessions; DELETE FROM attempts").await;

    // All these visitors share one IP address, as they would behind an untrusted proxy.
    for guess in 0..20 {
        let victim = if guess < 2 {
            email.to_owned()
        } else {
            format!("{guess}@example.test")
        };
        assert_eq!(Visitor::new(&node).sign_in(&victim, "wrong").await.status, 422);
    }
    assert_eq!(Visitor::new(&node).sign_in(email, PASSWORD).await.status, 429);
    assert_eq!(ann.sign_in(email, PASSWORD).await.path, "/w/demo");
    for status in [422, 422, 429] {
        assert_eq!(guesser.sign_in(email, PASSWORD).await.status, status);
    }

    owner.sign_in("owner0@example.test", PASSWORD).await;
    let link = owner
        .press(&owner.open_member(email).await, "Make reset link", &[])
        .await
        .text(".copyable code");
    let (elsewhere, path) = (Visitor::new(&node), link.strip_prefix(&node.base).unwrap());
    let page = elsewhere.open(path).await;
    assert_eq!(
        elsewhere
            .press(
                &page,
                &page.text("main form button"),
                &[("password", "a new long password")]
            )
            .await
            .path,
        "/w/demo"
    );
}

async fn an_old_backup_asks_about_its_credentials(app: App) {
    let (node, client) = app.start("prompts: [{name: p, text: x}]").await;
    let (owner, oauth) = (app.member(&node, "owner", &[]).await, OAuthApp::public(&node).await);
    let (tokens, invitation) = (
        oauth.tokens(&owner).await,
        owner.invite("demo", "new@example.test", "owner").await,
    );
    app.run(&["backup", "fresh"]).await;
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(
        std::fs::File::open(app.path("fresh")).unwrap(),
    ))
    .unwrap();
    let (header, rest) = text.split_once('\n').unwrap();
    let mut header: serde_json::Value = serde_json::from_str(header).unwrap();
    header["madeAt"] = json!(header["madeAt"].as_i64().unwrap() - 61 * 60_000);
    let mut aged = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut aged, format!("{header}\n{rest}").as_bytes()).unwrap();
    let aged = aged.finish().unwrap();

    for (choice, works) in [("keep", true), ("revoke", false)] {
        let new = App::empty(app.engine()).await;
        new.write("data/secret.key", std::fs::read(app.path("data/secret.key")).unwrap());
        new.write("aged", &aged);
        assert!(new.refused(&["restore", "aged"]).await.contains("--credentials revoke"));
        new.run(&["restore", "aged", "--credentials", choice]).await;
        let moved = new.serve(&[]).await;
        let found = [
            client.at(&moved).status().await == 200,
            oauth.client(&tokens).at(&moved).status().await == 200,
            owner.at(&moved).open("/w/demo").await.path == "/w/demo",
            Visitor::new(&moved).open(&invitation).await.status == 200,
        ];
        assert_eq!(found, [works; 4]);
        Visitor::signed_in(
            &moved,
            &new.run(&["user", "list"]).await.replace("\tuser", ""),
            PASSWORD,
        )
        .await;
    }
}

#[tokio::test]
async fn a_token_stays_out_of_a_projects_files() {
    let app = App::new(Engine::Sqlite).await;
    let node = app.serve(&[]).await;
    let page = app
        .member(&node, "owner", &[])
        .await
        .fill("/w/demo/connect", "Create token", &[("name", "laptop")])
        .await;
    for (file, reference) in [
        (".cursor/mcp.json", "${env:LECTERN_TOKEN}"),
        (".vscode/mcp.json", "${input:demo-token}"),
    ] {
        let recipe = page
            .texts(".recipes details")
            .into_iter()
            .find(|recipe| recipe.contains(file))
            .unwrap();
        assert!(
            recipe.contains(&format!("Bearer {reference}")) && !recipe.contains("lct_"),
            "{recipe}"
        );
    }
}

#[tokio::test]
async fn a_folders_private_notes_are_not_imported() {
    let app = App::new(Engine::Sqlite).await;
    for name in [
        "CLAUDE.local.md",
        "docs/claude.LOCAL.md",
        "AGENTS.override.md",
        ".claude/agent-memory-local/a/MEMORY.md",
    ] {
        app.write(&format!("project/{name}"), "My sandbox password is hush.");
    }
    app.write("project/docs/guide.md", "Be kind.");
    app.write(
        "project/.claude/commands/fix.md",
        "---\nargument-hint: <issue> [priority]\n---\nFix $0 at $1.",
    );
    app.import_files(&["project"]).await;
    let exported = app.exported().await;
    assert!(!exported.to_string().contains("hush"), "{exported}");
    assert_holds!(exported, {"resources": [{"text": "Be kind."}]});
    let node = app.serve(&[]).await;
    assert_holds!(app.client(&node, &[]).await.list("prompts").await, {"prompts": [{"arguments": [{"required": true}, {"required": false}]}]});
}

#[tokio::test]
async fn a_new_role_does_not_widen_what_a_member_reaches() {
    let app = App::new(Engine::Sqlite).await;
    app.import("prompts: [{name: open, text: x, collections: [support]}, {name: secret, text: x}]")
        .await;
    let node = app.serve(&[]).await;
    let (member, oauth) = (
        app.member(&node, "member", &["--collection", "support"]).await,
        OAuthApp::public(&node).await,
    );
    let (client, email) = (
        oauth.client(&oauth.tokens(&member).await),
        app.run(&["user", "list"]).await.replace("\tuser", ""),
    );
    let promote = [
        "user",
        "role",
        &email,
        "--workspace",
        "demo",
        "--role",
        "editor",
        "--reset",
    ];
    app.run(&promote[..7]).await;
    assert_eq!(client.all("prompts", "name").await, ["open"]);
    app.run(&promote).await;
    assert_eq!(client.all("prompts", "name").await, ["open", "secret"]);
}
