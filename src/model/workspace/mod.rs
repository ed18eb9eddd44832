//! Workspaces: their settings, hosting and usage, and the changes that the feed carries.

pub mod change;
pub mod hosting;
pub mod settings;
pub mod usage;
