//! Tests search in the rows of uploaded tables.

use serde_json::{Value, json};

use super::{call, document, fetch, found, ids, load, search};
use crate::support::{App, Engine};

on_both_stores!(rows_are_found_and_follow_a_new_edition);

fn table(name: &str, more: Value) -> Value {
    let mut table =
        json!({"name": name, "source": "db", "table": name, "uriTemplate": format!("{name}://{{id}}"), "key": ["id"]});
    table.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    table
}

async fn upload_sheet(app: &App, csv: &str) {
    app.upload(csv, &[]).await.unwrap();
}

async fn upload_database(app: &App, sql: &str) {
    let file = app.path("shop.sqlite");
    rusqlite::Connection::open(&file).unwrap().execute_batch(sql).unwrap();
    app.run(&["source", "upload", "db", "shop.sqlite", "--workspace", "demo"])
        .await;
}

async fn rows_are_found_and_follow_a_new_edition(app: App) {
    let sheet = "id,name,note,margin\n1,Blue teapot,Holds six cups,secret\n2,Kettle,Fits any teapot,secret\n3,Café set,,INV-00042\n";
    upload_sheet(&app, sheet).await;
    let goods = table(
        "goods",
        json!({"table": "db", "label": "name", "columns": ["id", "name", "note"]}),
    );
    load(
        &app,
        "demo",
        json!({"tables": [goods], "resources": [document("care", "Rinse a teapot after you have used it.")]}),
        &[],
    )
    .await;
    let node = app.serve(&[]).await;
    let client = app.client(&node, &[]).await;
    let row = json!({"id": "goods://1", "title": "Blue teapot", "kind": "row", "table": "goods", "use": "$absent",
        "text": "id: 1\nname: Blue teapot\nnote: Holds six cups", "url": format!("{}/w/demo/read?id=goods://1", node.base)});
    assert_holds!(search(&client, "blue cup").await, {"results": [row]});
    assert_holds!(fetch(&client, "goods://1").await, {"title": "Blue teapot", "text": "~six cups"});
    assert_eq!(found(&client, "teapots").await.len(), 3);
    assert_eq!(
        ids(&call(&client, "search", json!({"query": "teapot", "kind": "row"})).await),
        ["goods://1", "goods://2"]
    );
    assert_eq!(found(&client, "cafe").await, ["goods://3"]);
    assert!(found(&client, "secret INV-00042").await.is_empty());
    assert!(found(&client, "\"1 Holds\"").await.is_empty());

    upload_sheet(&app, &sheet.replace("Blue", "Green")).await;
    assert!(found(&client, "blue").await.is_empty());
    assert_eq!(found(&client, "green").await, ["goods://1"]);
    load(
        &app,
        "demo",
        json!({"tables": [table("goods", json!({"table": "db", "columns": ["id", "margin"]}))]}),
        &[],
    )
    .await;
    assert_holds!(search(&client, "INV-00042 green").await, {"results": [{"title": "goods 3", "text": "id: 3\nmargin: INV-00042"}]});
}

#[tokio::test]
async fn row_filters_hold_before_ranking() {
    let app = App::new(Engine::Sqlite).await;
    upload_database(
        &app,
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, shop TEXT, note TEXT);
         CREATE TABLE lines (id TEXT PRIMARY KEY, order_id INTEGER REFERENCES orders, item TEXT) WITHOUT ROWID;
         CREATE TABLE notes (shop TEXT, id INTEGER, note TEXT, PRIMARY KEY (shop, id));
         WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 4500)
         INSERT INTO orders SELECT n, iif(n % 150 = 0, 'ours', 'theirs'), iif(n % 150 = 0, 'Some tea to send', 'Tea') FROM c;
         INSERT INTO lines VALUES ('a', 1, 'Zeppelin'), ('b', 150, 'Zeppelin model');
         INSERT INTO notes VALUES ('theirs', 1, 'Walrus'), ('ours', 1, 'Otter');",
    )
    .await;
    let tables = [
        table("orders", json!({"only": {"shop": "caller_shop"}})),
        table("lines", json!({"only": {"order.shop": "caller_shop"}})),
        table(
            "notes",
            json!({"only": {"shop": "caller_shop"}, "collections": ["staff"]}),
        ),
    ];
    load(&app, "demo", json!({"tables": tables}), &[]).await;
    let node = app.serve(&[]).await;
    let (ours, theirs) = (
        app.client(&node, &["--attr", "shop=ours"]).await,
        app.client(&node, &["--attr", "shop=theirs"]).await,
    );
    for _ in 0..2 {
        let reply = call(&ours, "search", json!({"query": "tea", "kind": "row"})).await;
        assert_eq!(
            ids(&reply),
            Vec::from_iter((1..=20).map(|n| format!("orders://{}", 150 * n)))
        );
        assert_holds!(reply["results"][0], {"use": "~More rows of this table match"});
        assert_eq!(found(&theirs, "tea").await[..2], ["orders://1", "orders://2"]);
    }
    assert_eq!(found(&ours, "4500").await, ["orders://4500"]);
    assert_eq!(found(&ours, "zeppelin").await, ["lines://b"]);
    assert_eq!(found(&theirs, "zeppelin").await, ["lines://a"]);
    assert_holds!(search(&ours, "otter").await, {"results": [{"id": "notes://1", "text": "~Otter"}]});
    assert!(found(&ours, "walrus").await.is_empty());
    for flags in [&[][..], &["--attr", "shop=ours", "--collection", "other"]] {
        assert_holds!(search(&app.client(&node, flags).await, "tea zeppelin otter").await, {"results": [], "notes": "$absent"});
    }
}

#[tokio::test]
async fn a_large_table_leaves_room_and_keeps_to_its_memory() {
    let app = App::new(Engine::Sqlite).await;
    let long = format!("{} The zeppelin lands. {}", super::filler(100), super::filler(100));
    let rows = String::from_iter((1..3000).map(|n| format!("{n},Refund\n")));
    upload_sheet(&app, &format!("id,state\n{rows}3000,{long}\n")).await;
    let documents =
        Vec::from_iter((0..6).map(|n| document(&format!("d{n}"), format!("A refund is slow. {}", super::filler(5)))));
    load(
        &app,
        "demo",
        json!({"tables": [table("sales", json!({"table": "db"}))], "resources": documents}),
        &[],
    )
    .await;
    let (roomy, tight) = (app.serve(&[]).await, app.serve(&["--search-bytes", "150000"]).await);
    let client = app.client(&roomy, &[]).await;
    let results = found(&client, "refund").await;
    assert_eq!(
        (
            results.iter().filter(|id| id.starts_with("sales")).count(),
            results.len()
        ),
        (5, 11)
    );
    assert_holds!(search(&client, "zeppelin").await, {"results": [{"text": "~The zeppelin lands.", "partial": true}]});
    let reply = search(&client.at(&tight), "refund").await;
    assert_holds!(reply, {"notes": ["~Use query_table for the rows of sales. They were not searched"]});
    assert_eq!(ids(&reply).len(), 6);
}

#[tokio::test]
async fn rows_of_a_live_database_are_not_searched() {
    let app = App::new(Engine::Sqlite).await;
    app.add_source(
        "CREATE TABLE teas (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO teas VALUES (1, 'Oolong')",
        &[],
    )
    .await;
    load(&app, "demo", json!({"tables": [table("teas", json!({}))]}), &[]).await;
    let node = app.serve(&[]).await;
    assert_holds!(search(&app.client(&node, &[]).await, "oolong").await, {"results": [], "notes": ["~query_table"]});
}

#[tokio::test]
async fn rows_without_a_key_get_an_id_that_ends_with_their_upload() {
    let app = App::new(Engine::Sqlite).await;
    let schema = "CREATE TABLE pay (who TEXT, note TEXT, paid BOOLEAN); CREATE VIEW due AS SELECT * FROM pay;";
    upload_database(
        &app,
        &format!("{schema} INSERT INTO pay VALUES ('bo', 'Walrus', 0), ('al', 'Otter', 1), ('al', NULL, 0)"),
    )
    .await;
    let tables =
        ["pay", "due"].map(|name| json!({"name": name, "source": "db", "table": name, "only": {"who": "caller_who"}}));
    load(&app, "demo", json!({"tables": tables}), &[]).await;
    let node = app.serve(&[]).await;
    let (al, bo) = (
        app.client(&node, &["--attr", "who=al"]).await,
        app.client(&node, &["--attr", "who=bo"]).await,
    );
    let ids = found(&al, "otter walrus true").await;
    assert_eq!(ids.len(), 2);
    for id in &ids {
        assert_holds!(fetch(&al, id).await, {"text": "who: al\nnote: Otter\npaid: true"});
        assert_holds!(bo.call("fetch", json!({"id": id})).await, {"isError": true});
        assert_holds!(al.call("fetch", json!({"id": format!("{id}99")})).await, {"isError": true});
    }
    std::fs::remove_file(app.path("shop.sqlite")).unwrap();
    upload_database(
        &app,
        &format!("{schema} INSERT INTO pay VALUES ('al', 'Emu', 0), ('al', 'Yak', 1)"),
    )
    .await;
    assert_holds!(al.call("fetch", json!({"id": ids[0]})).await, {"isError": true});
}

#[tokio::test]
async fn a_question_may_name_the_table() {
    let app = App::new(Engine::Sqlite).await;
    upload_database(
        &app,
        "CREATE TABLE artists (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO artists VALUES (98, 'Many Days');
         CREATE TABLE invoices (id INTEGER PRIMARY KEY, city TEXT, total REAL); INSERT INTO invoices VALUES (97, 'Rome', 2), (98, 'Oslo', 4)",
    )
    .await;
    let documents = [
        document("leave", "Five vacation days roll over. Send the invoice to us."),
        document("other", "Most days are quiet."),
    ];
    load(&app, "demo", json!({"tables": [table("artists", json!({"label": "name"})), table("invoices", json!({}))], "resources": documents}), &[]).await;
    let node = app.serve(&[]).await;
    let client = app.client(&node, &[]).await;
    assert_eq!(found(&client, "total of invoice 98").await[0], "invoices://98");
    assert_eq!(found(&client, "How many vacation days roll over?").await[0], "leave");
}
