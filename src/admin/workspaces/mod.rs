//! The pages about a whole workspace: its overview, settings, hosting and activity.

pub mod activity;
pub mod billing;
pub mod calls;
mod chart;
mod csv_export;
pub mod first_run;
pub mod hosting;
pub mod item_use;
pub mod libraries;
pub mod list;
pub mod overview;
pub mod settings;
pub mod usage;
