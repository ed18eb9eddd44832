//! The MCP interface, over Streamable HTTP and over stdio.

mod call;
mod elicitation;
mod headers;
mod http;
mod progress;
mod reply;
mod session;
mod stdio;

pub use self::{call::Endpoint, http::routes, stdio::serve_stdio};
