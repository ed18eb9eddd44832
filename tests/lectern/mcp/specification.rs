//! Tests rules of the MCP specification that its conformance suite does not cover.

use serde_json::json;
use sqlx::{Connection, Executor, PgConnection};

use crate::support::{App, Engine, WAITING_FOR_A_LOCK, eventually};

#[tokio::test]
async fn a_refusal_carries_the_id_of_a_known_caller() {
    let app = App::new(Engine::Sqlite).await;
    let node = app.serve(&["--rate-limit", "1", "--rate-burst", "1"]).await;
    let client = app.client(&node, &[]).await;
    let refused = loop {
        let reply = client.send("tools/list", json!({})).await;
        if reply.status != 200 {
            break reply;
        }
    };
    assert_eq!((refused.status, &refused.body["id"]), (429, &json!(1)));
    app.run(&["workspace", "suspend", "demo"]).await;
    assert_holds!(client.send("tools/list", json!({})).await.body, {"id": 1, "error": {"message": "~suspended"}});
}

#[tokio::test]
async fn what_clients_would_reject_is_not_published() {
    let app = App::new(Engine::Sqlite).await;
    for field in [
        "format: uuid",
        "default: null",
        "type: array, items: {type: integer}, choices: [1, 2]",
    ] {
        let tool = format!(
            "tools: [{{name: t, sql: SELECT 1, ask: [{{key: k, message: m, fields: [{{name: x, {field}}}]}}]}}]"
        );
        assert!(app.import_refused(&tool).await.contains("a form"), "{field}");
    }
    let schema = "{type: object, properties: {r: {type: [string, 'null'], x-mcp-header: Region}}}";
    let refusal = app
        .import_refused(&format!("tools: [{{name: t, sql: SELECT 1, inputSchema: {schema}}}]"))
        .await;
    assert!(refusal.contains("must be on a string"));
}

#[tokio::test]
async fn a_page_with_a_callers_cursor_is_never_public() {
    let app = App::new(Engine::Sqlite).await;
    app.import("workspace: {cache: {prompts/list: {ttlMs: 5, scope: public}}}\nprompts: [{name: a, text: x}]")
        .await;
    let node = app.serve(&["--page-size", "1"]).await;
    let client = app.client(&node, &[]).await;
    assert_holds!(client.list("prompts").await, {"cacheScope": "public"});
    app.import("prompts: [{name: b, text: x}]").await;
    let first = client.list("prompts").await;
    let last = client.ask("prompts/list", json!({"cursor": first["nextCursor"]})).await;
    assert_eq!([&first["cacheScope"], &last["cacheScope"]], ["private"; 2]);
}

#[tokio::test]
async fn only_valid_uris_go_out() {
    let app = App::new(Engine::Sqlite).await;
    let items = r#"
        resources: [{name: r, uri: "docs://büro/100%", text: x}]
        prompts: [{name: p, messages: [{link: "{{u}}"}]}]
        tools: [{name: t, returns: content, sql: "SELECT 'resource' AS type, 'plain words' AS uri, 'x' AS text"}]
    "#;
    let (_node, client) = app.start(items).await;
    assert_eq!(client.all("resources", "uri").await, ["docs://b%C3%BCro/100%25"]);
    assert_eq!(client.text_at("docs://b%C3%BCro/100%25").await.unwrap(), "x");
    assert_holds!(client.get("p", json!({"u": "a://b c"})).await, {"messages": [{"content": {"uri": "a://b%20c"}}]});
    assert_holds!(client.get("p", json!({"u": "plain words"})).await, {"code": -32602});
    assert_holds!(client.call("t", json!({})).await, {"isError": true});
}

#[tokio::test]
async fn a_wrapped_value_fits_its_wrapped_schema() {
    let app = App::new(Engine::Sqlite).await;
    let items = r##"
        tools:
          - name: t
            sql: SELECT '[1, [2]]' AS j
            returns: value
            columns: {j: {type: json}}
            outputSchema: {type: array, items: {anyOf: [{type: integer}, {$ref: "#"}]}}
    "##;
    let (_node, client) = app.start(items).await;
    let session = client.in_session("2025-11-25").await;
    let (schema, result) = (
        &session.list("tools").await["tools"][0]["outputSchema"],
        session.call("t", json!({})).await,
    );
    assert_eq!(result["structuredContent"], json!({"value": [1, [2]]}));
    assert!(jsonschema::is_valid(schema, &result["structuredContent"]), "{schema}");
}

#[tokio::test]
async fn another_way_of_signing_in_is_not_called_an_invalid_token() {
    let app = App::new(Engine::Sqlite).await;
    let (_node, client) = app.start("prompts: []").await;
    for (header, is_invalid) in [("Basic YTpi", false), ("Bearer wrong", true)] {
        let reply = client.with("Authorization", header).send("tools/list", json!({})).await;
        assert_eq!(
            reply.headers["www-authenticate"]
                .to_str()
                .unwrap()
                .contains("invalid_token"),
            is_invalid
        );
    }
}

#[tokio::test]
async fn only_fitting_mime_types_go_out() {
    let app = App::new(Engine::Sqlite).await;
    let items = r#"
        tools:
          - name: t
            returns: content
            parameters: [{name: kind}, {name: mime}]
            sql: SELECT :kind AS type, :mime AS mimeType, x'00' AS data, 'a://b' AS uri
    "#;
    let (_node, client) = app.start(items).await;
    for (kind, mime) in [
        ("image", "Image/PNG"),
        ("audio", "audio/ogg; codecs=opus"),
        ("resource", "application/pdf"),
    ] {
        assert_holds!(client.call("t", json!({"kind": kind, "mime": mime})).await, {"content": [{"type": kind}], "isError": false});
    }
    for (kind, mime) in [("image", "png"), ("audio", "image/png"), ("resource", "a picture")] {
        let result = client.call("t", json!({"kind": kind, "mime": mime})).await;
        assert_holds!(result, {"content": [{"text": format!("~{mime}")}], "isError": true});
    }
}

#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn progress_does_not_begin_before_a_refusal_that_has_a_status() {
    let app = App::new(Engine::Postgres).await;
    let (_node, client) = app
        .start("tools: [{name: t, sql: SELECT 1, ask: [{key: k, message: m}]}]")
        .await;
    let mut holder = PgConnection::connect(app.database_url.as_ref().unwrap()).await.unwrap();
    holder.execute("BEGIN; LOCK TABLE versions").await.unwrap();
    let delay_the_catalog = async {
        let waiting = format!("{WAITING_FOR_A_LOCK} AND query_start < now() - interval '0.5 s'");
        eventually("progress would be due", async || app.count(&waiting).await > 0).await;
        holder.execute("ROLLBACK").await.unwrap();
    };
    let meta = json!({"progressToken": 1, "io.modelcontextprotocol/clientCapabilities": {}});
    let (reply, ()) = tokio::join!(
        client.send("tools/call", json!({"name": "t", "_meta": meta})),
        delay_the_catalog
    );
    assert_eq!(reply.codes(), (400, -32021));
}
