//! Runs queries that need much memory. SQLite has one memory limit for a whole process, which the store shares, so such
//! a query is stopped and run again in a child process.

use std::{
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{fetch, render::Rendered, sandbox::Sandbox};
use crate::{
    isolate::{Task, run_child},
    model::{
        WorkspaceId,
        fair::{Party, Shares, Sizes},
        limits::{Budget, Limits, size},
    },
    source::{SourceError, compose::Composed, job::Rows},
};

/// A query counts as heavy if the process grows by more than this while it runs. Other work may be the cause, which
/// only costs this query some time.
const MAX_GROWTH: usize = 64 << 20;
const SAMPLE_LIFETIME: Duration = Duration::from_millis(100);
/// Beside SQLite's own memory, a child needs some for its rows and for its start.
const CHILD_OVERHEAD: usize = 256 << 20;

static RUNNING: LazyLock<Shares> = LazyLock::new(|| Shares::new(Sizes::places(2, 1, 0)));
static SAMPLE: Mutex<Option<(Instant, usize)>> = Mutex::new(None);

#[cfg(target_os = "linux")]
fn resident_bytes() -> Option<usize> {
    let pages: usize = std::fs::read_to_string("/proc/self/statm")
        .ok()?
        .split(' ')
        .nth(1)?
        .parse()
        .ok()?;
    Some(pages * rustix::param::page_size())
}

#[cfg(not(target_os = "linux"))]
fn resident_bytes() -> Option<usize> {
    None
}

fn peak_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: usize = status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024)
}

/// The size of the process past which a query that starts now counts as heavy.
#[derive(Clone, Copy)]
pub struct Ceiling(usize);

impl Ceiling {
    pub fn from_now() -> Option<Self> {
        let mut sample = SAMPLE.lock();
        if sample.is_none_or(|(taken, _)| taken.elapsed() > SAMPLE_LIFETIME) {
            *sample = Some((Instant::now(), resident_bytes()?));
        }
        sample.map(|(_, bytes)| Self(bytes + MAX_GROWTH))
    }

    pub fn is_passed(self) -> bool {
        resident_bytes().is_some_and(|bytes| bytes > self.0)
    }
}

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

    fn work(mut self, _: &[u8]) -> Result<Self::Output, String> {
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
        let read = tokio::task::spawn_blocking(move || serde_json::from_slice::<Result<_, String>>(&output).ok()?.ok());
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
