//! Importing files into a workspace, and exporting it.

pub mod export;
mod foreign;
pub mod import;
mod incoming;
mod lint;
pub mod options;
pub mod origins;
pub mod report;
mod write;
