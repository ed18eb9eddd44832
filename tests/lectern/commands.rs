//! Tests the command line, and what its commands write to the store.

use serde_json::{Value, json};

use crate::support::{App, Engine, Visitor};

on_both_stores!(
    workspaces,
    users,
    tokens_and_sources,
    the_wrong_key_is_refused,
    the_demo_works_as_printed,
    a_newcomer_is_told_what_is_amiss
);

async fn workspaces(app: App) {
    app.run(&["workspace", "create", "second", "--title", "Deuxième", "--anonymous"])
        .await;
    assert_eq!(
        app.run(&["workspace", "list"]).await,
        "demo\tdemo\ttokens\nsecond\tDeuxième\tanonymous"
    );
    assert!(app.refused(&["workspace", "create", "Not/Valid"]).await.contains("a-z"));
    assert!(
        app.refused(&["token", "list", "--workspace", "none"])
            .await
            .contains("no workspace")
    );
    for usage in [
        &["workspace", "create"][..],
        &["token", "create", "--name", "n"],
        &["serve", "--rate-limit", "0"],
        &[],
    ] {
        assert_eq!(app.attempt(usage, "").await.status.code(), Some(2), "{usage:?}");
    }

    let (_node, client) = app.start("resources: [{name: r, uri: 'a://b', text: Words}]").await;
    let mut events = client.listen(json!({})).await;
    app.run(&["workspace", "delete", "demo"]).await;
    assert_eq!(client.send("prompts/list", json!({})).await.status, 401);
    assert_eq!(events.next().await, None);
    assert!(
        app.refused(&["workspace", "create", "demo"])
            .await
            .contains("never used again")
    );
}

async fn users(app: App) {
    let node = app.serve(&[]).await;
    let create = ["user", "create", "One@Example.test", "--password-stdin"];
    assert_eq!(app.attempt(&create, "short\n").await.status.code(), Some(1));
    assert!(app.attempt(&create, " with spaces \n").await.status.success());
    assert!(app.refused(&create).await.contains("already"));
    let visitor = Visitor::signed_in(&node, "ONE@example.test", " with spaces ").await;
    assert_eq!(visitor.open("/w/demo").await.status, 404);

    app.run(&[
        "user",
        "role",
        "one@example.test",
        "--workspace",
        "demo",
        "--role",
        "editor",
    ])
    .await;
    assert_eq!(
        app.run(&["user", "list", "--workspace", "demo"]).await,
        "one@example.test\teditor"
    );
    assert_eq!(visitor.open("/").await.path, "/w/demo");
    app.run(&["user", "password", "one@example.test", "--password-stdin"])
        .await;
    assert_eq!(visitor.open("/w/demo").await.path, "/login");
    app.run(&["user", "delete", "one@example.test"]).await;
    assert_eq!(app.run(&["user", "list"]).await, "");
}

async fn tokens_and_sources(app: App) {
    let token = app.token("demo", "laptop", &["--collection", "a"]).await;
    assert!(token.starts_with("lct_") && !token.contains(char::is_whitespace));
    assert!(
        app.refused(&["token", "create", "--workspace", "demo", "--name", "laptop"])
            .await
            .contains("already")
    );
    assert!(
        app.run(&["token", "list", "--workspace", "demo"])
            .await
            .starts_with("laptop\tmcp\ta\t")
    );
    assert!(
        app.refused(&["token", "revoke", "--workspace", "demo", "--name", "other"])
            .await
            .contains("no token")
    );

    app.add_source("CREATE TABLE t (a)", &[]).await;
    assert_eq!(
        app.run(&["source", "list", "--workspace", "demo"]).await,
        "db\tsqlite\tread-only"
    );
    app.import("bundle: b\ntools: [{name: uses, source: db, sql: SELECT a FROM t}]")
        .await;
    assert!(
        app.refused(&["source", "delete", "db", "--workspace", "demo"])
            .await
            .contains("tool uses")
    );
    app.run(&["import", "--workspace", "demo", "--prune", &app.bundle("bundle: b")])
        .await;
    app.run(&["source", "delete", "db", "--workspace", "demo"]).await;
    assert!(app.path("source.db").exists());
}

async fn the_wrong_key_is_refused(app: App) {
    for (key, cause) in [
        ("another key of more than thirty-two characters", "another secret key"),
        ("short", "32 characters"),
    ] {
        let mut command = app.command(&["serve", "--listen", "127.0.0.1:0"]);
        let output = command.env("LECTERN_SECRET_KEY", key).output().await.unwrap();
        assert!(
            output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
    }
}

async fn the_demo_works_as_printed(app: App) {
    let mut node = app.serve(&["--demo"]).await;
    assert!(node.printed("/setup/").await.starts_with(&node.base));
    assert_eq!(node.printed("/mcp").await, format!("{}/w/demo-shop/mcp", node.base));
    let token = node.printed("lct_").await;
    let client = node.client("demo-shop", &token);
    let curl = node.printed("curl ").await;
    let output = app
        .program("sh")
        .args(["-c", &curl])
        .env("no_proxy", "*")
        .output()
        .await
        .unwrap();
    assert_holds!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), {"result": {"prompts": [{}, {}, {}, {"name": "handle-a-return"}]}});

    for uri in client.all("resources", "uri").await {
        assert!(client.text_at(&uri).await.is_some(), "{uri}");
    }
    assert_holds!(client.call("sales_by_category", json!({})).await, {"isError": false});
    // The README shows a question with its answer.
    let mut blocks = include_str!("../../README.md")
        .split("```json\n")
        .skip(1)
        .map(|block| block.split("```").next().unwrap());
    let [question, answer] = [(); 2].map(|()| serde_json::from_str::<Value>(blocks.next().unwrap()).unwrap());
    assert_eq!(client.call("query_table", question).await["structuredContent"], answer);
    let arguments = json!({"order": "1004", "question": "Where is it?", "sku": "GRN-01", "comments": "Good"});
    for prompt in client.all("prompts", "name").await {
        assert!(
            client.get(&prompt, arguments.clone()).await["messages"].is_array(),
            "{prompt}"
        );
    }

    app.run(&[
        "import",
        "--workspace",
        "demo-shop",
        &app.bundle("prompts: [{name: describe-a-product, text: Mine}]"),
    ])
    .await;
    let again = app.serve(&["--demo"]).await;
    assert_eq!(client.at(&again).said("describe-a-product", json!({})).await, "Mine");
}

#[tokio::test]
async fn no_secret_is_stored_as_it_is() {
    let app = App::new(Engine::Sqlite).await;
    let token = app.token("demo", "t", &[]).await;
    app.add_source("CREATE TABLE t (a)", &[]).await;
    app.run(&["user", "create", "one@example.test", "--password-stdin"])
        .await;
    let files =
        ["data/lectern.db", "data/lectern.db-wal"].map(|name| std::fs::read(app.path(name)).unwrap_or_default());
    let stored = String::from_utf8_lossy(&files.concat()).into_owned();
    assert!(stored.contains("one@example.test"));
    for secret in [&token[4..], "source.db", "correct horse"] {
        assert!(!stored.contains(secret), "{secret}");
    }
}

async fn start_together(engine: Engine) {
    let app = App::empty(engine).await;
    futures_util::future::join_all(
        ["a", "b", "c", "d"].map(async |name| app.run(&["workspace", "create", name]).await),
    )
    .await;
    assert_eq!(app.run(&["workspace", "list"]).await.lines().count(), 4);
}

#[tokio::test]
async fn commands_can_make_a_sqlite_store_together() {
    start_together(Engine::Sqlite).await;
}

#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn commands_can_make_a_postgres_store_together() {
    start_together(Engine::Postgres).await;
}

async fn a_newcomer_is_told_what_is_amiss(app: App) {
    app.run(&[
        "user",
        "create",
        "a@example.test",
        "--password-stdin",
        "--workspace",
        "demo",
        "--role",
        "member",
    ])
    .await;
    assert!(
        app.serve(&[])
            .await
            .printed("lectern user create")
            .await
            .ends_with("--operator")
    );

    app.token("demo", "t", &["--attr", "region=eu"]).await;
    let said = app
        .import("tools: [{name: t, sql: 'SELECT :caller_emial, :caller_email, :caller_region'}]")
        .await;
    assert!(
        said.contains("the attribute emial") && said.matches("warning").count() == 1,
        "{said}"
    );

    app.add_source("CREATE TABLE t (a)", &["--writable"]).await;
    for (flags, access) in [(&[][..], "writable"), (&["--read-only"], "read-only")] {
        app.run(
            &[
                &["source", "set", "db", "sqlite:source.db", "--workspace", "demo"],
                flags,
            ]
            .concat(),
        )
        .await;
        assert!(
            app.run(&["source", "list", "--workspace", "demo"])
                .await
                .ends_with(access)
        );
    }
    app.write("book.xlsx", include_bytes!("../files/Prices.xlsx"));
    let upload = [
        "source",
        "upload",
        "book",
        "book.xlsx",
        "--workspace",
        "demo",
        "--header-row",
        "nosuch=3",
    ];
    assert!(app.refused(&upload).await.contains("nosuch"));
}

#[tokio::test]
async fn bash_completes_a_command() {
    let app = App::empty(Engine::Sqlite).await;
    app.write("completions", app.run(&["completions", "bash"]).await);
    let typed = "source ./completions; COMP_WORDS=(lectern token rev); COMP_CWORD=2; _lectern lectern rev token; echo $COMPREPLY";
    assert_eq!(
        app.program("bash").args(["-c", typed]).output().await.unwrap().stdout,
        b"revoke\n"
    );
    assert!(!app.path("data").exists());
}
