//! Databases and uploads: adding, browsing and checking them.

mod checks;
pub mod databases;
mod downloads;
pub mod expose;
mod impact;
pub mod uploads;

use std::sync::Arc;

use super::items::ItemService;
use crate::{
    catalog::Catalogs, handler::Answerer, model::limits::Limits, source::Sources, store::Store, traffic::Traffic,
};

/// The use cases about sources. Its methods are in the files of this folder.
pub struct SourceService {
    pub(super) store: Store,
    pub(super) catalogs: Arc<Catalogs>,
    pub(super) answerer: Arc<Answerer>,
    pub(super) runner: Arc<Sources>,
    pub(super) traffic: Arc<Traffic>,
    pub(super) limits: Arc<Limits>,
    pub(super) items: Arc<ItemService>,
}
