//! The tables of items: their versions and usage.

pub mod published;
pub mod records;

pub mod usage;
pub mod versions;
