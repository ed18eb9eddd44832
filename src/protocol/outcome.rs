//! The results of MCP requests, and how each revision serialises them.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    SUBSCRIPTION_ID,
    content::{Block, Contents, Payload},
    request_id::RequestId,
    revision::Revision,
};
use crate::model::{
    effort,
    item::{definition::Speaker, kind::Kind},
    workspace::settings::CacheHint,
};

const BYTES_PER_STEP: usize = 4;
const SERVER_INFO: &str = concat!(r#"{"name":"lectern","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);

/// The result of an MCP request, in a form that is the same for all revisions.
#[derive(Debug)]
pub enum Outcome {
    /// The answer to `server/discover`, or to `initialize` in the revisions that have it.
    Server {
        instructions: Option<String>,
        hint: CacheHint,
    },
    Page(Page),
    /// The entry of one skill, as JSON.
    Skill {
        entry: Arc<str>,
        hint: CacheHint,
    },
    Read {
        contents: Contents,
        hint: CacheHint,
    },
    Prompt {
        description: Option<String>,
        messages: Vec<(Speaker, Block)>,
    },
    Tool(ToolResult),
    Completion {
        values: Vec<String>,
        has_more: bool,
    },
    InputRequired(Elicitation),
    /// The graceful end of a `subscriptions/listen` stream.
    ListenEnded,
    Empty,
}

/// One page of a list.
#[derive(Debug)]
pub struct Page {
    pub kind: Kind,
    /// The entries as JSON. One string may hold several entries, joined by commas.
    pub entries: Vec<Arc<str>>,
    pub next_cursor: Option<String>,
    pub hint: CacheHint,
}

#[derive(Debug, Default)]
pub struct ToolResult {
    pub structured: Option<Structured>,
    pub content: Vec<Block>,
    pub is_error: bool,
}

/// The structured content of a tool result.
#[derive(Debug)]
pub struct Structured {
    pub json: String,
    /// Whether the JSON may be other than an object, so that older revisions must wrap it.
    pub bare: bool,
    /// Whether the JSON is also sent as a text block, before the other content.
    pub as_text: bool,
}

/// A question for the user, with the schema of its form and the encrypted state that resumes the call.
#[derive(Debug)]
pub struct Elicitation {
    pub key: String,
    pub message: String,
    pub schema: Value,
    pub state: String,
}

impl Elicitation {
    fn params(&self, revision: Revision) -> Value {
        let mut params = json!({"message": self.message, "requestedSchema": self.schema});
        if revision.has_form_modes() {
            params["mode"] = "form".into();
        }
        params
    }

    /// Serialises the elicitation as a request from the server, which is how the 2025 revisions ask.
    pub fn request(&self, id: &str, revision: Revision) -> String {
        json!({"jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": self.params(revision)}).to_string()
    }

    /// Builds the notification that cancels the elicitation request with this id.
    pub fn withdrawal(id: &str) -> String {
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}).to_string()
    }
}

impl Page {
    /// Returns the entries as a JSON array.
    pub fn json(&self) -> String {
        format!("[{}]", self.entries.join(","))
    }
}

impl ToolResult {
    pub fn error(message: impl Into<String>) -> Self {
        Self {
            structured: None,
            content: vec![Block::text(message)],
            is_error: true,
        }
    }

    pub fn of_object(object: &Value) -> Self {
        Self {
            structured: Some(Structured {
                json: object.to_string(),
                bare: false,
                as_text: true,
            }),
            ..Self::default()
        }
    }
}

/// Writes one result object. Parts that are serialised already are copied in rather than parsed again.
struct Writer {
    bytes: Vec<u8>,
    revision: Revision,
}

impl Writer {
    fn raw(&mut self, key: &str, pieces: &[&str]) {
        let comma = if self.bytes.ends_with(b"{") { "" } else { "," };
        for piece in [comma, "\"", key, "\":"].iter().chain(pieces) {
            self.bytes.extend_from_slice(piece.as_bytes());
        }
    }

    fn field(&mut self, key: &str, value: &impl Serialize) {
        self.raw(key, &[]);
        // Writing to memory cannot fail, and every key in these types is a string.
        let _ = serde_json::to_writer(&mut self.bytes, value);
    }

    fn optional(&mut self, key: &str, value: Option<String>) {
        if let Some(value) = &value {
            self.field(key, value);
        }
    }

    fn hint(&mut self, hint: CacheHint) {
        if self.revision.is_stateless() {
            self.field("ttlMs", &hint.ttl_ms);
            self.field("cacheScope", &hint.scope);
        }
    }

    fn tool(&mut self, result: ToolResult) {
        let revision = self.revision;
        let mut content: Vec<Block> = result
            .content
            .into_iter()
            .map(|block| revision.shape_block(block))
            .collect();
        if let Some(Structured { json, bare, as_text }) = result.structured {
            let json = if bare && revision.wraps_bare_values() {
                format!(r#"{{"value":{json}}}"#)
            } else {
                json
            };
            if revision.has_structured_content() {
                self.raw("structuredContent", &[&json]);
            }
            if as_text {
                content.insert(0, Block::text(json));
            }
        }
        self.field("content", &content);
        self.field("isError", &result.is_error);
    }

    fn outcome(&mut self, outcome: Outcome) {
        #[derive(Serialize)]
        struct PromptMessage {
            role: Speaker,
            content: Block,
        }
        let revision = self.revision;
        match outcome {
            Outcome::Server { instructions, hint } => {
                if revision.is_stateless() {
                    self.field("supportedVersions", &Revision::advertised());
                } else {
                    self.field("protocolVersion", &revision.as_str());
                    self.raw("serverInfo", &[SERVER_INFO]);
                }
                self.field("capabilities", &revision.capabilities());
                self.optional("instructions", instructions);
                self.hint(hint);
            }
            Outcome::Page(Page {
                kind,
                entries,
                next_cursor,
                hint,
            }) => {
                let key = match kind {
                    Kind::Prompt => "prompts",
                    Kind::Resource => "resources",
                    Kind::Template | Kind::Table => "resourceTemplates",
                    Kind::Tool => "tools",
                    Kind::Skill => "skills",
                };
                self.raw(key, &["["]);
                for (index, entry) in entries.iter().enumerate() {
                    if index > 0 {
                        self.bytes.push(b',');
                    }
                    self.bytes.extend_from_slice(entry.as_bytes());
                }
                self.bytes.push(b']');
                self.optional("nextCursor", next_cursor);
                self.hint(hint);
            }
            Outcome::Skill { entry, hint } => {
                self.raw("skill", &[&entry]);
                self.hint(hint);
            }
            Outcome::Read { contents, hint } => {
                self.field("contents", &[contents]);
                self.hint(hint);
            }
            Outcome::Prompt { description, messages } => {
                let prompt_messages = messages.into_iter().map(|(role, block)| PromptMessage {
                    role,
                    content: revision.shape_block(block),
                });
                self.optional("description", description);
                self.field("messages", &prompt_messages.collect::<Vec<_>>());
            }
            Outcome::Tool(result) => self.tool(result),
            Outcome::Completion { values, has_more } => {
                self.field("completion", &json!({"values": values, "hasMore": has_more}));
            }
            Outcome::InputRequired(elicitation) => {
                let (params, Elicitation { key, state, .. }) = (elicitation.params(revision), elicitation);
                self.field(
                    "inputRequests",
                    &json!({key: {"method": "elicitation/create", "params": params}}),
                );
                self.field("requestState", &state);
            }
            Outcome::ListenEnded | Outcome::Empty => {}
        }
    }
}

impl Outcome {
    /// Estimates a buffer size that is enough for most responses, so that a large one is not moved as it grows.
    fn likely_size(&self) -> usize {
        512 + match self {
            Self::Page(page) => page.entries.iter().map(|entry| entry.len() + 1).sum(),
            Self::Prompt { messages, .. } => messages.iter().map(|(_, block)| 64 + block.size()).sum(),
            Self::Read {
                contents:
                    Contents {
                        payload: Payload::Text(body) | Payload::Blob(body),
                        ..
                    },
                ..
            } => body.len(),
            // The JSON is sent twice: as it is, and as text with its quotes escaped.
            Self::Tool(ToolResult {
                structured: Some(structured),
                ..
            }) => structured.json.len() * 7 / 3,
            _ => 0,
        }
    }

    /// Serialises the whole JSON-RPC response.
    pub fn response(self, id: &RequestId, revision: Revision) -> String {
        String::from_utf8(self.response_bytes(id, revision)).unwrap_or_default()
    }

    pub fn response_bytes(self, id: &RequestId, revision: Revision) -> Vec<u8> {
        let size = self.likely_size();
        effort::without_stalling(size / BYTES_PER_STEP, || self.write(id, revision, size))
    }

    fn write(self, id: &RequestId, revision: Revision, size: usize) -> Vec<u8> {
        let mut writer = Writer {
            bytes: Vec::with_capacity(size),
            revision,
        };
        writer.bytes.extend_from_slice(br#"{"jsonrpc":"2.0""#);
        writer.field("id", id);
        writer.raw("result", &["{"]);
        let result_type = if matches!(self, Self::InputRequired(_)) {
            "input_required"
        } else {
            "complete"
        };
        let subscription = if matches!(self, Self::ListenEnded) {
            format!(r#","{SUBSCRIPTION_ID}":{id}"#)
        } else {
            String::new()
        };
        writer.outcome(self);
        if revision.is_stateless() {
            writer.field("resultType", &result_type);
            writer.raw(
                "_meta",
                &[
                    r#"{"io.modelcontextprotocol/serverInfo":"#,
                    SERVER_INFO,
                    &subscription,
                    "}",
                ],
            );
        }
        writer.bytes.extend_from_slice(b"}}");
        writer.bytes
    }
}
