//! How each engine spells the expressions of a query about a table, so that all give the same answer.

mod common;
mod mysql;
mod postgres;
mod sqlite;

pub use self::{
    common::{Expressions, INSTANT_CHARS, Typed},
    mysql::MySql,
    postgres::Postgres,
    sqlite::Sqlite,
};
