//! Tests each default limit at its value and one past it, on a node whose memory is capped.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Api, App, Client, Engine, FOREVER, Node, eventually};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub struct Capped {
    pub app: App,
    pub node: Node,
    pub client: Client,
    pub api: Api,
}

impl Capped {
    pub async fn start(flags: &[&str]) -> Self {
        let app = App::new(Engine::Sqlite).await;
        let (token, node) = (
            app.token("demo", "t", &["--manage"]).await,
            app.serve_capped(flags).await,
        );
        Self {
            client: node.client("demo", &token),
            api: Api::new(&node, &token),
            app,
            node,
        }
    }

    /// Imports a bundle, and returns the error if it is rejected.
    pub async fn import(&self, mut bundle: Value) -> Option<String> {
        bundle["format"] = json!(1);
        let reply = self.api.send("POST", "/demo/bundle", bundle).await;
        assert!(reply.status < 500, "{}", reply.text);
        (reply.status != 200).then_some(reply.text)
    }

    /// Publishes the tool `t`, which by default selects 1.
    pub async fn tool(&self, fields: Value) -> Option<String> {
        let mut tool = json!({"name": "t", "sql": "SELECT 1 AS n"});
        tool.as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        self.import(json!({"tools": [tool]})).await
    }
}

#[track_caller]
pub fn assert_names(refusal: Option<String>, limit: &str) {
    assert!(
        refusal.as_ref().is_some_and(|text| text.contains(limit)),
        "{refusal:?} does not name {limit}"
    );
}

pub fn counting_to(last: &str) -> String {
    format!("WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {last}) SELECT n FROM c")
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn sizes() {
    let capped = Capped::start(&[]).await;
    let ping = |size: usize| {
        let request = r#"{"jsonrpc": "2.0", "id": 1, "method": "ping"}"#;
        request.to_owned() + &" ".repeat(size - request.len())
    };
    let client = capped.client.sessionless();
    assert_eq!(client.raw(Method::POST, ping(4 * MIB)).await.status, 200);
    let refused = client.raw(Method::POST, ping(4 * MIB + 1)).await;
    assert!(refused.status == 413 && refused.text.contains("4 MiB"));

    let prompt = |size| json!({"prompts": [{"name": "p", "text": "x".repeat(size)}]});
    let resource = |size| json!({"resources": [{"name": "r", "uri": "a://r", "mimeType": "text/csv", "text": " ".repeat(size - 1) + "x"}]});
    assert_eq!(
        (
            capped.import(prompt(256 * KIB)).await,
            capped.import(resource(10 * MIB)).await
        ),
        (None, None)
    );
    assert_names(capped.import(prompt(256 * KIB + 1)).await, "256 KiB");
    assert_names(capped.import(resource(10 * MIB + 1)).await, "10 MiB");
    assert_eq!(client.said("p", json!({})).await.len(), 256 * KIB);
    assert_eq!(client.text_at("a://r").await.unwrap().len(), 10 * MIB);

    let bundle = |size: usize| r#"{"format": 1}"#.to_owned() + &" ".repeat(size - 13);
    assert_eq!(
        capped.api.send("POST", "/demo/bundle", bundle(100 * MIB)).await.status,
        200
    );
    capped.app.write("large.csv", bundle(100 * MIB + 1));
    let refusal = capped
        .app
        .refused(&["source", "upload", "db", "large.csv", "--workspace", "demo"])
        .await;
    assert_names(Some(refusal), "100 MiB");
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn queries() {
    let capped = Capped::start(&[]).await;
    let count_for = async |n: usize| {
        let result = &capped.client.call("t", json!({"n": n})).await["structuredContent"];
        (result["count"].as_u64().unwrap() as usize, result["truncated"] == true)
    };
    let parameters = json!([{"name": "n", "type": "integer"}]);
    for (asked, most) in [(Value::Null, 200), (json!(10_000), 10_000)] {
        assert_eq!(
            capped
                .tool(json!({"sql": counting_to(":n"), "parameters": parameters, "maxRows": asked}))
                .await,
            None
        );
        assert_eq!(
            [count_for(most).await, count_for(most + 1).await],
            [(most, false), (most, true)]
        );
    }
    for (asked, most) in [(Value::Null, 256 * KIB), (json!(10 * MIB), 10 * MIB)] {
        let sql = "SELECT printf('%.*c', :n, 'x') AS a";
        assert_eq!(
            capped
                .tool(json!({"sql": sql, "parameters": parameters, "maxBytes": asked}))
                .await,
            None
        );
        let fitting = most - r#"{"a":""}"#.len();
        assert_eq!(
            [count_for(fitting).await, count_for(fitting + 1).await],
            [(1, false), (1, true)]
        );
    }
    for (field, most) in [("maxRows", 10_000), ("maxBytes", 10 * MIB), ("timeoutMs", 300_000)] {
        assert_eq!(capped.tool(json!({field: most})).await, None);
        assert_names(capped.tool(json!({field: most + 1})).await, &format!("1 to {most}"));
    }
    capped.tool(json!({"sql": FOREVER})).await;
    assert_holds!(capped.client.call("t", json!({})).await, {"isError": true, "content": [{"text": "~10000 ms"}]});
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn pages() {
    let capped = Capped::start(&[]).await;
    let kinds = [
        ("prompts", "prompts", 1000),
        ("tools", "tools", 1000),
        ("templates", "resources/templates", 1000),
        ("resources", "resources", 500),
    ];
    for (kind, list, most) in kinds {
        let item = |number| {
            let name = format!("n{number}");
            match kind {
                "prompts" => json!({"name": name, "text": "x"}),
                "tools" => json!({"name": name, "sql": "SELECT 1"}),
                "templates" => json!({"name": name, "uriTemplate": format!("a://{number}/{{id}}"), "text": "x"}),
                _ => json!({"name": name, "uri": format!("a://{number}"), "text": "x"}),
            }
        };
        for (numbers, has_more) in [(0..most, false), (most..most + 1, true)] {
            assert_eq!(
                capped.import(json!({kind: Vec::from_iter(numbers.map(item))})).await,
                None
            );
            assert_eq!(
                capped.client.list(list).await.get("nextCursor").is_some(),
                has_more,
                "{kind}"
            );
        }
        assert_eq!(capped.client.all(list, "name").await.len(), most + 1);
    }
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn streams_and_requests() {
    let Capped { app, node, client, .. } = Capped::start(&[]).await;
    let watching = |count| json!({"resourceSubscriptions": Vec::from_iter((0..count).map(|n| format!("a://{n}")))});
    let refused = client
        .ask("subscriptions/listen", json!({"notifications": watching(1001)}))
        .await;
    assert_holds!(refused, {"message": "~1000 URIs"});
    let mut streams = vec![client.listen(watching(1000)).await];
    while streams.len() < 100 {
        streams.push(client.listen(json!({})).await);
    }
    let refused = client.send("subscriptions/listen", json!({"notifications": {}})).await;
    assert!(refused.status == 429 && refused.text.contains("100 open streams"));

    let hasty = app.client(&node, &[]).await.sessionless();
    let pings = json!(vec![json!({"jsonrpc": "2.0", "id": 7, "method": "ping"}); 100]);
    for _ in 0..10 {
        assert!(!hasty.raw(Method::POST, &pings).await.text.contains("error"));
    }
    eventually("the burst is spent", async || {
        hasty.raw(Method::POST, &pings).await.text.contains("--rate-limit")
    })
    .await;
}
