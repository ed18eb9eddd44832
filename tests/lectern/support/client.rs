//! An MCP client that shows each reply as it came over the wire.

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{
    Method, Response,
    header::{HeaderMap, HeaderName},
};
use serde_json::{Value, json};

use super::{Node, PATIENCE};

pub const LATEST: &str = "2026-07-28";

pub fn http() -> reqwest::ClientBuilder {
    #[expect(deprecated, reason = "ring is the one provider that is built")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy()
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub url: String,
    pub token: String,
    stateless: bool,
    /// These headers are applied last. An empty value removes the header.
    overrides: Vec<(String, String)>,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    pub body: Value,
}

impl Reply {
    pub async fn read(response: Response) -> Self {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Self {
            status,
            headers,
            body: serde_json::from_str(&text).unwrap_or_default(),
            text,
        }
    }

    /// Returns the HTTP status and the JSON-RPC error code, which is 0 if there is no error.
    pub fn codes(&self) -> (u16, i64) {
        (self.status, self.body["error"]["code"].as_i64().unwrap_or(0))
    }
}

impl Client {
    pub fn new(url: String, token: &str) -> Self {
        Self {
            http: http().build().unwrap(),
            url,
            token: token.to_owned(),
            stateless: true,
            overrides: Vec::new(),
        }
    }

    pub fn with(&self, header: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.overrides.push((header.to_owned(), value.to_owned()));
        client
    }

    /// Returns the same client, pointed at another node.
    pub fn at(&self, node: &Node) -> Self {
        Self {
            url: format!("{}{}", node.base, &self.url[self.url.find("/w/").unwrap()..]),
            ..self.clone()
        }
    }

    /// Returns a client for the revisions that use sessions, which has not sent `initialize` yet.
    pub fn sessionless(&self) -> Self {
        Self {
            stateless: false,
            ..self.clone()
        }
    }

    pub async fn in_session(&self, revision: &str) -> Self {
        self.in_session_with(revision, json!({})).await
    }

    pub async fn in_session_with(&self, revision: &str, capabilities: Value) -> Self {
        let hello = json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": {"name": "test", "version": "1"}});
        let reply = self.sessionless().send("initialize", hello).await;
        assert_eq!(reply.body["result"]["protocolVersion"], revision, "{}", reply.text);
        let client = self
            .sessionless()
            .with("Mcp-Session-Id", reply.headers["mcp-session-id"].to_str().unwrap());
        if revision == "2025-03-26" {
            client
        } else {
            client.with("MCP-Protocol-Version", revision)
        }
    }

    async fn exchange(
        &self,
        verb: Method,
        own_headers: Vec<(&str, String)>,
        body: String,
    ) -> reqwest::Result<Response> {
        let usual = [
            ("Content-Type", "application/json".to_owned()),
            ("Accept", "application/json, text/event-stream".to_owned()),
            (
                "Authorization",
                if self.token.is_empty() {
                    String::new()
                } else {
                    format!("Bearer {}", self.token)
                },
            ),
            (
                "MCP-Protocol-Version",
                if self.stateless { LATEST } else { "" }.to_owned(),
            ),
        ];
        let overrides = self
            .overrides
            .iter()
            .map(|(name, value)| (name.as_str(), value.clone()));
        let mut headers = HeaderMap::new();
        for (name, value) in usual.into_iter().chain(own_headers).chain(overrides) {
            let name: HeaderName = name.parse().unwrap();
            if value.is_empty() {
                headers.remove(name)
            } else {
                headers.insert(name, value.parse().unwrap())
            };
        }
        self.http
            .request(verb, &self.url)
            .headers(headers)
            .body(body)
            .send()
            .await
    }

    pub async fn raw(&self, verb: Method, body: impl ToString) -> Reply {
        Reply::read(self.exchange(verb, Vec::new(), body.to_string()).await.unwrap()).await
    }

    /// Sends a request with the id 1, and returns as soon as the response begins.
    pub async fn begin(&self, method: &str, params: Value) -> Response {
        self.try_beginning(method, params).await.unwrap()
    }

    /// Returns the result, or `None` if the node is down or has lost its store. Any other error fails the test.
    pub async fn try_asking(&self, method: &str, params: Value) -> Option<Value> {
        let response = self
            .try_beginning(method, params)
            .await
            .ok()
            .filter(|response| response.status() != 503)?;
        let body: Value = response.json().await.ok()?;
        assert!(
            body.get("result").is_some() || body["error"]["code"] == -32603,
            "{body}"
        );
        body.get("result").cloned()
    }

    pub async fn try_beginning(&self, method: &str, mut params: Value) -> reqwest::Result<Response> {
        let mut headers = Vec::new();
        if self.stateless {
            for (key, value) in [
                ("protocolVersion", json!(LATEST)),
                ("clientCapabilities", json!({"elicitation": {}})),
            ] {
                let meta = params
                    .as_object_mut()
                    .unwrap()
                    .entry("_meta")
                    .or_insert(json!({}))
                    .as_object_mut()
                    .unwrap();
                meta.entry(format!("io.modelcontextprotocol/{key}")).or_insert(value);
            }
            headers.push(("Mcp-Method", method.to_owned()));
            let name = params["name"].as_str().or(params["uri"].as_str());
            let encoded = |name: &str| {
                if name.is_ascii() {
                    name.to_owned()
                } else {
                    format!("=?base64?{}?=", BASE64_STANDARD.encode(name))
                }
            };
            headers.extend(name.map(|name| ("Mcp-Name", encoded(name))));
        }
        self.exchange(
            Method::POST,
            headers,
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string(),
        )
        .await
    }

    pub async fn send(&self, method: &str, params: Value) -> Reply {
        Reply::read(self.begin(method, params).await).await
    }

    /// Returns the JSON-RPC result or error, and asserts that the HTTP status is 200.
    pub async fn ask(&self, method: &str, params: Value) -> Value {
        let reply = self.send(method, params).await;
        assert_eq!(reply.status, 200, "{method}: {}", reply.text);
        reply.body.get("result").unwrap_or(&reply.body["error"]).clone()
    }

    /// Returns the HTTP status of a simple request, which shows whether the token is accepted.
    pub async fn status(&self) -> u16 {
        self.send("server/discover", json!({})).await.status
    }

    pub async fn list(&self, what: &str) -> Value {
        self.ask(&format!("{what}/list"), json!({})).await
    }

    /// Pages through a list, and returns one field of every entry.
    pub async fn all(&self, what: &str, field: &str) -> Vec<String> {
        let key = if what == "resources/templates" {
            "resourceTemplates"
        } else {
            what
        };
        let (mut found, mut params) = (Vec::new(), json!({}));
        loop {
            let page = self.ask(&format!("{what}/list"), params).await;
            found.extend(
                page[key]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|entry| entry[field].as_str().unwrap().to_owned()),
            );
            let Some(cursor) = page.get("nextCursor") else {
                return found;
            };
            params = json!({"cursor": cursor});
        }
    }

    pub async fn call(&self, name: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": name, "arguments": arguments}))
            .await
    }

    pub async fn get(&self, name: &str, arguments: Value) -> Value {
        self.ask("prompts/get", json!({"name": name, "arguments": arguments}))
            .await
    }

    pub async fn read(&self, uri: &str) -> Value {
        self.ask("resources/read", json!({"uri": uri})).await
    }

    /// Returns the text at a URI, or `None` if it is not found.
    pub async fn text_at(&self, uri: &str) -> Option<String> {
        let result = self.read(uri).await;
        assert!(
            result.get("contents").is_some() || result["data"]["uri"] == uri,
            "{result}"
        );
        result["contents"][0]["text"].as_str().map(str::to_owned)
    }

    /// Gets a prompt, and returns the text of its first message.
    pub async fn said(&self, name: &str, arguments: Value) -> String {
        let result = self.get(name, arguments).await;
        result["messages"][0]["content"]["text"]
            .as_str()
            .unwrap_or_else(|| panic!("{result}"))
            .to_owned()
    }

    /// Opens a `subscriptions/listen` stream, and waits until the server has acknowledged the filter.
    pub async fn listen(&self, filter: Value) -> Events {
        let mut events = Events::new(
            self.begin("subscriptions/listen", json!({"notifications": filter}))
                .await,
        );
        assert_holds!(events.next().await.unwrap(), {"method": "notifications/subscriptions/acknowledged", "params": {"notifications": filter}});
        events
    }

    pub async fn open_stream(&self) -> Events {
        Events::new(self.exchange(Method::GET, Vec::new(), String::new()).await.unwrap())
    }
}

pub struct Events {
    pub response: Response,
    buffer: Vec<u8>,
}

impl Events {
    pub fn new(response: Response) -> Self {
        assert_eq!(
            response.headers()["content-type"],
            "text/event-stream",
            "{}",
            response.status()
        );
        Self {
            response,
            buffer: Vec::new(),
        }
    }

    /// Returns the next line, even if it is an SSE comment, or `None` when the stream has ended.
    pub async fn line(&mut self) -> Option<String> {
        loop {
            if let Some(end) = self.buffer.iter().position(|byte| *byte == b'\n') {
                return Some(String::from_utf8(self.buffer.drain(..=end).collect()).unwrap());
            }
            self.buffer.extend(self.response.chunk().await.ok()??);
        }
    }

    pub async fn next(&mut self) -> Option<Value> {
        let message = async {
            loop {
                if let Some(data) = self.line().await?.strip_prefix("data:") {
                    return Some(serde_json::from_str(data).unwrap());
                }
            }
        };
        tokio::time::timeout(PATIENCE, message)
            .await
            .expect("the stream stayed silent")
    }

    /// Returns the next notification in short form: `prompts`, `resources`, `tools`, or the updated URI.
    pub async fn notice(&mut self) -> String {
        let message = self.next().await.expect("the stream ended");
        let list = message["method"].as_str().and_then(|method| method.split('/').nth(1));
        message["params"]["uri"].as_str().or(list).unwrap().to_owned()
    }
}
