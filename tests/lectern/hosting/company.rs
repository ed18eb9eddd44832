//! Tests a workspace's own sign-in provider, and the identity assertions that it signs.

use serde_json::{Value, json};

use super::assert_says;
use crate::support::{App, Engine, Issuer, Node, OAuthApp, PASSWORD, Page, Reply, Visitor};

on_both_stores!(
    groups_give_rights_at_each_sign_in,
    a_provider_opens_only_its_own_workspace,
    an_assertion_connects_an_app_without_a_consent_page,
);

const ITEMS: &str = "
    prompts: [{name: open, text: x}]
    tools: [{name: me, collections: [sales], returns: row, sql: 'SELECT :caller_email AS email, :caller_region AS region'}]";
const RULES: [&str; 4] = [
    "--group",
    "Writers: editor; region=US",
    "--group",
    "Sales: in sales; region=EU",
];

async fn set_provider(app: &App, workspace: &str, issuer: &Issuer, flags: &[&str]) {
    let command = [
        "workspace",
        "sign-in",
        workspace,
        "--issuer",
        &issuer.url,
        "--client-id",
        "lectern",
        "--secret-stdin",
    ];
    let output = app.attempt(&[&command, flags].concat(), "hush\n").await;
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

async fn start(app: &App, flags: &[&str]) -> (Node, Issuer, Visitor) {
    let ((node, _), issuer) = (app.start(ITEMS).await, Issuer::start().await);
    let operator = app.account(&node, "operator@example.test", &["--operator"]).await;
    set_provider(app, "demo", &issuer, flags).await;
    (node, issuer, operator)
}

/// Signs in as `NAME@example.test`, starting from the workspace's address as a person would.
async fn sign_in(node: &Node, issuer: &Issuer, name: &str, groups: &[&str]) -> (Visitor, Page) {
    let claims =
        json!({"sub": name, "email": format!("{name}@example.test"), "email_verified": true, "groups": groups});
    issuer.vouch(claims, json!({"sub": name}));
    let visitor = Visitor::new(node);
    let page = visitor
        .open(&visitor.open("/w/demo").await.link("Sign in with your company"))
        .await;
    (visitor, page)
}

async fn groups_give_rights_at_each_sign_in(app: App) {
    let (node, issuer, _) = start(&app, &RULES).await;
    let (person, page) = sign_in(&node, &issuer, "ann", &["Writers", "Unknown"]).await;
    assert_eq!(page.path, "/w/demo");
    assert_eq!(person.open("/w/demo/prompts/new").await.status, 200);
    let oauth = OAuthApp::public(&node).await;
    let client = oauth.client(&oauth.tokens(&person).await);
    assert_holds!(client.call("me", json!({})).await, {"structuredContent": {"email": "ann@example.test", "region": "US"}});

    sign_in(&node, &issuer, "ann", &["Sales"]).await;
    assert_eq!(person.open("/w/demo/prompts/new").await.status, 403);
    assert!(client.all("prompts", "name").await.is_empty());
    assert_holds!(client.call("me", json!({})).await, {"structuredContent": {"region": "EU"}});

    let (_, refusal) = sign_in(&node, &issuer, "ann", &[]).await;
    assert_says(&refusal.text("main"), &["None of your groups has access"]);
    assert_eq!(client.status().await, 401);
}

async fn a_provider_opens_only_its_own_workspace(app: App) {
    let (node, issuer, operator) = start(&app, &["--group", "*: owner"]).await;
    app.tenant(&node, "other").await;
    let flags = ["--workspace", "demo", "--role", "editor"];
    let colleague = app.account(&node, "colleague@example.test", &flags).await;
    // The tenant's provider can claim any address, such as the operator's or another tenant's owner's.
    for name in ["operator", "other"] {
        let (claimant, page) = sign_in(&node, &issuer, name, &[]).await;
        assert_eq!(page.path, "/w/demo");
        assert_eq!(claimant.open("/w/other").await.status, 404);
        assert_ne!(claimant.open("/installation/accounts").await.status, 200);
    }
    assert_eq!(
        Visitor::signed_in(&node, "other@example.test", PASSWORD)
            .await
            .open("/w/other")
            .await
            .status,
        200
    );

    let (path, oauth) = ("/w/demo/settings/sign-in", OAuthApp::public(&node).await);
    let (old_tab, client) = (operator.open(path).await, oauth.client(&oauth.tokens(&colleague).await));
    operator.fill(path, "Save sign-in", &[("required", "on")]).await;
    assert_says(
        &operator
            .press(&old_tab, "Save sign-in", &[("name", "Old")])
            .await
            .text("main"),
        &["othing was saved"],
    );
    assert_says(&colleague.open("/w/demo/prompts").await.text("main"), &["Sign in"]);
    assert_eq!(client.status().await, 401);
    let (colleague, _) = sign_in(&node, &issuer, "colleague", &[]).await;
    assert_eq!(colleague.open("/w/demo/settings").await.status, 200);

    operator.fill(path, "Remove", &[]).await;
    assert_eq!(colleague.open("/w/demo/settings").await.path, "/login");
    assert_eq!(colleague.open("/login/company/demo").await.status, 404);
}

#[tokio::test]
async fn without_rules_only_members_and_invited_people_get_in() {
    let app = App::new(Engine::Sqlite).await;
    let (node, issuer, operator) = start(&app, &[]).await;
    assert_says(
        &sign_in(&node, &issuer, "ann", &["Writers"]).await.1.text("main"),
        &["not a member"],
    );
    operator.invite("demo", "ann@example.test", "editor").await;
    assert_eq!(
        sign_in(&node, &issuer, "ann", &[])
            .await
            .0
            .open("/w/demo/prompts/new")
            .await
            .status,
        200
    );
}

async fn exchange(oauth: &OAuthApp, assertion: &str) -> Reply {
    let grant = "urn:ietf:params:oauth:grant-type:jwt-bearer";
    oauth
        .post("token", &[("grant_type", grant), ("assertion", assertion)])
        .await
}

async fn an_assertion_connects_an_app_without_a_consent_page(app: App) {
    let ((node, issuer, _), stranger) = (start(&app, &RULES).await, Issuer::start().await);
    app.run(&["workspace", "create", "other"]).await;
    set_provider(&app, "other", &stranger, &RULES).await;
    let oauth = OAuthApp::register(&node, crate::support::CALLBACK, "client_secret_post").await;
    let claims = |changes: Value| {
        let mut claims = json!({
            "jti": rand::random::<u64>().to_string(), "client_id": oauth.id, "resource": format!("{}/w/demo/mcp", node.base),
            "email": "ann@example.test", "groups": ["Sales"],
        });
        claims
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        claims
    };
    let assertion = |changes: Value| issuer.sign_as("oauth-id-jag+jwt", &node.base, claims(changes));

    let good = assertion(json!({}));
    let tokens = exchange(&oauth, &good).await.body;
    assert_holds!(tokens, {"token_type": "Bearer", "refresh_token": "$absent"});
    let client = oauth.client(&tokens);
    assert_holds!(client.call("me", json!({})).await, {"structuredContent": {"email": "ann@example.test", "region": "EU"}});
    assert_eq!(node.client("other", &client.token).status().await, 401);

    for (case, bad) in [
        ("used before", good),
        ("an ID token", issuer.sign(&node.base, claims(json!({})))),
        ("another audience", assertion(json!({"aud": "lectern"}))),
        ("another client", assertion(json!({"client_id": "theirs"}))),
        ("expired", assertion(json!({"exp": Issuer::now() - 600}))),
        ("too long", assertion(json!({"exp": Issuer::now() + 86400}))),
        ("no id", assertion(json!({"jti": null}))),
        (
            "no group",
            assertion(json!({"sub": "s2", "email": "s2@example.test", "groups": []})),
        ),
        (
            "another workspace",
            assertion(json!({"resource": format!("{}/w/other/mcp", node.base)})),
        ),
        (
            "another's provider",
            stranger.sign_as("oauth-id-jag+jwt", &node.base, claims(json!({}))),
        ),
        (
            "another's key",
            stranger.sign_as("oauth-id-jag+jwt", &node.base, claims(json!({"iss": issuer.url}))),
        ),
        ("no JWT", "nonsense".to_owned()),
    ] {
        let reply = exchange(&oauth, &bad).await;
        assert_eq!(
            (reply.status, &reply.body["error"]),
            (400, &json!("invalid_grant")),
            "{case}: {}",
            reply.text
        );
    }

    assert_eq!(
        exchange(&oauth, &assertion(json!({"resource": null, "groups": ["Writers"]})))
            .await
            .status,
        200
    );
    assert_eq!(client.all("prompts", "name").await, ["open"]);
    assert_eq!(app.count("SELECT count(*) FROM consents").await, 1);
    app.run(&["workspace", "sign-in", "demo", "--remove"]).await;
    assert_eq!(client.status().await, 401);
}
