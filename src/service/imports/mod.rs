//! Importing files into a workspace, and exporting it.

pub mod export;
mod foreign;
pub mod import;
mod lint;
pub mod origins;
pub mod report;
