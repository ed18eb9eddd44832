//! The domain model: definitions, their validation, placeholders and URI templates. Nothing here does I/O.

pub mod auth;
pub mod effort;
pub mod evaluation;
pub mod fair;
pub mod item;
pub mod json;
pub mod limits;
pub mod reason;
pub mod search;
pub mod skill;
pub mod sql;
pub mod table;
pub mod text;
pub mod timestamp;
pub mod validation;
pub mod workspace;

/// The store's key for a workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WorkspaceId(pub i64);

/// Lectern's own version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
