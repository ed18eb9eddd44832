//! Table items: what each exposes, the links between them, and the queries that a model asks of them.
//!
//! A query goes through `query`, which checks it against what the caller reaches, and only then through `sql`.

pub mod conversion;
pub mod exposed;
pub mod proposal;
pub mod query;
pub mod relations;
pub mod resolve;
pub mod shape;
pub mod sql;
