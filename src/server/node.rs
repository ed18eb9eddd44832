//! Wires a node's parts together.

use std::{path::Path, sync::Arc};

use tokio_util::sync::CancellationToken;

use super::socket;
use crate::{
    auth::Authenticator,
    catalog::{Catalogs, ListIndexes, ResultCache},
    feed::Feed,
    handler::{McpHandler, SuspectSources, UsageRecorder},
    mcp::Endpoint,
    model::limits::Limits,
    service::Services,
    source::{QueryRunner, UploadCache},
    store::{self, Store},
    subscriptions::{Hub, Sessions},
    traffic::Traffic,
};

/// One process on a store, with its parts wired together.
pub struct Node {
    pub services: Arc<Services>,
    pub endpoint: Arc<Endpoint>,
    pub shutdown: CancellationToken,
    pub(super) feed: Feed,
    pub(super) most_connections: usize,
}

impl Node {
    pub(super) fn new(store: Store, feed: Feed, data_dir: &Path, limits: Limits) -> Self {
        let limits = Arc::new(limits);
        let shutdown = CancellationToken::new();

        let catalogs = Arc::new(Catalogs::new(store.clone(), feed.clone(), &limits));
        let sources = Arc::new(QueryRunner::new(
            limits.clone(),
            UploadCache::new(data_dir, store.clone()),
        ));
        let most_connections = socket::raise_limit();
        let traffic = Arc::new(Traffic::new(data_dir, most_connections));
        let authenticator = Arc::new(Authenticator::new(
            store.clone(),
            feed.clone(),
            traffic.clone(),
            &limits,
        ));
        let handler = Arc::new(McpHandler {
            store: store.clone(),
            catalogs: catalogs.clone(),
            sources: sources.clone(),
            results: ResultCache::new(feed.clone(), sources.clone(), &limits),
            limits: limits.clone(),
            uses: UsageRecorder::default(),
            suspects: SuspectSources::default(),
            outages: Arc::default(),
        });
        let hub = Hub::new(
            feed.clone(),
            handler.clone(),
            authenticator.clone(),
            limits.clone(),
            most_connections,
            shutdown.clone(),
        );
        let hub = Arc::new(hub);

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
            most_connections,
        }
    }

    /// Writes the usage records that are still in memory, and closes the store.
    pub async fn finish(&self) {
        let handler = &self.endpoint.handler;
        handler.uses.write(&handler.store).await;
        handler.store.close().await;
    }
}
