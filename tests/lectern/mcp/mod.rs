//! Tests of the MCP endpoint: its methods, revisions and transports.

mod completion;
mod elicitation;
mod library;
mod notifications;
mod primitives;
mod schemas;
mod sessions;
mod specification;
mod stdio;
mod text;
mod watching;
mod wire;
