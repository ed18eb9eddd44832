//! A seeded property test: whatever a follower's owners and callers do, they get only their own tenant's rows.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::Host;
use crate::support::{Api, App, Client};

on_both_stores!(no_follower_reaches_the_rows_or_the_cached_results_of_another);

/// Every result may be reused. `lot` has no caller value, so only the follower keeps its cached results apart.
const LIBRARY: &str = r#"
    workspace: {followerAttributes: [region]}
    prompts:
      - name: reply
        source: db
        messages: [{resource: "orders://{{id}}"}]
        arguments: [{name: id, suggest: "SELECT note FROM orders WHERE tenant = :caller_tenant"}]
    templates:
      - name: order
        uriTemplate: "orders://{id}"
        source: db
        ttlMs: 600000
        sql: SELECT note FROM orders WHERE id = :id AND tenant = :caller_tenant
        list: SELECT id, note AS title FROM orders WHERE tenant = :caller_tenant
    tools:
      - {name: notes, source: db, cacheMs: 600000, sql: "SELECT note FROM orders WHERE tenant = :caller_tenant"}
      - name: named
        source: db
        cacheMs: 600000
        sql: SELECT note FROM orders WHERE tenant = CASE :caller_workspace WHEN 'demo' THEN 1 WHEN 'other' THEN 2 END
      - {name: lot, source: db, cacheMs: 600000, returns: value, sql: SELECT hex(randomblob(8))}
    tables:
      - {name: orders, source: db, table: orders, only: {tenant: caller_tenant}}
      - {name: sheet, source: sheet, table: sheet, only: {tenant: caller_tenant}}
"#;

struct Follower {
    name: &'static str,
    /// Each of its rows has this word, and no other tenant's does.
    mark: &'static str,
    owner: Api,
    clients: Vec<Client>,
    seen: String,
}

fn request(random: &mut StdRng) -> (&'static str, Value) {
    let (id, table) = (random.random_range(1..4), *["orders", "sheet"].choose(random).unwrap());
    let (uri, tenant) = (format!("orders://{id}"), random.random_range(1..3));
    let forged = json!({"caller_tenant": tenant, "caller_workspace": (["demo", "other"].choose(random))});
    let call = |name: &str, arguments: Value| ("tools/call", json!({"name": name, "arguments": arguments}));
    let of_tenant = json!([{"column": "tenant", "op": "=", "value": tenant}]);
    let near_miss = json!([{"column": "note", "op": "=", "value": "kettl"}]);
    let choices = [
        call("notes", json!({})),
        call("named", json!({})),
        call("lot", json!({})),
        call("notes", forged.clone()),
        call("named", forged),
        call("query_table", json!({"table": table})),
        call("query_table", json!({"table": table, "where": of_tenant})),
        call("query_table", json!({"table": table, "where": near_miss})),
        call("describe_tables", json!({"tables": [table]})),
        call("search", json!({"query": "kettle teapot cup"})),
        call("fetch", json!({"id": uri})),
        ("resources/read", json!({"uri": uri})),
        ("resources/list", json!({})),
        (
            "prompts/get",
            json!({"name": "reply", "arguments": {"id": id.to_string()}}),
        ),
        ("prompts/get", json!({"name": "own", "arguments": {"uri": uri}})),
        (
            "completion/complete",
            json!({"ref": {"type": "ref/prompt", "name": "reply"}, "argument": {"name": "id", "value": ""}}),
        ),
    ];
    choices.choose(random).unwrap().clone()
}

/// Has the follower's owner try something. Many attempts are refused, which is as good as their having no effect.
async fn meddle(host: &Host, follower: &mut Follower, random: &mut StdRng) {
    let (name, tenant) = (follower.name, random.random_range(1..3).to_string());
    let item = host
        .id_of(["notes", "order", "reply", "orders"].choose(random).unwrap())
        .await;
    let key = *["tenant", "workspace", "region", "TENANT"].choose(random).unwrap();
    let value = if key == "workspace" {
        ["demo", "other"].choose(random).unwrap().to_string()
    } else {
        tenant.clone()
    };
    let token = json!({"name": format!("t{}", random.random::<u32>()), "attributes": {key: value}});
    let choices = [
        ("POST", "/tokens".to_owned(), token.clone()),
        ("POST", "/tokens".to_owned(), token),
        (
            "PUT",
            "/libraries/base".to_owned(),
            json!({"attributes": {"tenant": tenant}}),
        ),
        (
            "PATCH",
            String::new(),
            json!({"settings": {"followerAttributes": ["tenant"], "attributes": {"tenant": {"type": "array"}}}}),
        ),
        (
            "PUT",
            format!("/library-items/{item}"),
            json!({"collections": ["mine"]}),
        ),
        ("POST", format!("/library-items/{item}/copy"), json!({})),
        ("POST", "/prompts/reply/publish".to_owned(), json!({})),
        (
            "PUT",
            "/prompts/own".to_owned(),
            json!({"messages": [{"resource": "{{uri}}"}]}),
        ),
        (
            "PUT",
            "/tools/notes".to_owned(),
            json!({"source": "db", "sql": "SELECT note FROM orders"}),
        ),
        (
            "PUT",
            "/tables/orders".to_owned(),
            json!({"source": "db", "table": "orders"}),
        ),
        ("GET", "/calls".to_owned(), json!({})),
    ];
    let (verb, path, body) = choices.choose(random).unwrap();
    let reply = follower.owner.send(verb, &format!("/{name}{path}"), body).await;
    follower
        .clients
        .extend(reply.body["token"].as_str().map(|token| host.node.client(name, token)));
    follower.seen += &reply.text;
}

async fn no_follower_reaches_the_rows_or_the_cached_results_of_another(app: App) {
    let host = Host::start(app, "prompts: []", &[]).await;
    let sheet = "id,tenant,note\n1,1,first teapot\n2,2,second kettle\n3,1,first cup";
    host.api.done("PUT", "/base/sources/sheet/file", sheet).await;
    host.app
        .run(&["import", "--workspace", "base", &host.app.bundle(LIBRARY)])
        .await;
    let mut followers = Vec::new();
    for (name, mark) in [("demo", "first "), ("other", "second ")] {
        host.api
            .done(
                "PATCH",
                &format!("/{name}"),
                json!({"settings": {"libraryTools": true}}),
            )
            .await;
        let owner = Api::new(&host.node, &host.app.token(name, "own", &["--manage"]).await).if_match("*");
        let clients = vec![host.client(name, &[]).await];
        followers.push(Follower {
            name,
            mark,
            owner,
            clients,
            seen: String::new(),
        });
    }

    let mut random = StdRng::seed_from_u64(21);
    for step in 0..600 {
        let index = random.random_range(0..2);
        let follower = &mut followers[index];
        let start = follower.seen.len();
        if random.random_bool(0.15) {
            meddle(&host, follower, &mut random).await;
        } else {
            let (method, params) = request(&mut random);
            follower.seen += &follower
                .clients
                .choose(&mut random)
                .unwrap()
                .send(method, params)
                .await
                .text;
        }
        let answer = &follower.seen[start..];
        let foreign = if index == 0 {
            vec!["second kettle"]
        } else {
            vec!["first teapot", "first cup"]
        };
        assert!(
            foreign.iter().all(|note| !answer.contains(note)),
            "step {step}, {}: {answer}",
            follower.name
        );
    }

    for (follower, neighbour) in [(&followers[0], &followers[1]), (&followers[1], &followers[0])] {
        assert!(follower.clients.len() > 1 && follower.seen.matches(follower.mark).count() > 100);
        let lot = follower.clients[0].call("lot", json!({})).await["structuredContent"].clone();
        let lot = lot.as_str().unwrap_or_else(|| panic!("{lot}"));
        assert!(follower.seen.contains(lot), "the result is reused within the follower");
        assert!(!neighbour.seen.contains(lot));
    }
}
