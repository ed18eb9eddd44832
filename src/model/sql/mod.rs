//! SQL: engines and their dialects, statements, tables and values.

pub mod cell;
pub mod data_type;
pub mod dialect;
pub mod engine;
pub mod expressions;
pub mod keyset;
pub mod number;
pub mod period;
pub mod signature;
pub mod statement;
pub mod table;
pub mod truncate;
pub mod upload;
