//! What the tests share: installations, clients, mock servers and assertions.

// The macros come first, so that the modules below can use them.

/// Runs each function once on SQLite and once on Postgres, with an installation of its own.
macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::support::App::new(crate::support::Engine::Sqlite).await).await;
            })*
        }
        mod postgres {
            $(#[tokio::test]
            #[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
            async fn $test() {
                super::$test(crate::support::App::new(crate::support::Engine::Postgres).await).await;
            })*
        }
    };
}

/// Runs each function with a source named `db` on each of these servers.
macro_rules! on_servers {
    ($($module:ident),*: $tests:tt) => { $(on_servers!(@one $module $tests);)* };
    (@one $module:ident [$($test:ident),* $(,)?]) => {
        mod $module {
            $(#[tokio::test]
            #[ignore = "needs the database servers that .ci/databases starts"]
            async fn $test() {
                let app = crate::support::App::new(crate::support::Engine::Sqlite).await;
                super::$test(app, crate::support::Database::$module().await).await;
            })*
        }
    };
}

/// Asserts that a JSON value matches a pattern. See `holds` for the rules.
macro_rules! assert_holds {
    ($actual:expr, $($expected:tt)+) => {{
        let (actual, expected) = (&$actual, serde_json::json!($($expected)+));
        assert!(crate::support::holds(actual, &expected), "wanted {expected}\n   got {actual}");
    }};
}

mod api;
mod app;
mod client;
mod database;
pub mod files;
mod issuer;
mod model;
mod node;
mod oauth;
mod pages;
mod proxy;
mod web_proxy;
mod wire;

use serde_json::Value;

pub use self::{
    api::Api,
    app::{App, Engine, PASSWORD},
    client::{Client, Events, LATEST, Reply, http},
    database::{Database, variable},
    issuer::{Habits, Issuer},
    model::Model,
    node::{Node, signal},
    oauth::{CALLBACK, OAuthApp, VERIFIER, query_of},
    pages::{Page, Visitor},
    proxy::Proxy,
    web_proxy::WebProxy,
    wire::Wire,
};

/// Matches JSON against a pattern. An object may have extra keys, but a list must have the same length. `"$absent"`
/// marks a key that must be missing, and a string that starts with `~` matches a substring.
pub fn holds(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => expected.iter().all(|(key, expected)| {
            actual
                .get(key)
                .map_or(expected == "$absent", |actual| holds(actual, expected))
        }),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && actual
                    .iter()
                    .zip(expected)
                    .all(|(actual, expected)| holds(actual, expected))
        }
        (Value::String(actual), Value::String(expected)) if expected.starts_with('~') => {
            actual.contains(&expected[1..])
        }
        _ => actual == expected,
    }
}

/// How long a test waits for an expected event before it fails.
pub const PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(std::time::Duration::from_millis(25)).await;
        }
    };
    tokio::time::timeout(PATIENCE, waiting)
        .await
        .unwrap_or_else(|_| panic!("never happened: {what}"));
}

/// A statement that runs until it is stopped.
pub const FOREVER: &str = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT count(*) AS n FROM c";
/// A query that counts the sessions waiting for a lock on a Postgres store.
pub const WAITING_FOR_A_LOCK: &str =
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";

/// Returns the path and the text of each file at or below `path`.
pub fn sources(path: &std::path::Path) -> Vec<(String, String)> {
    if path.is_dir() {
        return std::fs::read_dir(path)
            .unwrap()
            .flat_map(|entry| sources(&entry.unwrap().path()))
            .collect();
    }
    vec![(path.display().to_string(), std::fs::read_to_string(path).unwrap())]
}
