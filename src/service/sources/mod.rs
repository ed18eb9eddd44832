//! Databases and uploads: adding, browsing and checking them.

mod checks;
pub mod databases;
pub mod downloads;
pub mod expose;
mod impact;
mod proposals;
pub mod table_choices;
pub mod uploads;

use std::sync::Arc;

use super::{items::ItemService, staging::Staging};
use crate::{catalog::Catalogs, handler::McpHandler, model::limits::Limits, source::QueryRunner, store::Store};

/// The use cases about sources. Its methods are in the files of this folder.
pub struct SourceService {
    pub(super) store: Store,
    pub(super) catalogs: Arc<Catalogs>,
    pub(super) handler: Arc<McpHandler>,
    pub(super) runner: Arc<QueryRunner>,
    pub(super) staging: Arc<Staging>,
    pub(super) limits: Arc<Limits>,
    pub(super) items: Arc<ItemService>,
}
