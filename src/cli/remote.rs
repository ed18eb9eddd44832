//! A client of a server's management API, for the commands that can do without access to the store.

use std::{error::Error, time::Duration};

use clap::Args;
use reqwest::{Method, RequestBuilder, StatusCode, header};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use url::Url;

use super::context::warn;
use crate::{
    fetch,
    model::{auth::network, reason::Reason, text::names, validation::quote},
};

const CONNECT_TIME: Duration = Duration::from_secs(30);
/// A large import is checked whole before the server answers.
const ANSWER_TIME: Duration = Duration::from_secs(1800);
const MAX_TRIES: usize = 10;

#[derive(Args)]
#[command(next_help_heading = "Through a server")]
pub struct RemoteArgs {
    /// Work through the server at this address, and not on the store
    #[arg(long, env = "LECTERN_SERVER", value_name = "URL")]
    server: Option<String>,
    /// A token that manages the workspace; prefer the variable, which other users cannot see
    #[arg(long, env = "LECTERN_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

/// One workspace on a server.
pub struct Remote {
    client: reqwest::Client,
    base: String,
    token: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct RemoteError {
    pub reason: Option<Reason>,
    message: String,
}

/// An entry of a list of items.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RemoteItem {
    pub name: String,
    pub published_version: Option<i64>,
    pub bundle: Option<String>,
}

impl RemoteArgs {
    /// Returns `None` if no server is named.
    pub fn connect(&self, workspace: &str) -> Result<Option<Remote>, Box<dyn Error>> {
        // A CI job often sets a variable that has no value to the empty text.
        let Some(server) = self.server.as_deref().filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let server = &Url::parse(server)
            .map_err(|error| format!("--server is no address such as https://example.com: {error}"))?;
        let token = self.token.as_deref().map(str::trim).filter(|token| !token.is_empty());
        let token = token.ok_or("--server needs a token that manages: set LECTERN_TOKEN to it")?;
        if !names::is_workspace_name(workspace) {
            return Err(format!("there is no workspace {}", quote(workspace)).into());
        }
        if !network::is_protected(server.as_str()) {
            warn(&[format!(
                "{server} is not https, so the token crosses the network in the clear"
            )]);
        }
        let client = fetch::client().connect_timeout(CONNECT_TIME).read_timeout(ANSWER_TIME);
        Ok(Some(Remote {
            client: if network::is_loopback(server) {
                client.no_proxy()
            } else {
                client
            }
            .build()?,
            base: format!(
                "{}/api/v1/workspaces/{workspace}",
                server.as_str().trim_end_matches('/')
            ),
            token: token.to_owned(),
        }))
    }
}

impl RemoteError {
    fn other(message: String) -> Self {
        Self { reason: None, message }
    }

    fn of_answer(status: StatusCode, body: &[u8]) -> Self {
        let error = &serde_json::from_slice::<Value>(body).unwrap_or_default()["error"];
        let Some(message) = error["message"].as_str() else {
            return Self::other(format!(
                "the server answered {status}, and not as Lectern's API does; check --server"
            ));
        };
        let parts = [
            error["file"].as_str(),
            error["item"].as_str(),
            error["field"].as_str(),
            Some(message),
        ];
        Self {
            reason: serde_json::from_value(error["reason"].clone()).ok(),
            message: Vec::from_iter(parts.into_iter().flatten()).join(": "),
        }
    }
}

impl Remote {
    /// Sends the request that `finish` completes, again if the server is only busy. `path` is below the workspace.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        finish: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Vec<u8>, RemoteError> {
        let unreachable = |error: reqwest::Error| {
            RemoteError::other(format!("cannot reach the server: {}", fetch::root_cause(&error)))
        };
        let mut tries = 0;
        loop {
            let request = self
                .client
                .request(method.clone(), format!("{}{path}", self.base))
                .bearer_auth(&self.token);
            let response = finish(request).send().await.map_err(unreachable)?;
            let (status, body) = (response.status(), response.bytes().await.map_err(unreachable)?);
            tries += 1;
            match status {
                _ if status.is_success() => return Ok(body.into()),
                StatusCode::TOO_MANY_REQUESTS if tries < MAX_TRIES => tokio::time::sleep(Duration::from_secs(1)).await,
                _ => return Err(RemoteError::of_answer(status, &body)),
            }
        }
    }

    pub async fn json<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        finish: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<T, RemoteError> {
        let body = self.send(method, path, finish).await?;
        serde_json::from_slice(&body)
            .map_err(|error| RemoteError::other(format!("the server's answer does not fit: {error}")))
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Result<T, RemoteError> {
        self.json(Method::POST, path, |request| {
            request
                .header(header::CONTENT_TYPE, "application/json")
                .body(body.to_string())
        })
        .await
    }

    /// Lists all items of a kind, given by its plural.
    pub async fn items(&self, kinds: &str) -> Result<Vec<RemoteItem>, RemoteError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page {
            items: Vec<RemoteItem>,
            next_cursor: Option<String>,
        }
        let (mut items, mut after) = (Vec::new(), String::new());
        loop {
            let page: Page = self
                .json(Method::GET, &format!("/{kinds}?limit=1000{after}"), |request| request)
                .await?;
            // A name becomes part of paths, here and on the disk.
            items.extend(page.items.into_iter().filter(|item| names::is_name(&item.name)));
            match page.next_cursor {
                Some(cursor) => after = format!("&cursor={cursor}"),
                None => return Ok(items),
            }
        }
    }
}

/// Returns the query string of the pairs that have a value.
pub fn query_of<const N: usize>(pairs: [(&str, Option<String>); N]) -> String {
    let given = pairs.into_iter().filter_map(|(name, value)| Some((name, value?)));
    url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(given)
        .finish()
}
