//! Tests the management API. `identity/routes.txt` covers who may call each route.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{Api, App, Client, Engine, Node, PASSWORD, Visitor};

on_both_stores!(
    a_script_provisions_a_tenant,
    an_item_goes_through_its_whole_life,
    no_update_is_lost,
    anyone_but_an_owner_waits_for_review,
);

async fn stage(app: &App, items: &str) -> (Node, Client, Api) {
    let (node, client) = app.start(items).await;
    let api = Api::new(&node, &app.token("demo", "script", &["--manage"]).await);
    (node, client, api)
}

#[tokio::test]
async fn the_published_documents_are_those_of_the_code() {
    let app = App::empty(Engine::Sqlite).await;
    let node = app.serve(&[]).await;
    for name in ["openapi.json", "bundle.schema.json"] {
        let served: Value =
            serde_json::from_str(&Visitor::new(&node).open(&format!("/api/v1/{name}")).await.source).unwrap();
        let path = format!("{}/docs/{name}", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("LECTERN_TEST_REWRITE").is_some() {
            std::fs::write(&path, format!("{served:#}\n")).unwrap();
        }
        let kept: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        assert!(
            served == kept,
            "docs/{name} differs; if no script would break, run this with LECTERN_TEST_REWRITE=1"
        );
    }
}

/// Asserts that a response body matches its schema in the OpenAPI document.
fn assert_described(verb: &str, path: &str, status: &str, body: &Value) {
    let mut document: Value = serde_json::from_str(include_str!("../../docs/openapi.json")).unwrap();
    let schema =
        &document["paths"][format!("/workspaces{path}")][verb]["responses"][status]["content"]["application/json"];
    document["$ref"] = schema["schema"]["$ref"].clone();
    assert_eq!(
        jsonschema::validate(&document, body).map_err(|error| error.to_string()),
        Ok(()),
        "{verb} {path}"
    );
}

async fn a_script_provisions_a_tenant(app: App) {
    let node = app.serve(&[]).await;
    let operator = Api::new(
        &node,
        &app.run(&["token", "create", "--operator", "--name", "host"]).await,
    );
    let made = operator
        .done("POST", "", json!({"name": "acme", "title": "Acme"}))
        .await;
    assert_described("post", "", "201", &made);
    operator
        .done(
            "PUT",
            "/acme/hosting",
            json!({"quotas": {"items": 2}, "mailDomains": ["Acme.example"]}),
        )
        .await;
    operator
        .done(
            "PATCH",
            "/acme/hosting",
            json!({"suspended": true, "quotas": {"streams": 5}}),
        )
        .await;
    let patched = operator
        .done(
            "PATCH",
            "/acme/hosting",
            json!({"suspended": null, "quotas": {"streams": null}}),
        )
        .await;
    assert_holds!(patched, {"suspended": false, "quotas": {"items": 2, "streams": null}});
    assert_holds!(operator.send("PATCH", "/acme/hosting", json!({"quotas": {"item": 1}})).await.body, {"error": {"code": "invalid"}});
    let nameless = operator
        .send("POST", "/acme/bundle", json!({"format": 1, "prompts": [{"text": "x"}]}))
        .await;
    assert_holds!(nameless.body, {"error": {"message": "this is missing", "field": "name", "item": "prompt number 1"}});
    assert_eq!(operator.send("POST", "/acme/bundle", "{").await.status, 400);
    let token = operator
        .done("POST", "/acme/tokens", json!({"name": "deploy", "role": "owner"}))
        .await;
    let api = Api::new(&node, token["token"].as_str().unwrap());
    assert_holds!(api.get("").await.body, {"items": [{"name": "acme"}], "nextCursor": "$absent"});
    assert_holds!(api.get("/acme/hosting").await.body, {"mailDomains": ["acme.example"]});

    let uploaded = api
        .done("PUT", "/acme/sources/staff/file", "Name;Region\nAnn;EU\nBo;US")
        .await;
    assert_eq!(uploaded["tables"], json!(["staff"]));
    let bundle = "format: 1\ntools: [{name: mine, source: staff, returns: value, sql: 'SELECT name FROM staff WHERE region = :caller_region'}]";
    assert_holds!(api.done("POST", "/acme/bundle", bundle).await, {"added": ["tool mine"], "submitted": false});
    let token = api
        .done(
            "POST",
            "/acme/tokens",
            json!({"name": "app", "attributes": {"region": "US"}}),
        )
        .await;
    let client = Client::new(
        made["endpoint"].as_str().unwrap().to_owned(),
        token["token"].as_str().unwrap(),
    );
    assert_eq!(client.call("mine", json!({})).await["structuredContent"], "Bo");
    assert_holds!(api.done("POST", "/acme/bundle?fileName=Notes.md", "# Notes").await, {"added": ["resource notes"]});
    let refused = api.send("PUT", "/acme/prompts/p", json!({"text": "x"})).await;
    assert_holds!(refused.body, {"error": {"code": "invalid", "message": "~quota is 2 items"}});

    let link = async |email| {
        let made = api
            .done("POST", "/acme/invitations", json!({"email": email, "role": "owner"}))
            .await;
        made["link"]
            .as_str()
            .unwrap()
            .strip_prefix(&node.base)
            .unwrap()
            .to_owned()
    };
    let (owner, waiting) = (Visitor::new(&node), link("late@acme.example").await);
    owner.accept(&link("ann@acme.example").await, PASSWORD).await;
    assert!(
        owner
            .open("/w/acme/activity")
            .await
            .text(".events")
            .contains("token deploy published tool mine")
    );
    for list in ["tokens", "members", "invitations", "sources"] {
        let page = api.get(&format!("/acme/{list}")).await;
        assert_described("get", &format!("/{{workspace}}/{list}"), "200", &page.body);
        assert!(
            page.body["items"][0].is_object() && !page.text.contains("lct_"),
            "{}",
            page.text
        );
    }
    assert_described(
        "get",
        "/{workspace}/{kind}/{name}",
        "200",
        &api.get("/acme/tools/mine").await.body,
    );

    owner.fill("/w/acme/connect", "Revoke", &[]).await;
    assert_eq!(
        (api.get("/acme").await.status, owner.open(&waiting).await.status),
        (401, 404)
    );
    operator.done("DELETE", "/acme", "").await;
    assert_eq!(client.status().await, 401);
}

async fn an_item_goes_through_its_whole_life(app: App) {
    let (_node, client, api) = stage(&app, "prompts: [{name: a, text: x}]").await;
    let mut stream = client.listen(json!({"promptsListChanged": true})).await;
    let first = api
        .done("PUT", "/demo/prompts/p?note=First", json!({"text": "one"}))
        .await;
    assert_eq!(
        (stream.notice().await.as_str(), &first["effect"]),
        ("prompts", &json!("published"))
    );
    let (api, said) = (api.if_match("*"), async || client.said("p", json!({})).await);
    api.done("PUT", "/demo/prompts/p?draft=true", json!({"text": "dropped"}))
        .await;
    assert_holds!(api.done("DELETE", "/demo/prompts/p/draft", "").await, {"draftVersion": null});
    api.done("PUT", "/demo/prompts/p?draft=true", json!({"text": "two"}))
        .await;
    assert_holds!(api.get("/demo/prompts/p").await.body, {"definition": {"name": "p", "text": "two"}});
    assert_eq!(said().await, "one");
    api.done("POST", "/demo/prompts/p/publish", "").await;
    assert_eq!(said().await, "two");

    let newest = api.get("/demo/prompts/p/versions?limit=2").await.body;
    assert_holds!(newest, {"items": [{"number": 3}, {"number": 2}]});
    let rest = api
        .get(&format!(
            "/demo/prompts/p/versions?cursor={}",
            newest["nextCursor"].as_str().unwrap()
        ))
        .await;
    assert_holds!(rest.body, {"items": [{"note": "First", "author": "token script"}], "nextCursor": "$absent"});
    let oldest = format!("/demo/prompts/p/versions/{}", first["publishedVersion"]);
    assert_holds!(api.get(&oldest).await.body, {"definition": {"text": "one"}});
    api.done("POST", &format!("{oldest}/restore"), "").await;
    assert_eq!(said().await, "one");

    api.done("PUT", "/demo/order/prompts", json!({"names": ["p", "a"]}))
        .await;
    api.done("DELETE", "/demo/prompts/p", "").await;
    assert_eq!(client.all("prompts", "name").await, ["a"]);
    let id = &api.get("/demo/trash/prompts").await.body["items"][0]["id"];
    assert_eq!(
        api.send("POST", &format!("/demo/trash/tools/{id}/restore"), "")
            .await
            .status,
        404
    );
    api.done("POST", &format!("/demo/trash/prompts/{id}/restore"), "").await;
    api.done("PUT", "/demo/prompts/p", json!({"name": "q", "text": "one"}))
        .await;
    assert_eq!(client.all("prompts", "name").await, ["q", "a"]);
}

async fn no_update_is_lost(app: App) {
    let (node, client, api) = stage(&app, "prompts: [{name: a, text: x}, {name: b, text: x}]").await;
    app.account(&node, "ann@example.test", &["--workspace", "demo", "--role", "member"])
        .await;
    let operator = Api::new(
        &node,
        &app.run(&["token", "create", "--operator", "--name", "host"]).await,
    );
    assert_eq!(
        api.send("PUT", "/demo/prompts/a", json!({"text": "blind"}))
            .await
            .status,
        428
    );
    let read = api.get("/demo/prompts/a").await;
    for (verb, path, bodies) in [
        ("PUT", "/demo/prompts/a", [json!({"text": "1"}), json!({"text": "2"})]),
        (
            "PUT",
            "/demo/order/prompts",
            [json!({"names": ["b", "a"]}), json!({"names": ["b", "a"]})],
        ),
        (
            "PUT",
            "/demo/members/ann@example.test",
            [json!({"role": "editor"}), json!({"role": "developer"})],
        ),
        (
            "PUT",
            "/demo/hosting",
            [json!({"quotas": {"items": 8}}), json!({"quotas": {"streams": 9}})],
        ),
        (
            "PATCH",
            "/demo",
            [json!({"title": "One"}), json!({"settings": {"instructions": "Two"}})],
        ),
    ] {
        let racer = operator.having_seen(&operator.get(path).await);
        let mut statuses = Vec::from_iter(
            join_all(bodies.map(|body| racer.send(verb, path, body)))
                .await
                .iter()
                .map(|reply| reply.status),
        );
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 412], "{path}");
    }
    for path in ["/demo/prompts/a", "/demo/members/ann@example.test", "/demo"] {
        assert_eq!(
            operator.having_seen(&read).send("DELETE", path, "").await.status,
            412,
            "{path}"
        );
    }
    assert_eq!(
        api.having_seen(&read)
            .send("POST", "/demo/bundle", "format: 1")
            .await
            .status,
        400
    );
    let blind = api.if_match("*");
    join_all((0..5).map(|number| {
        blind.done(
            "PUT",
            "/demo/prompts/a?draft=true",
            json!({"text": format!("v{number}")}),
        )
    }))
    .await;
    let draft = api.get("/demo/prompts/a").await;
    api.done("POST", "/demo/prompts/a/publish", "").await;
    assert_eq!(
        api.having_seen(&draft)
            .send("DELETE", "/demo/prompts/a/draft", "")
            .await
            .status,
        412
    );
    blind
        .done("PATCH", "/demo", json!({"settings": {"instructions": "Some"}}))
        .await;
    assert_holds!(blind.done("PATCH", "/demo", json!({"settings": {"instructions": null}})).await, {"settings": {"instructions": null}});
    assert_eq!(
        api.having_seen(&read)
            .send("PUT", "/demo/prompts/gone", json!({"text": "x"}))
            .await
            .status,
        412
    );
    assert_eq!(client.all("prompts", "name").await, ["b", "a"]);
}

async fn anyone_but_an_owner_waits_for_review(app: App) {
    let items = "bundle: kit\nworkspace: {review: true}\nprompts: [{name: a, text: old}, {name: b, text: old}]";
    let (node, client, owner) = stage(&app, items).await;
    let developer = Api::new(
        &node,
        &app.token("demo", "ci", &["--manage", "--role", "developer"]).await,
    )
    .if_match("*");
    app.upload("id,name\n1,x", &[]).await.unwrap();
    developer
        .done(
            "POST",
            "/demo/bundle",
            json!({"format": 1, "bundle": "mine", "prompts": [{"name": "a", "text": "old"}]}),
        )
        .await;
    assert_holds!(owner.get("/demo/prompts/a").await.body, {"bundle": "kit"});
    let bundle =
        json!({"format": 1, "bundle": "kit", "prompts": [{"name": "b", "text": "new"}, {"name": "a", "text": "old"}]});
    let report = developer.done("POST", "/demo/bundle", &bundle).await;
    assert_holds!(report, {"changed": ["prompt b"], "submitted": true, "skipped": [{"subject": "the order of prompts"}]});
    assert_holds!(developer.done("PUT", "/demo/prompts/c", json!({"text": "new"})).await, {"effect": "submitted"});
    for (verb, path, body) in [
        ("POST", "/demo/bundle?prune=true", bundle),
        ("DELETE", "/demo/prompts/a", json!({})),
        ("DELETE", "/demo/sources/db", json!({})),
        ("PUT", "/demo/order/prompts", json!({"names": ["b", "a"]})),
        ("POST", "/demo/prompts/b/review", json!({"approve": true})),
    ] {
        assert_eq!(developer.send(verb, path, body).await.status, 403, "{path}");
    }
    assert_eq!(
        (
            client.all("prompts", "name").await.join(""),
            client.said("b", json!({})).await
        ),
        ("ab".into(), "old".into())
    );

    owner
        .having_seen(&owner.get("/demo/prompts/b").await)
        .done("POST", "/demo/prompts/b/review", json!({"approve": true}))
        .await;
    owner
        .if_match("*")
        .done(
            "POST",
            "/demo/prompts/c/review",
            json!({"approve": false, "comment": "Shorter"}),
        )
        .await;
    assert_eq!(client.said("b", json!({})).await, "new");
    assert_holds!(developer.get("/demo/prompts/c").await.body, {"review": {"state": "returned", "comment": "Shorter"}});
}

#[tokio::test]
async fn paging_skips_nothing_while_items_go() {
    let app = App::new(Engine::Sqlite).await;
    let prompts = Vec::from_iter((0..7).map(|number| format!("{{name: p{number}, text: x}}"))).join(", ");
    let (_node, _client, api) = stage(&app, &format!("prompts: [{prompts}]")).await;
    let (mut seen, mut query) = (String::new(), String::new());
    loop {
        let page = api.get(&format!("/demo/prompts?limit=3{query}")).await.body;
        for name in page["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["name"].as_str().unwrap())
        {
            api.done("DELETE", &format!("/demo/prompts/{name}"), "").await;
            seen += name;
        }
        let Some(cursor) = page["nextCursor"].as_str() else {
            break;
        };
        query = format!("&cursor={cursor}");
    }
    assert_eq!(seen, "p0p1p2p3p4p5p6");
}

#[tokio::test]
async fn a_token_with_collections_manages_only_those() {
    let app = App::new(Engine::Sqlite).await;
    let (node, _client, _) = stage(
        &app,
        "prompts: [{name: a, text: x, collections: [own]}, {name: secret, text: x}]",
    )
    .await;
    let api = Api::new(
        &node,
        &app.token("demo", "part", &["--manage", "--collection", "own"]).await,
    )
    .if_match("*");
    assert_holds!(api.get("/demo/prompts").await.body, {"items": [{"name": "a"}]});
    assert_holds!(api.get("/demo/bundle?format=json").await.body, {"prompts": [{"name": "a"}], "workspace": "$absent"});
    for (verb, path, body, status) in [
        ("GET", "/demo/prompts/secret", json!({}), 404),
        (
            "PUT",
            "/demo/prompts/secret",
            json!({"text": "y", "collections": ["own"]}),
            422,
        ),
        ("PUT", "/demo/order/prompts", json!({"names": ["secret", "a"]}), 422),
        ("POST", "/demo/tokens", json!({"name": "wider"}), 422),
        ("PATCH", "/demo", json!({"anonymous": true}), 403),
    ] {
        assert_eq!(api.send(verb, path, body).await.status, status, "{verb} {path}");
    }
    app.import("prompts: [{name: secret, text: harmless, collections: [own]}]")
        .await;
    assert_holds!(api.get("/demo/prompts/secret/versions").await.body, {"items": [{"number": 2}]});
    assert_eq!(api.get("/demo/prompts/secret/versions/2").await.status, 404);
}

#[tokio::test]
async fn every_error_has_one_shape() {
    let app = App::new(Engine::Sqlite).await;
    let node = app
        .serve(&["--max-request-bytes", "100", "--max-import-items", "1"])
        .await;
    let api = Api::new(&node, &app.token("demo", "script", &["--manage"]).await);
    let broken = json!({"format": 1, "prompts": [{"name": "p"}]}).to_string();
    for (verb, path, body, status, error) in [
        ("PUT", "/demo/prompts/p", "{", 400, json!({"code": "malformed"})),
        ("GET", "/demo/prompts?limt=1", "", 400, json!({"message": "~limt"})),
        ("GET", "/demo/prompts?limit=0", "", 422, json!({"field": "limit"})),
        ("GET", "/demo/prompts?cursor=x", "", 422, json!({"field": "cursor"})),
        (
            "PUT",
            "/demo/prompts/p",
            r#"{"arguments": [{"name": 1}]}"#,
            422,
            json!({"field": "arguments[0].name"}),
        ),
        (
            "POST",
            "/demo/bundle",
            &broken,
            422,
            json!({"item": "prompt \"p\"", "field": "text"}),
        ),
        (
            "POST",
            "/demo/tokens",
            r#"{"name": "t", "colections": ["a"]}"#,
            422,
            json!({"message": "~colections"}),
        ),
        (
            "POST",
            "/demo/sources",
            r#"{"name": "s", "url": "sqlite:data/lectern.db"}"#,
            422,
            json!({"message": "~operator"}),
        ),
        (
            "POST",
            "/demo/tokens",
            &" ".repeat(101),
            413,
            json!({"message": "~100 bytes"}),
        ),
        (
            "POST",
            "/demo/bundle",
            "{format: 1, tools: [{name: a}, {name: b}]}",
            422,
            json!({"message": "~--max-import-items"}),
        ),
        (
            "GET",
            "/demo/things",
            "",
            404,
            json!({"message": "~prompts, resources"}),
        ),
        ("GET", "/demo/prompts/a%00b", "", 404, json!({"code": "not_found"})),
        ("GET", "/%ff", "", 404, json!({"code": "not_found"})),
        ("GET", "/demo/a/b/c/d/e/f", "", 404, json!({"code": "not_found"})),
        ("DELETE", "/demo/bundle", "", 405, json!({"code": "method_not_allowed"})),
    ] {
        let reply = api.send(verb, path, body).await;
        assert_eq!(reply.status, status, "{verb} {path}: {}", reply.text);
        assert_holds!(reply.body, {"error": error});
    }
}
