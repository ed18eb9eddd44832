//! Tests through the real interfaces: the built binary, its commands, its pages and its MCP endpoint.

#[macro_use]
mod support;

mod admin;
mod api;
mod architecture;
mod commands;
mod evaluation;
mod hosting;
mod identity;
mod imports;
mod items;
mod mcp;
mod node;
mod old_tabs;
mod outside;
mod search;
mod skills;
mod sources;
mod tables;
mod workspaces;
