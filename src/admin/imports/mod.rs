//! The pages that import files and export a workspace.

pub mod export;
pub mod import;
