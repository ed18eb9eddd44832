//! Tests that no form undoes a change that a colleague made after its page was loaded. `old_tabs.yaml` has the cases.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use crate::{
    identity::access::routes,
    support::{Api, App, holds},
};

on_both_stores!(no_form_undoes_a_change_that_its_page_did_not_show);

#[derive(Deserialize)]
struct Forms {
    tried: Vec<Case>,
    /// The routes that need no case, grouped by the reason.
    stateless: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    page: String,
    #[serde(default)]
    in_review: bool,
    /// A file to upload first: the button's label, the file's name and its text.
    upload: Option<[String; 3]>,
    /// The colleague's API requests, as a flat list of verb, path and body for each.
    meanwhile: Vec<Value>,
    #[serde(default, rename = "type")]
    typed: BTreeMap<String, String>,
    press: String,
    says: String,
    holds: BTreeMap<String, Value>,
    #[serde(default)]
    then: Vec<Value>,
}

async fn furnish(app: &App, api: &Api) {
    app.add_source("CREATE TABLE t (id)", &[]).await;
    std::fs::copy(app.path("source.db"), app.path("other.db")).unwrap();
    for (verb, path, body) in [
        ("PUT", "/prompts/greet", r#"{"text": "One"}"#),
        ("PUT", "/prompts/greet", r#"{"text": "Two"}"#),
        ("PUT", "/prompts/drafted", r#"{"text": "Published"}"#),
        ("PUT", "/prompts/drafted?draft=true", r#"{"text": "Draft"}"#),
        ("PUT", "/prompts/old", r#"{"text": "Old"}"#),
        ("DELETE", "/prompts/old", ""),
        ("PUT", "/sources/sheet/file", "id,name\n1,first"),
        ("PUT", "/tools/first", r#"{"source": "sheet", "sql": "SELECT 1"}"#),
        ("PUT", "/tools/second", r#"{"source": "sheet", "sql": "SELECT 2"}"#),
        ("POST", "/tokens", r#"{"name": "laptop"}"#),
        (
            "POST",
            "/invitations",
            r#"{"email": "new@example.test", "role": "member"}"#,
        ),
    ] {
        api.done(verb, &format!("/demo{path}"), body).await;
    }
    app.run(&[
        "user",
        "create",
        "kept@example.test",
        "--password-stdin",
        "--workspace",
        "demo",
        "--role",
        "editor",
    ])
    .await;
}

/// Runs one case. Returns the path that the form was posted to, and a description of each failure.
async fn try_case(app: App, case: &Case) -> (String, Vec<String>) {
    let node = app.serve(&[]).await;
    let mut api = Api::new(
        &node,
        &app.run(&["token", "create", "--operator", "--name", "colleague"]).await,
    )
    .if_match("*");
    furnish(&app, &api).await;
    if case.in_review {
        api.done("PATCH", "/demo", r#"{"settings": {"review": true}}"#).await;
        api = Api::new(
            &node,
            &app.token("demo", "writer", &["--manage", "--role", "editor"]).await,
        )
        .if_match("*");
        api.done("POST", "/demo/prompts/drafted/publish", "").await;
    }
    let person = app.member(&node, "owner", &["--operator"]).await;
    let mut page = person.open(&format!("/w/demo{}", case.page)).await;
    if let Some([button, name, text]) = &case.upload {
        page = person.upload(&page, button, name, text.as_bytes()).await;
    }
    let address = |name: &str| format!("sqlite:{}", app.path(name).display());
    let send = async |requests: &[Value]| {
        for request in requests.chunks(3) {
            let body = request[2]
                .as_str()
                .map_or_else(|| request[2].to_string(), str::to_owned);
            let path = format!("/demo{}", request[1].as_str().unwrap());
            api.done(
                request[0].as_str().unwrap(),
                &path,
                body.replace("$other", &address("other.db")),
            )
            .await;
        }
    };
    send(&case.meanwhile).await;

    let typed = Vec::from_iter(case.typed.iter().map(|(name, value)| match value.strip_prefix('$') {
        Some("source") => (name, address("source.db")),
        Some(tick) => (name, page.attribute(&format!("[name='{tick}']"), "value")),
        None => (name, value.clone()),
    }));
    let typed = Vec::from_iter(typed.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    let answer = person.press(&page, &case.press, &typed).await;
    let (said, mut faults) = (answer.text("main"), Vec::new());
    if !said.contains(&case.says) || answer.texts("nav[aria-label=Workspace]").is_empty() {
        faults.push(format!("{} on {} says: {said}", case.press, case.page));
    }
    for (path, expected) in &case.holds {
        let now = api.get(&format!("/demo{path}")).await.body;
        faults.extend(
            (!holds(&now, expected)).then(|| format!("{} on {} leaves {path} as {now}", case.press, case.page)),
        );
    }
    send(&case.then).await;
    (page.target(&case.press), faults)
}

fn fits(route: &str, path: &str) -> bool {
    let (route, path) = (Vec::from_iter(route.split('/')), Vec::from_iter(path.split('/')));
    let is_same = |(wanted, given): (&&str, &&str)| match *wanted {
        "{id}" => given.parse::<i64>().is_ok(),
        "{kind}" => *given == "prompts",
        "{workspace}" => true,
        _ => wanted == given,
    };
    route.len() == path.len() && route.iter().zip(&path).all(is_same)
}

async fn no_form_undoes_a_change_that_its_page_did_not_show(app: App) {
    let forms: Forms = serde_saphyr::from_str(include_str!("old_tabs.yaml")).unwrap();
    let posts = routes().filter(|[verb, route, ..]| *verb == "POST" && !route.starts_with("/api/"));
    let mut untried = BTreeSet::from_iter(posts.map(|[_, route, ..]| route));
    for route in forms.stateless.values().flatten() {
        assert!(untried.remove(route.as_str()), "{route} takes no form");
    }
    let mut faults = Vec::new();
    for case in &forms.tried {
        let (path, found) = try_case(App::new(app.engine()).await, case).await;
        untried.retain(|route| !fits(route, &path));
        faults.extend(found);
    }
    faults.extend(untried.iter().map(|route| format!("{route} has no case")));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
