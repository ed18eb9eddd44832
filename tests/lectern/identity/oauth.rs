//! Tests Lectern as an OAuth authorization server.

use serde_json::{Value, json};

use crate::support::{App, CALLBACK, Engine, Node, OAuthApp, Reply, VERIFIER, Visitor, eventually, http, query_of};

on_both_stores!(
    an_app_acts_as_the_member_who_allowed_it,
    a_code_works_once_and_only_as_it_was_asked_for,
    refresh_tokens_rotate_with_a_short_grace,
    every_loss_of_rights_reaches_an_app_and_its_stream,
);

const ITEMS: &str = r#"
    prompts: [{name: open, text: x, collections: [support]}, {name: secret, text: x, collections: [finance]}]
    tools: [{name: me, sql: "SELECT :caller_email || ' ' || :caller_region", returns: value, collections: [support]}]
"#;

async fn stage(app: &App, flags: &[&str]) -> (Node, Visitor, OAuthApp) {
    app.import(ITEMS).await;
    let node = app.serve(flags).await;
    let rights = [
        "--workspace",
        "demo",
        "--role",
        "member",
        "--collection",
        "support",
        "--attr",
        "region=EU",
    ];
    let (member, client) = (
        app.account(&node, "ann@example.test", &rights).await,
        OAuthApp::public(&node).await,
    );
    (node, member, client)
}

fn error_of(reply: &Reply) -> (u16, &str) {
    (reply.status, reply.body["error"].as_str().unwrap_or_default())
}

async fn document(address: &str) -> Value {
    http()
        .build()
        .unwrap()
        .get(address)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap()
}

#[tokio::test]
async fn every_401_leads_to_metadata_that_hides_which_workspaces_exist() {
    let app = App::new(Engine::Sqlite).await;
    let node = app.serve(&[]).await;
    for (workspace, token) in [("demo", ""), ("demo", "wrong"), ("never", ""), ("never", "a.b.c")] {
        let client = node.client(workspace, token);
        for reply in [
            client.send("tools/list", json!({})).await,
            client.raw(reqwest::Method::GET, "").await,
        ] {
            let challenge = reply.headers["www-authenticate"].to_str().unwrap();
            assert_eq!(
                (reply.status, challenge.contains("invalid_token")),
                (401, !token.is_empty())
            );
            let address = challenge
                .strip_prefix("Bearer resource_metadata=\"")
                .unwrap()
                .split('"')
                .next()
                .unwrap();
            let expected = json!({"resource": client.url, "authorization_servers": [node.base], "bearer_methods_supported": ["header"]});
            assert_eq!(document(address).await, expected);
        }
    }
    assert_holds!(document(&format!("{}/.well-known/oauth-authorization-server", node.base)).await, {
        "issuer": node.base,
        "code_challenge_methods_supported": ["S256"],
        "authorization_response_iss_parameter_supported": true,
        "client_id_metadata_document_supported": true,
    });
}

async fn an_app_acts_as_the_member_who_allowed_it(app: App) {
    let (node, member, client) = stage(&app, &[]).await;
    let consent = member.open(&client.consent_path(&[])).await;
    assert_eq!(consent.text("h1"), "Connect Notes <b>?");
    assert_eq!(consent.text(".destination strong"), "127.0.0.1:9");
    let denied = client.decide(&member, "Deny", &[]).await;
    assert_eq!(
        query_of(&denied),
        json!({"error": "access_denied", "state": "a&b c", "iss": node.base})
    );
    let allowed = client.decide(&member, "Allow", &[]).await;
    assert!(allowed.starts_with(CALLBACK));
    assert_holds!(query_of(&allowed), {"state": "a&b c", "iss": node.base});

    // Another node, which has never heard of this client, finishes the flow.
    let second = app.serve(&["--public-url", &node.base]).await;
    let elsewhere = OAuthApp {
        base: second.base.clone(),
        ..client.clone()
    };
    let reply = elsewhere
        .exchange(query_of(&allowed)["code"].as_str().unwrap(), &[])
        .await;
    assert_holds!(reply.body, {"token_type": "Bearer", "expires_in": 3600, "scope": "mcp"});
    assert_eq!(
        [&reply.headers["cache-control"], &reply.headers["pragma"]],
        ["no-store", "no-cache"]
    );
    let mcp = client.client(&reply.body);
    assert_eq!(mcp.all("prompts", "name").await, ["open"]);
    assert_eq!(
        mcp.call("me", json!({})).await["structuredContent"],
        "ann@example.test EU"
    );

    app.run(&["workspace", "create", "other"]).await;
    app.run(&[
        "user",
        "role",
        "ann@example.test",
        "--workspace",
        "other",
        "--role",
        "owner",
    ])
    .await;
    assert_eq!(node.client("other", &mcp.token).status().await, 401);
    assert_eq!(
        node.client("demo", reply.body["refresh_token"].as_str().unwrap())
            .status()
            .await,
        401
    );
}

async fn a_code_works_once_and_only_as_it_was_asked_for(app: App) {
    let (node, member, client) = stage(&app, &[]).await;
    let (code, stranger) = (client.code(&member).await, OAuthApp::public(&node).await);
    let (other_resource, other_verifier) = (format!("{}/w/other/mcp", node.base), VERIFIER.to_lowercase());
    for (change, error) in [
        (("code_verifier", other_verifier.as_str()), "invalid_grant"),
        (("code_verifier", ""), "invalid_request"),
        (("redirect_uri", "http://127.0.0.1:10/callback"), "invalid_grant"),
        (("client_id", &stranger.id), "invalid_grant"),
        (("resource", &other_resource), "invalid_target"),
        (("resource", "https://elsewhere.example/w/demo/mcp"), "invalid_target"),
        (("grant_type", "password"), "unsupported_grant_type"),
    ] {
        assert_eq!(
            error_of(&client.exchange(&code, &[change]).await),
            (400, error),
            "{change:?}"
        );
    }
    assert_eq!(node.client("demo", &code).status().await, 401);
    let mcp = client.client(&client.exchange(&code, &[]).await.body);
    assert_eq!(mcp.status().await, 200);
    assert_eq!(error_of(&client.exchange(&code, &[]).await), (400, "invalid_grant"));
    assert_eq!(mcp.status().await, 401);

    let stale = client.code(&member).await;
    app.on_store("UPDATE consent_secrets SET expires_at = expires_at - 301000")
        .await;
    assert_eq!(error_of(&client.exchange(&stale, &[]).await), (400, "invalid_grant"));
}

async fn refresh_tokens_rotate_with_a_short_grace(app: App) {
    let (_node, member, client) = stage(&app, &[]).await;
    let first = client.tokens(&member).await;
    let (second, repeated) = tokio::join!(client.refresh(&first), client.refresh(&first));
    for key in ["access_token", "refresh_token"] {
        assert_ne!(second.body[key], first[key]);
        assert_eq!(second.body[key], repeated.body[key]);
    }
    let third = client.refresh(&second.body).await.body;
    assert_eq!(client.client(&third).status().await, 200);

    app.on_store("UPDATE consent_secrets SET spent_at = spent_at - 60000")
        .await;
    let late = client.refresh(&first).await.body;
    assert_holds!(late, {"access_token": second.body["access_token"], "refresh_token": "$absent"});
    assert!(late["expires_in"].as_u64().unwrap() <= 3540);

    app.on_store("UPDATE consent_secrets SET spent_at = spent_at - 3600000")
        .await;
    assert_eq!(error_of(&client.refresh(&first).await), (400, "invalid_grant"));
    let fourth = client.refresh(&third).await.body;
    assert_eq!(client.client(&fourth).status().await, 200);
    app.on_store("UPDATE attempts SET tries = 1000").await;
    assert_eq!(client.refresh(&fourth).await.status, 429);
    app.on_store("DELETE FROM attempts").await;

    // The app whose refresh failed authorizes again. That suggests someone else has the newest token, so it is revoked.
    let anew = client.tokens(&member).await;
    assert_eq!(
        (
            client.client(&fourth).status().await,
            client.client(&anew).status().await
        ),
        (401, 200)
    );
}

async fn every_loss_of_rights_reaches_an_app_and_its_stream(app: App) {
    let (node, member, client) = stage(&app, &[]).await;
    let (owner, peer) = (
        app.member(&node, "owner", &[]).await,
        app.member(&node, "developer", &[]).await,
    );
    let second = app.serve(&[]).await;
    for loss in [
        "revoke access",
        "revoke refresh",
        "disconnect",
        "owner disconnects",
        "password",
        "removal",
    ] {
        let member = if loss == "removal" {
            &Visitor::signed_in(&node, "ann@example.test", "correct horse").await
        } else {
            &member
        };
        let tokens = client.tokens(member).await;
        let mcp = client.client(&tokens).at(&second);
        let mut stream = mcp.listen(json!({"promptsListChanged": true})).await;
        match loss.split_once(' ').unwrap_or((loss, "")) {
            ("revoke", kind) => {
                let token = [("token", tokens[format!("{kind}_token")].as_str().unwrap())];
                assert_eq!(OAuthApp::public(&node).await.post("revoke", &token).await.status, 200);
                assert_eq!(mcp.status().await, 200, "another client revoked it");
                assert_eq!(client.post("revoke", &token).await.status, 200);
            }
            ("disconnect", _) => {
                let id = member.open("/w/demo/connect/apps").await.value("app");
                assert_eq!(peer.post("/w/demo/connect/apps", &[("app", &id)]).await.status, 404);
                member.fill("/w/demo/connect/apps", "Disconnect", &[]).await;
            }
            ("owner", _) => drop(owner.fill("/w/demo/connect/apps", "Disconnect", &[]).await),
            ("password", _) => drop(
                app.run(&["user", "password", "ann@example.test", "--password-stdin"])
                    .await,
            ),
            _ => drop(
                owner
                    .press(&owner.open_member("ann@example.test").await, "Remove member", &[])
                    .await,
            ),
        }
        assert_eq!(mcp.status().await, 401, "{loss}");
        assert_eq!(stream.next().await, None, "{loss}");
        assert_eq!(
            error_of(&client.refresh(&tokens).await),
            (400, "invalid_grant"),
            "{loss}"
        );
    }
}

#[tokio::test]
async fn a_change_of_rights_reaches_an_app_without_a_new_token() {
    let app = App::new(Engine::Sqlite).await;
    let (node, member, client) = stage(&app, &[]).await;
    let (mcp, owner) = (
        client.client(&client.tokens(&member).await),
        app.member(&node, "owner", &[]).await,
    );
    let mut stream = mcp.listen(json!({"promptsListChanged": true})).await;
    let changes = [("collection.support", ""), ("collection.finance", "on")];
    owner
        .press(&owner.open_member("ann@example.test").await, "Save member", &changes)
        .await;
    assert_eq!(mcp.all("prompts", "name").await, ["secret"]);
    assert_eq!(stream.next().await, None);
}

#[tokio::test]
async fn tokens_expire_with_their_streams() {
    let app = App::new(Engine::Sqlite).await;
    let (node, member, client) = stage(&app, &["--access-token-seconds", "4"]).await;
    let tokens = client.tokens(&member).await;
    let follow = async |mcp: crate::support::Client| {
        assert_eq!(mcp.listen(json!({"promptsListChanged": true})).await.next().await, None);
        assert_eq!(mcp.status().await, 401);
    };
    tokio::join!(follow(client.client(&tokens)), async {
        follow(app.client(&node, &["--expires-in", "4s"]).await).await
    });
    assert_eq!(client.client(&client.refresh(&tokens).await.body).status().await, 200);
    eventually("the last use is listed", async || {
        !app.run(&["token", "list", "--workspace", "demo"])
            .await
            .contains("never")
    })
    .await;
}

#[tokio::test]
async fn a_confidential_client_needs_its_secret() {
    let app = App::new(Engine::Sqlite).await;
    let (node, member, _) = stage(&app, &[]).await;
    let (client, twin) = (
        OAuthApp::register(&node, CALLBACK, "client_secret_post").await,
        OAuthApp::register(&node, CALLBACK, "client_secret_post").await,
    );
    let code = client.code(&member).await;
    for secret in ["", &twin.secret] {
        let wrong = OAuthApp {
            secret: secret.to_owned(),
            ..client.clone()
        };
        assert_eq!(error_of(&wrong.exchange(&code, &[]).await), (401, "invalid_client"));
    }
    let tokens = client.exchange(&code, &[]).await.body;
    let request = http().build().unwrap().post(format!("{}/oauth/token", node.base));
    let fields = [
        ("grant_type", "refresh_token"),
        ("refresh_token", tokens["refresh_token"].as_str().unwrap()),
    ];
    assert_eq!(
        request
            .basic_auth(&client.id, Some(&client.secret))
            .form(&fields)
            .send()
            .await
            .unwrap()
            .status(),
        200
    );
}

#[tokio::test]
async fn a_code_goes_only_to_a_callback_of_its_client() {
    let app = App::new(Engine::Sqlite).await;
    let (node, member, client) = stage(&app, &[]).await;
    let strict = app.serve(&["--app-scheme", "none"]).await;
    for (node, callback, status) in [
        (&node, "https://app.example/cb", 201),
        (&node, "http://[::1]/cb", 201),
        (&node, "cursor://anysphere.cursor-mcp/cb", 201),
        (&strict, "cursor://anysphere.cursor-mcp/cb", 400),
        (&node, "http://app.example/cb", 400),
        (&node, "http://localhost.example/cb", 400),
        (&node, "https://app.example/cb#part", 400),
        (&node, "https://trusted.example@app.example/cb", 400),
        (&node, "javascript:alert(1)", 400),
    ] {
        assert_eq!(
            OAuthApp::try_registering(node, json!({"redirect_uris": [callback]}))
                .await
                .status,
            status,
            "{callback}"
        );
    }
    let moved = client
        .decide(&member, "Allow", &[("redirect_uri", "http://127.0.0.1:10/callback")])
        .await;
    assert!(moved.starts_with("http://127.0.0.1:10/callback?code="));

    let web = OAuthApp::register(&node, "https://app.example/cb", "none").await;
    let other = format!("{}/w/other/mcp", node.base);
    app.run(&["workspace", "create", "other"]).await;
    for (client, change, cause) in [
        (
            &client,
            ("redirect_uri", "http://127.0.0.1:9/other"),
            "not one that it registered",
        ),
        (
            &web,
            ("redirect_uri", "https://app.example:444/cb"),
            "not one that it registered",
        ),
        (&client, ("client_id", "unknown"), "not registered"),
        (&client, ("code_challenge", ""), "PKCE"),
        (&client, ("code_challenge_method", "plain"), "PKCE"),
        (&client, ("response_type", "token"), "must be code"),
        (
            &client,
            ("resource", "https://elsewhere.example/w/demo/mcp"),
            "must be of the form",
        ),
        (&client, ("resource", &other), "not a member"),
    ] {
        let (path, member) = (client.consent_path(&[change]), member.staying());
        for page in [
            member.open(&path).await,
            member.post(&path, &[("decision", "allow")]).await,
        ] {
            assert_eq!((page.status, page.location()), (400, ""), "{change:?}");
            assert!(page.text("main").contains(cause), "{change:?}: {}", page.text("main"));
        }
    }
}

#[tokio::test]
async fn a_client_that_names_no_resource_lets_the_person_choose() {
    let app = App::new(Engine::Sqlite).await;
    let (_node, member, client) = stage(&app, &[]).await;
    let answer = query_of(&client.decide(&member, "Allow", &[("resource", "")]).await);
    let tokens = client.exchange(answer["code"].as_str().unwrap(), &[]).await.body;
    assert_eq!(client.client(&tokens).all("prompts", "name").await, ["open"]);
}

#[tokio::test]
async fn a_metadata_document_is_never_fetched_from_a_private_address() {
    let app = App::new(Engine::Sqlite).await;
    let (_node, member, client) = stage(&app, &[]).await;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    for (start, cause) in [
        ("http://127.0.0.1", "must be https"),
        ("https://127.0.0.1", "no public address"),
        ("https://localhost", "no public address"),
        ("https://[::ffff:7f00:1]", "no public address"),
        ("https://2130706433", "plain URL"),
    ] {
        let page = member
            .open(&client.consent_path(&[("client_id", &format!("{start}:{port}/client.json"))]))
            .await;
        assert!(
            page.status == 400 && page.text("main").contains(cause),
            "{start}: {}",
            page.text("main")
        );
    }
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[tokio::test]
async fn several_resources_must_name_one_workspace() {
    let app = App::new(Engine::Sqlite).await;
    let (node, member, client) = stage(&app, &[]).await;
    let [own, slashed, other] = ["demo/mcp", "demo/mcp/", "other/mcp"].map(|rest| format!("{}/w/{rest}", node.base));
    let [same, different] = [&slashed, &other].map(|second| [("resource", own.as_str()), ("resource", second)]);
    let refused = member.open(&client.consent_path(&different)).await;
    assert_eq!(
        query_of(&refused.attribute("main a[href*=error]", "href"))["error"],
        "invalid_target"
    );
    let answer = query_of(&client.decide(&member, "Allow", &same).await);
    let code = answer["code"].as_str().unwrap();
    assert_eq!(
        error_of(&client.exchange(code, &different).await),
        (400, "invalid_target")
    );
    assert_eq!(
        client.client(&client.exchange(code, &same).await.body).status().await,
        200
    );
}

#[tokio::test]
async fn one_app_cannot_use_what_the_person_told_another() {
    let app = App::new(Engine::Sqlite).await;
    let (node, member, client) = stage(&app, &[]).await;
    app.import("tools: [{name: t, sql: SELECT 1, ask: [{key: k, message: Sure}], collections: [support]}]")
        .await;
    let (tokens, other) = (client.tokens(&member).await, OAuthApp::public(&node).await);
    let asked = client.client(&tokens).call("t", json!({})).await;
    let responses = json!({"k": {"action": "accept"}});
    let confirmed = json!({"name": "t", "requestState": asked["requestState"], "inputResponses": responses});
    let elsewhere = other.client(&other.tokens(&member).await);
    assert_holds!(elsewhere.ask("tools/call", confirmed.clone()).await, {"code": -32602, "message": "~requestState"});
    let refreshed = client.client(&client.refresh(&tokens).await.body);
    assert_holds!(refreshed.ask("tools/call", confirmed).await, {"isError": false});
}
