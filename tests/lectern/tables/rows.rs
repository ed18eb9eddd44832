//! Tests a table's rows as resources, and its life as an item.

use serde_json::json;

use super::source::{Source, all_rows};
use crate::support::{Api, App};

on_every_engine!(rows_are_listed_read_completed_embedded_and_watched);
mod stores {
    use super::{a_table_lives_as_other_items_do, a_table_survives_an_export_and_a_backup};
    on_both_stores!(a_table_lives_as_other_items_do, a_table_survives_an_export_and_a_backup);
}

const NOTES: &str = "CREATE TABLE notes (id int PRIMARY KEY, heading varchar(20), author varchar(40), score int);
    INSERT INTO notes VALUES (1, 'One', 'Kim@Example.test', 5), (2, 'Two', 'lee@example.test', 7), (12, 'Twelve', 'Kim@Example.test', 9)";

async fn rows_are_listed_read_completed_embedded_and_watched(source: Source) {
    source.create(NOTES).await;
    let items = r#"
        tables: [{name: notes, source: db, table: notes, label: heading, columns: [heading], only: {author: caller_author}, listOrder: [-score], ttlMs: 600000}]
        prompts: [{name: review, messages: [{resource: "db://notes/{{id}}"}]}]"#;
    source.app.import(items).await;
    let node = source.app.serve(&["--watch-ms", "30"]).await;
    let kim = source.app.client(&node, &["--attr", "author=Kim@Example.test"]).await;
    let lee = source.app.client(&node, &["--attr", "author=lee@example.test"]).await;

    assert_eq!(kim.all("resources", "title").await, ["Twelve", "One"]);
    assert_eq!(lee.all("resources", "uri").await, ["db://notes/2"]);
    assert_eq!(kim.all("resources/templates", "uriTemplate").await, ["db://notes/{id}"]);
    assert_holds!(kim.read("db://notes/1").await, {"contents": [{"text": r#"{"heading":"One"}"#}], "cacheScope": "private"});
    assert_eq!(lee.text_at("db://notes/1").await, None);
    let asked =
        json!({"ref": {"type": "ref/resource", "uri": "db://notes/{id}"}, "argument": {"name": "id", "value": ""}});
    assert_holds!(lee.ask("completion/complete", asked).await, {"completion": {"values": ["2"]}});
    assert_holds!(kim.get("review", json!({"id": "12"})).await, {"messages": [{"content": {"resource": {"text": "~Twelve"}}}]});

    let mut events = kim
        .listen(json!({"resourceSubscriptions": ["db://notes/1", "db://notes/2", "db://notes/12"]}))
        .await;
    source
        .run("UPDATE notes SET score = 0 WHERE id = 1; UPDATE notes SET heading = 'New' WHERE id > 1")
        .await;
    assert_eq!(events.notice().await, "db://notes/12");
    assert_eq!(kim.text_at("db://notes/12").await.unwrap(), r#"{"heading":"New"}"#);
}

async fn a_table_lives_as_other_items_do(app: App) {
    app.add_source(NOTES, &[]).await;
    let (node, client) = app.start("prompts: []").await;
    let api = Api::new(
        &node,
        &app.token("demo", "dev", &["--manage", "--role", "developer"]).await,
    )
    .if_match("*");
    let mut events = client.listen(json!({"toolsListChanged": true})).await;
    let columns = async || all_rows(&client, &json!({"table": "notes"})).await[0].len();

    let creating = Api::new(
        &node,
        &app.token("demo", "other", &["--manage", "--role", "developer"]).await,
    );
    creating
        .done(
            "PUT",
            "/demo/tables/notes?draft=true",
            json!({"source": "db", "table": "NOTES"}),
        )
        .await;
    assert!(client.all("tools", "name").await.is_empty());
    api.done("POST", "/demo/tables/notes/publish", "").await;
    assert_eq!(events.notice().await, "tools");

    // A column that the database gains later stays hidden.
    app.on_source("ALTER TABLE notes ADD COLUMN salary int");
    let stored = api.get("/demo/tables/notes").await.body;
    assert_holds!(stored, {"definition": {"key": ["id"], "columns": ["id", "heading", "author", "score"], "listed": true}});
    assert_eq!(columns().await, 4);
    api.done(
        "PUT",
        "/demo/tables/notes",
        json!({"source": "db", "table": "notes", "columns": ["id"], "uriTemplate": "notes://{id}"}),
    )
    .await;
    assert_eq!(columns().await, 1);
    api.done("POST", "/demo/tables/notes/versions/1/restore", "").await;
    assert_eq!(columns().await, 4);
    assert!(client.text_at("notes://1").await.is_some());

    api.done("DELETE", "/demo/tables/notes", "").await;
    assert!(client.all("tools", "name").await.is_empty());
    assert_eq!(client.text_at("notes://1").await, None);
}

async fn a_table_survives_an_export_and_a_backup(app: App) {
    app.upload("id,name,region\n1,Tea,eu\n2,Rice,us", &[]).await.unwrap();
    app.import("tables: [{name: goods, source: db, table: db, key: [id], columns: [{name: name, description: What}], only: {region: caller_region}}]").await;
    let exported = app.exported().await;
    assert_holds!(exported, {"tables": [{"columns": [{"name": "name", "description": "What"}], "only": {"region": "caller_region"}}]});
    app.import_files(&["exported.json"]).await;
    assert_eq!(app.count("SELECT count(*) FROM versions").await, 1);

    app.run(&["backup", "all.zip"]).await;
    let copy = App::empty(app.engine()).await;
    copy.write("data/secret.key", std::fs::read(app.path("data/secret.key")).unwrap());
    copy.run(&["restore", app.path("all.zip").to_str().unwrap()]).await;
    let node = copy.serve(&[]).await;
    let client = copy.client(&node, &["--attr", "region=us"]).await;
    assert_eq!(all_rows(&client, &json!({"table": "goods"})).await, [["Rice"]]);
}

#[tokio::test]
async fn a_long_table_stays_out_of_the_list_but_can_be_read() {
    let source = Source::new(None).await;
    let sql = "CREATE TABLE parts (id integer PRIMARY KEY);
        WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 501) INSERT INTO parts SELECT n FROM c";
    let (_node, client) = source
        .start(sql, "tables: [{name: parts, source: db, table: parts}]")
        .await;
    assert!(client.all("resources", "uri").await.is_empty());
    assert_eq!(client.text_at("db://parts/501").await.unwrap(), r#"{"id":501}"#);
}
