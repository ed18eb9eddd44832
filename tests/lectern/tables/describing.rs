//! Tests what a model is told about tables: the two tools' entries, and `describe_tables`.

use serde_json::{Value, json};

use super::{
    questions::{SHOP, TABLES},
    source::Source,
};

on_every_engine!(a_table_is_described_with_its_types_values_and_links);

async fn a_table_is_described_with_its_types_values_and_links(source: Source) {
    let (_node, client) = source.start(SHOP, TABLES).await;
    let described = client
        .call("describe_tables", json!({"tables": ["orders", "teas", "lines"]}))
        .await;
    assert_holds!(described["structuredContent"], {"tables": [
        {
            "name": "orders",
            "links": [{"name": "cafe", "to": "cafes"}, {"name": "lines", "many": true}],
            "columns": [{"type": "integer"}, {"name": "cafe_id"}, {"type": "timestamp", "range": ["~2024-03-31", "~2024-12-30"]}],
        },
        {"key": ["sku"], "columns": [{"type": "text"}, {"name": "title"}, {"name": "price"}, {"type": "boolean"}]},
        {"columns": [{}, {"name": "sku", "values": ["A", "B"]}, {}]},
    ]});
}

#[tokio::test]
async fn five_hundred_tables_cost_little_and_can_be_found() {
    let source = Source::new(None).await;
    let table = |number| {
        format!(
            "CREATE TABLE ledger_part_{number} (id integer PRIMARY KEY, parent_id int REFERENCES ledger_part_1, note text);"
        )
    };
    let sql = String::from_iter((1..500).map(table));
    source
        .create(&format!(
            "BEGIN; {sql} CREATE TABLE zoo (id integer PRIMARY KEY, giraffes int); COMMIT"
        ))
        .await;
    let node = source.app.serve(&[]).await;
    let client = source.app.client(&node, &[]).await;
    assert_eq!(client.list("tools").await["tools"], json!([]));
    assert!(
        source
            .app
            .run(&["source", "expose", "db", "--workspace", "demo"])
            .await
            .contains("Exposed 500 tables")
    );

    let mut tools = client.list("tools").await["tools"].take();
    assert_holds!(tools, [{"name": "describe_tables"}, {"name": "query_table"}]);
    for tool in tools.as_array_mut().unwrap() {
        tool.as_object_mut().unwrap().remove("outputSchema");
    }
    let listed = tools.to_string();
    assert!(listed.len() <= 4000, "{}", listed.len());
    assert!(
        !["$ref", "oneOf", "anyOf"]
            .iter()
            .any(|keyword| listed.contains(keyword))
    );

    let describe = async |arguments: Value| client.call("describe_tables", arguments).await["structuredContent"].take();
    let overview = describe(json!({})).await;
    assert_eq!(overview["tables"].as_array().unwrap().len(), 500);
    for described in [
        &overview,
        &describe(json!({"tables": ["ledger_part_1"]})).await,
        &describe(json!({"search": "ledger"})).await,
    ] {
        assert!(described.to_string().len() < 20_000, "{}", described.to_string().len());
    }
    assert_holds!(describe(json!({"search": "Giraffe"})).await, {"tables": [{"name": "zoo", "columns": [{}, {}]}]});
}
