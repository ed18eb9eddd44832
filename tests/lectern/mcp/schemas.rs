//! Tests that tools' schemas and results have a form that the main MCP clients can use.

use serde_json::{Value, json};

use crate::support::{App, Engine};

/// Checks that every array schema has `items`, which VS Code requires.
fn lists_have_items(schema: &Value) -> bool {
    let is_list = schema["type"] == "array"
        || schema["type"]
            .as_array()
            .is_some_and(|kinds| kinds.contains(&json!("array")));
    let inner = schema
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != "default")
        .map(|(_, inner)| inner);
    (!is_list || schema["items"].is_object())
        && inner
            .chain(schema.as_array().into_iter().flatten())
            .all(lists_have_items)
}

#[tokio::test]
async fn no_schema_is_published_that_a_main_client_refuses() {
    let app = App::new(Engine::Sqlite).await;
    let long = "n".repeat(70);
    let (_node, client) = app.start(&format!(r##"
        tools:
          - name: sizes
            sql: "SELECT :größe || :groesse || :名前 || :住所 || :{long}"
            returns: value
            parameters: [{{name: größe, x-mcp-header: Size}}, {{name: groesse}}, {{name: 名前}}, {{name: 住所}}, {{name: {long}}}]
          - name: lists
            sql: SELECT 1
            parameters:
              - {{name: ids, type: array}}
              - {{name: grid, type: array, items: {{type: [array, "null"]}}}}
              - {{name: pair, type: array, prefixItems: [{{type: array}}], items: false}}
              - {{name: odd, type: object, default: {{type: array}}}}
          - {{name: bare, sql: SELECT 1, inputSchema: {{type: object}}}}
          - name: either
            sql: SELECT coalesce(:née, :phone)
            returns: value
            inputSchema:
              type: object
              allOf: [{{$ref: "#/$defs/base"}}]
              $defs: {{base: {{properties: {{id: {{type: integer}}, again: {{$ref: "#/oneOf/1/properties/phone"}}}}, required: [id]}}}}
              oneOf:
                - {{properties: {{by: {{const: name}}, née: {{type: string}}}}, required: [née]}}
                - {{properties: {{by: {{const: phone}}, phone: {{type: string}}}}, required: [phone]}}
    "##)).await;
    for client in [client.clone(), client.in_session("2025-06-18").await] {
        let tools = client.list("tools").await["tools"].take();
        for schema in tools.as_array().unwrap().iter().map(|tool| &tool["inputSchema"]) {
            // Anthropic's and OpenAI's APIs restrict property names and the keywords at the top of a schema.
            let is_plain = |name: &String| {
                name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
            };
            assert!(
                schema["properties"].as_object().unwrap().keys().all(is_plain),
                "{schema}"
            );
            assert!(
                ["oneOf", "anyOf", "allOf", "not", "enum"]
                    .iter()
                    .all(|keyword| schema.get(keyword).is_none()),
                "{schema}"
            );
            assert!(
                lists_have_items(schema) && jsonschema::draft7::meta::is_valid(schema),
                "{schema}"
            );
            jsonschema::draft202012::new(schema).unwrap();
        }
        assert_eq!(
            tools[1]["inputSchema"]["properties"]["odd"]["default"],
            json!({"type": "array"})
        );

        let names = tools[0]["inputSchema"]["required"].as_array().unwrap();
        assert_eq!(
            tools[0]["inputSchema"]["properties"][names[2].as_str().unwrap()]["title"],
            "名前"
        );
        let published: Value = names
            .iter()
            .zip(["a", "b", "c", "d", "e"])
            .map(|(name, value)| (name.as_str().unwrap(), value))
            .collect();
        for arguments in [
            published,
            json!({"größe": "a", "groesse": "b", "名前": "c", "住所": "d", &long: "e"}),
        ] {
            assert_holds!(client.with("Mcp-Param-Size", "a").call("sizes", arguments).await, {"content": [{"text": "~abcde"}]});
        }
        assert_holds!(client.call("sizes", json!({})).await, {"content": [{"text": "~send größe as groesse_1"}]});

        let (either, by_phone) = (&tools[3]["inputSchema"], json!({"id": 1, "by": "phone", "phone": "5"}));
        assert_holds!(either, {"required": ["id"], "description": "~\"required\":[\"nee\"]"});
        assert!(jsonschema::is_valid(either, &by_phone));
        assert_holds!(client.call("either", by_phone).await, {"isError": false});
        assert_holds!(client.call("either", json!({"id": 1, "nee": "Lee"})).await, {"content": [{"text": "~Lee"}]});
        assert_holds!(client.call("either", json!({"id": 1})).await, {"isError": true});
    }
}

#[tokio::test]
async fn a_tools_own_text_is_in_its_structured_result() {
    let app = App::new(Engine::Sqlite).await;
    app.add_source("CREATE TABLE t (a)", &["--writable"]).await;
    let (_node, client) = app.start(r#"
        tools:
          - {name: rows, sql: SELECT 1 AS n UNION SELECT 2, text: 'Costs {{n}} "net"', maxRows: 1}
          - {name: row, sql: SELECT 'own' AS text, returns: row, text: "Says {{text}}"}
          - {name: value, sql: SELECT 7 AS n, returns: value, text: "{{n}} days"}
          - {name: write, source: db, writes: true, sql: INSERT INTO t VALUES (1), text: "Added {{affected}}"}
          - {name: closed, sql: SELECT 1 AS n, returns: row, text: Fine, outputSchema: {properties: {n: {}}, additionalProperties: false}}
          - {name: ruled, sql: SELECT 1 AS n, returns: row, text: Fine, outputSchema: {type: object, maxProperties: 1}}
          - {name: echo, sql: SELECT 1 AS n, returns: row, text: "{{n}}"}
    "#).await;
    let expected = [
        json!({"rows": [{"n": 1}], "text": "~Costs 1 \"net\"\n\nThe result was truncated"}),
        json!({"text": "own", "_text": "Says own"}),
        json!({"value": 7, "text": "7 days"}),
        json!({"affected": 1, "text": "Added 1"}),
        json!({"n": 1, "text": "Fine"}),
        json!({"value": {"n": 1}, "text": "Fine"}),
        json!({"n": 1, "text": "$absent"}),
    ];
    for client in [client.clone(), client.in_session("2025-11-25").await] {
        let tools = client.list("tools").await["tools"].take();
        for (tool, expected) in tools.as_array().unwrap().iter().zip(&expected) {
            let result = client.call(tool["name"].as_str().unwrap(), json!({})).await;
            assert_holds!(result, {"structuredContent": expected});
            assert!(
                jsonschema::is_valid(&tool["outputSchema"], &result["structuredContent"]),
                "{tool}"
            );
        }
    }
}
