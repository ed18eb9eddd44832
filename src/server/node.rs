//! Wires a node's parts together, and starts its background tasks.

use std::{path::Path, sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::{jobs::supervise, signal::stop_signal, socket};
use crate::{
    auth::Gate,
    catalog::{Catalogs, Directories, Results},
    feed::Feed,
    handler::{Answerer, Suspects, Uses},
    mcp::Endpoint,
    model::limits::Limits,
    service::Manager,
    source::{Copies, Sources},
    store::{self, Store},
    subscriptions::{Hub, Sessions},
    traffic::Traffic,
};

const SWEEP_EVERY: Duration = Duration::from_secs(60);
const PRUNE_ACTIVITY_EVERY: Duration = Duration::from_secs(600);

/// One process on a store, with its parts wired together.
pub struct Node {
    pub manager: Arc<Manager>,
    pub endpoint: Arc<Endpoint>,
    pub shutdown: CancellationToken,
    pub(super) feed: Feed,
    pub(super) most_connections: usize,
}

impl Node {
    pub async fn start(store: Store, data_dir: &Path, limits: Limits) -> store::Result<Self> {
        let limits = Arc::new(limits);
        let shutdown = CancellationToken::new();
        let (feed, events) = Feed::start(store.clone(), Duration::from_secs(limits.degraded_seconds.into())).await?;
        let catalogs = Arc::new(Catalogs::new(store.clone(), feed.clone(), &limits));
        let sources = Arc::new(Sources::new(limits.clone(), Copies::new(data_dir, store.clone())));
        let most_connections = socket::raise_limit();
        let traffic = Arc::new(Traffic::new(data_dir, most_connections));
        let gate = Arc::new(Gate::new(store.clone(), feed.clone(), traffic.clone(), &limits));
        let answerer = Arc::new(Answerer {
            store: store.clone(),
            catalogs: catalogs.clone(),
            sources: sources.clone(),
            results: Results::new(feed.clone(), sources.clone(), &limits),
            limits: limits.clone(),
            uses: Uses::default(),
            suspects: Suspects::default(),
            outages: Arc::default(),
        });
        let hub = Hub::new(
            feed.clone(),
            answerer.clone(),
            gate.clone(),
            limits.clone(),
            most_connections,
            shutdown.clone(),
        );
        let (hub, events) = (Arc::new(hub), Arc::new(tokio::sync::Mutex::new(events)));
        let task_hub = hub.clone();
        supervise("notices", move || {
            let (hub, events) = (task_hub.clone(), events.clone());
            async move { hub.run(&mut *events.lock().await).await }
        });
        let sessions = Sessions::new(store.clone(), feed.clone(), limits.clone());
        let endpoint = Arc::new(Endpoint {
            gate,
            answerer: answerer.clone(),
            hub,
            sessions,
            traffic: traffic.clone(),
            limits: limits.clone(),
        });
        let directories = Directories::new(store.clone(), feed.clone(), &limits);
        let manager = Arc::new(Manager {
            store,
            catalogs,
            directories,
            answerer,
            sources,
            traffic,
            limits,
        });
        Ok(Self {
            manager,
            endpoint,
            shutdown,
            feed,
            most_connections,
        })
    }

    /// Writes the usage records that are still in memory, and closes the store.
    pub async fn finish(&self) {
        let answerer = &self.endpoint.answerer;
        answerer.uses.write(&answerer.store).await;
        answerer.store.close().await;
    }

    fn keep_running<Work>(&self, name: &'static str, start: impl Fn(Arc<Manager>) -> Work + Send + 'static)
    where
        Work: Future<Output = ()> + Send,
    {
        let manager = self.manager.clone();
        supervise(name, move || start(manager.clone()));
    }

    /// Starts deleting old audit rows and usage counts. Only `serve` does this, because another command may not have
    /// been given the server's retention settings.
    pub fn start_forgetting(&self) {
        self.keep_running("forgetting", async |manager| {
            loop {
                if let Err(error) = manager.store.forget_activity(&manager.limits).await {
                    tracing::warn!(%error, "cannot remove old activity");
                }
                tokio::time::sleep(PRUNE_ACTIVITY_EVERY).await;
            }
        });
    }

    /// Starts the background tasks and the signal handler that only a process that serves clients needs.
    pub fn start_serving(&self) {
        self.keep_running("commit hints", async |manager| manager.store.relay_commit_hints().await);
        self.keep_running("counts of use", async |manager| {
            manager.answerer.uses.keep_writing(&manager.store).await
        });
        self.keep_running("checks", Manager::keep_checking);
        self.keep_running("idle connections", async |manager| {
            manager.sources.keep_sweeping().await
        });
        let gate = self.endpoint.gate.clone();
        self.keep_running("sweeps", move |manager| keep_sweeping(manager, gate.clone()));

        let (stop_requested, shutdown) = (stop_signal(), self.shutdown.clone());
        tokio::spawn(async move {
            stop_requested.await;
            shutdown.cancel();
        });
    }
}

async fn keep_sweeping(manager: Arc<Manager>, gate: Arc<Gate>) {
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
}
