//! The indexes behind the `search` tool. They are in memory only, and are built by a workspace's first search.

mod indexes;
mod rows;
mod searched_item;
mod segment;
mod table;
mod table_reader;
mod texts;
mod turns;

pub use self::{
    indexes::SearchIndexes,
    table::{RowHit, TableIndex, Unsearched},
    table_reader::SearchedTable,
    texts::TextIndex,
    turns::SearchError,
};
