//! SQL: engines and their dialects, statements, tables and values.

pub mod cell;
pub mod dialect;
pub mod engine;
pub mod expose;
pub mod keyset;
pub mod signature;
pub mod statement;
pub mod table;
pub mod truncate;
pub mod upload;
