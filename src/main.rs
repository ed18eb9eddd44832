//! Lectern: a database-backed MCP server with an admin web UI. `docs/architecture.md` is the map.

mod access;
mod admin;
mod answer;
mod api;
mod bundle;
mod catalog;
mod cli;
mod fetch;
mod isolate;
mod manage;
mod mcp;
mod model;
mod net;
mod oauth;
mod protocol;
mod server;
mod source;
mod store;
mod traffic;
mod watch;
mod web;

/// Rows are allocated on one thread and freed on another, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
