//! The tables of workspaces: their settings, quotas and audit log.

pub mod audit;
pub mod billing;
pub mod calls;
pub mod follows;
pub mod quotas;
pub mod records;
