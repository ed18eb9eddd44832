//! The tables of items: their versions, usage and suggestions.

pub mod published;
pub mod published_rows;
pub mod records;

pub mod detailed_usage;
pub mod suggestions;
pub mod usage;
pub mod versions;
