//! Tests OAuth discovery: the metadata that Lectern publishes, and the client documents that it fetches.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering::SeqCst},
};

use axum::{Json, Router, http::StatusCode, routing::get};
use serde_json::{Value, json};

use crate::support::{App, CALLBACK, Engine, Issuer, OAuthApp, PASSWORD, Visitor, WebProxy, query_of};

on_both_stores!(a_document_comes_through_the_proxy_and_the_last_good_one_stands_in);

const DOCUMENT: &str = "https://app.example/client.json";
const SERVER: &str = "/.well-known/oauth-authorization-server";
const RESOURCE: &str = "/.well-known/oauth-protected-resource/w/demo/mcp";

async fn read(visitor: &Visitor, path: &str) -> Value {
    serde_json::from_str(&visitor.open(path).await.source).unwrap()
}

async fn a_document_comes_through_the_proxy_and_the_last_good_one_stands_in(app: App) {
    let (status, site) = (
        Arc::new(AtomicU16::new(403)),
        tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(),
    );
    let proxy = WebProxy::start("app.example", &site.local_addr().unwrap().to_string()).await;
    let (document, now) = (
        json!({"client_id": DOCUMENT, "client_name": "Claude", "redirect_uris": [CALLBACK]}),
        status.clone(),
    );
    let serve = async move || {
        (
            StatusCode::from_u16(now.load(SeqCst)).unwrap(),
            [("cache-control", "no-store")],
            Json(document),
        )
    };
    tokio::spawn(axum::serve(site, Router::new().route("/client.json", get(serve))).into_future());
    app.run(&[
        "user",
        "create",
        "ann@example.test",
        "--password-stdin",
        "--workspace",
        "demo",
        "--role",
        "owner",
    ])
    .await;

    for (answer, is_known) in [
        (403, false),
        (200, true),
        (503, true),
        (403, true),
        (404, false),
        (503, false),
    ] {
        status.store(answer, SeqCst);
        let node = proxy.serve(&app, &[]).await;
        let member = Visitor::signed_in(&node, "ann@example.test", PASSWORD).await;
        let client = OAuthApp {
            base: node.base.clone(),
            id: DOCUMENT.to_owned(),
            secret: String::new(),
        };
        assert_eq!(
            member.open(&client.consent_path(&[])).await.status == 200,
            is_known,
            "{answer}"
        );
        if is_known {
            assert_eq!(client.client(&client.tokens(&member).await).status().await, 200);
        }
    }

    status.store(200, SeqCst);
    let node = proxy.serve(&app, &["--client-documents", "off"]).await;
    let member = Visitor::signed_in(&node, "ann@example.test", PASSWORD).await;
    assert_holds!(read(&member, SERVER).await, {"client_id_metadata_document_supported": false, "registration_endpoint": "~/oauth/register"});
    let asked = OAuthApp::public(&node).await.consent_path(&[("client_id", DOCUMENT)]);
    assert!(member.open(&asked).await.text("main").contains("not registered"));
}

#[tokio::test]
async fn an_issuers_scopes_are_advertised() {
    let (app, issuer) = (App::new(Engine::Sqlite).await, Issuer::start().await);
    let trust = ["workspace", "trust", "demo", "--issuer", &issuer.url, "--scope"];
    app.run(&[&trust[..], &["api://lectern/mcp.read", "--scope", "offline_access"]].concat())
        .await;
    let node = app.serve(&[]).await;
    assert_eq!(
        read(&Visitor::new(&node), RESOURCE).await["scopes_supported"],
        json!(["api://lectern/mcp.read", "offline_access"])
    );
    assert!(app.refused(&[&trust[..], &["a\"b"]].concat()).await.contains("quote"));
}

#[tokio::test]
async fn a_default_install_answers_under_the_name_that_was_typed() {
    let app = App::new(Engine::Sqlite).await;
    let mut node = app.serve(&[]).await;
    node.base = node.base.replace("127.0.0.1", "localhost");
    let (member, client, base) = (
        app.member(&node, "owner", &[]).await,
        OAuthApp::public(&node).await,
        &node.base,
    );
    let refusal = node.client("demo", "").send("tools/list", json!({})).await;
    assert_eq!(
        refusal.headers["www-authenticate"],
        format!("Bearer resource_metadata=\"{base}{RESOURCE}\"")
    );
    assert_holds!(read(&member, RESOURCE).await, {"resource": format!("{base}/w/demo/mcp"), "authorization_servers": [base]});
    assert_holds!(read(&member, SERVER).await, {"issuer": base, "token_endpoint": format!("{base}/oauth/token")});
    let answer = query_of(&client.decide(&member, "Allow", &[]).await);
    assert_eq!(answer["iss"], json!(base));
    let tokens = client
        .exchange(
            answer["code"].as_str().unwrap(),
            &[("resource", &format!("{base}/w/demo/mcp"))],
        )
        .await;
    assert_eq!(client.client(&tokens.body).status().await, 200);

    let mut hosted = app.serve(&["--public-url", "https://lectern.example"]).await;
    hosted.base = hosted.base.replace("127.0.0.1", "localhost");
    assert_eq!(
        read(&Visitor::new(&hosted), SERVER).await["issuer"],
        "https://lectern.example"
    );
}
