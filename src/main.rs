//! Lectern: a database-backed MCP server with an admin web UI. `docs/architecture.md` is the map.

mod admin;
mod api;
mod auth;
mod catalog;
mod cli;
mod feed;
mod fetch;
mod formats;
mod handler;
mod isolate;
mod llm;
mod mcp;
mod model;
mod net;
mod oauth;
mod protocol;
mod server;
mod service;
mod source;
mod store;
mod subscriptions;
mod traces;
mod traffic;
mod web;

/// Rows are allocated on one thread and freed on another, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
