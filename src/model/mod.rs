//! The domain model: definitions, their validation, placeholders and URI templates. Nothing here does I/O.

pub mod attributes;
pub mod callback;
pub mod cell;
pub mod change;
pub mod coerce;
pub mod cut;
pub mod defect;
pub mod definition;
pub mod difference;
pub mod effort;
pub mod engine;
pub mod expose;
pub mod fair;
pub mod hosting;
pub mod issuer;
pub mod json;
pub mod keyset;
pub mod kind;
pub mod life;
pub mod limits;
pub mod names;
pub mod near_miss;
pub mod network;
pub mod parameters;
pub mod placeholder;
pub mod plan;
pub mod portable;
pub mod problem;
pub mod reference;
pub mod review;
pub mod rights;
pub mod schema;
pub mod settings;
pub mod signature;
pub mod statement;
pub mod table;
pub mod timestamp;
pub mod tokens;
pub mod upload;
pub mod uri;
pub mod uri_template;
pub mod usage;

/// The store's key for a workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WorkspaceId(pub i64);
