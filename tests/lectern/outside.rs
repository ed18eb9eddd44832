//! Tests Lectern with third-party programs: MCP client libraries, the conformance suite, and browsers.

use rmcp::{
    model::{ClientConfig, ProtocolVersion, ServerNotification},
    service::{ClientLifecycleMode, ClientServiceExt, RoleClient},
    transport::{
        IntoTransport, StreamableHttpClientTransport, TokioChildProcess,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::{App, Engine, PATIENCE, http, variable};

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");
const LIBRARY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/library.yaml");

async fn with_library() -> App {
    let app = App::new(Engine::Sqlite).await;
    app.run(&["import", "--workspace", "demo", LIBRARY]).await;
    app
}

fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

async fn use_with_rmcp<E: std::error::Error + Send + Sync + 'static, A>(
    app: &App,
    transport: impl IntoTransport<RoleClient, E, A>,
) {
    let lifecycle = ClientLifecycleMode::Discover {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
    };
    let client = ClientConfig::default()
        .serve_with_lifecycle(transport, lifecycle)
        .await
        .unwrap();
    assert_holds!(json!(client.list_all_prompts().await.unwrap()), [{"name": "greet"}]);
    assert_holds!(json!(client.list_all_resources().await.unwrap()), [{"uri": "docs://note"}, {"uri": "squares://3"}]);
    assert_holds!(json!(client.list_all_tools().await.unwrap()), [{"name": "double"}]);
    assert_holds!(json!(client.read_resource(typed(json!({"uri": "squares://3"}))).await.unwrap()), {"contents": [{"text": r#"{"square":9}"#}]});
    let prompt = client
        .get_prompt(typed(json!({"name": "greet", "arguments": {"who": "you"}})))
        .await
        .unwrap();
    assert_holds!(json!(prompt), {"messages": [{"content": {"resource": {"text": "A note"}}}, {"content": {"text": "Hello, you"}}]});
    let result = client
        .call_tool(typed(json!({"name": "double", "arguments": {"n": 21}})))
        .await
        .unwrap();
    assert_holds!(json!(result), {"structuredContent": 42});

    let mut subscription = client.listen(typed(json!({"promptsListChanged": true}))).await.unwrap();
    app.import("prompts: [{name: added, text: x}]").await;
    let heard = tokio::time::timeout(PATIENCE, subscription.next())
        .await
        .unwrap()
        .unwrap();
    assert!(
        matches!(heard, Some(ServerNotification::PromptListChangedNotification(_))),
        "{heard:?}"
    );
}

#[tokio::test]
async fn rmcp_over_http() {
    let app = with_library().await;
    let node = app.serve(&[]).await;
    let client = app.client(&node, &[]).await;
    let config = StreamableHttpClientTransportConfig::with_uri(client.url).auth_header(client.token);
    use_with_rmcp(
        &app,
        StreamableHttpClientTransport::with_client(http().build().unwrap(), config),
    )
    .await;
}

#[tokio::test]
async fn rmcp_over_stdio() {
    let app = with_library().await;
    use_with_rmcp(
        &app,
        TokioChildProcess::new(app.command(&["stdio", "--workspace", "demo"])).unwrap(),
    )
    .await;
}

/// Runs a script, which starts its own servers from the binary named in `LECTERN_TEST_BINARY`.
async fn script(app: &App, program: &str, arguments: &[&str]) {
    let mut command = app.program(program);
    command
        .args(arguments)
        .env("LECTERN_TEST_BINARY", env!("CARGO_BIN_EXE_lectern"));
    let output = command
        .output()
        .await
        .unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{printed}");
    println!("{printed}");
}

async fn node_tests(name: &str) {
    script(
        &App::empty(Engine::Sqlite).await,
        "node",
        &["--test", &format!("{TESTS}/node/{name}.test.js")],
    )
    .await;
}

async fn node_tests_on_postgres(name: &str) {
    let server = format!("LECTERN_TEST_STORE_SERVER={}", variable("LECTERN_TEST_POSTGRES"));
    script(
        &App::empty(Engine::Sqlite).await,
        "env",
        &[&server, "node", "--test", &format!("{TESTS}/node/{name}.test.js")],
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Python with the packages in tests/python/requirements.txt"]
async fn the_python_client() {
    script(
        &with_library().await,
        "python3",
        &[&format!("{TESTS}/python/client.py")],
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Node 22, and `npm ci` in tests/node"]
async fn the_typescript_clients() {
    node_tests("clients").await;
}

#[tokio::test]
#[ignore = "needs Node 22, and `npm ci` in tests/node"]
async fn the_conformance_suite() {
    node_tests("conformance").await;
}

#[tokio::test]
#[ignore = "needs Chromium, Node 22, and `npm ci` in tests/node"]
async fn a_music_shop_from_browser_to_client() {
    node_tests("music-shop").await;
}

#[tokio::test]
#[ignore = "needs Chromium, Node 22, and `npm ci` in tests/node"]
async fn every_screen_is_accessible() {
    node_tests("screens").await;
}

#[tokio::test]
#[ignore = "needs Chromium, nginx, Node 22, and `npm ci` in tests/node"]
async fn hosting_from_invitation_to_refresh() {
    node_tests("hosting").await;
}

/// Runs a file of browser tests once on each store.
macro_rules! in_a_browser {
    ($($test:ident: $file:literal),* $(,)?) => {
        $(mod $test {
            #[tokio::test]
            #[ignore = "needs Chromium, Firefox, Node 22, and `npm ci` in tests/node"]
            async fn sqlite() {
                super::node_tests($file).await;
            }

            #[tokio::test]
            #[ignore = "needs Chromium, Firefox, Node 22, `npm ci` in tests/node, psql and a Postgres server"]
            async fn postgres() {
                super::node_tests_on_postgres($file).await;
            }
        })*
    };
}

in_a_browser!(
    the_journeys_of_editors: "journeys",
    old_tabs: "habits/old-tabs",
    double_clicks: "habits/double-clicks",
    filing: "habits/filing",
    breakage: "habits/breakage",
    editions: "habits/editions",
    broken_items: "habits/broken",
    typed_text: "habits/typed-text",
    dead_ends: "habits/dead-ends",
    tables: "habits/tables",
    searching: "search",
    skills: "skills",
    evaluation: "evaluation",
    libraries: "libraries",
);
