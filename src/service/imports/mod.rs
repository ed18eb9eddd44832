//! Importing files into a workspace, and exporting it.

pub mod export;
mod foreign;
pub mod import;
mod incoming;
mod lint;
pub mod options;
pub mod origins;
pub mod report;
mod skills;
mod write;

use std::sync::Arc;

use super::{items::ItemService, sources::SourceService, staging::Staging, workspaces::WorkspaceService};
use crate::{
    catalog::{Catalogs, ListIndexes},
    model::limits::Limits,
    store::Store,
    traffic::Traffic,
};

/// The use cases that import and export. Its methods are in the files of this folder.
pub struct ImportService {
    pub(super) store: Store,
    pub(super) catalogs: Arc<Catalogs>,
    pub(super) list_indexes: Arc<ListIndexes>,
    pub(super) traffic: Arc<Traffic>,
    pub(super) limits: Arc<Limits>,
    pub(super) items: Arc<ItemService>,
    pub(super) sources: Arc<SourceService>,
    pub(super) workspaces: Arc<WorkspaceService>,
    pub(super) staging: Arc<Staging>,
}
