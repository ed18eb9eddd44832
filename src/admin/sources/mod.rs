//! The pages about sources: databases, uploads and their tables.

pub mod checklist;
pub mod database;
pub mod download;
mod list;

pub mod upload;

pub use self::list::{checklist_path, delete, set_writable, show, withdraw};
