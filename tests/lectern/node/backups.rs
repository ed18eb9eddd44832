//! Tests backup and restore.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::support::{Api, App, Client, Engine, OAuthApp, PASSWORD, Visitor, eventually};

const ITEMS: &str = r#"
    workspace: {instructions: Be brief., libraryTools: true}
    prompts: [{name: p, messages: [{resource: "docs://note"}, {text: "{{a}}"}], arguments: [{name: a, choices: [x, 真]}]}]
    resources:
      - {name: note, uri: "docs://note", text: "Teapots \0 are fragile", collections: [support]}
      - {name: logo, uri: "docs://logo", mimeType: image/png, blob: AP8A}
    templates:
      - {name: row, uriTemplate: "rows://{id}", source: db, sql: "SELECT * FROM db WHERE id = :id", list: SELECT id FROM db}
    tools: [{name: me, sql: "SELECT :caller_id AS id, :caller_region AS region", collections: [support]}]
"#;

fn copy_key(from: &App, to: &App) {
    to.write("data/secret.key", std::fs::read(from.path("data/secret.key")).unwrap());
}

async fn answers(client: &Client) -> Vec<Value> {
    let completion = json!({"ref": {"type": "ref/prompt", "name": "p"}, "argument": {"name": "a", "value": ""}});
    let mut answers = vec![
        client.ask("server/discover", json!({})).await,
        client.ask("completion/complete", completion).await,
    ];
    for list in ["prompts", "resources", "resources/templates", "tools"] {
        answers.push(client.list(list).await);
    }
    for uri in ["docs://note", "docs://logo", "rows://2", "rows://3"] {
        answers.push(client.read(uri).await);
    }
    answers.extend([
        client.get("p", json!({"a": "真"})).await,
        client.call("me", json!({})).await,
    ]);
    answers.push(client.call("search", json!({"query": "teapot"})).await);
    answers
}

async fn a_backup_under_writes_restores_alike(from: Engine, to: Engine) {
    let (old, new) = (App::new(from).await, App::empty(to).await);
    old.upload("id,name\n1,a\n2,b\n", &[]).await.unwrap();
    let (node, whole) = old.start(ITEMS).await;
    let limited = old
        .client(&node, &["--collection", "support", "--attr", "region=EU"])
        .await;
    let (member, oauth) = (
        old.member(&node, "owner", &["--attr", "region=US"]).await,
        OAuthApp::public(&node).await,
    );
    let (tokens, session) = (oauth.tokens(&member).await, whole.in_session("2025-11-25").await);
    old.run(&["workspace", "create", "busy"]).await;
    let script = old.token("busy", "script", &["--manage"]).await;
    old.token("demo", "revoked", &[]).await;
    let last_token = old.count("SELECT max(id) FROM tokens").await;
    old.run(&["token", "revoke", "--workspace", "demo", "--name", "revoked"])
        .await;

    // Each import adds two prompts and writes the number of pairs to a third, so that a torn backup would show.
    let (api, written, is_done) = (Api::new(&node, &script), AtomicUsize::new(0), AtomicBool::new(false));
    let writing = async {
        while !is_done.load(SeqCst) {
            let next = written.load(SeqCst) + 1;
            let prompts = [format!("a{next}"), format!("b{next}"), "count".to_owned()];
            let prompts = prompts.map(|name| json!({"name": name, "text": next.to_string()}));
            api.done("POST", "/busy/bundle", json!({"format": 1, "prompts": prompts}))
                .await;
            written.store(next, SeqCst);
        }
    };
    let backing_up = async {
        eventually("writes are under way", async || written.load(SeqCst) >= 3).await;
        let before = written.load(SeqCst);
        old.run(&["backup", "all.backup"]).await;
        is_done.store(true, SeqCst);
        before
    };
    let ((), acknowledged) = tokio::join!(writing, backing_up);

    copy_key(&old, &new);
    assert!(
        new.run(&["restore", old.path("all.backup").to_str().unwrap()])
            .await
            .contains("Workspaces: 2")
    );
    let moved = new.serve(&["--public-url", &node.base]).await;
    for client in [&whole, &limited, &oauth.client(&tokens), &session] {
        assert_eq!(answers(&client.at(&moved)).await, answers(client).await);
    }
    assert_holds!(answers(&limited.at(&moved)).await.pop().unwrap(), {"structuredContent": {"results": [{"id": "docs://note"}]}});
    let busy = moved.client("busy", &script);
    let count: usize = busy.said("count", json!({})).await.parse().unwrap();
    assert!(count >= acknowledged);
    assert_eq!(busy.all("prompts", "name").await.len(), 2 * count + 1);

    assert_eq!(
        OAuthApp {
            base: moved.base.clone(),
            ..oauth
        }
        .refresh(&tokens)
        .await
        .status,
        200
    );
    let email = new.run(&["user", "list"]).await.replace("\tuser", "");
    let owner = Visitor::signed_in(&moved, &email, PASSWORD).await;
    assert_eq!(
        owner
            .fill("/w/demo/resources/new", "Publish", &[("title", "New"), ("text", "x")])
            .await
            .status,
        200
    );
    new.token("demo", "next", &[]).await;
    assert!(new.count("SELECT max(id) FROM tokens").await > last_token);
}

#[tokio::test]
async fn from_sqlite_to_sqlite() {
    a_backup_under_writes_restores_alike(Engine::Sqlite, Engine::Sqlite).await;
}

#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn from_sqlite_to_postgres() {
    a_backup_under_writes_restores_alike(Engine::Sqlite, Engine::Postgres).await;
}

#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn from_postgres_to_sqlite() {
    a_backup_under_writes_restores_alike(Engine::Postgres, Engine::Sqlite).await;
}

#[tokio::test]
async fn what_cannot_be_restored_is_refused_before_anything_is_written() {
    let (old, new) = (App::new(Engine::Sqlite).await, App::empty(Engine::Sqlite).await);
    old.import(&format!(
        "prompts: [{{name: p, text: x{}}}]",
        hex::encode(rand::random::<[u8; 32]>())
    ))
    .await;
    old.run(&["backup", "whole"]).await;
    let whole = std::fs::read(old.path("whole")).unwrap();
    let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat();
    let mut newer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let header = json!({"lecternBackup": 1, "version": "9.0.0", "schema": 99, "keyCheck": "", "madeAt": 0});
    std::io::Write::write_all(&mut newer, header.to_string().as_bytes()).unwrap();
    for (bytes, cause) in [
        (whole[..whole.len() - 1].to_vec(), "damaged"),
        (whole[..whole.len() / 2].to_vec(), "damaged"),
        (flipped(whole.len() * 2 / 3), "damaged"),
        (flipped(whole.len() - 6), "damaged"),
        ([&whole[..], b"more"].concat(), "damaged"),
        (Vec::new(), "not a Lectern backup"),
        (b"format: 1".to_vec(), "not a Lectern backup"),
        (newer.finish().unwrap(), "from Lectern 9.0.0"),
        (whole.clone(), "needs the secret key"),
    ] {
        new.write("given", bytes);
        let refusal = new.refused(&["restore", "given"]).await;
        assert!(
            refusal.contains(cause) && !new.path("data").exists(),
            "{cause}: {refusal}"
        );
    }
    assert!(new.refused(&["backup", "none"]).await.contains("there is no store"));
    assert!(
        old.refused(&["backup", "data/secret.key"])
            .await
            .contains("is no backup")
    );

    // A restore needs the backup's key, and accepts it even if the empty store was first opened with another.
    new.run(&["workspace", "list"]).await;
    assert!(
        new.refused(&["restore", "given"])
            .await
            .contains("needs the secret key")
    );
    copy_key(&old, &new);
    new.run(&["restore", "given"]).await;
    assert_eq!(new.exported().await, old.exported().await);
    assert!(new.refused(&["restore", "given"]).await.contains("not empty"));
}

on_both_stores!(a_newer_store_is_refused_by_name);

async fn a_newer_store_is_refused_by_name(app: App) {
    let later = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) \
                 SELECT 99, 'later', success, checksum, 0 FROM _sqlx_migrations WHERE version = 1";
    app.on_store(later).await;
    let refusal = app.refused(&["workspace", "list"]).await;
    assert!(
        refusal.contains(&format!(
            "newer than this Lectern ({}): it has schema 99",
            env!("CARGO_PKG_VERSION")
        )),
        "{refusal}"
    );
}
