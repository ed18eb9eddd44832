//! Workspaces: their settings, hosting and usage, and the changes that the feed carries.

pub mod call;
pub mod change;
pub mod follow;
pub mod hosting;
pub mod settings;
pub mod usage;
