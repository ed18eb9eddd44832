//! Tests what operators rely on: metrics, logs, shutdown, and the handling of slow clients and a full disk.

use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::{Api, App, Engine, Events, PATIENCE, Visitor};

#[tokio::test]
async fn metrics_need_their_token_and_hold_no_text_of_a_request() {
    let app = App::new(Engine::Sqlite).await;
    let node = app.serve(&["--metrics-token", "hush"]).await;
    let client = app.client(&node, &[]).await;
    let _stream = client.listen(json!({"toolsListChanged": true})).await;
    for method in ["tools/list", "tools/list", "invented/method"] {
        client.send(method, json!({})).await;
    }
    Visitor::new(&node).open("/invented/page").await;
    let scrape = async |token: &str| {
        Visitor::sending(&node, &[("authorization", &format!("Bearer {token}"))])
            .open("/metrics")
            .await
    };
    assert_eq!(scrape(&client.token).await.status, 401);
    let text = scrape("hush").await.source;
    for line in [
        r#"lectern_request_duration_seconds_count{door="mcp",method="tools/list",status="200"} 2"#,
        r#"lectern_request_duration_seconds_count{door="mcp",method="",status="404"} 1"#,
        r#"lectern_request_duration_seconds_count{door="pages",method="",status="404"} 1"#,
        "lectern_open_streams 1",
        "lectern_store_reachable 1",
    ] {
        assert!(text.lines().any(|found| found == line), "{line} in {text}");
    }
    assert!(!text.contains("invented") && !text.contains("demo"));
}

#[tokio::test]
async fn a_log_line_names_its_request_and_trace_and_no_secret() {
    let app = App::new(Engine::Sqlite).await;
    app.add_source("CREATE TABLE t (id)", &[]).await;
    app.import(
        "templates: [{name: t, uriTemplate: 't://{id}', source: db, sql: 'SELECT :id', list: SELECT id FROM t}]",
    )
    .await;
    app.on_source("DROP TABLE t");
    let log = std::fs::File::create(app.path("log")).unwrap();
    let filter = "warn,lectern=info,lectern::requests=debug";
    let mut node = app
        .serve_with(&["--log-format", "json"], |command| {
            command.env("LECTERN_LOG", filter).stderr(log)
        })
        .await;
    let (client, trace) = (
        app.client(&node, &[]).await,
        "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01",
    );
    let replies = [
        client
            .with("traceparent", trace)
            .send("resources/list", json!({}))
            .await,
        client
            .send("tools/list", json!({"_meta": {"traceparent": trace}}))
            .await,
        client
            .with("traceparent", "secret nonsense")
            .send("prompts/list", json!({}))
            .await,
    ];
    Visitor::new(&node).open("/invitation/secret?next=secret").await;
    node.terminate().await;

    let text = std::fs::read_to_string(app.path("log")).unwrap();
    let lines: Value = text
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .collect();
    let [listing, tools, prompts] = replies
        .each_ref()
        .map(|reply| reply.headers["x-request-id"].to_str().unwrap());
    assert_holds!(lines, [
        {"level": "WARN", "message": "a listing failed", "span": {"id": listing, "traceparent": trace}},
        {"status": 200, "mcp_method": "resources/list", "span": {"id": listing, "path": "/w/demo/mcp"}},
        {"span": {"id": tools, "traceparent": trace}},
        {"span": {"id": prompts, "traceparent": "$absent"}},
        {"status": 404, "span": {"path": "/invitation/"}},
    ]);
    assert!(!text.contains("secret") && !text.contains(&client.token));
}

#[tokio::test]
async fn a_request_that_trickles_is_cut_off_and_a_stream_is_not() {
    let app = App::new(Engine::Sqlite).await;
    let node = app.serve(&["--header-seconds", "2", "--body-seconds", "2"]).await;
    let client = app.client(&node, &["--manage"]).await;
    let mut stream = client.listen(json!({"promptsListChanged": true})).await;
    let head = |path| {
        format!(
            "POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\nContent-Length: 9999\r\n\r\n",
            client.token
        )
    };
    let trickle = async |start: String| {
        let (mut from, mut to) = TcpStream::connect(node.base.strip_prefix("http://").unwrap())
            .await
            .unwrap()
            .into_split();
        to.write_all(start.as_bytes()).await.unwrap();
        tokio::spawn(async move {
            while to.write_all(b"x").await.is_ok() {
                tokio::time::sleep(std::time::Duration::from_millis(300)).await;
            }
        });
        let mut answer = Vec::new();
        let _ = tokio::time::timeout(PATIENCE, from.read_to_end(&mut answer))
            .await
            .expect("it was never cut off");
        String::from_utf8_lossy(&answer).chars().take(12).collect::<String>()
    };
    let starts = [
        "GET / HTTP/1.1\r\nX-Slow: ".to_owned(),
        head("/w/demo/mcp"),
        head("/login"),
        head("/api/v1/workspaces/demo/bundle"),
    ];
    assert_eq!(
        futures_util::future::join_all(starts.map(trickle)).await,
        ["", "HTTP/1.1 408", "HTTP/1.1 408", "HTTP/1.1 408"]
    );
    app.import("prompts: [{name: p, text: x}]").await;
    assert_eq!(stream.notice().await, "prompts");
}

#[tokio::test]
async fn a_stopping_node_finishes_what_it_began() {
    let app = App::new(Engine::Sqlite).await;
    app.add_source("CREATE TABLE t (a)", &["--writable"]).await;
    let (mut node, client) = app
        .start("tools: [{name: w, source: db, writes: true, sql: INSERT INTO t VALUES (1)}]")
        .await;
    let lock = rusqlite::Connection::open(app.path("source.db")).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut call = Events::new(
        client
            .begin("tools/call", json!({"name": "w", "_meta": {"progressToken": 1}}))
            .await,
    );
    let mut stream = client.listen(json!({})).await;
    let finish = async {
        assert_holds!(stream.next().await.unwrap(), {"result": {"resultType": "complete"}});
        lock.execute_batch("COMMIT").unwrap();
        loop {
            if let Some(result) = call.next().await.unwrap().get("result") {
                return result.clone();
            }
        }
    };
    let (status, result) = tokio::join!(node.terminate(), finish);
    assert!(status.success());
    assert_holds!(result, {"structuredContent": {"affected": 1}});
    assert_eq!(app.count("SELECT sum(uses) FROM daily_uses").await, 1);
}

#[tokio::test]
async fn a_listener_that_never_reads_holds_up_nobody_and_is_owed_each_notice_once() {
    const EDITS: usize = 12;
    let app = App::new(Engine::Sqlite).await;
    let (_node, client) = app.start("prompts: []").await;
    // Each edit causes 4 MB of notifications, which soon fill the socket.
    let uris = Vec::from_iter((0..1000).map(|number| format!("a://{number}{}", "x".repeat(4000))));
    let mut deaf = client.listen(json!({"resourceSubscriptions": uris})).await;
    // Matching so many URIs is slow. A listener with the same work keeps the edits from running ahead of that, or late
    // matches would bring further notices once the reading has begun.
    let mut attentive = client.listen(json!({"resourceSubscriptions": uris})).await;
    for edit in 0..EDITS {
        app.import(&format!(
            "templates: [{{name: t, uriTemplate: 'a://{{id}}', text: '{edit}'}}]"
        ))
        .await;
        for _ in &uris {
            assert!(attentive.notice().await.starts_with("a://"));
        }
    }
    let (mut heard, mut distinct) = (0, std::collections::HashSet::new());
    // Read until a keep-alive comment, which is sent only when no notification is pending.
    while let Some(line) = deaf
        .line()
        .await
        .filter(|line| !line.starts_with(':') || distinct.len() < 1000)
    {
        if line.starts_with("data:") {
            heard += 1;
            distinct.insert(line);
        }
    }
    assert!(distinct.len() == 1000 && heard < EDITS * 1000 / 2, "{heard}");
}

#[tokio::test]
#[ignore = "needs Linux, and the right to make a mount namespace"]
async fn a_full_disk_refuses_edits_and_loses_nothing() {
    let app = App::new(Engine::Sqlite).await;
    let token = app.token("demo", "t", &["--manage"]).await;
    let on_a_small_disk = r#"mkdir small && mount -t tmpfs -o size=16m tmpfs small && cp -a data/. small && exec "$@""#;
    let wrapper = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        on_a_small_disk,
        "sh",
    ];
    let node = app.serve_through(&wrapper, &["--data-dir", "small"]).await;
    let (client, api, disk) = (
        node.client("demo", &token),
        Api::new(&node, &token),
        format!("/proc/{}/cwd/small", node.pid()),
    );
    let edit = async |name: &str| {
        let halves = ["a", "b"].map(|half| json!({"name": format!("{name}-{half}"), "text": name.repeat(20_000)}));
        api.send("POST", "/demo/bundle", json!({"format": 1, "prompts": halves}))
            .await
    };
    assert_eq!(edit("before").await.status, 200);
    let filled = std::fs::write(format!("{disk}/filler"), vec![0; 16 << 20]);
    assert_eq!(filled.unwrap_err().kind(), std::io::ErrorKind::StorageFull);

    let refused = edit("during").await;
    assert!(
        refused.status == 503 && refused.text.contains("the store failed"),
        "{}",
        refused.text
    );
    assert_holds!(client.list("prompts").await, {"ttlMs": 60_000, "prompts": [{"name": "before-a"}, {"name": "before-b"}]});

    std::fs::remove_file(format!("{disk}/filler")).unwrap();
    assert_eq!(edit("after").await.status, 200);
    for file in ["lectern.db", "lectern.db-wal"] {
        std::fs::copy(format!("{disk}/{file}"), app.path(&format!("data/{file}"))).unwrap();
    }
    drop(node);
    let names = app.serve(&[]).await.client("demo", &token).all("prompts", "name").await;
    assert_eq!(names, ["before-a", "before-b", "after-a", "after-b"]);
    assert_eq!(
        app.count("SELECT count(*) FROM pragma_integrity_check WHERE integrity_check <> 'ok'")
            .await,
        0
    );
}

#[tokio::test]
async fn a_public_address_without_https_is_warned_of() {
    let app = App::new(Engine::Sqlite).await;
    for (url, warns) in [
        ("http://mcp.example", true),
        ("https://mcp.example", false),
        ("http://localhost", false),
    ] {
        let log = std::fs::File::create(app.path("log")).unwrap();
        app.serve_with(&["--public-url", url], |command| command.stderr(log))
            .await;
        assert_eq!(
            std::fs::read_to_string(app.path("log"))
                .unwrap()
                .contains("is not https"),
            warns,
            "{url}"
        );
    }
}
