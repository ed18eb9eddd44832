//! Calls a language model through OpenAI's chat completions. Only editors' own trials do, and never an MCP request.

mod connection;
mod error;
pub mod messages;
mod reply;

pub use self::{
    connection::{Connection, TextSink},
    error::ModelError,
    reply::{Reply, ToolCall},
};
