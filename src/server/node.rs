//! Wires a node's parts together.

use std::{path::Path, sync::Arc};

use tokio_util::sync::CancellationToken;

use super::socket;
use crate::{
    auth::Authenticator,
    catalog::ListIndexes,
    feed::Feed,
    handler::McpHandler,
    mcp::Endpoint,
    model::limits::Limits,
    service::Services,
    store::Store,
    subscriptions::{Hub, Sessions},
    traffic::Traffic,
};

/// One process on a store, with its parts wired together.
pub struct Node {
    pub services: Arc<Services>,
    pub endpoint: Arc<Endpoint>,
    pub shutdown: CancellationToken,
    pub(super) feed: Feed,
    pub(super) max_connections: usize,
}

impl Node {
    pub(super) fn new(store: Store, feed: Feed, data_dir: &Path, limits: Limits) -> Self {
        let limits = Arc::new(limits);
        let shutdown = CancellationToken::new();

        let max_connections = socket::raise_limit();
        let traffic = Arc::new(Traffic::new(data_dir, max_connections));
        let authenticator = Arc::new(Authenticator::new(
            store.clone(),
            feed.clone(),
            traffic.clone(),
            &limits,
        ));
        let handler = Arc::new(McpHandler::new(store.clone(), feed.clone(), data_dir, limits.clone()));
        let hub = Arc::new(Hub::new(
            feed.clone(),
            handler.clone(),
            authenticator.clone(),
            limits.clone(),
            max_connections,
            shutdown.clone(),
        ));

        let sessions = Sessions::new(store.clone(), feed.clone(), limits.clone());
        let endpoint = Arc::new(Endpoint {
            authenticator,
            handler: handler.clone(),
            hub,
            sessions,
            traffic: traffic.clone(),
            limits: limits.clone(),
        });
        let list_indexes = Arc::new(ListIndexes::new(store, feed.clone(), &limits));
        let services = Arc::new(Services::new(handler, list_indexes, traffic));
        Self {
            services,
            endpoint,
            shutdown,
            feed,
            max_connections,
        }
    }

    /// Waits until every node knows of what a command has done, or has found done.
    pub async fn settle(&self) {
        self.feed.settle().await;
    }

    /// Writes the calls and the counts of use that are still in memory, and closes the store.
    pub async fn finish(&self) {
        let handler = &self.endpoint.handler;
        self.feed.close().await;
        handler.calls.write(&handler.store, &handler.limits).await;
        handler.uses.write(&handler.store).await;
        handler.store.close().await;
    }
}
