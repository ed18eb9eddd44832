//! Tests callers who authenticate with a JWT from an external issuer.

use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

use crate::support::{App, Client, Engine, Issuer, Node, Visitor, eventually};

on_both_stores!(each_customer_gets_its_own_rows);

const ITEMS: &str = r#"
    prompts: [{name: basic, text: x, collections: [free]}, {name: extra, text: x, collections: [paid]}]
    templates:
      - name: order
        uriTemplate: shop://orders/{id}
        source: db
        sql: SELECT id FROM orders WHERE id = :id AND customer = :caller_customer
        list: SELECT id FROM orders WHERE customer = :caller_customer
        ttlMs: 60000
        collections: [free]
    tools: [{name: me, sql: "SELECT :caller_id || ' ' || :caller_email", returns: value, collections: [free]}]
"#;

async fn stage(app: &App, flags: &[&str]) -> (Issuer, Node) {
    let rows = "CREATE TABLE orders (id TEXT, customer); INSERT INTO orders VALUES ('1', 'acme'), ('2', 'zeta')";
    app.add_source(rows, &[]).await;
    app.import(ITEMS).await;
    let issuer = Issuer::start().await;
    let trust = [
        "workspace",
        "trust",
        "demo",
        "--issuer",
        &issuer.url,
        "--claim",
        "customer=org.id",
    ];
    assert_eq!(
        app.run(&[&trust, flags].concat()).await,
        format!(
            "demo trusts {}. Apps now sign in there, and those of members do once their token expires.",
            issuer.url
        )
    );
    (issuer, app.serve(&[]).await)
}

fn bearer(issuer: &Issuer, node: &Node, claims: Value) -> Client {
    node.client("demo", &issuer.sign(&format!("{}/w/demo/mcp", node.base), claims))
}

async fn each_customer_gets_its_own_rows(app: App) {
    let (issuer, node) = stage(&app, &[]).await;
    let fetches = issuer.key_fetches();
    for (customer, own, foreign) in [("acme", 1, 2), ("zeta", 2, 1)] {
        let client = bearer(&issuer, &node, json!({"org": {"id": customer}}));
        assert_eq!(client.all("resources", "uri").await, [format!("shop://orders/{own}")]);
        assert!(client.text_at(&format!("shop://orders/{own}")).await.is_some());
        assert_eq!(client.text_at(&format!("shop://orders/{foreign}")).await, None);
    }
    assert!(
        bearer(&issuer, &node, json!({}))
            .all("resources", "uri")
            .await
            .is_empty()
    );
    for (is_verified, expected) in [(true, json!("s1 a@acme.example")), (false, Value::Null)] {
        let client = bearer(
            &issuer,
            &node,
            json!({"email": "a@acme.example", "email_verified": is_verified}),
        );
        assert_eq!(client.call("me", json!({})).await["structuredContent"], expected);
    }
    assert_eq!(issuer.key_fetches(), fetches + 1);
    let metadata = Visitor::new(&node)
        .open("/.well-known/oauth-protected-resource/w/demo/mcp")
        .await
        .source;
    assert_holds!(serde_json::from_str(&metadata).unwrap(), {"authorization_servers": [issuer.url]});

    let client = bearer(&issuer, &node, json!({}));
    let mut stream = client.listen(json!({"promptsListChanged": true})).await;
    app.run(&["workspace", "distrust", "demo"]).await;
    assert_eq!((client.status().await, stream.next().await), (401, None));
}

#[tokio::test]
async fn a_token_with_any_flaw_is_refused() {
    let app = App::new(Engine::Sqlite).await;
    let (issuer, node) = stage(&app, &[]).await;
    app.run(&["workspace", "create", "other"]).await;
    app.run(&["workspace", "trust", "other", "--issuer", &issuer.url]).await;
    let good = bearer(&issuer, &node, json!({}));
    assert_eq!(
        (good.status().await, node.client("other", &good.token).status().await),
        (200, 401)
    );
    for flaw in [
        json!({"iss": format!("{}/", issuer.url)}),
        json!({"iss": null}),
        json!({"aud": "another"}),
        json!({"aud": null}),
        json!({"exp": Issuer::now() - 1}),
        json!({"exp": null}),
        json!({"nbf": Issuer::now() + 300}),
        json!({"sub": null}),
    ] {
        assert_eq!(bearer(&issuer, &node, flaw.clone()).status().await, 401, "{flaw}");
    }
    let claims = json!({"iss": issuer.url, "aud": good.url, "sub": "s1", "exp": Issuer::now() + 600});
    let unsigned = [json!({"alg": "none"}), claims.clone()].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    for forged in [
        Issuer::start().await.sign(&good.url, claims.clone()),
        jsonwebtoken::encode(
            &Header::default(),
            &claims,
            &EncodingKey::from_secret(b"published").unwrap(),
        )
        .unwrap(),
        unsigned.join(".") + ".",
    ] {
        assert_eq!(node.client("demo", &forged).status().await, 401, "{forged}");
    }
}

#[tokio::test]
async fn a_new_key_is_found_and_a_stream_ends_with_its_token() {
    let app = App::new(Engine::Sqlite).await;
    let (issuer, node) = stage(&app, &[]).await;
    let brief = bearer(&issuer, &node, json!({"exp": Issuer::now() + 5}));
    let mut stream = brief.listen(json!({"promptsListChanged": true})).await;
    let fetches = issuer.key_fetches();
    issuer.rotate("second");
    let newer = bearer(&issuer, &node, json!({}));
    eventually("the new key counts", async || newer.status().await == 200).await;
    assert_eq!(issuer.key_fetches(), fetches + 1);
    assert_eq!((stream.next().await, brief.status().await), (None, 401));
}

#[tokio::test]
async fn claims_name_collections_and_none_is_not_all() {
    let app = App::new(Engine::Sqlite).await;
    let (issuer, node) = stage(&app, &["--collections-claim", "plans", "--audience", "shop-api"]).await;
    let with = |plans: Value| node.client("demo", &issuer.sign("shop-api", json!({"plans": plans})));
    assert_eq!(with(json!(["free"])).all("prompts", "name").await, ["basic"]);
    assert_eq!(
        with(json!("free paid")).all("prompts", "name").await,
        ["basic", "extra"]
    );
    for none in [json!([]), json!(""), Value::Null, json!([1])] {
        let reply = with(none).send("tools/list", json!({})).await;
        let metadata = format!("{}/.well-known/oauth-protected-resource/w/demo/mcp", node.base);
        let challenge = format!("Bearer resource_metadata=\"{metadata}\", error=\"insufficient_scope\"");
        assert_eq!(
            (reply.status, reply.headers["www-authenticate"].to_str().unwrap()),
            (403, challenge.as_str())
        );
    }
    let plain = app
        .refused(&["workspace", "trust", "demo", "--issuer", "http://issuer.invalid"])
        .await;
    assert!(plain.contains("https"), "{plain}");
}
