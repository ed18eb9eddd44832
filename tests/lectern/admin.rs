//! Tests the admin UI outside the editors: the first run, signing in, settings, and forged or repeated forms.

use serde_json::json;

use crate::support::{App, Engine, Visitor};

on_both_stores!(
    first_run,
    signing_in,
    forged_forms_are_refused,
    markup_stays_text,
    sources_and_settings,
    long_lists_have_pages,
    a_form_that_reaches_two_nodes_at_once_acts_once
);

async fn first_run(app: App) {
    let app = App::empty(if app.database_url.is_some() {
        Engine::Postgres
    } else {
        Engine::Sqlite
    })
    .await;

    let mut expired = app.serve(&[]).await;
    let old_link = expired.printed("/setup/").await.replace(&expired.base, "");
    app.on_store("UPDATE setup_links SET expires_at = expires_at - 31 * 60000")
        .await;
    let mut node = app.serve(&[]).await;
    let link = node.printed("/setup/").await.replace(&node.base, "");
    let visitor = Visitor::new(&node);
    for path in ["/", "/setup", "/setup/guess", &old_link] {
        assert!(
            visitor.open(path).await.texts("input[name=password]").is_empty(),
            "{path}"
        );
    }

    let form = visitor.open(&link).await;
    let fields = |password| {
        [
            ("email", "owner@example.test"),
            ("password", password),
            ("title", "Help Desk"),
        ]
    };
    let refused = visitor.press(&form, "Get started", &fields("short")).await;
    assert!(refused.text("#field-password-error").contains("8 characters") && refused.value("title") == "Help Desk");
    assert_eq!(
        visitor.press(&form, "Get started", &fields("long enough")).await.path,
        "/w/help-desk"
    );
    assert_eq!(
        visitor
            .press(&form, "Get started", &fields("another password"))
            .await
            .status,
        404
    );
    assert_eq!(app.run(&["user", "list"]).await, "owner@example.test\toperator");

    let page = visitor
        .fill("/w/help-desk/connect", "Create token", &[("name", "Laptop")])
        .await;
    let token = page.text("#new-token code");
    assert!(
        node.client("help-desk", &token)
            .all("tools", "name")
            .await
            .contains(&"search".to_owned())
    );
    assert!(!visitor.open("/w/help-desk/connect").await.source.contains(&token));
    assert_eq!(
        visitor
            .fill("/workspaces", "Create workspace", &[("title", "Second")])
            .await
            .path,
        "/w/second"
    );
    assert_eq!(visitor.open("/").await.path, "/w/second");
}

async fn signing_in(app: App) {
    let (node, other) = (app.serve(&[]).await, app.serve(&[]).await);
    app.run(&[
        "user",
        "create",
        "one@example.test",
        "--password-stdin",
        "--workspace",
        "demo",
        "--role",
        "member",
    ])
    .await;
    let visitor = Visitor::new(&node);
    assert_eq!(visitor.open("/w/demo/tools").await.path, "/login");
    let mut refusals = Vec::new();
    for email in ["one@example.test", "nobody@example.test", "\0"] {
        let page = visitor
            .fill("/login", "Sign in", &[("email", email), ("password", "wrong password")])
            .await;
        refusals.push((page.status, page.text("[role=alert]")));
    }
    assert!(
        refusals
            .iter()
            .all(|refusal| *refusal == refusals[0] && refusal.0 == 422),
        "{refusals:?}"
    );

    let right = [("email", "one@example.test"), ("password", "correct horse")];
    assert_eq!(
        visitor.post("/login?next=//elsewhere.invalid", &right).await.path,
        "/w/demo"
    );
    assert_eq!(
        visitor.post("/login?next=/w/demo/tools", &right).await.path,
        "/w/demo/tools"
    );
    assert_eq!(visitor.at(&other).fill("/w/demo", "Sign out", &[]).await.path, "/login");
    assert_eq!(visitor.open("/w/demo").await.path, "/login");
}

async fn forged_forms_are_refused(app: App) {
    let (node, client) = app.start("prompts: [{name: p, text: Kept}]").await;
    let (owner, stranger) = (app.member(&node, "owner", &[]).await, Visitor::new(&node));
    let page = owner.open_item("prompts", "p").await;
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.contains("default-src 'none'") && !policy.contains("unsafe"));
    let login = stranger.open("/login").await;
    assert!(login.headers["set-cookie"].to_str().unwrap().contains("HttpOnly"));
    for token in ["", "guess", &login.value("csrf")] {
        assert_eq!(owner.press(&page, "Delete", &[("csrf", token)]).await.status, 403);
    }
    assert_eq!(stranger.press(&login, "Sign in", &[("csrf", "")]).await.status, 403);
    assert_eq!(client.said("p", json!({})).await, "Kept");
}

async fn markup_stays_text(app: App) {
    let markup = r#"</textarea><i id="x" onclick='y'>&amp;"#;
    let about = json!({"name": "m", "title": markup, "description": markup, "folder": markup, "collections": [markup], "text": markup});
    let mut resource = about.clone();
    resource["uri"] = json!("a://b");
    let (node, _client) = app
        .start(&format!(
            "bundle: {}\nprompts: [{about}]\nresources: [{resource}]",
            json!(markup)
        ))
        .await;
    app.token("demo", markup, &["--attr", &format!("k={markup}")]).await;
    let (owner, member) = (
        app.member(&node, "owner", &[]).await,
        app.member(&node, "member", &[]).await,
    );
    owner
        .fill(
            "/w/demo/settings",
            "Save settings",
            &[("title", markup), ("instructions", markup)],
        )
        .await;
    let (prompt, document) = (
        owner.open_item("prompts", markup).await,
        owner.open_item("resources", markup).await,
    );
    assert_eq!(prompt.value("messages[0].content"), markup);
    let mut pages = vec![
        member.open(&prompt.path).await,
        owner.open(&format!("{}/history", prompt.path)).await,
        prompt,
        document,
    ];
    for path in [
        "/workspaces",
        "/w/demo",
        "/w/demo/prompts",
        "/w/demo/connect",
        "/w/demo/activity",
        "/w/demo/settings",
    ] {
        pages.push(owner.open(path).await);
    }
    for page in pages {
        assert!(
            page.text("main").contains(markup) && page.texts("i, [onclick]").is_empty(),
            "{}",
            page.path
        );
    }
}

async fn sources_and_settings(app: App) {
    app.on_source("CREATE TABLE teas (id, name)");
    app.run(&["user", "create", "root@example.test", "--password-stdin", "--operator"])
        .await;
    let (node, client) = app
        .start("workspace: {attributes: {ids: {type: array, items: {type: integer}}}}")
        .await;
    let operator = Visitor::signed_in(&node, "root@example.test", "correct horse").await;
    let refused = operator
        .fill(
            "/w/demo/data/database",
            "Add source",
            &[("name", "db"), ("url", "/no/such.db")],
        )
        .await;
    assert!(refused.text("#field-url-error").contains("no file"));
    let added = operator
        .press(
            &refused,
            "Add source",
            &[("url", app.path("source.db").to_str().unwrap())],
        )
        .await;
    assert_eq!(added.text(".table-links"), "teas");

    assert!(
        operator
            .fill("/w/demo/settings", "Save settings", &[])
            .await
            .text("[role=status]")
            .contains("Nothing")
    );
    let with_rule = operator
        .fill("/w/demo/settings", "Add rule", &[("instructions", "Two\nlines")])
        .await;
    operator
        .press(&with_rule, "Save settings", &[("cache[0].ttlMs", "1500")])
        .await;
    assert_holds!(client.list("prompts").await, {"ttlMs": 1500});
    assert_holds!(client.ask("server/discover", json!({})).await, {"instructions": "Two\nlines"});
    let typed = operator
        .fill(
            "/w/demo/connect",
            "Create token",
            &[("name", "n"), ("attributes", "ids=1,x")],
        )
        .await;
    assert!(typed.text("#field-attributes-error").contains("does not fit"));
}

async fn long_lists_have_pages(app: App) {
    let prompts = json!(Vec::from_iter(
        (0..51).map(|n| json!({"name": format!("p{n}"), "text": "x"}))
    ));
    let (node, client) = app.start(&format!("prompts: {prompts}")).await;
    let editor = app.member(&node, "editor", &[]).await;
    let second = editor.open("/w/demo/prompts?page=1").await;
    assert_eq!(second.texts(".item-text a"), ["p50"]);
    assert_eq!(
        editor.press(&second, "Move up", &[]).await.texts(".item-text a")[48..],
        ["p48", "p50"]
    );
    let first_id = editor.open("/w/demo/prompts").await.attribute(".items li", "data-id");
    editor.press(&second, "Move up", &[("to", &first_id)]).await;
    assert_eq!(client.all("prompts", "name").await[..3], ["p50", "p0", "p1"]);
}

async fn a_form_that_reaches_two_nodes_at_once_acts_once(app: App) {
    let (node, other) = (app.serve(&[]).await, app.serve(&[]).await);
    let (here, colleague) = (
        app.member(&node, "owner", &[]).await,
        app.member(&node, "owner", &[]).await,
    );
    let (there, form, fields) = (
        here.at(&other),
        here.open("/w/demo/connect").await,
        [("name", "laptop")],
    );
    let (first, second) = tokio::join!(
        here.press(&form, "Create token", &fields),
        there.press(&form, "Create token", &fields)
    );
    let token = first.text("#new-token code");
    assert!(token.starts_with("lct_") && second.text("#new-token code") == token);
    assert_eq!(app.count("SELECT count(*) FROM tokens").await, 1);
    assert_eq!(
        app.count("SELECT count(*) FROM form_receipts WHERE answer NOT LIKE '%Create token%'")
            .await,
        1
    );

    let csrf = colleague.open("/w/demo/connect").await.value("csrf");
    assert!(
        !colleague
            .press(&form, "Create token", &[fields[0], ("csrf", &csrf)])
            .await
            .source
            .contains(&token)
    );
    here.fill("/w/demo", "Sign out", &[]).await;
    assert_eq!(here.press(&form, "Create token", &fields).await.path, "/login");
}
