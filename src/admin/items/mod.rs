//! The pages about items: their lists, editors, history and review.

pub mod advice;
pub mod ask;
pub mod bulk;
pub mod content;
pub mod diff;
pub mod editor;
pub mod files;
pub mod history;
pub mod library;
pub mod list;
pub mod read;
pub mod review;
pub mod search;
pub mod suggestions;
