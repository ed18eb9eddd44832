//! Starts the background work that goes on for as long as a node does, and starts it again if it panics.
//!
//! Work that belongs to one request, connection or subscription is started by its owner, and ends with it.

use std::{panic::AssertUnwindSafe, path::Path, sync::Arc, time::Duration};

use futures_util::FutureExt;
use tokio::sync::Mutex;

use super::{node::Node, signal::stop_signal};
use crate::{
    feed::Feed,
    model::limits::Limits,
    store::{self, Store},
};

const RESTART_DELAY: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
const RETENTION_INTERVAL: Duration = Duration::from_secs(600);

/// Starts a node with the jobs that every command needs: reading the feed, and passing its events on.
pub async fn start_node(store: Store, data_dir: &Path, limits: Limits) -> store::Result<Arc<Node>> {
    let grace = Duration::from_secs(limits.degraded_seconds.into());
    let (feed, reader, events) = Feed::open(store.clone(), grace).await?;
    let node = Arc::new(Node::new(store, feed, data_dir, limits));
    // The reader counts a panic as a failed read, so it needs no restart.
    tokio::spawn(reader.run());
    let events = Arc::new(Mutex::new(events));
    start(&node, "notices", move |node| {
        let events = events.clone();
        async move { node.endpoint.hub.clone().run(&mut *events.lock().await).await }
    });
    Ok(node)
}

/// Starts the jobs and the signal handler that only a process that serves clients needs.
pub fn start_serving(node: &Arc<Node>) {
    start(node, "commit hints", async |node| {
        node.services.store.relay_commit_hints().await
    });
    start(node, "counts of use", async |node| {
        node.endpoint.handler.uses.keep_writing(&node.services.store).await
    });
    start(node, "record of calls", async |node| {
        node.endpoint
            .handler
            .calls
            .keep_writing(&node.services.store, &node.services.limits)
            .await
    });
    start(node, "checks", async |node| {
        node.services.sources.clone().keep_checking().await
    });
    start(node, "idle connections", async |node| {
        node.endpoint.handler.runner.keep_sweeping().await
    });
    start(node, "sweeps", keep_sweeping);

    let (stop_requested, shutdown) = (stop_signal(), node.shutdown.clone());
    tokio::spawn(async move {
        stop_requested.await;
        shutdown.cancel();
    });
}

/// Starts measuring storage and deleting old records. Only `serve` does this, because another command may not have been
/// given the server's retention settings.
pub fn start_retention(node: &Arc<Node>) {
    start(node, "retention", async |node| {
        loop {
            if let Err(error) = node.services.store.forget_activity(&node.services.limits).await
                && !node.shutdown.is_cancelled()
            {
                tracing::warn!(%error, "cannot remove old activity");
            }
            if let Err(error) = node.services.store.measure_storage().await
                && !node.shutdown.is_cancelled()
            {
                tracing::warn!(%error, "cannot measure what workspaces store");
            }
            tokio::time::sleep(RETENTION_INTERVAL).await;
        }
    });
}

async fn keep_sweeping(node: Arc<Node>) {
    let handler = &node.endpoint.handler;
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        handler.results.sweep().await;
        handler.search_indexes.sweep();
        if let Err(error) = handler.runner.upload_cache.sweep().await {
            tracing::warn!(%error, "cannot remove the copies of replaced uploads");
        }
        node.endpoint.authenticator.sweep();
        if let Err(error) = node.services.store.sweep().await {
            tracing::warn!(%error, "cannot remove what has expired");
        }
    }
}

fn start<Work>(node: &Arc<Node>, name: &'static str, job: impl Fn(Arc<Node>) -> Work + Send + 'static)
where
    Work: Future<Output = ()> + Send,
{
    let node = node.clone();
    supervise(name, move || job(node.clone()));
}

/// Runs the work in a task of its own, and starts it again if it panics.
fn supervise<Work>(name: &'static str, start: impl Fn() -> Work + Send + 'static)
where
    Work: Future<Output = ()> + Send,
{
    tokio::spawn(async move {
        loop {
            let work = start();
            if AssertUnwindSafe(work).catch_unwind().await.is_ok() {
                return;
            }
            tracing::error!(task = name, "a background task has panicked, and is started again");
            tokio::time::sleep(RESTART_DELAY).await;
        }
    });
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    #[tokio::test]
    async fn work_that_panics_is_started_again() {
        static HAS_FAILED: AtomicBool = AtomicBool::new(false);
        let (sender, mut done) = tokio::sync::mpsc::unbounded_channel();
        super::supervise("test", move || {
            let sender = sender.clone();
            async move {
                assert!(HAS_FAILED.swap(true, SeqCst), "the first start fails");
                sender.send(()).unwrap();
            }
        });
        assert_eq!([done.recv().await, done.recv().await], [Some(()), None]);
    }
}
