//! Remembers the sources on which a request has failed, until their items have been checked.

use std::{collections::HashSet, time::Duration};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::WorkspaceId;

#[derive(Default)]
pub struct SuspectSources {
    sources: Mutex<HashSet<(WorkspaceId, String)>>,
    added: Notify,
}

impl SuspectSources {
    pub fn note(&self, workspace: WorkspaceId, source: &str) {
        if !source.is_empty() && self.sources.lock().insert((workspace, source.to_owned())) {
            self.added.notify_one();
        }
    }

    pub fn all(&self) -> Vec<(WorkspaceId, String)> {
        self.sources.lock().iter().cloned().collect()
    }

    pub fn clear(&self, workspace: WorkspaceId, source: &str) {
        self.sources.lock().remove(&(workspace, source.to_owned()));
    }

    /// Waits until another source is added, or the time is up.
    pub async fn wait(&self, timeout: Duration) {
        tokio::time::timeout(timeout, self.added.notified()).await.ok();
    }
}
