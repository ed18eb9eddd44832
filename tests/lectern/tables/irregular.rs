//! Tests rows that are less regular than a schema suggests: repeated keys, mixed collations, blanks and time zones.

use serde_json::json;

use super::source::{Source, all_rows, yaml};
use crate::support::Client;

on_every_engine!(a_filter_through_a_repeated_key_shows_nobody_the_rows_of_another);

async fn answers(client: &Client, cases: &str) {
    for case in yaml(cases).as_array().unwrap() {
        assert_eq!(json!(all_rows(client, &case[0]).await), case[1], "{}", case[0]);
    }
}

async fn a_filter_through_a_repeated_key_shows_nobody_the_rows_of_another(source: Source) {
    let sql = "CREATE TABLE orders (num int, tenant varchar(9)); CREATE TABLE parts (id int PRIMARY KEY, num int);
        INSERT INTO orders VALUES (1, 'a'), (2, 'a'); INSERT INTO parts VALUES (1, 1), (2, 2)";
    let items = "tables: [{name: orders, source: db, table: orders, key: [num], only: {tenant: caller_tenant}},
      {name: parts, source: db, table: parts, links: [{name: order, columns: [num], to: orders}], only: {order.tenant: caller_tenant}}]";
    let (node, _client) = source.start(sql, items).await;
    let client = source.app.client(&node, &["--attr", "tenant=a"]).await;
    source
        .run("INSERT INTO orders VALUES (2, 'b'); INSERT INTO parts VALUES (3, 2)")
        .await;
    answers(&client, "- [{table: parts, columns: [id]}, [[1]]]").await;
    assert_eq!(client.text_at("db://parts/3").await, None);
    assert!(
        source
            .app
            .import_refused(items)
            .await
            .contains("cannot say whose a row is")
    );
}

#[tokio::test]
async fn a_link_in_sqlite_compares_as_its_key_does() {
    let sql = "CREATE TABLE owners (code text, tenant text); CREATE TABLE pets (id integer PRIMARY KEY, code text COLLATE NOCASE);
        INSERT INTO owners VALUES ('k', 'a'), ('K', 'b'); INSERT INTO pets VALUES (1, 'k'), (2, 'K');
        CREATE TABLE kinds (code text COLLATE NOCASE PRIMARY KEY); CREATE TABLE toys (id integer PRIMARY KEY, kind text REFERENCES kinds);
        CREATE INDEX by_kind ON toys (kind); INSERT INTO kinds VALUES ('AB'); INSERT INTO toys VALUES (1, 'ab')";
    let items = "tables: [{name: owners, source: db, table: owners, key: [code]}, {name: kinds, source: db, table: kinds}, {name: toys, source: db, table: toys},
      {name: pets, source: db, table: pets, links: [{name: owner, columns: [code], to: owners}], only: {owner.tenant: caller_tenant}}]";
    let source = Source::new(None).await;
    let (node, _client) = source.start(sql, items).await;
    let cases = "
- [{table: pets, columns: [id]}, [[1]]]
- [{table: toys, columns: [kind.code]}, [[AB]]]
- [{table: kinds, where: [{column: toys, op: some}]}, [[AB]]]";
    answers(&source.app.client(&node, &["--attr", "tenant=a"]).await, cases).await;
}

#[tokio::test]
async fn sqlite_gets_blanks_zones_and_large_sums_right() {
    let sql = "CREATE TABLE t (id integer PRIMARY KEY, size integer, day date, at datetime, euros decimal);
        INSERT INTO t VALUES (1, 10, '2024-03-01', '2024-03-01T23:00:00+09:00', 6000000000000.01),
          (2, 20, '2024-03-02', '2024-03-01T20:00:00Z', 6000000000000.02), (3, '', '', NULL, 0.1)";
    let source = Source::new(None).await;
    let (_node, client) = source.start(sql, "tables: [{name: t, source: db, table: t}]").await;
    let cases = r#"
- [{table: t, measures: [{fn: avg, column: size}, {fn: max, column: size}, {fn: sum, column: euros}]}, [[15, 20, 12000000000000.13]]]
- [{table: t, columns: [id], any: [{column: size, op: ">", value: 100}, {column: day, op: "<", value: "2020"}]}, []]
- [{table: t, columns: [id], where: [{column: day, op: is_null}]}, [[3]]]
- [{table: t, columns: [id], order_by: [day]}, [[1], [2], [3]]]
- [{table: t, columns: [id], order_by: [-at]}, [[2], [1], [3]]]
- [{table: t, measures: [{fn: max, column: at}]}, [["2024-03-01T20:00:00Z"]]]"#;
    answers(&client, cases).await;
}

#[tokio::test]
async fn a_new_edition_without_its_primary_key_inflates_no_sum() {
    let source = Source::new(None).await;
    let upload = async |sql| {
        source.run(sql).await;
        source
            .app
            .run(&["source", "upload", "db", "source.db", "--workspace", "demo"])
            .await;
    };
    upload(
        "CREATE TABLE shops (id integer PRIMARY KEY); CREATE TABLE sales (shop_id int REFERENCES shops, amount int);
        INSERT INTO shops VALUES (1); INSERT INTO sales VALUES (1, 10)",
    )
    .await;
    let (_node, client) = source
        .app
        .start("tables: [{name: shops, source: db, table: shops}, {name: sales, source: db, table: sales}]")
        .await;
    upload("PRAGMA foreign_keys = off; DROP TABLE shops; CREATE TABLE shops (id integer); INSERT INTO shops VALUES (1), (1)").await;
    answers(
        &client,
        "- [{table: sales, group_by: [shop.id], measures: [{fn: sum, column: amount}]}, [[null, 10]]]",
    )
    .await;
}

#[tokio::test]
async fn a_foreign_key_leads_to_each_item_of_its_table() {
    let sql = "CREATE TABLE shops (id integer PRIMARY KEY, name text, rent int); CREATE TABLE sales (shop_id int REFERENCES shops);
        INSERT INTO shops VALUES (1, 'Quay', 900); INSERT INTO sales VALUES (1)";
    let items = "tables: [{name: shops, source: db, table: shops, columns: [name], collections: [public]},
      {name: costs, source: db, table: shops, collections: [finance]}, {name: sales, source: db, table: sales, collections: [public, finance]}]";
    let source = Source::new(None).await;
    let (node, client) = source.start(sql, items).await;
    answers(
        &client,
        "- [{table: sales, columns: [shop.name, shop_in_costs.rent]}, [[Quay, 900]]]",
    )
    .await;
    answers(
        &source.app.client(&node, &["--collection", "finance"]).await,
        "- [{table: sales, columns: [shop.rent]}, [[900]]]",
    )
    .await;
}
