//! Prompts, resources, templates, tools, tables and skills: saving, listing, reviewing and checking them.

pub mod adapt;
pub mod advice;
pub mod attachments;
pub mod bulk;
pub mod by_name;
mod collections;
pub mod defects;
mod impact;
pub mod library;
pub mod library_warnings;
pub mod list;
pub mod open;
pub mod order;
pub mod preview;
pub mod references;
pub mod resolve;
pub mod review;
pub mod review_rules;
pub mod save;
mod search;
pub mod skills;
pub mod suggestions;
mod table_rights;
mod table_warnings;
pub mod tables;
pub mod trash;
pub mod validate;
pub mod versions;
pub mod write;

use std::sync::Arc;

use crate::{
    catalog::{Catalogs, ListIndexes},
    handler::McpHandler,
    model::limits::Limits,
    source::QueryRunner,
    store::Store,
};

/// The use cases about items. Its methods are in the files of this folder.
pub struct ItemService {
    pub(super) store: Store,
    pub(super) catalogs: Arc<Catalogs>,
    pub(super) list_indexes: Arc<ListIndexes>,
    pub(super) handler: Arc<McpHandler>,
    pub(super) runner: Arc<QueryRunner>,
    pub(super) limits: Arc<Limits>,
}
