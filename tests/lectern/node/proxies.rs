//! Tests the public URL and forwarded addresses behind a proxy. `tests/node/hosting.test.js` uses a real nginx.

use serde_json::{Value, json};

use crate::support::{App, Engine, Visitor};

#[tokio::test]
async fn every_address_comes_from_the_public_url() {
    let app = App::new(Engine::Sqlite).await;
    let mut node = app
        .serve(&[
            "--public-url",
            "https://host.example/ai/lectern/",
            "--trusted-proxy",
            "127.0.0.1",
        ])
        .await;
    assert!(
        node.printed("https://")
            .await
            .starts_with("https://host.example/ai/lectern/setup/")
    );
    let forged = [
        ("x-forwarded-host", "evil.example"),
        ("x-forwarded-proto", "http"),
        ("x-forwarded-prefix", "/evil"),
    ];
    let visitor = Visitor::sending(&node, &forged).staying();
    for prefix in ["", "/ai/lectern"] {
        let page = Visitor::sending(&node, &forged)
            .staying()
            .open(&format!("{prefix}/w/demo"))
            .await;
        assert_eq!(page.location(), "/ai/lectern/login?next=%2Fw%2Fdemo");
        let cookie = page.headers["set-cookie"].to_str().unwrap();
        assert!(
            cookie.contains("Path=/ai/lectern;") && cookie.contains("Secure"),
            "{cookie}"
        );
    }
    assert_eq!(visitor.open("/ai/lecternx/login").await.status, 404);

    let metadata = "/.well-known/oauth-protected-resource/ai/lectern/w/demo/mcp";
    let refused = node.client("demo", "").send("tools/list", json!({})).await;
    assert_eq!(
        refused.headers["www-authenticate"],
        format!("Bearer resource_metadata=\"https://host.example{metadata}\"")
    );
    let read = async |path| serde_json::from_str::<Value>(&visitor.open(path).await.source).unwrap();
    assert_holds!(read(metadata).await, {
        "resource": "https://host.example/ai/lectern/w/demo/mcp",
        "authorization_servers": ["https://host.example/ai/lectern"],
    });
    assert_holds!(read("/.well-known/oauth-authorization-server/ai/lectern").await, {
        "issuer": "https://host.example/ai/lectern",
        "token_endpoint": "https://host.example/ai/lectern/oauth/token",
    });
}

#[tokio::test]
async fn a_forwarded_address_counts_only_from_a_trusted_proxy() {
    for (proxy, for_another) in [("127.0.0.0/8", 422), ("192.0.2.1", 429)] {
        let app = App::new(Engine::Sqlite).await;
        let node = app.serve(&["--sign-in-attempts", "1", "--trusted-proxy", proxy]).await;
        app.member(&node, "member", &[]).await;
        let guess = async |chain| {
            Visitor::sending(&node, &[("x-forwarded-for", chain)])
                .sign_in("a@example.test", "x")
                .await
                .status
        };
        assert_eq!(guess("198.51.100.1").await, 422);
        // The first address could be forged by the client, so it must not get around the limit.
        assert_eq!(guess("198.51.100.7, 198.51.100.1, 127.0.0.2").await, 429);
        assert_eq!(guess("198.51.100.2").await, for_another);
    }
}
