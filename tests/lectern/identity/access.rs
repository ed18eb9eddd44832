//! Tests every route in `routes.txt` and every MCP method as each role, anonymously, and from another workspace.

use std::{collections::BTreeSet, path::Path};

use serde_json::{Value, json};

use crate::support::{Api, App, Node, OAuthApp, Visitor, query_of, sources};

on_both_stores!(
    each_route_admits_only_whom_it_should,
    each_operation_admits_only_whom_it_should,
    each_method_admits_only_whom_it_should
);

/// Each rank may do everything that the ranks before it may. An outsider is the owner of another workspace.
const RANKS: [&str; 7] = [
    "anyone",
    "outsider",
    "member",
    "editor",
    "developer",
    "owner",
    "operator",
];
/// These are outsiders too: the owner of a workspace that follows `demo`, and that of the library which `demo` follows.
const RELATIVES: [&str; 2] = ["follower", "librarian"];
const MANAGED: &str = "/api/v1/workspaces";
const ITEMS: &str = r#"
    resources: [{name: a, uri: "docs://a", text: x}, {name: b, uri: "docs://b", mimeType: image/png, blob: AAAA}]
    tools: [{name: t, sql: SELECT 1}]
    skills: [{name: s, description: D}]
"#;

/// Returns each MCP method with sample parameters, and whether it exists in the stateless and the session revisions.
fn methods() -> Vec<(&'static str, Value, [bool; 2])> {
    let hello =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let completion = json!({"ref": {"type": "ref/prompt", "name": "p"}, "argument": {"name": "a", "value": ""}});
    vec![
        ("server/discover", json!({}), [true, false]),
        (
            "subscriptions/listen",
            json!({"notifications": {"toolsListChanged": true}}),
            [true, false],
        ),
        ("prompts/list", json!({}), [true, true]),
        ("resources/list", json!({}), [true, true]),
        ("resources/templates/list", json!({}), [true, true]),
        ("tools/list", json!({}), [true, true]),
        ("resources/read", json!({"uri": "docs://a"}), [true, true]),
        (
            "prompts/get",
            json!({"name": "p", "arguments": {"a": "x"}}),
            [true, true],
        ),
        ("tools/call", json!({"name": "t"}), [true, true]),
        ("skills/list", json!({}), [true, true]),
        ("skills/get", json!({"uri": "skill://s/SKILL.md"}), [true, true]),
        ("resources/directory/read", json!({"uri": "skill://s"}), [true, true]),
        ("completion/complete", completion, [true, true]),
        ("initialize", hello, [false, true]),
        ("ping", json!({}), [false, true]),
        ("logging/setLevel", json!({"level": "info"}), [false, true]),
        ("resources/subscribe", json!({"uri": "docs://a"}), [false, true]),
        ("resources/unsubscribe", json!({"uri": "docs://a"}), [false, true]),
    ]
}

/// Returns the rows of `routes.txt`: the verb, the route, who may use it, the expected status and an example.
pub fn routes() -> impl Iterator<Item = [&'static str; 5]> {
    include_str!("routes.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| {
            let (verb, rest) = line.split_once(' ').unwrap();
            let cells = [verb].into_iter().chain(rest.split('|'));
            Vec::from_iter(cells.map(str::trim)).try_into().unwrap()
        })
}

#[test]
fn the_tables_leave_nothing_out() {
    // The API's routes are read from the OpenAPI document, which another test keeps in step with the router.
    let described: Value = serde_json::from_str(include_str!("../../../docs/openapi.json")).unwrap();
    let operations = described["paths"]
        .as_object()
        .unwrap()
        .iter()
        .flat_map(|(path, verbs)| {
            verbs
                .as_object()
                .unwrap()
                .keys()
                .map(move |verb| format!("{} /api/v1{path}", verb.to_uppercase()))
        });
    let mut routed = BTreeSet::from_iter(operations);
    for (file, source) in sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        assert!(
            ![".nest(", ".nest_service(", ".route_service("]
                .iter()
                .any(|call| source.contains(call)),
            "{file}"
        );
        for rest in source
            .split(".route(")
            .skip(1)
            .filter(|_| !file.ends_with("operations.rs"))
        {
            let mut depth = 1;
            let closes = |c| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                depth == 0
            };
            let (route, handlers) = rest[..rest.find(closes).unwrap()].split_once(',').unwrap();
            let named = || format!("{{{}}}", route.trim().trim_start_matches('&'));
            let route = route
                .split('"')
                .nth(1)
                .map_or_else(named, |text| text.replace("{{", "{").replace("}}", "}"));
            let verbs = ["get", "post", "put", "patch", "delete", "any"].into_iter();
            let verbs = Vec::from_iter(
                verbs.filter(|verb| [' ', '.'].iter().any(|c| handlers.contains(&format!("{c}{verb}(")))),
            );
            assert!(!verbs.is_empty(), "{route}");
            routed.extend(verbs.iter().map(|verb| format!("{} {route}", verb.to_uppercase())));
        }
    }
    let tried = BTreeSet::from_iter(routes().map(|[verb, route, ..]| format!("{verb} {route}")));
    assert_eq!(
        Vec::from_iter(routed.symmetric_difference(&tried)),
        Vec::<&String>::new()
    );

    let names = include_str!("../../../src/protocol/method.rs")
        .split("const NAMES")
        .nth(1)
        .unwrap();
    let known = BTreeSet::from_iter(names.split("];").next().unwrap().split('"').skip(1).step_by(2));
    assert_eq!(known, methods().iter().map(|(name, ..)| *name).collect());
}

fn rank(name: &str) -> usize {
    let name = if RELATIVES.contains(&name) { "outsider" } else { name };
    RANKS.iter().position(|rank| *rank == name).unwrap_or(0)
}

fn needs_a_token(route: &str) -> bool {
    route.starts_with("/api/v1/") && !route.ends_with(".json")
}

/// Makes the workspace `other`, which follows `demo` for a follower's trial and is otherwise its library.
async fn relate(app: &App, who: &str) {
    app.run(&["workspace", "create", "other"]).await;
    app.run(&[
        "import",
        "--workspace",
        "other",
        &app.bundle("prompts: [{name: lent, text: x}]"),
    ])
    .await;
    let (follower, library) = if who == "follower" {
        ("other", "demo")
    } else {
        ("demo", "other")
    };
    app.run(&["workspace", "follow", follower, "--library", library]).await;
}

async fn edits(app: &App) -> i64 {
    app.count("SELECT (SELECT count(*) FROM audit) + (SELECT sum(revision) FROM workspaces)")
        .await
}

async fn person(app: &App, node: &Node, rank: &str) -> Visitor {
    match rank {
        "anyone" => Visitor::new(node),
        "outsider" => app.tenant(node, "apart").await,
        "follower" | "librarian" => {
            app.account(node, "other@example.test", &["--workspace", "other", "--role", "owner"])
                .await
        }
        "operator" => app.member(node, "member", &["--operator"]).await,
        role => app.member(node, role, &[]).await,
    }
}

/// Tries the routes outside the management API as `who`, and describes each wrong response.
async fn try_routes(app: App, who: &str) -> Vec<String> {
    let (node, client) = app.start(ITEMS).await;
    app.upload("id,name\n1,x\n", &[]).await.unwrap();
    app.import("tables: [{name: rows, source: db, table: db}]").await;
    app.import("prompts: [{name: p, text: x}]").await;
    relate(&app, who).await;
    let kept = app
        .account(&node, "kept@example.test", &["--workspace", "demo", "--role", "member"])
        .await;
    let oauth = OAuthApp::public(&node).await;
    oauth.tokens(&kept).await;
    let visitor = match who {
        "bearer" => Visitor::sending(&node, &[("authorization", &format!("Bearer {}", client.token))]),
        rank => person(&app, &node, rank).await,
    };
    let (visitor, mut faults) = (visitor.staying(), Vec::new());
    for [verb, route, least, status, example] in routes().filter(|[_, route, ..]| !needs_a_token(route)) {
        let (target, form) = example.split_once(' ').unwrap_or((example, ""));
        let path = match target {
            "$consent" => oauth.consent_path(&[]),
            _ if target.starts_with('/') => target.to_owned(),
            _ => {
                route
                    .replace("{workspace}", "demo")
                    .replace("{kind}", "resources")
                    .replace("{id}", "1")
                    + target
            }
        };
        let fields: Vec<(String, String)> = serde_urlencoded::from_str(form).unwrap();
        let page_id = rand::random::<u64>().to_string();
        let fields = Vec::from_iter(
            fields
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_str()))
                .chain([("_page", page_id.as_str())]),
        );
        let before = edits(&app).await;
        let page = if verb == "POST" {
            visitor.post(&path, &fields).await
        } else {
            visitor.open(&path).await
        };
        let is_sent_away = page.location().starts_with("/login") && route != "/logout";
        let may = if least == "bearer" {
            who == least
        } else {
            rank(who) >= rank(least)
        };
        let is_right = match (may, rank(who)) {
            (true, _) => page.status.to_string() == status && !is_sent_away,
            _ if edits(&app).await != before => false,
            _ if least == "bearer" => page.status == 401,
            (_, 0) => page.location().starts_with("/login"),
            (_, 1) if route.starts_with("/w/") => {
                page.status == 404 && page.source == visitor.open("/w/never").await.source
            }
            (_, 1) if target == "$consent" => page.status == 400,
            _ => [403, 404].contains(&page.status),
        };
        faults.extend((!is_right).then(|| format!("{who}: {verb} {route} {example} got {}", page.status)));
        // A repeated form must act only once. Acting as another caller is exempt: it changes nothing, but is logged each time.
        let after = edits(&app).await;
        if verb == "POST" && after != before && !form.starts_with("who=") {
            let again = visitor.post(&path, &fields).await;
            let is_same =
                (again.status, again.location(), &again.source) == (page.status, page.location(), &page.source);
            faults.extend(
                (!is_same || edits(&app).await != after).then(|| format!("{who}: {route} {example} acts twice")),
            );
        }
    }
    faults
}

/// Tries the management API as `who`. A member cannot have a management token, and so uses an OAuth app's token.
async fn try_api(app: App, who: &str) -> Vec<String> {
    let (node, client) = app.start(ITEMS).await;
    let kept = app
        .account(&node, "kept@example.test", &["--workspace", "demo", "--role", "member"])
        .await;
    let oauth = OAuthApp::public(&node).await;
    relate(&app, who).await;
    app.run(&["workspace", "create", "apart"]).await;
    let token = match who {
        "anyone" => String::new(),
        "bearer" => client.token,
        "member" => oauth.client(&oauth.tokens(&kept).await).token,
        "outsider" => app.token("apart", "own", &["--manage"]).await,
        "follower" | "librarian" => app.token("other", "own", &["--manage"]).await,
        "operator" => app.run(&["token", "create", "--operator", "--name", "own"]).await,
        role => app.token("demo", "own", &["--manage", "--role", role]).await,
    };
    let (api, mut faults) = (Api::new(&node, &token).if_match("*"), Vec::new());
    for [verb, route, least, status, example] in routes().filter(|[_, route, ..]| needs_a_token(route)) {
        let (target, body) = example.split_once(' ').unwrap_or((example, ""));
        let usual = [
            ("{workspace}", "demo"),
            ("{kind}", "resources"),
            ("{name}", "a"),
            ("{email}", "kept@example.test"),
        ];
        let filled = usual.iter().fold(
            route.replace(MANAGED, "").replace("/api/v1", "/.."),
            |path, (part, value)| path.replace(part, value),
        );
        let path = if target.starts_with('/') {
            target.to_owned()
        } else {
            filled.replace("{id}", "1").replace("{version}", "1") + target
        };
        let before = edits(&app).await;
        let reply = api.send(verb, &path, body.replace("\\n", "\n")).await;
        let is_right = match who {
            "anyone" | "member" => reply.status == 401,
            "bearer" => reply.status == 403,
            _ if rank(who) >= rank(least) => reply.status.to_string() == status,
            _ if edits(&app).await != before => false,
            _ if rank(who) == 1 && route.contains("{workspace}") => reply.status == 404,
            _ => [403, 404].contains(&reply.status),
        };
        let is_shaped = reply.status < 400 || reply.body["error"]["code"].is_string();
        faults.extend(
            (!is_right || !is_shaped)
                .then(|| format!("{who}: {verb} {route} {example} got {} {}", reply.status, reply.text)),
        );
    }
    faults
}

async fn each_operation_admits_only_whom_it_should(app: App) {
    let engine = app.engine();
    let mut faults = try_api(app, "bearer").await;
    for who in RANKS.into_iter().chain(RELATIVES) {
        faults.extend(try_api(App::new(engine).await, who).await);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

async fn each_route_admits_only_whom_it_should(app: App) {
    let engine = app.engine();
    let mut faults = try_routes(app, "bearer").await;
    for who in RANKS.into_iter().chain(RELATIVES) {
        faults.extend(try_routes(App::new(engine).await, who).await);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

async fn each_method_admits_only_whom_it_should(app: App) {
    app.import("prompts: [{name: p, text: '{{a}}'}]").await;
    let (node, own) = app.start(ITEMS).await;
    let oauth = OAuthApp::public(&node).await;
    let mut callers = vec![("token", own.token.clone(), true), ("nobody", String::new(), false)];
    for rank in &RANKS[1..] {
        let resource = format!(
            "{}/w/{}/mcp",
            node.base,
            if *rank == "outsider" { "apart" } else { "demo" }
        );
        let answer = oauth
            .decide(&person(&app, &node, rank).await, "Allow", &[("resource", &resource)])
            .await;
        let tokens = oauth
            .exchange(query_of(&answer)["code"].as_str().unwrap(), &[])
            .await
            .body;
        callers.push((rank, oauth.client(&tokens).token, *rank != "outsider"));
    }
    relate(&app, "follower").await;
    callers.push((
        "a follower's token",
        app.token("other", "t", &["--manage"]).await,
        false,
    ));
    callers.push((
        "the operator's token",
        app.run(&["token", "create", "--operator", "--name", "t"]).await,
        false,
    ));

    let own_session = own.in_session("2025-11-25").await;
    for (who, token, may) in callers {
        let client = node.client("demo", &token);
        let borrowed = own_session.with("Authorization", format!("Bearer {token}").trim_end_matches("Bearer "));
        let session = if may {
            client.in_session("2025-11-25").await
        } else {
            borrowed.clone()
        };
        for (method, params, eras) in methods() {
            for (client, _) in [&client, &session].into_iter().zip(eras).filter(|(_, has_it)| *has_it) {
                let response = client.begin(method, params.clone()).await;
                assert_eq!(response.status(), if may { 200 } else { 401 }, "{who}: {method}");
                if method != "subscriptions/listen" {
                    let body: Value = response.json().await.unwrap();
                    assert_eq!(body.get("result").is_some(), may, "{who}: {method}: {body}");
                }
            }
        }
        for verb in [reqwest::Method::GET, reqwest::Method::DELETE]
            .into_iter()
            .filter(|_| who != "token")
        {
            assert_eq!(
                borrowed.raw(verb, "").await.status,
                if may { 404 } else { 401 },
                "{who} in another's session"
            );
        }
    }
}
