//! The tables of people and credentials: accounts, members, tokens, consents and sessions.

mod attempts;
mod client_documents;
pub mod companies;
pub mod consents;
pub mod links;
mod mcp_sessions;
pub mod members;
pub mod moved_passwords;
mod single_sign_on;
pub mod tokens;
pub mod users;
pub mod web_sessions;
