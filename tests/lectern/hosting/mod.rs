//! Tests what a host of many tenants uses: libraries, records, company sign-in, and moving a tenant.

mod billing;
mod calls;
mod company;
mod isolation;
mod libraries;
mod moving;
mod remote;
mod traces;
mod tutorial;

use serde_json::{Value, json};

use crate::support::{Api, App, Client, Node};

const ORDERS: &str = "CREATE TABLE orders (id INTEGER PRIMARY KEY, tenant INTEGER, note TEXT);
    INSERT INTO orders VALUES (1, 1, 'first teapot'), (2, 2, 'second kettle'), (3, 1, 'first cup');";
const LIBRARY: &str = r#"
    prompts:
      - {name: greet, text: Hello}
      - {name: reply, collections: [support], messages: [{resource: "orders://{{id}}"}, {text: "{{> voice}}"}]}
    resources: [{name: voice, uri: "docs://voice", text: Be warm about saucers., collections: [support]}]
    templates:
      - name: order
        uriTemplate: "orders://{id}"
        collections: [support]
        source: db
        sql: SELECT note FROM orders WHERE id = :id AND tenant = :caller_tenant
        text: "{{note}}"
    tools:
      - {name: notes, source: db, sql: "SELECT note FROM orders WHERE tenant = :caller_tenant ORDER BY id"}
    tables: [{name: orders, source: db, table: orders, only: {tenant: caller_tenant}}]
"#;

/// An installation in which `demo` and `other` follow the library `base`, as the tenants 1 and 2.
struct Host {
    app: App,
    node: Node,
    /// This has the operator's token.
    api: Api,
}

impl Host {
    async fn start(app: App, library: &str, flags: &[&str]) -> Self {
        app.on_source(ORDERS);
        for name in ["base", "other"] {
            app.run(&["workspace", "create", name]).await;
        }
        app.run(&[
            "source",
            "add",
            "db",
            "sqlite:source.db",
            "--workspace",
            "base",
            "--writable",
        ])
        .await;
        app.run(&["import", "--workspace", "base", &app.bundle(library)]).await;
        for (name, tenant) in [("demo", "tenant=1"), ("other", "tenant=2")] {
            app.run(&["workspace", "follow", name, "--library", "base", "--attr", tenant])
                .await;
        }
        let node = app.serve(flags).await;
        let api = Api::new(
            &node,
            &app.run(&["token", "create", "--operator", "--name", "host"]).await,
        )
        .if_match("*");
        Self { app, node, api }
    }

    async fn client(&self, workspace: &str, flags: &[&str]) -> Client {
        let name = format!("t{}", rand::random::<u32>());
        self.node
            .client(workspace, &self.app.token(workspace, &name, flags).await)
    }

    async fn put(&self, path: &str, body: Value) -> Value {
        self.api.done("PUT", path, body).await
    }

    /// Returns the id of a library's item that `demo` follows.
    async fn id_of(&self, name: &str) -> i64 {
        let items = self.api.get("/demo/library-items").await.body;
        let found = items["items"]
            .as_array()
            .unwrap()
            .iter()
            .find(|item| item["name"] == name);
        found.unwrap_or_else(|| panic!("no {name} in {items}"))["id"]
            .as_i64()
            .unwrap()
    }
}

async fn notes(client: &Client) -> Value {
    let result = client.call("notes", json!({})).await;
    let rows = result["structuredContent"]["rows"]
        .as_array()
        .unwrap_or_else(|| panic!("{result}"));
    rows.iter().map(|row| row["note"].clone()).collect()
}

fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}
