//! Tests three nodes on Postgres under edits, reads and subscriptions, while nodes, the store and its links fail.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use futures_util::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::{App, Client, Database, Events, Node, Proxy, eventually, http, signal, variable};

on_both_stores!(nodes_that_start_together_migrate_once);

const PAUSE: Duration = Duration::from_millis(20);

async fn nodes_that_start_together_migrate_once(app: App) {
    let app = App::empty(app.engine()).await;
    for node in join_all((0..4).map(|_| app.serve(&[]))).await {
        assert_eq!(node.readiness().await.0, 200);
    }
}

/// A workspace under load. Its edit number N sets the documents x and y to "WORKSPACE N", and adds the prompt eN.
struct Tenant<'a> {
    name: &'static str,
    token: String,
    nodes: &'a RefCell<Vec<Node>>,
    acknowledged: RefCell<Vec<u32>>,
    is_editing: Cell<bool>,
    fresh_reads: Cell<u32>,
    /// The number that the listener at each node last read. A listener reads only when it connects or is notified.
    heard: [Cell<u32>; 3],
}

impl Tenant<'_> {
    fn last(&self) -> u32 {
        self.acknowledged.borrow().last().copied().unwrap_or(0)
    }

    fn client(&self, node: usize) -> Client {
        self.nodes.borrow()[node].client(self.name, &self.token)
    }

    fn number_in(&self, text: &Value) -> u32 {
        let (workspace, number) = text.as_str().unwrap().split_once(' ').unwrap();
        assert_eq!(workspace, self.name);
        number.parse().unwrap()
    }

    fn edit_number(&self, number: u32) -> Value {
        let text = format!("{} {number}", self.name);
        let documents = ["x", "y"].map(|name| json!({"name": name, "uri": format!("docs://{name}"), "text": text}));
        let pair = json!({"name": "pair", "messages": [{"resource": "docs://x"}, {"resource": "docs://y"}]});
        json!({"format": 1, "resources": documents, "prompts": [pair, {"name": format!("e{number}"), "text": "x"}]})
    }

    async fn edit(&self) {
        let http = http().build().unwrap();
        for number in (1..).take_while(|_| self.is_editing.get()) {
            let base = self.nodes.borrow()[number as usize % 3].base.clone();
            let request = http
                .post(format!("{base}/api/v1/workspaces/{}/bundle", self.name))
                .bearer_auth(&self.token);
            if request
                .json(&self.edit_number(number))
                .send()
                .await
                .is_ok_and(|response| response.status() == 200)
            {
                self.acknowledged.borrow_mut().push(number);
            }
            sleep(PAUSE).await;
        }
    }

    /// Reads the number in x. A node that has lost the store may return an old one, but only with `ttlMs: 0`.
    async fn read(&self, client: &Client) -> Option<u32> {
        let least = self.last();
        let result = client.try_asking("resources/read", json!({"uri": "docs://x"})).await?;
        let number = self.number_in(&result["contents"][0]["text"]);
        if result["ttlMs"] != 0 {
            assert!(
                number >= least,
                "{} read {number} after {least} was acknowledged",
                self.name
            );
            self.fresh_reads.set(self.fresh_reads.get() + 1);
        }
        Some(number)
    }

    async fn keep_reading(&self, node: usize) {
        loop {
            let client = self.client(node);
            self.read(&client).await;
            if let Some(pair) = client.try_asking("prompts/get", json!({"name": "pair"})).await {
                let [x, y] = [0, 1].map(|turn| self.number_in(&pair["messages"][turn]["content"]["resource"]["text"]));
                assert_eq!(x, y, "a torn import");
            }
            sleep(PAUSE).await;
        }
    }

    async fn keep_listening(&self, node: usize) {
        let listen = async |client: Client| {
            let filter = json!({"notifications": {"resourceSubscriptions": ["docs://x"]}});
            let response = client.try_beginning("subscriptions/listen", filter).await.ok();
            let mut events = Events::new(response.filter(|response| response.status() == 200)?);
            while let Some(line) = events.line().await {
                if line.starts_with("data:") {
                    self.heard[node].set(self.read(&client).await?);
                }
            }
            Some(())
        };
        loop {
            listen(self.client(node)).await;
            sleep(PAUSE).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs the database servers that .ci/databases starts"]
async fn nothing_is_lost_when_postgres_crashes() {
    let app = App::on_server(variable("LECTERN_TEST_CRASHING_POSTGRES")).await;
    let crash = async || {
        let restart = app
            .program("bash")
            .arg(variable("LECTERN_TEST_CRASH_SCRIPT"))
            .status()
            .await;
        assert!(restart.unwrap().success());
    };
    no_edit_is_lost_torn_stale_or_untold(&app, crash).await;
}

/// PgBouncer shares two server connections among all three nodes.
#[tokio::test]
#[ignore = "needs the database servers that .ci/databases starts"]
async fn nothing_is_lost_behind_pgbouncer() {
    let store = Database::pgbouncer().await;
    let end_connections = async || {
        let others = "usename = current_user AND pid <> pg_backend_pid()";
        store
            .run(&format!(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}"
            ))
            .await;
    };
    no_edit_is_lost_torn_stale_or_untold(&App::on(Some(store.url.to_string())), end_connections).await;
}

async fn no_edit_is_lost_torn_stale_or_untold(app: &App, hurt_the_store: impl AsyncFn()) {
    let links = join_all((0..3).map(|_| Proxy::to(app.database_url.as_ref().unwrap()))).await;
    let start = async |node: usize| {
        app.serve(&["--database-url", &links[node].url, "--rate-limit", "100000"])
            .await
    };
    let nodes = RefCell::new(join_all((0..3).map(start)).await);
    let mut tenants = Vec::new();
    for name in ["one", "two"] {
        app.run(&["workspace", "create", name]).await;
        let tenant = Tenant {
            name,
            token: app.token(name, "t", &["--manage"]).await,
            nodes: &nodes,
            acknowledged: RefCell::default(),
            is_editing: Cell::new(true),
            fresh_reads: Cell::default(),
            heard: Default::default(),
        };
        app.write("first.json", tenant.edit_number(0).to_string());
        app.run(&["import", "--workspace", name, "first.json"]).await;
        tenants.push(tenant);
    }

    let faults = async {
        let mut chance =
            StdRng::seed_from_u64(std::env::var("LECTERN_TEST_SEED").map_or(1, |seed| seed.parse().unwrap()));
        for turn in 0..10 {
            let (node, lasting) = (
                chance.random_range(0..3),
                Duration::from_millis(chance.random_range(100..3000)),
            );
            let pid = nodes.borrow()[node].pid();
            match turn % 5 {
                // Dropping a node kills it. Its successor starts first, so that no new request goes to the freed port.
                0 => {
                    let successor = start(node).await;
                    nodes.borrow_mut()[node] = successor;
                }
                1 => links[node].set_connected(false),
                2 => links[node].set_stalled(true),
                3 => signal(pid, "STOP").await,
                _ => hurt_the_store().await,
            }
            sleep(lasting).await;
            if turn % 5 == 3 {
                signal(pid, "CONT").await;
            }
            links[node].set_connected(true);
            links[node].set_stalled(false);
            for tenant in &tenants {
                let before = (tenant.last(), tenant.fresh_reads.get());
                eventually("work goes on", async || {
                    tenant.last() > before.0 && tenant.fresh_reads.get() > before.1
                })
                .await;
            }
        }
        tenants.iter().for_each(|tenant| tenant.is_editing.set(false));
    };
    let check = async {
        tokio::join!(faults, join_all(tenants.iter().map(Tenant::edit)));
        for tenant in &tenants {
            let has_heard = async || tenant.heard.iter().all(|heard| heard.get() >= tenant.last());
            eventually("every listener has had its last notice", has_heard).await;
            let kept = app.serve(&[]).await;
            let names = kept.client(tenant.name, &tenant.token).all("prompts", "name").await;
            assert_eq!(
                tenant
                    .acknowledged
                    .borrow()
                    .iter()
                    .find(|number| !names.contains(&format!("e{number}"))),
                None
            );
        }
    };
    let clients = tenants.iter().flat_map(|tenant| {
        (0..3).map(move |node| async move { tokio::join!(tenant.keep_reading(node), tenant.keep_listening(node)) })
    });
    tokio::select! {
        () = check => {}
        _ = join_all(clients) => unreachable!("they never end"),
    }
}
