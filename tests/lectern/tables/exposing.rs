//! Tests exposing a source's tables: by command, by the checklist, and in place of a row template.

use serde_json::json;

use super::{
    questions::SHOP,
    source::{Source, all_rows},
};
use crate::support::{App, Engine, Page, Visitor};

on_every_engine!(odd_names_stay_names, a_whole_source_is_exposed_with_its_links);

const EXPOSE: [&str; 5] = ["source", "expose", "db", "--workspace", "demo"];

async fn open_table(visitor: &Visitor, name: &str) -> Page {
    visitor.open(&visitor.open("/w/demo/data").await.link(name)).await
}

async fn odd_names_stay_names(source: Source) {
    let is_sqlite = source.database.is_none();
    let sql = r#"CREATE TABLE "Order ""Lines""; --" (
          "select" int, "Täg :x" varchar(9), raw BYTES, "it's name" varchar(30), title varchar(9), region varchar(9), password_hash varchar(9),
          PRIMARY KEY ("Täg :x", "select", raw));
        INSERT INTO "Order ""Lines""; --" VALUES (1, 'a/b', 'k', 'Crème 100%', 'Dr', 'eu', 'needle'), (2, 'a/b', 'k', 'Crème too', 'Ms', 'us', 'needle'),
          (3, 'é', 'k', NULL, 'Mr', 'eu', 'needle')"#;
    let (node, _client) = source
        .start(
            &sql.replace("'k'", if is_sqlite { "x'6b'" } else { "'k'" }),
            "prompts: []",
        )
        .await;
    let developer = source.app.member(&node, "developer", &[]).await;
    let client = source.app.client(&node, &["--attr", "region=eu"]).await;
    let filter = [
        ("only[0]._origin", ""),
        ("only[0].column", "region"),
        ("only[0].value", "caller_region"),
    ];
    let page = developer
        .press(&open_table(&developer, "Order \"Lines\"; --").await, "Publish", &filter)
        .await;
    assert!(page.text("#flash").starts_with("Published."), "{}", page.text("main"));

    let uris = ["db://order_lines/a%2fb/1/6b", "db://order_lines/%c3%a9/3/6b"];
    assert_eq!(
        client.all("resources", "uri").await.join(" ").to_lowercase(),
        uris.join(" ")
    );
    let first = r#"{"select":1,"Täg :x":"a/b","it's name":"Crème 100%","title":"Dr","region":"eu"}"#;
    assert_eq!(client.text_at(uris[0]).await.unwrap(), first);
    assert_eq!(client.text_at("db://order_lines/a%2Fb/2/6b").await, None);
    for (words, titles) in [
        ("CRÈME", json!([["Dr"]])),
        ("mr", json!([["Mr"]])),
        ("needle", json!([])),
        ("too", json!([])),
    ] {
        let asked = json!({"table": "order_lines", "columns": ["title"], "search": words, "order_by": ["Täg :x"]});
        assert_eq!(json!(all_rows(&client, &asked).await), titles, "{words}");
    }
    assert_eq!(open_table(&developer, "Order \"Lines\"; --").await.path, page.path);
}

async fn a_whole_source_is_exposed_with_its_links(source: Source) {
    let (_node, client) = source
        .start(
            SHOP,
            "tables: [{name: cafes, source: db, table: cafes, only: {rep_id: caller_rep}}]",
        )
        .await;
    assert!(
        source
            .app
            .run(&[&EXPOSE[..], &["--dry-run"]].concat())
            .await
            .contains("order_lines")
    );
    assert_eq!(client.all("resources/templates", "name").await, ["cafes"]);
    assert!(source.app.run(&EXPOSE).await.contains("Exposed 4 tables"));
    assert_holds!(source.app.exported().await, {"tables": [
        {"name": "cafes", "columns": ["id", "name", "city", "rep_id"]},
        {"name": "order_lines", "key": ["order_id", "sku"], "only": {"order.cafe.rep_id": "caller_rep"}},
        {"name": "orders", "only": {"cafe.rep_id": "caller_rep"}},
        {"name": "staff", "label": "name", "only": "$absent"},
        {"name": "teas", "label": "title"},
    ]});
    assert!(
        all_rows(&client, &json!({"table": "order_lines", "columns": ["teas.title"]}))
            .await
            .is_empty()
    );
    source.app.run(&EXPOSE).await;
    assert_eq!(client.all("resources/templates", "name").await.len(), 5);
}

#[tokio::test]
async fn a_row_number_is_the_last_choice_for_a_key() {
    let source = Source::new(None).await;
    let sql = "CREATE TABLE a (city text, code text); INSERT INTO a VALUES ('Oslo', 'x'), ('Oslo', 'y');
        CREATE TABLE b (city text, n int); INSERT INTO b VALUES ('Oslo', 1), ('Oslo', 1); CREATE VIEW c AS SELECT * FROM b";
    let (_node, client) = source.start(sql, "prompts: []").await;
    let refused = source
        .app
        .import_refused("tables: [{name: a, source: db, table: a, key: [city]}]")
        .await;
    assert!(refused.contains("same key"), "{refused}");
    source.app.run(&EXPOSE).await;
    assert_eq!(
        client.all("resources", "uri").await,
        ["db://a/x", "db://a/y", "db://b/1", "db://b/2"]
    );
    assert_eq!(all_rows(&client, &json!({"table": "c", "limit": 1})).await.len(), 2);
}

#[tokio::test]
async fn the_checklist_links_the_sheets_of_an_upload_where_the_values_fit() {
    let app = App::new(Engine::Sqlite).await;
    app.on_source(
        "CREATE TABLE goods (code text, name text); INSERT INTO goods VALUES ('T1', 'Tea'), ('R1', 'Rice');
         CREATE TABLE shops (id int, town text); INSERT INTO shops VALUES (1, 'Oslo'), (2, 'Rome');
         CREATE TABLE sales (number int, article text, shop_id int, quantity int);
         INSERT INTO sales VALUES (7, 'T1', 2, 1), (8, 'T1', 1, 2), (9, 'R1', 2, 2); CREATE TABLE unwanted (a)",
    );
    app.run(&["source", "upload", "db", "source.db", "--workspace", "demo"])
        .await;
    let (node, client) = app.start("prompts: []").await;
    let editor = app.member(&node, "editor", &[]).await;
    let checklist = open_table(&editor, "Expose tables").await;
    assert!(
        checklist.text(".checklist").contains("article, shop"),
        "{}",
        checklist.text(".checklist")
    );
    let done = editor.press(&checklist, "Publish", &[("table.4", "goods")]).await;
    assert!(done.text("#flash").starts_with("3 tables published."));
    let asked = json!({"table": "sales", "columns": ["article.name", "shop.town"]});
    assert_eq!(
        all_rows(&client, &asked).await,
        [["Tea", "Rome"], ["Tea", "Oslo"], ["Rice", "Rome"]]
    );
    assert_eq!(
        open_table(&editor, "Expose tables").await.texts(".checklist .badge"),
        ["Exposed"; 3]
    );
}

/// This is what exposing a table made in the first release.
const RELEASED: &str = r#"
templates:
- name: order-lines
  title: Order lines
  description: One row of Order lines, by its order_id and sku.
  source: db
  uriTemplate: db://order-lines/{order_id}/{sku}
  parameters:
  - name: order_id
    type: integer
  sql: |-
    SELECT "order_id", "sku", "it's name"
    FROM "Order Lines"
    WHERE "order_id" = :order_id
      AND "sku" = :sku
      AND "region" = :caller_region
  list: |-
    SELECT "order_id" AS "order_id", "sku" AS "sku", "it's name" AS "title"
    FROM "Order Lines"
    WHERE "region" = :caller_region
tools:
- name: search_order_lines
  title: Search Order lines
  description: "Finds up to 20 rows of Order lines that have a text in any of: it's name, order_id, sku. Each comes with a link to the row."
  source: db
  maxRows: 20
  parameters:
  - name: query
    description: A word or phrase to look for. Case does not matter.
  link: db://order-lines/{order_id}/{sku}
  sql: |-
    SELECT "order_id" AS "order_id", "sku" AS "sku", "it's name" AS "title"
    FROM "Order Lines"
    WHERE instr(casefold(concat_ws(' ', '', CAST("it's name" AS TEXT), CAST("order_id" AS TEXT), CAST("sku" AS TEXT))), casefold(:query)) > 0
      AND "region" = :caller_region
    ORDER BY 1, 2
"#;

#[tokio::test]
async fn a_row_template_becomes_a_table_with_the_same_addresses() {
    let source = Source::new(None).await;
    let sql = r#"CREATE TABLE "Order Lines" (order_id INTEGER, sku TEXT, "it's name" TEXT, region TEXT, cost INT, PRIMARY KEY (order_id, sku));
        INSERT INTO "Order Lines" VALUES (1, 'a/b', 'Tea', 'eu', 5), (2, 'c', 'Rice', 'us', 6)"#;
    let (node, _client) = source.start(sql, RELEASED).await;
    let client = source.app.client(&node, &["--attr", "region=eu"]).await;
    let served = async || {
        let (uris, titles) = (
            client.all("resources", "uri").await,
            client.all("resources", "title").await,
        );
        (
            client.text_at(&uris[0]).await,
            client.text_at("db://order-lines/2/c").await,
            uris,
            titles,
        )
    };
    let before = served().await;
    assert!(source.app.run(&EXPOSE).await.contains("can be converted"));
    assert_eq!(client.all("tools", "name").await, ["search_order_lines"]);

    let developer = source.app.member(&node, "developer", &[]).await;
    let checklist = developer
        .open(
            &developer
                .open_item("templates", "Order lines")
                .await
                .link("Make it a table"),
        )
        .await;
    assert_eq!(developer.press(&checklist, "Publish", &[]).await.status, 422);
    developer
        .press(&checklist, "Publish", &[("table.1", "Order Lines")])
        .await;
    assert_eq!(client.all("tools", "name").await, ["describe_tables", "query_table"]);
    assert_eq!(served().await, before);
    assert_eq!(
        json!(all_rows(&client, &json!({"table": "order-lines"})).await),
        json!([[1, "a/b", "Tea"]])
    );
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
    let live = "/w/demo/tables/new?source=live&table=private";
    for page in [
        editor.open(live).await,
        editor.post(live, &[("title", "x"), ("action", "publish")]).await,
        editor
            .post("/w/demo/data/expose?source=live", &[("table.1", "private")])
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
    let redirected = editor
        .press(
            &open_table(&editor, "db").await,
            "Publish",
            &[("source", "live"), ("table", "private")],
        )
        .await;
    assert_eq!(redirected.status, 422);
    assert_eq!(limited.open("/w/demo/tables/new?source=db&table=db").await.status, 403);
    let taken = editor
        .upload(&editor.open("/w/demo/data").await, "Upload", "live.csv", b"id\n1")
        .await;
    assert!(taken.text("#field-name-error").contains("not uploaded"));

    editor.press(&open_table(&editor, "db").await, "Publish", &[]).await;
    assert_eq!(client.text_at("db://db/1").await.unwrap(), r#"{"id":1,"name":"Tea"}"#);
    assert_eq!(client.all("resources", "title").await, ["Tea"]);
    let said = app.upload("id,name\n1,Tea\n1,Cake", &[]).await.unwrap();
    assert!(
        said.contains(r#"breaks the table "Db". Some rows have the same key"#),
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
    editor.fill("/w/demo/data", "Withdraw", &[]).await;
    assert!(
        editor
            .fill("/w/demo/data", "Remove", &[])
            .await
            .text("#flash")
            .contains("removed")
    );
}

#[tokio::test]
async fn a_row_template_hands_down_its_filter_and_keeps_its_address() {
    let source = Source::new(None).await;
    let sql = r#"CREATE TABLE "Order Lines" (order_id INTEGER, sku TEXT, "it's name" TEXT, region TEXT, PRIMARY KEY (order_id, sku));
        CREATE TABLE returns (id INTEGER PRIMARY KEY, order_id INTEGER, sku TEXT, FOREIGN KEY (order_id, sku) REFERENCES "Order Lines");
        CREATE TABLE taken (id INTEGER PRIMARY KEY)"#;
    source.create(sql).await;
    source.app.import(RELEASED).await;
    source
        .app
        .import("templates: [{name: mine, uriTemplate: 'db://taken/{id}', sql: 'SELECT :id'}]")
        .await;
    assert!(source.app.run(&EXPOSE).await.contains("has this address already"));
    assert_holds!(source.app.exported().await, {"tables": [{"name": "returns", "only": {"order_lines.region": "caller_region"}}]});
}
