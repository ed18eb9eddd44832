//! Workspaces: their settings, hosting, collections and activity.

pub mod activity;
pub mod collections;
pub mod first_run;
mod hosting;
pub mod settings;
