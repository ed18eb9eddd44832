//! Trying things with a workspace's language model: one answer, a comparison over examples, and a chat with tools.

pub mod answers;
mod calls;
pub mod chat;
pub mod comparisons;
pub mod models;

use std::sync::Arc;

use super::items::ItemService;
use crate::{
    handler::McpHandler,
    model::{
        fair::{Shares, Sizes},
        limits::Limits,
    },
    store::Store,
};

const CALLS: Sizes = Sizes {
    queue: 32,
    ..Sizes::places(64, 6, 16)
};
const COMPARISONS: Sizes = Sizes::places(32, 3, 8);

/// The use cases that call a language model. Its methods are in the files of this folder.
pub struct EvaluationService {
    store: Store,
    handler: Arc<McpHandler>,
    items: Arc<ItemService>,
    limits: Arc<Limits>,
    calls: Shares,
    comparisons: Shares,
}

impl EvaluationService {
    pub(super) fn new(handler: Arc<McpHandler>, items: Arc<ItemService>) -> Self {
        Self {
            store: handler.store.clone(),
            limits: handler.limits.clone(),
            handler,
            items,
            calls: Shares::new(CALLS),
            comparisons: Shares::new(COMPARISONS),
        }
    }
}
