//! Tests many workspaces sharing one database server, and a server that hangs.

use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::support::{Api, App, Database, Engine, Proxy};

on_servers!(postgres, mariadb: [a_connection_carries_nothing_to_the_next_workspace]);

#[tokio::test]
#[ignore = "needs a Postgres server"]
async fn a_thousand_workspaces_on_one_server() {
    let (app, databases) = (
        App::new(Engine::Sqlite).await,
        [Database::postgres().await, Database::postgres().await],
    );
    for database in &databases {
        // This limit stands in for `max_connections`: the server rejects any connection beyond it.
        database
            .run(&format!("RESET ROLE; ALTER ROLE {} CONNECTION LIMIT 30", database.name))
            .await;
    }
    let node = app.serve(&["--rate-limit", "100000"]).await;
    let api = Api::new(
        &node,
        &app.run(&["token", "create", "--operator", "--name", "host"]).await,
    );
    let provision = async |n: usize| {
        api.done("POST", "", json!({"name": format!("w{n}"), "anonymous": true}))
            .await;
        let url = databases[usize::from(n.is_multiple_of(100))].url.as_str();
        api.done("POST", &format!("/w{n}/sources"), json!({"name": "db", "url": url}))
            .await;
        api.done(
            "PUT",
            &format!("/w{n}/tools/own"),
            json!({"source": "db", "sql": format!("SELECT {n} AS n")}),
        )
        .await;
    };
    stream::iter(0..1000).for_each_concurrent(4, provision).await;
    let any = node.client("w0", "");
    let call = async |n: usize| {
        let mut client = any.clone();
        client.url = format!("{}/w/w{n}/mcp", node.base);
        assert_holds!(client.call("own", json!({})).await, {"structuredContent": {"rows": [{"n": n}]}});
    };
    stream::iter(0..200).for_each(call).await;
    stream::iter(0..1000).for_each_concurrent(100, call).await;
    let sessions = async || databases[0].sessions(false).await + databases[1].sessions(false).await;
    crate::support::eventually("the cap holds for both together", async || sessions().await <= 20).await;
}

async fn a_connection_carries_nothing_to_the_next_workspace(app: App, database: Database) {
    let on_postgres = [
        "CREATE SEQUENCE s; CREATE FUNCTION leave() RETURNS int LANGUAGE plpgsql AS $$ BEGIN \
         EXECUTE 'PREPARE secret AS SELECT 1'; RETURN 1; END $$",
        "SELECT leave() AS n, pg_backend_pid() AS id",
        "SELECT count(*) AS n, pg_backend_pid() AS id FROM pg_prepared_statements WHERE name = 'secret'",
    ];
    let on_mariadb = [
        "CREATE TABLE t (n INT)",
        "SELECT (@secret := 1) AS n, connection_id() AS id",
        "SELECT count(@secret) AS n, connection_id() AS id",
    ];
    let [schema, leave, look] = database.pick(on_postgres, on_mariadb);
    database.run(schema).await;
    app.run(&["workspace", "create", "other"]).await;
    for (workspace, sql) in [("demo", leave), ("other", look)] {
        app.run(&["source", "add", "db", database.url.as_str(), "--workspace", workspace])
            .await;
        let bundle = app.bundle(&format!(
            "tools: {}",
            json!([{"name": "t", "source": "db", "sql": sql}])
        ));
        app.run(&["import", "--workspace", workspace, &bundle]).await;
    }
    let node = app.serve(&["--server-connections", "1"]).await;
    let row = async |workspace| {
        let client = node.client(workspace, &app.token(workspace, "t", &[]).await);
        client.call("t", json!({})).await["structuredContent"]["rows"][0].take()
    };
    let left = row("demo").await;
    assert_holds!(left, {"n": 1});
    assert_eq!(row("other").await, json!({"n": 0, "id": left["id"]}));
}

#[tokio::test]
#[ignore = "needs a Postgres server"]
async fn a_list_waits_once_for_a_database_that_hangs() {
    let (app, database) = (App::new(Engine::Sqlite).await, Database::postgres().await);
    let proxy = Proxy::to(database.url.as_str()).await;
    app.connect(&proxy.url).await;
    let template = |n| {
        json!({"name": format!("t{n}"), "uriTemplate": format!("t{n}://{{id}}"), "source": "db",
               "sql": "SELECT :id AS id", "list": "SELECT 1 AS id", "timeoutMs": 2000})
    };
    let templates = json!(Vec::from_iter((0..7).map(template)));
    app.import(&format!(
        "resources: [{{name: a, uri: 'docs://a', text: x}}]\ntemplates: {templates}"
    ))
    .await;
    let log = std::fs::File::create(app.path("log")).unwrap();
    let node = app
        .serve_with(&["--watch-ms", "100"], |command| command.stderr(log))
        .await;
    let client = app.client(&node, &[]).await;
    let mut events = client.listen(json!({"resourcesListChanged": true})).await;
    assert_eq!(client.all("resources", "uri").await.len(), 8);

    proxy.set_stalled(true);
    for _ in 0..3 {
        assert_holds!(client.list("resources").await, {"ttlMs": 0, "resources": [{"uri": "docs://a"}], "nextCursor": "$absent"});
    }
    assert_eq!(
        std::fs::read_to_string(app.path("log"))
            .unwrap()
            .matches("a listing failed")
            .count(),
        1
    );
    proxy.set_stalled(false);
    assert!(events.notice().await.contains("resources"));
    assert_eq!(client.all("resources", "uri").await.len(), 8);
}

#[tokio::test]
async fn a_slow_listing_hides_no_other() {
    let app = App::new(Engine::Sqlite).await;
    let template = |name: &str, list: &str| json!({"name": name, "uriTemplate": format!("{name}://{{n}}"), "sql": "SELECT :n AS n", "list": list, "timeoutMs": 1000});
    let templates = json!([
        template("slow", crate::support::FOREVER),
        template("quick", "SELECT 1 AS n")
    ]);
    let (_node, client) = app.start(&format!("templates: {templates}")).await;
    assert_eq!(client.all("resources", "uri").await, ["quick://1"]);
}
