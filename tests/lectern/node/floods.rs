//! Tests one workspace flooding a node whose memory is capped. The excess must be rejected, the node must survive, and
//! a second workspace must get no error.

use std::time::Duration;

use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use serde_json::{Value, json};

use crate::support::{Api, App, Client, Engine, Node, PASSWORD, Visitor, Wire, eventually, http};

on_both_stores!(
    searches_keep_to_their_quota,
    sessions_have_a_cap,
    sign_ins_have_a_cap,
    wrong_tokens_keep_nobody_out,
    racing_puts_both_succeed
);

const MIB: usize = 1 << 20;
const MEMORY_CAP: &str = "--data=1610612736";

struct Tenant {
    token: String,
    client: Client,
    api: Api,
}

/// Two tenants on one node. `noisy` has the workspace `demo`, and `quiet` has the workspace `quiet`.
struct Pair {
    app: App,
    node: Node,
    noisy: Tenant,
    quiet: Tenant,
}

impl Pair {
    async fn start(app: App, limits: &[&str], flags: &[&str]) -> Self {
        app.run(&["workspace", "create", "quiet"]).await;
        let node = app
            .serve_through(&[&["prlimit", MEMORY_CAP], limits].concat(), flags)
            .await;
        let tenant = async |workspace| {
            let token = app.token(workspace, "t", &["--manage"]).await;
            Tenant {
                client: node.client(workspace, &token),
                api: Api::new(&node, &token).if_match("*"),
                token,
            }
        };
        let (noisy, quiet) = (tenant("demo").await, tenant("quiet").await);
        let bundle = json!({
            "format": 1,
            "workspace": {"libraryTools": true},
            "resources": [{"name": "tea", "uri": "docs://tea", "text": "Oolong"}],
            "tools": [{"name": "one", "sql": "SELECT 1 AS n"}],
        });
        quiet.api.done("POST", "/quiet/bundle", bundle).await;
        Self {
            app,
            node,
            noisy,
            quiet,
        }
    }

    async fn on_sqlite(flags: &[&str]) -> Self {
        Self::start(App::new(Engine::Sqlite).await, &[], flags).await
    }

    /// Asserts that the quiet tenant can connect, list, query, search, and send an edit big enough to spool to disk.
    async fn assert_quiet_is_served(&self) {
        let client = self.quiet.client.in_session("2025-11-25").await;
        assert!(client.all("tools", "name").await.contains(&"one".to_owned()));
        assert_holds!(client.call("one", json!({})).await, {"structuredContent": {"rows": [{"n": 1}]}});
        assert_holds!(client.call("search", json!({"query": "oolong"})).await, {"structuredContent": {"results": [{}]}});
        let padded = json!({"text": rand::random::<u64>().to_string()}).to_string() + &" ".repeat(2 * MIB);
        self.quiet.api.done("PUT", "/quiet/prompts/p", padded).await;
    }

    async fn load(&self, mut bundle: Value) {
        bundle["format"] = json!(1);
        self.noisy.api.done("POST", "/demo/bundle", bundle).await;
    }

    async fn begin(&self, request: &str, length: usize) -> Wire {
        let bearer = format!("Bearer {}", self.noisy.token);
        let headers = [("Authorization", bearer.as_str()), ("Content-Type", "application/json")];
        Wire::begin(&self.node, request, &headers, length).await
    }
}

/// Waits for the first `count` answers. Returns their statuses, and the requests that have none yet.
async fn first_answers(mut wires: Vec<Wire>, count: usize) -> (Vec<u16>, Vec<Wire>) {
    let pending = wires
        .iter_mut()
        .enumerate()
        .map(async |(index, wire)| (index, wire.status().await));
    let mut answered: Vec<_> = FuturesUnordered::from_iter(pending).take(count).collect().await;
    answered.sort_unstable();
    answered.iter().rev().for_each(|(index, _)| drop(wires.remove(*index)));
    (answered.into_iter().map(|(_, status)| status).collect(), wires)
}

fn documents(count: usize) -> Value {
    let text = |n: usize| String::from_iter((0..100).map(|word| format!("common w{} ", n * word % 977)));
    (0..count)
        .map(|n| json!({"name": format!("d{n}"), "uri": format!("docs://d{n}"), "text": text(n)}))
        .collect()
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn uploads_side_by_side() {
    let pair = Pair::on_sqlite(&[]).await;
    let begin = async || pair.begin("POST /api/v1/workspaces/demo/bundle", 95 * MIB).await;
    let (refusals, mut admitted) = first_answers(join_all((0..40).map(|_| begin())).await, 37).await;
    assert_eq!(refusals, [429; 37]);
    let bundle = r#"{"format": 1}"#.to_owned() + &" ".repeat(95 * MIB - 14);
    join_all(admitted.iter_mut().map(|wire| wire.send(&bundle))).await;
    pair.assert_quiet_is_served().await;
    join_all(admitted.iter_mut().map(|wire| wire.send(" "))).await;
    for wire in &mut admitted {
        assert_eq!(wire.status().await, 200);
    }

    pair.app.run(&["workspace", "quota", "demo", "bytes=1MB"]).await;
    assert_eq!(begin().await.status().await, 422);
    assert!(
        pair.noisy
            .api
            .send("POST", "/demo/bundle", " ".repeat(4 * MIB))
            .await
            .text
            .contains("quota is 1000000 bytes")
    );
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn answers_that_are_left_unread() {
    let pair = Pair::on_sqlite(&["--body-seconds", "15"]).await;
    let large = json!({"uri": "docs://large", "mimeType": "text/csv", "text": " ".repeat(10_000_000 - 1) + "x"});
    pair.noisy.api.done("PUT", "/demo/resources/large", &large).await;
    pair.quiet.api.done("PUT", "/quiet/resources/large", &large).await;
    let read =
        json!({"jsonrpc": "2.0", "id": 1, "method": "resources/read", "params": {"uri": "docs://large"}}).to_string();
    let mut wires = Vec::new();
    for _ in 0..200 {
        wires.push(pair.begin("POST /w/demo/mcp", read.len()).await);
        wires.last_mut().unwrap().send(&read).await;
    }
    let statuses = join_all(wires.iter_mut().map(Wire::status)).await;
    let count = |wanted| statuses.iter().filter(|status| **status == wanted).count();
    assert!(
        count(200) >= 5 && count(429) >= 150 && count(200) + count(429) == 200,
        "{statuses:?}"
    );
    assert_eq!(
        pair.quiet.client.text_at("docs://large").await.unwrap().len(),
        10_000_000
    );
    pair.assert_quiet_is_served().await;

    let is_served = async || {
        pair.noisy
            .client
            .send("resources/read", json!({"uri": "docs://large"}))
            .await
            .status
            == 200
    };
    eventually("those who do not read are dropped", is_served).await;
    drop(wires);
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn unfinished_posts_of_strangers() {
    let pair = Pair::on_sqlite(&[]).await;
    let begin = || Wire::begin(&pair.node, "POST /w/demo/prompts/new", &[], 10 * MIB);
    let (refusals, mut admitted) = first_answers(join_all((0..200).map(|_| begin())).await, 197).await;
    assert_eq!(refusals, [429; 197]);
    join_all(admitted.iter_mut().map(|wire| wire.send(vec![b'x'; 10 * MIB - 1]))).await;
    pair.assert_quiet_is_served().await;
    pair.app
        .account(
            &pair.node,
            "a@example.test",
            &["--workspace", "quiet", "--role", "owner"],
        )
        .await;
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn queries_that_hold_the_memory_of_sqlite() {
    let pair = Pair::on_sqlite(&["--sqlite-memory-bytes", "500000000"]).await;
    let sql = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < :steps) \
               SELECT count(*) AS n, length(max(a)) + length(max(b)) AS bytes \
               FROM (SELECT CASE n WHEN 1 THEN randomblob(24000000) END AS a, \
                            CASE n WHEN 2 THEN randomblob(24000000) END AS b FROM c)";
    let parameters = json!([{"name": "steps", "type": "integer"}]);
    pair.load(json!({"tools": [{"name": "hog", "sql": sql, "parameters": parameters, "timeoutMs": 8000}]}))
        .await;
    let hogs = join_all((0..8).map(|_| pair.noisy.client.call("hog", json!({"steps": 1_000_000_000_000_i64}))));
    let meanwhile = async {
        loop {
            pair.assert_quiet_is_served().await;
        }
    };
    tokio::select! {
        () = meanwhile => {}
        ended = hogs => ended.iter().for_each(|result| assert_holds!(*result, {"content": [{"text": "~8000 ms"}]})),
    }
    // A query that needs this much memory runs in a child process, and still gets its result.
    let result = pair.noisy.client.call("hog", json!({"steps": 10})).await;
    assert_holds!(result, {"structuredContent": {"rows": [{"n": 10, "bytes": 48_000_000}]}});
}

async fn searches_keep_to_their_quota(app: App) {
    let pair = Pair::start(app, &[], &[]).await;
    pair.load(json!({"workspace": {"libraryTools": true}, "resources": documents(1500)}))
        .await;
    pair.app.run(&["workspace", "quota", "demo", "queries=1"]).await;
    let search = json!({"name": "search", "arguments": {"query": "common"}});
    let mut searches =
        FuturesUnordered::from_iter((0..300).map(|_| pair.noisy.client.send("tools/call", search.clone())));
    let mut replies = vec![searches.next().await.unwrap()];
    let (rest, ()) = tokio::join!(searches.collect::<Vec<_>>(), pair.assert_quiet_is_served());
    replies.extend(rest);
    let is_clear = |reply: &&crate::support::Reply| {
        reply.body["result"]["structuredContent"]["results"]
            .as_array()
            .is_some_and(|found| found.len() >= 10)
            || (reply.status == 429 && reply.text.contains("busy"))
    };
    assert_eq!(replies.iter().filter(is_clear).count(), 300);
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn a_long_import_on_a_sqlite_store() {
    let pair = Pair::on_sqlite(&[]).await;
    pair.app
        .account(
            &pair.node,
            "a@example.test",
            &["--workspace", "quiet", "--role", "owner"],
        )
        .await;
    let probe = rusqlite::Connection::open(pair.app.path("data/lectern.db")).unwrap();
    probe.busy_timeout(Duration::from_millis(300)).unwrap();
    let is_locked = || probe.execute_batch("BEGIN IMMEDIATE; ROLLBACK").is_err();
    let meanwhile = async {
        eventually("the import has the lock", async || is_locked()).await;
        let session = pair.quiet.client.in_session("2025-11-25").await;
        assert_holds!(session.call("one", json!({})).await, {"isError": false});
        assert_eq!(
            pair.app.count("SELECT count(*) FROM items").await,
            2,
            "the handshake has waited for the import"
        );
        Visitor::signed_in(&pair.node, "a@example.test", PASSWORD).await;
        session
    };
    let ((), session) = tokio::join!(
        pair.load(json!({"workspace": {"libraryTools": true}, "resources": documents(5000)})),
        meanwhile
    );
    assert_holds!(session.at(&pair.app.serve(&[]).await).call("one", json!({})).await, {"isError": false});
    assert_holds!(pair.noisy.client.call("search", json!({"query": "d4999"})).await, {"structuredContent": {"results": [{}]}});
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn many_sheets_at_once() {
    let pair = Pair::on_sqlite(&[]).await;
    let sheet = String::from_iter(
        ["id,name\n".to_owned()]
            .into_iter()
            .chain((0..20_000).map(|n| format!("{n},Part {n}\n"))),
    );
    let upload = async |n| {
        pair.noisy
            .api
            .done("PUT", &format!("/demo/sources/s{n}/file"), &sheet)
            .await
    };
    let mut uploads = FuturesUnordered::from_iter((0..10).map(upload));
    uploads.next().await;
    let small = async {
        pair.quiet
            .api
            .done("PUT", "/quiet/sources/small/file", "id,a\n1,b\n")
            .await;
        pair.app.count("SELECT count(*) FROM sources").await
    };
    let (_, sources_by_then) = tokio::join!(uploads.count(), small);
    assert!(sources_by_then < 7, "the small one came after {sources_by_then}");
}

async fn sessions_have_a_cap(app: App) {
    let pair = Pair::start(app, &[], &["--rate-limit", "100000"]).await;
    let (other, quiet) = (pair.app.client(&pair.node, &[]).await, &pair.quiet.client);
    let kept = [
        other.in_session("2025-11-25").await,
        quiet.in_session("2025-11-25").await,
    ];
    let mut last = None;
    for _ in 0..1100 {
        last = Some(pair.noisy.client.in_session("2025-11-25").await);
    }
    eventually("all are written", async || {
        pair.app.count("SELECT count(*) FROM mcp_sessions").await == 1002
    })
    .await;
    for session in kept.iter().chain(&last) {
        assert_eq!(session.send("ping", json!({})).await.status, 200);
    }
}

async fn sign_ins_have_a_cap(app: App) {
    let node = app.serve(&[]).await;
    let other = app.member(&node, "editor", &[]).await;
    app.account(&node, "often@example.test", &[]).await;
    for _ in 0..102 {
        Visitor::signed_in(&node, "often@example.test", PASSWORD).await;
    }
    assert_eq!(app.count("SELECT count(*) FROM web_sessions").await, 101);
    assert_eq!(other.open("/w/demo").await.path, "/w/demo");
}

async fn wrong_tokens_keep_nobody_out(app: App) {
    let pair = Pair::start(app, &[], &[]).await;
    let guess = async |n: usize| {
        let workspace = ["quiet".to_owned(), format!("none{n}")][n % 2].clone();
        let mcp = pair.node.client(&workspace, &format!("wrong{n}")).status().await;
        [
            mcp,
            Api::new(&pair.node, &format!("wrong{n}")).get("/quiet").await.status,
        ]
    };
    let newcomer = async {
        let token = pair.app.token("quiet", "new", &[]).await;
        assert_eq!(pair.node.client("quiet", &token).status().await, 200);
        pair.assert_quiet_is_served().await;
    };
    let (statuses, ()) = tokio::join!(join_all((0..100).map(guess)), newcomer);
    assert_eq!(statuses, [[401, 401]; 100]);
}

async fn racing_puts_both_succeed(app: App) {
    let pair = Pair::start(app, &[], &[]).await;
    for round in 0..10 {
        let (api, path) = (&pair.noisy.api, format!("/demo/prompts/p{round}"));
        join_all(["a", "b", "c"].map(|text| api.done("PUT", &path, json!({"text": text})))).await;
    }
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn tokens_have_a_cap() {
    let pair = Pair::on_sqlite(&[]).await;
    let fill = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 9998) \
                INSERT INTO tokens (workspace_id, name, hash, rights, has_collections, created_at, maker) \
                SELECT 1, 'n' || n, 'h' || n, '{}', FALSE, 0, '' FROM c";
    pair.app.on_store(fill).await;
    pair.noisy
        .api
        .done("POST", "/demo/tokens", json!({"name": "last"}))
        .await;
    assert!(
        pair.noisy
            .api
            .send("POST", "/demo/tokens", json!({"name": "more"}))
            .await
            .text
            .contains("10000 tokens")
    );
    pair.quiet
        .api
        .done("POST", "/quiet/tokens", json!({"name": "more"}))
        .await;
}

/// Opens up to `most` streams. Returns them, with the error if one was rejected.
async fn listen_up_to(pair: &Pair, most: usize) -> (Vec<reqwest::Response>, Option<String>) {
    let mut streams = Vec::new();
    while streams.len() < most {
        let response = pair
            .noisy
            .client
            .begin("subscriptions/listen", json!({"notifications": {}}))
            .await;
        if response.status() != 200 {
            return (streams, response.text().await.ok());
        }
        streams.push(response);
    }
    (streams, None)
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn more_connections_than_files() {
    let flags = ["--max-streams", "10000"];
    let raised = Pair::start(App::new(Engine::Sqlite).await, &["--nofile=128:2048"], &flags).await;
    assert_eq!(listen_up_to(&raised, 200).await.1, None);
    drop(raised);

    let pair = Pair::start(App::new(Engine::Sqlite).await, &["--nofile=320:320"], &flags).await;
    let (streams, refusal) = listen_up_to(&pair, 320).await;
    assert!(streams.len() > 80 && refusal.is_some_and(|text| text.contains("open streams")));
    pair.quiet.client.listen(json!({})).await;
    pair.assert_quiet_is_served().await;

    let mut unfinished = join_all((0..100).map(|_| pair.begin("POST /w/demo/mcp", 100))).await;
    unfinished = first_answers(unfinished, 60).await.1;
    pair.assert_quiet_is_served().await;
    drop(unfinished);

    let _idle = join_all((0..300).map(|_| Wire::connect(&pair.node))).await;
    let ask = async |path: &str| {
        http()
            .build()
            .unwrap()
            .get(format!("{}{path}", pair.node.base))
            .send()
            .await
    };
    eventually("idle connections give way", async || {
        ask("/readyz").await.is_ok_and(|answer| answer.status() == 200)
    })
    .await;
    assert_eq!(ask("/healthz").await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_source_that_cannot_be_decrypted_is_shown_and_mended() {
    let app = App::new(Engine::Sqlite).await;
    app.add_source("CREATE TABLE t (n)", &[]).await;
    app.import("tools: [{name: t, source: db, sql: SELECT n FROM t}]").await;
    app.on_store("UPDATE sources SET location = 'damaged'").await;
    let node = app.serve(&[]).await;
    let (client, developer) = (app.client(&node, &[]).await, app.member(&node, "developer", &[]).await);
    assert_holds!(client.call("t", json!({})).await, {"content": [{"text": "~cannot be decrypted"}]});
    assert!(
        developer
            .open("/w/demo/data")
            .await
            .text("#source-db")
            .contains("cannot be decrypted")
    );
    app.run(&["source", "set", "db", "sqlite:source.db", "--workspace", "demo"])
        .await;
    assert_holds!(client.call("t", json!({})).await, {"isError": false});
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn a_killed_backup_leaves_no_file() {
    let app = App::new(Engine::Sqlite).await;
    let noise = String::from_iter((0..400_000).map(|_| format!("{:x} ", rand::random::<u64>())));
    app.import(&format!(
        "resources: [{{name: a, uri: 'docs://a', mimeType: text/csv, text: '{noise}'}}]"
    ))
    .await;
    std::fs::create_dir(app.path("backups")).unwrap();
    // The kernel kills a process whose file grows past `--fsize`, which interrupts the backup midway.
    let mut command = app.program("prlimit");
    command.args([
        "--fsize=1000000",
        "--core=0",
        env!("CARGO_BIN_EXE_lectern"),
        "backup",
        "backups/all",
    ]);
    assert_eq!(command.status().await.unwrap().code(), None);
    assert_eq!(std::fs::read_dir(app.path("backups")).unwrap().count(), 0);
}
