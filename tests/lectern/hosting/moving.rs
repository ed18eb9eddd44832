//! Tests the backup of one tenant, and its restore into another running installation.

use std::io::{Read, Write};

use serde_json::json;

use super::{Host, LIBRARY, assert_says, notes};
use crate::support::{App, Engine, Model, PASSWORD, Visitor, eventually};

const OWN: &str = r#"
    workspace: {instructions: Be brief.}
    prompts: [{name: own, text: Earlier}]
    skills: [{name: s, description: D, text: Read it., files: [{path: a.md, text: The file}]}]
    tools:
      - {name: sheet, source: db, returns: value, sql: SELECT name FROM db}
      - {name: file, source: file, returns: value, sql: SELECT count(*) FROM orders}
"#;

async fn restore(app: &App, file: &str, key: &str, flags: &[&str]) -> (bool, String) {
    let mut command = app.command(&[&["restore", file], flags].concat());
    let output = command.env("LECTERN_BACKUP_KEY", key).output().await.unwrap();
    (
        output.status.success(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

async fn a_tenant_moves_whole_and_alone(from: Engine, to: Engine) {
    let old = Host::start(App::new(from).await, LIBRARY, &[]).await;
    old.app.upload("id,name\n1,uploaded\n", &[]).await.unwrap();
    old.app
        .run(&["source", "add", "file", "sqlite:source.db", "--workspace", "demo"])
        .await;
    old.app.import(OWN).await;
    old.put("/demo/prompts/own", json!({"text": "Later"})).await;
    old.put("/demo/prompts/own?draft=true", json!({"text": "Draft"})).await;
    old.put(
        &format!("/demo/library-items/{}", old.id_of("greet").await),
        json!({"hidden": true}),
    )
    .await;
    old.put("/other/prompts/confidential", json!({"text": "Confidential"}))
        .await;
    for (email, workspace) in [("own@example.test", "demo"), ("neighbour@example.test", "other")] {
        old.app
            .account(&old.node, email, &["--workspace", workspace, "--role", "owner"])
            .await;
    }
    old.app
        .account(
            &old.node,
            "host@example.test",
            &["--workspace", "demo", "--role", "member", "--operator"],
        )
        .await;
    let client = old.client("demo", &[]).await;
    notes(&client).await;
    eventually("the call is recorded", async || {
        old.api.get("/demo/calls").await.text.contains("notes")
    })
    .await;

    let printed = old.app.run(&["backup", "demo.backup", "--workspace", "demo"]).await;
    let (key, path) = (
        printed.split("LECTERN_BACKUP_KEY=").nth(1).unwrap(),
        old.app.path("demo.backup"),
    );
    let (file, mut inside) = (path.to_str().unwrap(), String::new());
    flate2::read::GzDecoder::new(std::fs::File::open(file).unwrap())
        .read_to_string(&mut inside)
        .unwrap();
    assert_says(&inside, &["own@example.test", "Earlier"]);
    for foreign in [
        "onfidential",
        "neighbour",
        "\"other\"",
        "FROM orders WHERE",
        "saucers",
        "source.db",
        "$argon2",
    ] {
        assert!(!inside.contains(foreign), "{foreign}");
    }

    // The new installation has a key of its own, and has used the same ids for other things.
    let new = Host::start(App::new(to).await, LIBRARY, &[]).await;
    new.app.member(&new.node, "owner", &[]).await;
    assert_says(&restore(&new.app, file, key, &[]).await.1, &["demo"]);
    assert!(
        !restore(&new.app, file, &"wrong".repeat(8), &["--workspace", "moved"])
            .await
            .0
    );
    let (is_done, report) = restore(&new.app, file, key, &["--workspace", "moved"]).await;
    assert!(is_done, "{report}");
    assert_says(
        &report,
        &[
            "no address",
            "file",
            "host@example.test",
            "follow moved --library 'base' --attr 'tenant=1'",
        ],
    );
    new.app
        .run(&[
            "workspace",
            "follow",
            "moved",
            "--library",
            "base",
            "--attr",
            "tenant=1",
        ])
        .await;

    let moved = new.node.client("moved", &client.token);
    for list in ["prompts", "tools", "resources", "skills"] {
        let field = if list == "skills" { "uri" } else { "name" };
        assert_eq!(moved.all(list, field).await, client.all(list, field).await);
    }
    assert_eq!(moved.said("own", json!({})).await, "Later");
    assert_eq!(moved.text_at("skill://s/a.md").await.unwrap(), "The file");
    assert_holds!(moved.call("sheet", json!({})).await, {"structuredContent": "uploaded"});
    // A tenant's file must not lead to a file of the new host's.
    assert_holds!(moved.call("file", json!({})).await, {"isError": true});
    assert_holds!(new.api.get("/moved/prompts/own/versions").await.body, {"items": [{}, {}, {}]});
    assert_holds!(new.api.get("/moved/calls?item=notes").await.body, {"items": [{"rows": 2}]});
    assert_says(
        &new.api.get("/moved/changes").await.text,
        &["prompt own", "from a backup of demo"],
    );

    let owner = Visitor::signed_in(&new.node, "own@example.test", PASSWORD).await;
    assert_says(
        &owner
            .open(&owner.open("/w/moved/prompts").await.link("own"))
            .await
            .text("main"),
        &["Draft"],
    );
    assert_eq!(owner.open("/w/demo").await.status, 404);
    assert_eq!(
        Visitor::new(&new.node)
            .sign_in("host@example.test", PASSWORD)
            .await
            .path,
        "/login"
    );

    let (is_done, report) = restore(&new.app, file, "", &["--workspace", "bare", "--without-secrets"]).await;
    assert!(is_done, "{report}");
    assert_says(&report, &["own@example.test", "were left out"]);
    assert!(
        restore(&new.app, file, key, &["--workspace", "trusted", "--trust-sources"])
            .await
            .0
    );
    assert_holds!(new.client("trusted", &[]).await.call("file", json!({})).await, {"structuredContent": 3});
}

#[tokio::test]
async fn from_sqlite_to_sqlite() {
    a_tenant_moves_whole_and_alone(Engine::Sqlite, Engine::Sqlite).await;
}

#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn from_sqlite_to_postgres() {
    a_tenant_moves_whole_and_alone(Engine::Sqlite, Engine::Postgres).await;
}

#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn from_postgres_to_sqlite() {
    a_tenant_moves_whole_and_alone(Engine::Postgres, Engine::Sqlite).await;
}

#[tokio::test]
async fn a_file_that_a_tenant_has_edited_reaches_nothing_else() {
    let app = App::new(Engine::Sqlite).await;
    app.run(&["workspace", "create", "other"]).await;
    app.upload("id\n1\n", &[]).await.unwrap();
    app.token("demo", "t", &[]).await;
    let _model = Model::of(&app).await;
    app.run(&["backup", "whole", "--workspace", "demo"]).await;
    let mut lines = String::new();
    flate2::read::GzDecoder::new(std::fs::File::open(app.path("whole")).unwrap())
        .read_to_string(&mut lines)
        .unwrap();

    for (from, to) in [
        (r#""name":"t","hash":""#, r#""WORKSPACE_ID":2,"name":"t","hash":"x"#),
        (r#""name":"t","hash":""#, r#""rowid":99,"name":"t","hash":"x"#),
        (r#"\"file\":\""#, r#"\"file\":\"../"#),
    ] {
        assert!(lines.contains(from), "{from}");
        let mut edited = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        edited.write_all(lines.replace(from, to).as_bytes()).unwrap();
        app.write("edited", edited.finish().unwrap());
        assert_says(
            &app.refused(&["restore", "edited", "--workspace", "new", "--without-secrets"])
                .await,
            &["damaged"],
        );
    }
    assert_eq!(app.count("SELECT count(*) FROM tokens").await, 1);

    assert_says(
        &app.run(&["restore", "whole", "--workspace", "new", "--without-secrets"])
            .await,
        &["Its model works once"],
    );
    assert_eq!(
        app.count(r#"SELECT count(*) FROM models WHERE settings LIKE '%"trusted":true%'"#)
            .await,
        1
    );
}
