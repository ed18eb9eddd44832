//! Tests that a node with a lease answers without the store, and still never misses an acknowledged edit.

use std::time::Duration;

use serde_json::json;

use crate::support::{Api, App, Client, Engine, Node, Proxy, eventually, signal};

/// Two nodes on Postgres. One takes the edits, and the other holds a lease over a link that can be stalled or cut.
struct Pair {
    app: App,
    editing: Node,
    api: Api,
    link: Proxy,
    holder: Node,
    client: Client,
}

impl Pair {
    async fn start() -> Self {
        let app = App::new(Engine::Postgres).await;
        let (editing, client) = app.start("prompts: [{name: p, text: '0'}]").await;
        let link = Proxy::to(app.database_url.as_ref().unwrap()).await;
        let holder = app
            .serve(&["--database-url", &link.url, "--rate-limit", "100000"])
            .await;
        let api = Api::new(&editing, &app.token("demo", "edits", &["--manage"]).await).if_match("*");
        Self {
            client: client.at(&holder),
            app,
            editing,
            api,
            link,
            holder,
        }
    }

    /// Waits until the holder answers many requests with next to no exchanges with the store.
    async fn until_leased(&self) {
        eventually("the node has a lease", async || {
            self.link.round_trips();
            for _ in 0..30 {
                self.client.list("tools").await;
            }
            self.link.round_trips() < 10
        })
        .await;
    }

    async fn edit(&self, text: &str) {
        self.api
            .done("PUT", "/demo/prompts/p", json!({"text": text, "title": text}))
            .await;
    }

    /// Returns the prompt's title, unless the holder says that its answer may be old.
    async fn fresh_title(&self) -> Option<String> {
        let list = self
            .client
            .try_asking("prompts/list", json!({}))
            .await
            .filter(|list| list["ttlMs"] != 0)?;
        Some(list["prompts"][0]["title"].as_str().unwrap_or_default().to_owned())
    }
}

#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn an_edit_outwaits_a_holder_that_cannot_hear_of_it() {
    let pair = Pair::start().await;
    for fault in ["stalled", "cut", "paused", "paused and stalled"] {
        pair.until_leased().await;
        pair.link.set_stalled(fault.contains("stalled"));
        pair.link.set_connected(fault != "cut");
        if fault.contains("paused") {
            signal(pair.holder.pid(), "STOP").await;
        }
        pair.edit(fault).await;
        assert_eq!(
            pair.app.count("SELECT count(*) FROM leases").await,
            0,
            "no later edit waits for it"
        );

        // A paused node finds this request waiting when it wakes, before it has read anything.
        let wake = async {
            tokio::time::sleep(Duration::from_millis(50)).await;
            signal(pair.holder.pid(), "CONT").await;
        };
        let (title, ()) = tokio::join!(pair.fresh_title(), wake);
        assert!(
            title.as_deref().is_none_or(|title| title == fault),
            "{fault}: {title:?}"
        );

        pair.link.set_stalled(false);
        pair.link.set_connected(true);
        eventually("the node is back", async || {
            pair.fresh_title().await.is_some_and(|title| title == fault)
        })
        .await;
    }
}

#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn a_revocation_outwaits_it_too() {
    let pair = Pair::start().await;
    let client = pair.holder.client("demo", &pair.app.token("demo", "short", &[]).await);
    pair.until_leased().await;
    assert_eq!(client.status().await, 200);
    pair.link.set_stalled(true);
    pair.api.done("DELETE", "/demo/tokens/short", "").await;
    // The link comes back while the node waits for its read, which must then show the revocation.
    let mend = async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        pair.link.set_stalled(false);
    };
    assert_eq!(tokio::join!(client.status(), mend).0, 401);
}

#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn no_listener_is_told_while_a_holder_could_give_the_old_list() {
    let pair = Pair::start().await;
    let mut events = pair
        .client
        .at(&pair.editing)
        .listen(json!({"promptsListChanged": true}))
        .await;
    pair.until_leased().await;
    pair.link.set_stalled(true);
    let list_when_told = async {
        events.notice().await;
        pair.fresh_title().await
    };
    let (title, ()) = tokio::join!(list_when_told, pair.edit("new"));
    assert!(title.as_deref().is_none_or(|title| title == "new"), "{title:?}");
}

#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn a_holder_that_hears_keeps_its_lease_until_it_stops() {
    let mut pair = Pair::start().await;
    pair.until_leased().await;
    for round in 0..20 {
        pair.edit(&round.to_string()).await;
        assert_eq!(pair.fresh_title().await, Some(round.to_string()));
    }
    assert_eq!(pair.app.count("SELECT count(*) FROM leases").await, 1);
    pair.holder.terminate().await;
    assert_eq!(pair.app.count("SELECT count(*) FROM leases").await, 0);
}

#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn a_repeated_edit_waits_as_the_first_does() {
    let pair = Pair::start().await;
    pair.until_leased().await;
    pair.link.set_stalled(true);
    let repeat = async {
        eventually("the first has committed", async || {
            pair.app.count("SELECT count(*) FROM tokens").await == 1
        })
        .await;
        pair.api.send("DELETE", "/demo/tokens/t1", "").await;
        pair.fresh_title().await
    };
    let (title, _) = tokio::join!(repeat, pair.api.done("DELETE", "/demo/tokens/t1", ""));
    assert_eq!(title, None);
}
