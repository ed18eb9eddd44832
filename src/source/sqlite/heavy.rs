//! Runs queries that need much memory. SQLite has one memory limit for a whole process, which the store shares, so such
//! a query is stopped and run again in a child process.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use super::{
    fetch::fetch,
    memory::{MAX_GROWTH, peak_bytes},
    render::Rendered,
    sandbox::Sandbox,
};
use crate::{
    isolate::{Task, run_child},
    model::{
        WorkspaceId,
        fair::{Party, Shares, Sizes},
        limits::{Budget, Limits, size},
        validation::ValidationError,
    },
    source::{compose::Composed, error::SourceError, job::Rows},
};

/// Beside SQLite's own memory, a child needs some for its rows and for its start.
const CHILD_OVERHEAD: usize = 256 << 20;

static RUNNING: LazyLock<Shares> = LazyLock::new(|| Shares::new(Sizes::places(2, 1, 0)));

/// A read, with all that a child process needs to run it.
#[derive(Serialize, Deserialize)]
pub struct HeavyQuery {
    pub(super) path: Option<Arc<str>>,
    pub sql: Composed,
    pub budget: Budget,
    /// The rows that the job's earlier statements returned.
    pub rows: Rows,
    pub limits: Limits,
}

impl Task for HeavyQuery {
    const NAME: &str = "query";
    /// The flag beside the rows says whether the query really needed much memory.
    type Output = Result<(Rows, bool), SourceError>;

    fn work(mut self, _: &[u8]) -> Result<Self::Output, ValidationError> {
        let run = |sandbox| fetch(&sandbox, &Rendered::of(&self.sql), &self.budget, &mut self.rows);
        // The child enforces its own time limit, because the server may be killed before it can end the child.
        let time = self.budget.time;
        std::thread::spawn(move || {
            std::thread::sleep(time);
            std::process::exit(1)
        });
        let done = Sandbox::open(self.path.clone(), false, &Arc::new(self.limits.clone())).and_then(run);
        Ok(done.map(|()| (self.rows, peak_bytes().is_none_or(|bytes| bytes > MAX_GROWTH))))
    }
}

impl HeavyQuery {
    /// Runs the query in a child process. Dropping the future ends that process.
    pub async fn run(mut self, workspace: WorkspaceId) -> Result<(Rows, bool), SourceError> {
        let _permit = RUNNING.take(Party::Workspace(workspace), 1).await;
        self.limits.sqlite_memory_bytes /= 2;
        let memory = self.limits.sqlite_memory_bytes;
        let output = run_child(self, &[], memory.saturating_add(CHILD_OVERHEAD))
            .await
            .map_err(|error| {
                tracing::error!(%error, "cannot start the process for a query that needs much memory");
                SourceError::from("it cannot be read just now; the server's log says why")
            })?;
        let read = tokio::task::spawn_blocking(move || {
            serde_json::from_slice::<Result<_, ValidationError>>(&output).ok()?.ok()
        });
        let ran_out = || {
            format!(
                "the query needs more memory than the limit of {} (--sqlite-memory-bytes)",
                size(memory)
            )
        };
        read.await
            .ok()
            .flatten()
            .unwrap_or_else(|| Err(SourceError::Rejected(ran_out())))
    }
}
