//! Tests signing in through an OpenID Connect provider.

use serde_json::{Value, json};

use crate::support::{App, Engine, Habits, Issuer, Node, OAuthApp, PASSWORD, Page, Visitor, WebProxy, http};

on_both_stores!(
    a_mail_domain_lets_people_in_once,
    an_invitation_cannot_prepare_a_vouched_account,
    a_new_address_keeps_the_account,
    apps_end_when_the_provider_drops_their_member
);

async fn stage(app: &App) -> (Issuer, Node, Visitor) {
    let provider = Issuer::start().await;
    let flags = [
        "--sso-issuer",
        &provider.url,
        "--sso-client-id",
        "lectern",
        "--sso-client-secret",
        "hush",
    ];
    let node = app.serve(&flags).await;
    let owner = app
        .account(&node, "owner@example.test", &["--workspace", "demo", "--role", "owner"])
        .await;
    (provider, node, owner)
}

fn verified(email: &str) -> Value {
    json!({"email": email, "email_verified": true})
}

async fn come_as(provider: &Issuer, node: &Node, claims: Value, to: &str) -> (Visitor, Page) {
    provider.vouch(claims, json!({"sub": "s1"}));
    let visitor = Visitor::new(node);
    let page = visitor
        .open(&visitor.open(to).await.link("Sign in with single sign-on"))
        .await;
    (visitor, page)
}

#[tokio::test]
async fn only_a_sound_token_with_a_verified_address_signs_in() {
    let app = App::new(Engine::Sqlite).await;
    let (provider, node, _) = stage(&app).await;
    let (_, page) = come_as(&provider, &node, verified("Owner@Example.test"), "/w/demo/settings").await;
    assert_eq!((page.status, page.path.as_str()), (200, "/w/demo/settings"));

    for (claim, value, cause) in [
        ("email_verified", json!(false), "has not verified"),
        ("email_verified", Value::Null, "has not verified"),
        ("azp", json!("another client"), "could not be verified"),
        ("sub", json!("the next holder of the address"), "another person"),
        ("aud", json!("another client"), "could not be verified"),
        ("iss", json!("http://127.0.0.1:9"), "could not be verified"),
        ("nonce", json!("another trip"), "could not be verified"),
        ("exp", json!(Issuer::now() - 1), "could not be verified"),
    ] {
        let mut claims = verified("owner@example.test");
        claims[claim] = value;
        let (visitor, page) = come_as(&provider, &node, claims, "/w/demo").await;
        assert!(
            page.status == 403 && page.text("main").contains(cause),
            "{claim}: {}",
            page.text("main")
        );
        assert_eq!(visitor.open("/w/demo").await.path, "/login");
    }
    let stranger = json!({"sub": "s9", "email": "stranger@example.test", "email_verified": true});
    assert!(
        come_as(&provider, &node, stranger, "/w/demo")
            .await
            .1
            .text("main")
            .contains("ask an owner")
    );
    assert_eq!(app.run(&["user", "list"]).await, "owner@example.test\tuser");

    for (subject, status) in [("s1", 200), ("someone else", 403)] {
        provider.vouch(
            json!({}),
            json!({"sub": subject, "email": "owner@example.test", "email_verified": true}),
        );
        assert_eq!(Visitor::new(&node).open("/login/sso").await.status, status);
    }

    app.run(&["user", "password", "owner@example.test", "--password-stdin"])
        .await;
    let renamed = json!({"sub": "s2", "email": "owner@example.test", "email_verified": true});
    assert_eq!(come_as(&provider, &node, renamed, "/w/demo").await.1.status, 200);
}

#[tokio::test]
async fn only_the_browser_that_began_can_finish() {
    let app = App::new(Engine::Sqlite).await;
    let (provider, node, _) = stage(&app).await;
    provider.vouch(verified("owner@example.test"), json!({}));
    let first = Visitor::new(&node);
    let away = first.staying().open("/login/sso?next=//elsewhere.example").await;
    let staying = http().redirect(reqwest::redirect::Policy::none()).build().unwrap();
    let answer = staying.get(away.location()).send().await.unwrap();
    let back = answer.headers()["location"]
        .to_str()
        .unwrap()
        .strip_prefix(&node.base)
        .unwrap();
    assert!(
        first
            .open(&format!("{back}&iss=https://other.example"))
            .await
            .text("main")
            .contains("another provider")
    );
    assert!(
        Visitor::new(&node)
            .open(back)
            .await
            .text("main")
            .contains("another browser")
    );
    assert_eq!(first.staying().open(back).await.location(), "/");
    assert_eq!(first.open("/w/demo").await.path, "/w/demo");
}

async fn a_mail_domain_lets_people_in_once(app: App) {
    let (provider, node, owner) = stage(&app).await;
    app.run(&["workspace", "domains", "demo", "@Shop.example", "--role", "editor"])
        .await;
    for outsider in ["ann@not-shop.example", "ann@sub.shop.example"] {
        assert_eq!(
            come_as(&provider, &node, verified(outsider), "/login").await.1.status,
            403
        );
    }
    let (ann, page) = come_as(&provider, &node, verified("ann@shop.example"), "/login").await;
    assert_eq!(
        (page.path.as_str(), ann.open("/w/demo/prompts/new").await.status),
        ("/w/demo", 200)
    );
    assert_eq!(Visitor::new(&node).sign_in("ann@shop.example", "").await.status, 422);

    owner
        .press(&owner.open_member("ann@shop.example").await, "Remove member", &[])
        .await;
    assert_eq!(
        come_as(&provider, &node, verified("ann@shop.example"), "/w/demo")
            .await
            .1
            .status,
        404
    );
}

async fn an_invitation_cannot_prepare_a_vouched_account(app: App) {
    let (provider, node, owner) = stage(&app).await;
    let (rival, thief) = (app.tenant(&node, "rival").await, Visitor::new(&node));
    thief
        .accept(&rival.invite("rival", "ann@shop.example", "member").await, PASSWORD)
        .await;

    let link = owner.invite("demo", "ann@shop.example", "owner").await;
    let (ann, page) = come_as(&provider, &node, verified("ann@shop.example"), &link).await;
    assert_eq!(
        (ann.open("/w/demo").await.status, ann.open("/w/rival").await.status),
        (404, 404)
    );
    assert_eq!(ann.press(&page, "Accept invitation", &[]).await.path, "/w/demo");
    for thief in [thief, Visitor::signed_in(&node, "ann@shop.example", PASSWORD).await] {
        assert_eq!(thief.open("/w/demo").await.status, 404);
    }
}

#[tokio::test]
async fn a_shared_secret_signs_only_if_it_is_the_clients_and_the_provider_lists_it() {
    for (secret, lists_shared_secrets, status) in [("hush", true, 200), ("hush", false, 403), ("published", true, 403)]
    {
        let app = App::new(Engine::Sqlite).await;
        let (provider, node, _) = stage(&app).await;
        provider.behave(Habits {
            signs_with_secret: Some(secret),
            lists_shared_secrets,
            ..Habits::default()
        });
        let (_, page) = come_as(&provider, &node, verified("owner@example.test"), "/w/demo").await;
        assert_eq!(page.status, status, "{secret} {lists_shared_secrets}");
    }
}

#[tokio::test]
async fn signed_user_info_is_verified() {
    let app = App::new(Engine::Sqlite).await;
    let (provider, node, _) = stage(&app).await;
    provider.behave(Habits {
        signs_user_info: true,
        ..Habits::default()
    });
    for (audience, status) in [("lectern", 200), ("another client", 403)] {
        provider.vouch(
            json!({}),
            json!({"aud": audience, "email": "owner@example.test", "email_verified": "true"}),
        );
        assert_eq!(Visitor::new(&node).open("/login/sso").await.status, status);
    }
}

#[tokio::test]
async fn entra_and_zitadel_sign_in_with_what_they_send() {
    let app = App::new(Engine::Sqlite).await;
    let (provider, node, _) = stage(&app).await;
    let email = "owner@example.test";
    for (claims, status) in [
        (json!({"email": email, "xms_edov": true}), 200),
        (json!({"email": email, "xms_edov": "1"}), 200),
        (json!({"email": email, "xms_edov": false}), 403),
        (json!({"email": email, "xms_edov": "0"}), 403),
        (json!({"email": email}), 403),
        (
            json!({"email": email, "email_verified": true, "aud": ["2231", "lectern"], "azp": "lectern"}),
            200,
        ),
        (
            json!({"email": email, "email_verified": true, "aud": ["2231", "lectern"], "azp": "2231"}),
            403,
        ),
    ] {
        assert_eq!(
            come_as(&provider, &node, claims.clone(), "/w/demo").await.1.status,
            status,
            "{claims}"
        );
    }
}

#[tokio::test]
async fn a_google_account_joins_by_its_workspace_and_not_by_its_address() {
    let (app, provider) = (App::new(Engine::Sqlite).await, Issuer::start().await);
    let google = Habits {
        name: Some("https://accounts.google.com"),
        ..Habits::default()
    };
    provider.behave(google.clone());
    let flags = [
        "--sso-issuer",
        &provider.name(),
        "--sso-client-id",
        "lectern",
        "--sso-client-secret",
        "hush",
    ];
    let node = WebProxy::start("accounts.google.com", &provider.url)
        .await
        .serve(&app, &flags)
        .await;
    app.member(&node, "owner", &[]).await;
    app.run(&["workspace", "domains", "demo", "shop.example"]).await;
    let ann = |hd: Value| json!({"email": "ann@shop.example", "email_verified": true, "hd": hd});
    for hd in [Value::Null, json!("rival.example")] {
        assert!(
            come_as(&provider, &node, ann(hd), "/login")
                .await
                .1
                .text("main")
                .contains("workspace here awaits")
        );
    }
    let (ann, page) = come_as(&provider, &node, ann(json!("shop.example")), "/login").await;
    assert_eq!(page.path, "/w/demo");

    let client = OAuthApp::public(&node).await;
    let tokens = client.tokens(&ann).await;
    provider.behave(Habits {
        refuses_refresh: Some((400, "invalid_grant")),
        ..google
    });
    assert_eq!(client.refresh(&tokens).await.status, 400);
}

async fn a_new_address_keeps_the_account(app: App) {
    let (provider, node, owner) = stage(&app).await;
    app.import("tools: [{name: me, sql: SELECT :caller_email, returns: value}]")
        .await;
    app.run(&["workspace", "create", "left"]).await;
    for workspace in ["demo", "left"] {
        app.run(&["workspace", "domains", workspace, "shop.example", "--role", "owner"])
            .await;
    }
    let (ann, _) = come_as(&provider, &node, verified("ann@shop.example"), "/login").await;
    app.run(&[
        "user",
        "role",
        "owner@example.test",
        "--workspace",
        "left",
        "--role",
        "owner",
    ])
    .await;
    app.run(&["user", "remove", "ann@shop.example", "--workspace", "left"])
        .await;
    ann.fill("/w/demo/connect", "Create token", &[("name", "hers")]).await;
    let client = OAuthApp::public(&node).await;
    let client = client.client(&client.tokens(&ann).await);
    assert_eq!(
        client.call("me", json!({})).await["structuredContent"],
        "ann@shop.example"
    );

    let (ann, _) = come_as(&provider, &node, verified("ann.lee@shop.example"), "/login").await;
    assert_eq!(
        app.run(&["user", "list"]).await,
        "owner@example.test\tuser\nann.lee@shop.example\tuser"
    );
    assert_eq!(
        client.call("me", json!({})).await["structuredContent"],
        "ann.lee@shop.example"
    );
    assert_eq!(
        (ann.open("/w/demo").await.status, ann.open("/w/left").await.status),
        (200, 404)
    );
    assert!(
        owner
            .open_member("ann.lee@shop.example")
            .await
            .text("#on-removal")
            .contains("hers")
    );
}

async fn apps_end_when_the_provider_drops_their_member(app: App) {
    let provider = Issuer::start().await;
    let usual = Habits {
        lists_offline_access: true,
        ..Habits::default()
    };
    provider.behave(usual.clone());
    let node = app
        .serve(&[
            "--sso-issuer",
            &provider.url,
            "--sso-client-id",
            "lectern",
            "--sso-client-secret",
            "hush",
        ])
        .await;
    app.account(&node, "ann@example.test", &["--workspace", "demo", "--role", "owner"])
        .await;
    let ((ann, _), client) = (
        come_as(&provider, &node, verified("ann@example.test"), "/login").await,
        OAuthApp::public(&node).await,
    );
    let (mut first, mut second) = (client.tokens(&ann).await, client.tokens(&ann).await);
    for _ in 0..3 {
        let (one, other) = tokio::join!(client.refresh(&first), client.refresh(&second));
        assert_eq!((one.status, other.status), (200, 200));
        (first, second) = (one.body, other.body);
    }
    app.on_store("UPDATE users SET sso_confirmed_at = 1").await;
    first = client.refresh(&first).await.body;
    provider.behave(Habits {
        refuses_refresh: Some((503, "temporarily_unavailable")),
        ..usual.clone()
    });
    first = client.refresh(&first).await.body;
    assert_eq!(client.client(&first).status().await, 200);

    provider.behave(Habits {
        refuses_refresh: Some((400, "invalid_grant")),
        ..usual
    });
    assert_eq!(client.refresh(&first).await.body["error"], "invalid_grant");
    assert_eq!(
        (
            client.client(&second).status().await,
            ann.open("/w/demo").await.path.as_str()
        ),
        (401, "/login")
    );
}

#[tokio::test]
async fn without_a_lasting_token_a_sign_in_counts_for_a_week() {
    for refusal in [None, Some("invalid_scope"), Some("not_allowed")] {
        let app = App::new(Engine::Sqlite).await;
        let (provider, node, by_password) = stage(&app).await;
        provider.behave(Habits {
            lists_offline_access: refusal.is_some(),
            refuses_offline_access: refusal,
            gives_brief_tokens: true,
            ..Habits::default()
        });
        let ((vouched, _), client) = (
            come_as(&provider, &node, verified("owner@example.test"), "/login").await,
            OAuthApp::public(&node).await,
        );
        let (tokens, unvouched) = (client.tokens(&vouched).await, client.tokens(&by_password).await);
        app.on_store("UPDATE users SET sso_confirmed_at = sso_confirmed_at - 6 * 86400000")
            .await;
        let renewed = client.refresh(&tokens).await;
        assert_eq!(renewed.status, 200, "{refusal:?}");
        app.on_store("UPDATE users SET sso_confirmed_at = sso_confirmed_at - 86400000")
            .await;
        assert_eq!(
            (
                client.refresh(&renewed.body).await.status,
                client.refresh(&unvouched).await.status
            ),
            (400, 200)
        );
    }
}
