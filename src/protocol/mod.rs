//! MCP's messages, and what differs between revisions. No I/O.

mod content;
mod entry;
mod error;
mod notification;
mod outcome;
mod request;
mod revision;

pub use self::{
    content::{Block, Contents, Link, Payload},
    entry::{Described, ListEntry},
    error::Fault,
    notification::{Filter, Notice},
    outcome::{Elicitation, Outcome, Page, Structured, ToolResult},
    request::{
        Completion, CompletionTarget, Invocation, Message, Method, Request, RequestId, is_traceparent, read_json,
    },
    revision::Revision,
};

const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
