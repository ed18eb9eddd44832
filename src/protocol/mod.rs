//! MCP's messages, and what differs between revisions. No I/O.

mod content;
mod entry;
mod error;
mod method;
mod notification;
mod outcome;
mod request;
mod request_id;
mod revision;

pub use self::{
    content::{Block, Contents, Link, Payload},
    entry::{Described, ListEntry},
    error::RpcError,
    method::Method,
    notification::{Filter, Notification},
    outcome::{Elicitation, Outcome, Page, Structured, ToolResult},
    request::{Completion, CompletionTarget, Invocation, Message, Request, is_traceparent, read_json},
    request_id::RequestId,
    revision::Revision,
};

const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
