//! Shares a node's cores between the workspaces that search and index.

use std::time::Duration;

use crate::{
    model::{
        WorkspaceId,
        fair::{Busy, Party, Permit, Shares, Sizes},
    },
    store::StoreError,
};

/// Indexing gives up its core after about this much text.
pub(super) const TURN_BYTES: usize = 256 * 1024;
/// Indexing more than this needs a permit, because an index that is being built is not yet counted in the cache.
pub(super) const LARGE_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error(transparent)]
    Busy(#[from] Busy),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the search index is still being built")]
    StillIndexing,
}

impl From<tokio::task::JoinError> for SearchError {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Store(error.into())
    }
}

pub struct Turns {
    cores: Shares,
    large_builds: Shares,
}

impl Turns {
    /// Each turn keeps a core busy from start to end, so a workspace gets half of the cores.
    pub(super) fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(2, usize::from).max(2);
        Self {
            cores: Shares::new(Sizes::places(cores, cores / 2, 0)),
            large_builds: Shares::new(Sizes::places(2, 1, 0)),
        }
    }

    /// Runs `work` on a thread of its own when it is the workspace's turn. It waits for that no longer than `patience`.
    pub async fn run<T: Send + 'static>(
        &self,
        workspace: WorkspaceId,
        patience: Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, SearchError> {
        let permit = self.cores.take_within(Party::Workspace(workspace), 1, patience).await?;
        // The work goes on after its client disconnects, so it holds the permit itself.
        Ok(tokio::task::spawn_blocking(move || (work(), permit).0).await?)
    }

    /// Lends `state` to one turn of indexing, which waits for as long as it takes.
    pub(super) async fn step<T: Send + 'static>(
        &self,
        workspace: WorkspaceId,
        mut state: T,
        work: impl FnOnce(&mut T) + Send + 'static,
    ) -> Result<T, SearchError> {
        let lent = move || {
            work(&mut state);
            state
        };
        self.run(workspace, Duration::MAX, lent).await
    }

    pub(super) async fn permit_for_large_build(&self, workspace: WorkspaceId) -> Result<Permit, Busy> {
        self.large_builds.take(Party::Workspace(workspace), 1).await
    }
}
