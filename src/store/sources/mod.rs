//! The tables of sources: their addresses, uploaded files and checks.

pub mod checks;
pub mod files;
pub mod records;
