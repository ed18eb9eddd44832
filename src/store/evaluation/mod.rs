//! The tables of workspaces' language models, and of the comparisons that were made with them.

pub mod comparisons;
pub mod models;
