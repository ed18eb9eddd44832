use std::{path::Path, sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::signal::stop_signal;
use crate::{
    access::Gate,
    answer::{Answerer, Suspects, Uses},
    catalog::{Catalogs, Directories, Feed, Results},
    manage::Manager,
    mcp::Endpoint,
    model::limits::Limits,
    source::{Copies, Sources},
    store::{self, Store},
    watch::{Hub, Sessions},
};

const SWEEP_EVERY: Duration = Duration::from_secs(60);
const FORGET_EVERY: Duration = Duration::from_secs(600);

/// One process on a store, with its parts wired together.
pub struct Node {
    pub manager: Arc<Manager>,
    pub endpoint: Arc<Endpoint>,
    pub shutdown: CancellationToken,
    pub(super) feed: Feed,
}

impl Node {
    pub async fn start(store: Store, data_dir: &Path, limits: Limits) -> store::Result<Self> {
        let limits = Arc::new(limits);
        let shutdown = CancellationToken::new();
        let (feed, events) = Feed::start(store.clone(), Duration::from_secs(limits.degraded_seconds.into())).await?;
        let catalogs = Arc::new(Catalogs::new(store.clone(), feed.clone(), &limits));
        let sources = Arc::new(Sources::new(limits.clone(), Copies::new(data_dir, store.clone())));
        let gate = Arc::new(Gate::new(store.clone(), feed.clone(), &limits));
        let answerer = Arc::new(Answerer {
            store: store.clone(),
            catalogs: catalogs.clone(),
            sources: sources.clone(),
            results: Results::new(feed.clone(), sources.clone(), &limits),
            limits: limits.clone(),
            uses: Uses::default(),
            suspects: Suspects::default(),
        });
        let hub = Arc::new(Hub::new(feed.clone(), answerer.clone(), gate.clone(), limits.clone(), shutdown.clone()));
        tokio::spawn(hub.clone().run(events));
        let sessions = Sessions::new(store.clone(), feed.clone(), limits.clone());
        let endpoint = Arc::new(Endpoint { gate, answerer: answerer.clone(), hub, sessions, limits: limits.clone() });
        let directories = Directories::new(store.clone(), feed.clone(), &limits);
        let manager = Arc::new(Manager { store, catalogs, directories, answerer, sources, limits });
        Ok(Self { manager, endpoint, shutdown, feed })
    }

    /// Writes what is still in memory, and closes the store.
    pub async fn finish(&self) {
        let answerer = &self.endpoint.answerer;
        answerer.uses.write(&answerer.store).await;
        answerer.store.close().await;
    }

    /// Only `serve` does this: another command may have been given none of the server's settings.
    pub fn start_forgetting(&self) {
        let manager = self.manager.clone();
        tokio::spawn(async move {
            loop {
                if let Err(error) = manager.store.forget_activity(&manager.limits).await {
                    tracing::warn!(%error, "cannot remove old activity");
                }
                tokio::time::sleep(FORGET_EVERY).await;
            }
        });
    }

    /// Starts what only a process that serves clients needs.
    pub fn start_serving(&self) {
        let store = self.manager.store.clone();
        tokio::spawn(async move { store.relay_commit_hints().await });

        let answerer = self.endpoint.answerer.clone();
        tokio::spawn(async move { answerer.uses.keep_writing(&answerer.store).await });
        tokio::spawn(self.manager.clone().keep_checking());
        let sources = self.manager.sources.clone();
        tokio::spawn(async move { sources.keep_sweeping().await });
        let (manager, gate) = (self.manager.clone(), self.endpoint.gate.clone());
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(SWEEP_EVERY).await;
                manager.answerer.results.sweep().await;
                if let Err(error) = manager.sources.copies.sweep().await {
                    tracing::warn!(%error, "cannot remove the copies of replaced uploads");
                }
                gate.sweep();
                if let Err(error) = manager.store.sweep().await {
                    tracing::warn!(%error, "cannot remove what has expired");
                }
            }
        });

        let (stop_asked, shutdown) = (stop_signal(), self.shutdown.clone());
        tokio::spawn(async move {
            stop_asked.await;
            shutdown.cancel();
        });
    }
}
