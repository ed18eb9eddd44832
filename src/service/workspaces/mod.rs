//! Workspaces: their settings, hosting, collections and activity.

pub mod activity;
mod admission;
pub mod billing;
pub mod collections;
pub mod first_run;
mod hosting;
pub mod item_use;
pub mod libraries;
pub mod settings;

use std::sync::Arc;

use super::{identity::IdentityService, items::ItemService};
use crate::{model::limits::Limits, store::Store};

/// The use cases about whole workspaces. Its methods are in the files of this folder.
pub struct WorkspaceService {
    pub(super) store: Store,
    pub(super) limits: Arc<Limits>,
    pub(super) items: Arc<ItemService>,
    pub(super) identity: Arc<IdentityService>,
}
