//! Workspaces: their activity and quotas.

mod activity;
mod quotas;
