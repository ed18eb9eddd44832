//! Tests importing the configuration of MCP Toolbox.

use serde_json::json;

use crate::{
    imports::importing::assert_says,
    support::{Api, App, Database, Engine},
};

on_servers!(postgres, mariadb, mysql: [a_server_comes_with_its_tools]);

const HOTELS: &str = "CREATE TABLE hotels (id INTEGER PRIMARY KEY, name TEXT, stars INTEGER); \
                      INSERT INTO hotels VALUES (1, 'Alp', 3), (2, 'Bay', 4), (3, 'Cove', 5)";
const MAPS: &str = r#"# Needs ${NOT_SET} in no way.
sources:
  my-db:
    kind: sqlite
    database: ${DB_FILE:source.db}
  warehouse: {kind: bigquery, project: "${NOT_SET}"}
authServices:
  google: {kind: google, clientId: "${NOT_SET}"}
tools:
  hotels.find:
    kind: sqlite-sql
    source: my-db
    description: |
      Finds hotels.
    statement: SELECT name, '?' AS mark FROM hotels WHERE stars >= ? AND name <> ? AND id IN (?, ?1) /* $9 */ ORDER BY id;
    parameters:
      - {name: min-stars, type: integer, description: Least, default: ${STARS:3}, minValue: 1, maxValue: 5}
      - {name: not, type: string, description: Name, allowedValues: ["^[A-Z]"], excludedValues: [Secret]}
      - {name: id, type: float, description: Key, required: false}
  rename:
    kind: sqlite-sql
    source: my-db
    description: Renames one.
    statement: UPDATE hotels SET name = $2 WHERE id = $1
    parameters: [{name: id, type: integer, description: Key}, {name: name, type: string, allowedValues: [Dune, Elm]}]
  spliced: {kind: sqlite-sql, source: my-db, statement: "SELECT * FROM {{.t}}", templateParameters: [{name: t}]}
  guarded: {kind: sqlite-sql, source: my-db, statement: SELECT 1, authRequired: [google]}
  own: {kind: sqlite-sql, source: my-db, statement: "SELECT ?", parameters: [{name: me, authServices: [{name: google, field: sub}]}]}
  anything: {kind: sqlite-execute-sql, source: my-db}
  broken: {kind: sqlite-sql, source: my-db, statement: SELECT * FROM gone}
prompts:
  review:
    description: Reviews one.
    arguments: [{name: hotel, description: Name}, {name: tone, description: Tone, required: false}]
    messages:
      - content: "Review {{ .hotel }}{{if .tone}} in a {{.tone}} tone {{- else}} plainly{{end}}."
      - {role: assistant, content: Gladly}
  looping: {messages: [{content: "{{range .x}}{{end}}"}]}
toolsets:
  reading: [hotels.find]
  all: [hotels.find, rename]
"#;

/// Rewrites a configuration in Toolbox's flat layout, which has one YAML document for each entry.
fn flattened(maps: &str) -> String {
    let (mut kind, mut flat) = ("", String::new());
    for line in maps.lines().skip(1) {
        match line
            .strip_prefix("  ")
            .map(|inner| (inner.strip_prefix("  "), inner.split_once(':')))
        {
            None => kind = line.trim_end_matches("s:"),
            Some((Some(deeper), _)) => flat += &format!("{}\n", deeper.replace("kind:", "type:")),
            Some((None, named)) => {
                let (name, rest) = named.unwrap();
                flat += &match rest.trim().strip_prefix('{') {
                    Some(fields) => {
                        format!(
                            "---\n{{kind: {kind}, name: {name}, {}\n",
                            fields.replace("kind:", "type:")
                        )
                    }
                    None if rest.is_empty() => format!("---\nkind: {kind}\nname: {name}\n"),
                    None => format!("---\nkind: {kind}s\nname: {name}\ntools: {rest}\n"),
                };
            }
        }
    }
    flat + "---\n"
}

#[tokio::test]
async fn both_layouts_give_the_same_working_tools() {
    let mut exports = Vec::new();
    for text in [MAPS.to_owned(), flattened(MAPS)] {
        let app = App::new(Engine::Sqlite).await;
        app.on_source(HOTELS);
        app.write_on_windows("Tools.YML", &text);
        app.import_files(&["Tools.YML", "--dry-run"]).await;
        assert_eq!(app.run(&["source", "list", "--workspace", "demo"]).await, "");
        assert_says(
            &app.import_files(&["Tools.YML"]).await,
            &[
                "4 added, 0 changed, 0 unchanged, 0 trashed, 8 skipped",
                "\"spliced\": it splices text",
                "\"guarded\": it needs an auth service",
                "\"own\": its parameter me comes from an auth service",
                "not sqlite-execute-sql",
                "not bigquery",
                "\"broken\": sql: no such table",
                "{{range .x}}",
                "source my-db: it is writable",
                "min-stars is now min_stars",
            ],
        );
        assert_says(
            &app.import_files(&["Tools.YML"]).await,
            &["0 added, 0 changed, 4 unchanged"],
        );

        // The source's file must still be found when the server runs in another directory.
        let node = app.serve_with(&[], |command| command.current_dir("/")).await;
        let client = app.client(&node, &[]).await;
        assert_holds!(client.call("rename", json!({"id": 2, "name": "Dune"})).await, {"structuredContent": {"affected": 1}});
        let found = client.call("hotels_find", json!({"not": "Alp", "id": 2})).await;
        assert_eq!(
            found["structuredContent"]["rows"],
            json!([{"name": "Dune", "mark": "?"}, {"name": "Cove", "mark": "?"}])
        );
        for (tool, unfit) in [
            ("hotels_find", json!({"not": "A", "min_stars": 6})),
            ("hotels_find", json!({"not": "lower"})),
            ("hotels_find", json!({"not": "Top Secret"})),
            ("rename", json!({"id": 1, "name": "Fir"})),
        ] {
            assert_holds!(client.call(tool, unfit).await, {"isError": true});
        }
        assert_eq!(
            client.said("review", json!({"hotel": "Bay"})).await,
            "Review Bay plainly."
        );
        assert_eq!(
            client.said("review", json!({"hotel": "Bay", "tone": "warm"})).await,
            "Review Bay in a warm tone."
        );
        assert_eq!(
            app.client(&node, &["--collection", "reading"])
                .await
                .all("tools", "name")
                .await,
            ["hotels_find"]
        );
        exports.push(app.exported().await);
    }
    assert_eq!(exports[0], exports[1]);
}

async fn a_server_comes_with_its_tools(app: App, database: Database) {
    database.run(HOTELS).await;
    let (engine, name, port) = (
        if database.is_postgres { "postgres" } else { "mysql" },
        &database.name,
        database.url.port().unwrap(),
    );
    let source = format!(
        "kind: source\nname: db\ntype: {engine}\nhost: 127.0.0.1\nport: {port}\nuser: {name}\ndatabase: {name}\npassword: ${{DB_WORD}}\n"
    );
    let (statement, ids, given) = match database.is_postgres {
        true => (
            "id = ANY($2::int[]) AND stars > $1 AND $1 > 0",
            "type: array, items: {name: id, type: integer}",
            json!([1, 3]),
        ),
        false => ("stars > ? AND id = ?", "type: integer", json!(3)),
    };
    let parameters = format!("[{{name: stars, type: integer}}, {{name: ids, {ids}}}]");
    app.write("config/sources.yaml", source);
    app.write("config/tools.yaml", format!("tools:\n  find:\n    kind: {engine}-sql\n    source: db\n    statement: SELECT name FROM hotels WHERE {statement}\n    parameters: {parameters}"));
    assert_says(
        &app.refused(&["import", "--workspace", "demo", "config"]).await,
        &["source db: the variable DB_WORD is not set"],
    );
    let import = async |word| {
        app.command(&["import", "--workspace", "demo", "config"])
            .env("DB_WORD", word)
            .output()
            .await
            .unwrap()
    };
    let refused = import("#wrong: @/").await;
    assert_eq!(refused.status.code(), Some(1));
    assert_says(
        &String::from_utf8_lossy(&refused.stderr),
        &["refused the user or the password"],
    );
    assert!(import(Database::PASSWORD).await.status.success());
    assert_eq!(
        app.run(&["source", "list", "--workspace", "demo"]).await,
        format!("db\t{engine}\tread-only")
    );
    let node = app.serve(&[]).await;
    let found = app
        .client(&node, &[])
        .await
        .call("find", json!({"stars": 3, "ids": given}))
        .await;
    assert_eq!(found["structuredContent"]["rows"], json!([{"name": "Cove"}]));
    assert!(!app.exported().await.to_string().contains(Database::PASSWORD));
}

#[tokio::test]
async fn a_tenant_reaches_no_file_host_or_variable_through_an_import() {
    let app = App::new(Engine::Sqlite).await;
    app.on_source(HOTELS);
    let node = app
        .serve_with(&[], |command| command.env("SERVERS_OWN", "leaked"))
        .await;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let configuration = json!({
        "sources": {
            "db": {"kind": "sqlite", "database": app.path("source.db")},
            "server": {"kind": "postgres", "host": "127.0.0.1", "port": listener.local_addr().unwrap().port(), "user": "u"},
            "filled": {"kind": "postgres", "host": "127.0.0.1", "user": "${SERVERS_OWN}"},
        },
        "tools": {"count": {"kind": "sqlite-sql", "source": "db", "statement": "SELECT count(*) FROM hotels"}},
        "prompts": {"p": {"messages": [{"content": "${SERVERS_OWN}"}]}},
    });
    let import = async |role| {
        let api = Api::new(
            &node,
            &app.token(
                "demo",
                &format!("{role}{}", rand::random::<u32>()),
                &["--manage", "--role", role],
            )
            .await,
        );
        api.done("POST", "/demo/bundle", &configuration).await
    };
    assert_holds!(import("owner").await, {"added": [], "skipped": [
        {"subject": "prompt \"p\"", "reason": "~command line only"},
        {"reason": "~only the installation's operator"},
        {"reason": "~the operator allows"},
        {"reason": "~command line only"},
        {"reason": "~no source"},
    ]});
    assert_holds!(import("editor").await["skipped"][1], {"subject": "source db", "reason": "~developer role"});
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    app.add_source("", &[]).await;
    assert_holds!(import("developer").await, {"added": ["tool count"]});
}

#[tokio::test]
async fn importing_again_follows_the_toolsets_and_grants_no_more_than_is_used() {
    let app = App::new(Engine::Sqlite).await;
    app.on_source(HOTELS);
    let tool = |statement: &str| json!({"kind": "sqlite-sql", "source": "db", "statement": statement});
    let brief = json!({"name": "brief", "type": "boolean", "default": false});
    let mut configuration = json!({
        "sources": {"db": {"kind": "sqlite", "database": "source.db"}},
        "tools": {"a": tool("SELECT 1"), "b": tool("SELECT 2"), "broken": tool("DELETE FROM gone")},
        "prompts": {"p": {"arguments": [brief], "messages": [{"content": "Go{{if .brief}} briefly{{end}}"}]}},
        "toolsets": {"main": ["a"]},
    });
    app.write("tools.yaml", configuration.to_string());
    app.import_files(&["tools.yaml"]).await;
    assert_eq!(
        app.run(&["source", "list", "--workspace", "demo"]).await,
        "db\tsqlite\tread-only"
    );
    configuration["toolsets"]["main"] = json!(["b"]);
    app.write("tools.yaml", configuration.to_string());
    app.import_files(&["tools.yaml"]).await;
    let node = app.serve(&[]).await;
    assert_eq!(
        app.client(&node, &["--collection", "main"])
            .await
            .all("tools", "name")
            .await,
        ["b"]
    );
    assert_eq!(app.client(&node, &[]).await.said("p", json!({})).await, "Go");
    configuration["tools"]["b"]["authRequired"] = json!(["google"]);
    app.write("tools.yaml", configuration.to_string());
    assert_says(
        &app.import_files(&["tools.yaml"]).await,
        &["The tool of this name that is here already stays"],
    );
}
