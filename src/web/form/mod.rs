//! Forms: reading what was posted, merging it with concurrent changes, and rendering fields with their errors.

pub mod control;
pub mod data;
pub mod entered;
pub mod field;
pub mod layout;
pub mod merge;
pub mod view;
