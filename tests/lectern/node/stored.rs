//! Tests that the stores, backups and bundles of every earlier version still load in full. `tests/stored/keep` makes a
//! version's folder, which is never changed afterwards.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::support::{App, Engine, PASSWORD, Visitor, holds};

on_both_stores!(
    a_store_opens,
    a_backup_restores,
    a_bundle_imports,
    one_workspace_restores,
    the_log_says_who_made_older_tokens
);

const KEY: &str = "the key of the stores that tests keep";

fn versions() -> Vec<PathBuf> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/stored")
        .read_dir()
        .unwrap();
    let folders = Vec::from_iter(entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()));
    assert!(!folders.is_empty());
    folders
}

fn unzipped(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap())
        .read_to_end(&mut bytes)
        .unwrap();
    bytes
}

async fn with_the_key(engine: Engine) -> App {
    let app = App::empty(engine).await;
    app.write("data/secret.key", KEY);
    app
}

async fn assert_has_the_items(app: &App, version: &Path) {
    let kept: Value = serde_json::from_slice(&std::fs::read(version.join("bundle.json")).unwrap()).unwrap();
    let exported = app.exported().await;
    assert!(holds(&exported, &kept), "{exported:#}");
}

async fn assert_is_whole(app: &App, version: &Path, token_file: &str) {
    assert_has_the_items(app, version).await;
    assert!(app.run(&["workspace", "quota", "demo"]).await.contains("500"));
    let node = app.serve(&[]).await;
    let client = node.client(
        "demo",
        std::fs::read_to_string(version.join(token_file)).unwrap().trim(),
    );
    assert_eq!(
        client.all("resources", "uri").await,
        ["docs://voice", "orders://2", "orders://1"]
    );
    assert_holds!(client.get("reply", json!({"id": "2"})).await["messages"], [
        {"content": {"resource": {"text": r#"{"id":2,"store":4,"total":20}"#}}},
        {"content": {"uri": "docs://voice"}},
        {"content": {"data": "AP8A"}},
        {"content": {"text": "Teapots are fragile. Be warm."}},
    ]);
    assert_holds!(client.call("totals", json!({"least": 10})).await, {"structuredContent": {"rows": [{"total": "20.00"}]}});
    assert_holds!(client.call("search", json!({"query": "teapot"})).await, {"structuredContent": {"results": [{}]}});
    assert_holds!(client.call("asked", json!({})).await, {"message": "~Unknown tool"});

    if !version.ends_with("0.1.0") {
        let whole = app.client(&node, &[]).await;
        assert_eq!(whole.said("lent", json!({})).await, "From the library");
        assert_eq!(whole.text_at("skill://returns/refund.py").await.unwrap(), "print(0)");
    }

    let owner = Visitor::signed_in(&node, "owner@example.test", PASSWORD).await;
    assert!(
        owner
            .open_item("prompts", "unfinished")
            .await
            .text("main")
            .contains("A draft")
    );
    let history = format!("{}/history", owner.open_item("resources", "voice").await.path);
    assert!(owner.open(&history).await.text("main").contains("earlier"));
    app.import("prompts: [{name: new, collections: [support], text: x}]")
        .await;
    assert_eq!(client.all("prompts", "name").await, ["reply", "new"]);
}

async fn a_store_opens(app: App) {
    for version in versions() {
        let app = with_the_key(app.engine()).await;
        if app.engine() == Engine::Sqlite {
            app.write("data/lectern.db", unzipped(&version.join("sqlite.db.gz")));
            assert_is_whole(&app, &version, "sqlite.token").await;
        } else {
            app.on_store(&String::from_utf8(unzipped(&version.join("postgres.sql.gz"))).unwrap())
                .await;
            assert_is_whole(&app, &version, "postgres.token").await;
        }
    }
}

async fn a_backup_restores(app: App) {
    for version in versions() {
        for has_been_opened in [false, true] {
            let app = with_the_key(app.engine()).await;
            if has_been_opened {
                app.run(&["workspace", "list"]).await;
            }
            app.run(&[
                "restore",
                version.join("store.backup").to_str().unwrap(),
                "--credentials",
                "keep",
            ])
            .await;
            assert_is_whole(&app, &version, "sqlite.token").await;
        }
    }
}

async fn one_workspace_restores(app: App) {
    for version in versions().iter().filter(|version| !version.ends_with("0.1.0")) {
        let app = App::empty(app.engine()).await;
        app.run(&["workspace", "create", "base"]).await;
        app.run(&[
            "import",
            "--workspace",
            "base",
            &app.bundle("prompts: [{name: lent, text: From the library}]"),
        ])
        .await;
        let mut restore = app.command(&[
            "restore",
            version.join("workspace.backup").to_str().unwrap(),
            "--credentials",
            "keep",
        ]);
        assert!(
            restore
                .env("LECTERN_BACKUP_KEY", KEY)
                .output()
                .await
                .unwrap()
                .status
                .success()
        );
        app.run(&["workspace", "follow", "demo", "--library", "base"]).await;
        assert_is_whole(&app, version, "sqlite.token").await;
    }
}

async fn a_bundle_imports(app: App) {
    for (version, file) in versions()
        .iter()
        .flat_map(|version| [(version, "bundle.yaml"), (version, "bundle.json")])
    {
        let app = App::new(app.engine()).await;
        app.write("orders.csv", "id,store,total\n1,3,9.5\n");
        app.run(&["source", "upload", "orders", "orders.csv", "--workspace", "demo"])
            .await;
        app.import_files(&[version.join(file).to_str().unwrap()]).await;
        assert_has_the_items(&app, version).await;
    }
}

async fn the_log_says_who_made_older_tokens(app: App) {
    let version = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/0.1.0");
    let app = with_the_key(app.engine()).await;
    match app.engine() {
        Engine::Sqlite => app.write("data/lectern.db", unzipped(&version.join("sqlite.db.gz"))),
        Engine::Postgres => {
            app.on_store(&String::from_utf8(unzipped(&version.join("postgres.sql.gz"))).unwrap())
                .await
        }
    }
    for (name, maker) in [
        ("first", "owner@example.test"),
        ("second", "token first"),
        ("third", "token second"),
        ("other", "command line"),
    ] {
        app.on_store(&format!(
            "INSERT INTO tokens (workspace_id, name, hash, rights, has_collections, created_at) SELECT id, '{name}', '{name}', '{{}}', FALSE, 1 FROM workspaces WHERE name = 'demo';
             INSERT INTO audit (workspace_id, actor, action, subject, created_at) SELECT id, '{maker}', 'created', 'token {name}', 1 FROM workspaces WHERE name = 'demo'"
        )).await;
    }
    app.on_store("DELETE FROM tokens WHERE name = 'second'").await;
    app.run(&[
        "user",
        "create",
        "next@example.test",
        "--password-stdin",
        "--workspace",
        "demo",
        "--role",
        "owner",
    ])
    .await;
    let said = app
        .run(&["user", "remove", "owner@example.test", "--workspace", "demo"])
        .await;
    assert!(said.ends_with("are revoked: first, third."), "{said}");
}
