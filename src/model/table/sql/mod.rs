//! Spells tables and their queries as SQL. Every name comes from a shape and is quoted, and every value is bound.

mod conditions;
mod filter;
mod from;
mod lookups;
mod paging;
mod rows;
mod searched;
mod select;
mod writer;

pub use self::{
    filter::listed_filter_values,
    lookups::{SAMPLED_CHARS, TableSql},
    paging::Position,
    rows::RowStatements,
    searched::SearchedColumns,
    writer::Sql,
};
