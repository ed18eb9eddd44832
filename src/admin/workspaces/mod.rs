//! The pages about a whole workspace: its overview, settings, hosting and activity.

pub mod activity;
mod chart;
pub mod first_run;
pub mod hosting;
pub mod item_use;
pub mod list;
pub mod overview;
pub mod settings;
pub mod usage;
