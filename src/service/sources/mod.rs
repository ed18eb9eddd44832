//! Databases and uploads: adding, browsing and checking them.

mod checks;
pub mod databases;
mod downloads;
pub mod expose;
pub mod uploads;
