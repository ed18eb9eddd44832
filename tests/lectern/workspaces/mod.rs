//! Tests of workspaces: their activity and quotas.

mod activity;
mod quotas;
