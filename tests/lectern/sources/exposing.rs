//! Tests exposing a table as items without writing SQL.

use serde_json::json;

use crate::support::{App, Client, Database, Engine, Node, Page, Visitor};

on_servers!(postgres, mariadb, mysql: [odd_names_on_a_server]);

const ODD: &str = r#"CREATE TABLE "Order ""Lines""; --" (
      "select" int, "Täg :x" varchar(9), raw BYTES, "it's name" varchar(30), title varchar(9), region varchar(9), password_hash varchar(9),
      PRIMARY KEY ("Täg :x", "select", raw));
    INSERT INTO "Order ""Lines""; --" VALUES (1, 'a/b', 'k', 'Crème 100%', 'Dr', 'eu', 'needle'), (2, 'a/b', 'k', 'Crème too', 'Ms', 'us', 'needle'),
      (3, 'é', 'k', NULL, 'Mr', 'eu', 'needle')"#;

async fn open_table(visitor: &Visitor, name: &str) -> Page {
    visitor.open(&visitor.open("/w/demo/data").await.link(name)).await
}

async fn publish(visitor: &Visitor, table: &str, changes: &[(&str, &str)]) -> Page {
    visitor
        .press(&open_table(visitor, table).await, "Publish", changes)
        .await
}

async fn found(client: &Client, tool: &str, query: &str) -> Vec<String> {
    let result = client.call(tool, json!({"query": query})).await;
    assert!(result["structuredContent"].is_object(), "{result}");
    result["content"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|block| block["uri"].as_str().map(str::to_lowercase))
        .collect()
}

async fn expose_odd_names(app: &App, node: &Node, table: &str) {
    let developer = app.member(node, "developer", &[]).await;
    let page = publish(
        &developer,
        table,
        &[("restricted", "region"), ("caller", "region"), ("with_schema", "on")],
    )
    .await;
    assert!(page.text("#flash").starts_with("Published."), "{}", page.text("main"));

    let client = app.client(node, &["--attr", "region=eu"]).await;
    let uris = ["db://order-lines/a%2fb/1/6b", "db://order-lines/%c3%a9/3/6b"];
    let listed = Vec::from_iter(
        client
            .all("resources", "uri")
            .await
            .iter()
            .map(|uri| uri.to_lowercase()),
    );
    assert_eq!(listed, ["db://order-lines-columns", uris[0], uris[1]]);
    assert_eq!(
        client.text_at(uris[0]).await.unwrap(),
        r#"{"select":1,"Täg :x":"a/b","it's name":"Crème 100%","title":"Dr","region":"eu"}"#
    );
    assert_eq!(client.text_at("db://order-lines/a%2Fb/2/6b").await, None);
    assert!(
        client
            .text_at("db://order-lines-columns")
            .await
            .unwrap()
            .contains("| it's name |")
    );
    for (query, expected) in [
        ("CRÈME", &uris[..1]),
        ("%", &uris[..1]),
        ("mr", &uris[1..]),
        ("needle", &[]),
        ("too", &[]),
    ] {
        assert_eq!(found(&client, "search_order_lines", query).await, expected, "{query}");
    }
    let template = client.all("resources/templates", "uriTemplate").await.remove(0);
    let asked = json!({"ref": {"type": "ref/resource", "uri": template}, "argument": {"name": "select", "value": ""}});
    assert_holds!(client.ask("completion/complete", asked).await, {"completion": {"values": ["1", "3"]}});

    let editor = developer.open_item("templates", "Order lines").await;
    assert!(
        developer
            .press(&editor, "Publish", &[("title", "Lines")])
            .await
            .text("#flash")
            .starts_with("Published.")
    );
    assert!(
        publish(&developer, table, &[("name", "order-lines")])
            .await
            .text("#field-name-error")
            .contains("Another template")
    );
}

async fn odd_names_on_a_server(app: App, database: Database) {
    let setup = database.pick(
        "CREATE SCHEMA \"My Shop\"; SET search_path = \"My Shop\"",
        "SET sql_mode = ANSI_QUOTES",
    );
    let sql = format!(
        "{setup}; {}",
        ODD.replace("BYTES", database.pick("bytea", "varbinary(4)"))
    );
    let (node, _client) = database.start(&app, &sql, "prompts: []").await;
    expose_odd_names(
        &app,
        &node,
        &format!("{}Order \"Lines\"; --", database.pick("My Shop.", "")),
    )
    .await;
}

#[tokio::test]
async fn odd_names_in_sqlite() {
    let app = App::new(Engine::Sqlite).await;
    app.add_source(&ODD.replace("BYTES", "blob").replace("'k'", "x'6b'"), &[])
        .await;
    expose_odd_names(&app, &app.serve(&[]).await, "Order \"Lines\"; --").await;
}

#[tokio::test]
async fn a_key_must_tell_rows_apart() {
    let app = App::new(Engine::Sqlite).await;
    app.add_source("CREATE TABLE t (city TEXT, n INT); INSERT INTO t VALUES ('Oslo', 1), ('Oslo', 2), ('Rome', NULL); CREATE VIEW v AS SELECT n * 10 AS id FROM t", &[]).await;
    let (node, client) = app.start("prompts: []").await;
    let developer = app.member(&node, "developer", &[]).await;
    assert!(
        publish(&developer, "t", &[("key.0", ""), ("key.1", "city")])
            .await
            .text("[role=alert]")
            .contains("same key")
    );
    assert!(
        publish(&developer, "t", &[("shown.1", "city\" FROM t --")])
            .await
            .text("[role=alert]")
            .contains("no longer has")
    );
    assert!(
        publish(&developer, "t", &[("restricted", "city"), ("caller", "x OR 1")])
            .await
            .text("#field-caller-error")
            .contains("letter")
    );
    assert!(
        publish(&developer, "t", &[("caller", "region")])
            .await
            .text("#field-caller-error")
            .contains("both")
    );
    publish(&developer, "t", &[]).await;
    assert!(publish(&developer, "v", &[]).await.text(".notice").contains("no key"));
    assert_eq!(
        client.all("resources", "uri").await,
        ["db://t/1", "db://t/2", "db://t/3", "db://v/10", "db://v/20"]
    );
    assert_eq!(client.text_at("db://t/2").await.unwrap(), r#"{"city":"Oslo","n":2}"#);
    assert_eq!(client.text_at("db://v/20").await.unwrap(), r#"{"id":20}"#);
}

#[tokio::test]
async fn editors_expose_uploads_alone() {
    let app = App::new(Engine::Sqlite).await;
    app.upload("password,token_name,id,name\nsecret,secret,1,Tea", &[])
        .await
        .unwrap();
    app.on_source("CREATE TABLE private (id)");
    app.run(&["source", "add", "live", "sqlite:source.db", "--workspace", "demo"])
        .await;
    let (node, client) = app
        .start("tools: [{name: theirs, source: live, sql: SELECT id FROM private}]")
        .await;
    let (editor, limited) = (
        app.member(&node, "editor", &[]).await,
        app.member(&node, "editor", &["--collection", "a"]).await,
    );
    assert_eq!(editor.open("/w/demo/data").await.texts("main section h2"), ["db"]);
    let live = "/w/demo/data/table?source=live&table=private";
    for page in [
        editor.open(live).await,
        editor
            .post(
                live,
                &[("title", "x"), ("name", "x"), ("key.1", "id"), ("shown.1", "id")],
            )
            .await,
        editor.post("/w/demo/data/delete", &[("source", "live")]).await,
        editor
            .post("/w/demo/data/withdraw", &[("source", "live"), ("item", "1")])
            .await,
        editor
            .post("/w/demo/data/withdraw", &[("source", "db"), ("item", "1")])
            .await,
    ] {
        assert_eq!(page.status, 404);
    }
    assert_eq!(limited.open("/w/demo/data/table?source=db&table=db").await.status, 403);
    let taken = editor
        .upload(&editor.open("/w/demo/data").await, "Upload", "live.csv", b"id\n1")
        .await;
    assert!(taken.text("#field-name-error").contains("not uploaded"));

    publish(&editor, "db", &[("with_search", "")]).await;
    assert_eq!(client.text_at("db://db/1").await.unwrap(), r#"{"id":1,"name":"Tea"}"#);
    assert_eq!(client.all("resources", "title").await, ["Tea"]);
    let said = app.upload("id,name\n1,Tea\n1,Cake", &[]).await.unwrap();
    assert!(
        said.contains(r#"breaks the template "Db". Some rows have the same key"#),
        "{said}"
    );
    assert!(!app.upload("id,name\n1,Tea", &[]).await.unwrap().contains("warning"));
    editor.fill("/w/demo/data", "Withdraw", &[]).await;
    app.import("workspace: {review: true}").await;
    editor
        .press(&open_table(&editor, "db").await, "Submit for review", &[])
        .await;
    assert_eq!(
        (
            client.text_at("db://db/1").await,
            client.all("tools", "name").await.len()
        ),
        (None, 1)
    );
    assert!(
        editor
            .fill("/w/demo/data", "Withdraw", &[])
            .await
            .text(".notice")
            .contains("still read db, such as: Search Db")
    );
    editor
        .press(&open_table(&editor, "db").await, "Submit for review", &[])
        .await;
    editor.fill("/w/demo/data", "Withdraw all", &[]).await;
    assert!(
        editor
            .fill("/w/demo/data", "Remove", &[])
            .await
            .text("#flash")
            .contains("removed")
    );
}
