//! The tables of items: their versions, search index and usage.

pub mod published;
pub mod records;
mod search;
pub mod usage;
pub mod versions;
