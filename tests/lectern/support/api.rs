//! A client of the management API.

use serde_json::Value;

use super::{Node, Reply, http};

/// A client that calls the management API with one token. Paths are relative to `/api/v1/workspaces`.
#[derive(Clone)]
pub struct Api {
    http: reqwest::Client,
    root: String,
    token: String,
    tag: Option<String>,
}

impl Api {
    pub fn new(node: &Node, token: &str) -> Self {
        let root = format!("{}/api/v1/workspaces", node.base);
        Self {
            http: http().build().unwrap(),
            root,
            token: token.to_owned(),
            tag: None,
        }
    }

    pub fn if_match(&self, tag: &str) -> Self {
        Self {
            tag: Some(tag.to_owned()),
            ..self.clone()
        }
    }

    /// Returns a client that sends this reply's ETag in `If-Match`.
    pub fn having_seen(&self, reply: &Reply) -> Self {
        self.if_match(reply.headers["etag"].to_str().unwrap())
    }

    pub async fn send(&self, verb: &str, path: &str, body: impl ToString) -> Reply {
        Reply::read(self.send_bytes(verb, path, body.to_string().into()).await).await
    }

    pub async fn send_bytes(&self, verb: &str, path: &str, body: Vec<u8>) -> reqwest::Response {
        let mut request = self
            .http
            .request(verb.parse().unwrap(), format!("{}{path}", self.root))
            .body(body);
        if !self.token.is_empty() {
            request = request.bearer_auth(&self.token);
        }
        if let Some(tag) = &self.tag {
            request = request.header("If-Match", tag);
        }
        request.send().await.unwrap()
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "").await
    }

    /// Sends a request, asserts that it succeeded, and returns the response body.
    pub async fn done(&self, verb: &str, path: &str, body: impl ToString) -> Value {
        let reply = self.send(verb, path, body).await;
        assert!(reply.status < 300, "{verb} {path}: {}", reply.text);
        reply.body
    }
}
