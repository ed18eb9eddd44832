//! The tables of workspaces: their settings, quotas and audit log.

pub mod audit;
pub mod quotas;
pub mod records;
