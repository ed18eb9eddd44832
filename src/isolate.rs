//! Running a file's parser, or a query that needs much memory, in a process of its own, which is this binary again.
//!
//! A file that makes a parser loop, overflow its stack or take all memory then costs that process and not the server.

use std::{
    io::{self, BufRead, Read},
    process::{ExitCode, Stdio},
    sync::LazyLock,
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};
use tokio::{io::AsyncWriteExt, process::Command};

use crate::model::{
    fair::{Party, Shares, Sizes},
    limits::{Limits, size},
    reason::Reason,
    validation::ValidationError,
};

/// This environment variable is set only in a child process, and holds the name of its task.
const TASK_VARIABLE: &str = "LECTERN_INTERNAL_TASK";

#[cfg(target_os = "linux")]
const CHILD_NICENESS: i32 = 10;

/// At most two files are parsed at once, and only one for each party.
static PARSER_PERMITS: LazyLock<Shares> = LazyLock::new(|| Shares::new(Sizes::places(2, 1, 0)));

/// A job that runs in a child process. The command line's `main` must call `work_if_asked` for each implementation.
pub trait Task: Serialize + DeserializeOwned {
    const NAME: &str;
    type Output: Serialize + DeserializeOwned;

    fn work(self, file: &[u8]) -> Result<Self::Output, ValidationError>;
}

/// Waits for the party's permit, then runs the task on the file in a child process with a time and a memory limit.
pub async fn isolated<T: Task>(
    task: T,
    file: &[u8],
    party: Party,
    limits: &Limits,
) -> Result<T::Output, ValidationError> {
    let _permit = PARSER_PERMITS.take(party, 1).await;
    let time = Duration::from_secs(limits.convert_seconds.into());
    match tokio::time::timeout(time, run_child(task, file, limits.convert_bytes)).await {
        Ok(Ok(output)) => serde_json::from_slice(&output).unwrap_or_else(|_| {
            Err(Reason::UnreadableFile.error(format!(
                "the file is damaged, or needs more than {} of memory to read",
                size(limits.convert_bytes)
            )))
        }),
        Ok(Err(error)) => {
            tracing::error!(%error, "cannot start the process that reads files");
            Err(Reason::Unavailable.error("files cannot be read just now; the server's log says why"))
        }
        Err(_) => Err(Reason::LimitExceeded.error(format!(
            "the file was not read within the limit of {} seconds; split it up",
            time.as_secs()
        ))),
    }
}

/// Starts a child process, sends it the task as a line of JSON and then the file, and returns what it printed. Dropping
/// the future kills the child.
pub async fn run_child<T: Task>(task: T, file: &[u8], memory_bytes: usize) -> io::Result<Vec<u8>> {
    let line = serde_json::to_string(&(memory_bytes, file.len(), task))? + "\n";
    // On Linux, /proc/self/exe still leads to the running binary after an upgrade has replaced the file.
    let program = if cfg!(target_os = "linux") {
        "/proc/self/exe".into()
    } else {
        std::env::current_exe()?
    };
    let mut command = Command::new(program);
    // The child inherits no secrets, and gets one thread, since each further one would reserve memory of its own.
    command
        .env_clear()
        .env(TASK_VARIABLE, T::NAME)
        .env("RAYON_NUM_THREADS", "1");
    // Without this setting the allocator maps a gigabyte before the memory limit is set, and then uses it unchecked.
    command.env("MIMALLOC_ARENA_EAGER_COMMIT", "0");
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    // Starting a process blocks the thread for milliseconds.
    let mut child = tokio::task::spawn_blocking(move || command.spawn()).await??;
    if let Some(mut input) = child.stdin.take() {
        // Write errors are ignored: if the child has died, its incomplete output shows that.
        let _ = (input.write_all(line.as_bytes()).await, input.write_all(file).await);
    }
    Ok(child.wait_with_output().await?.stdout)
}

/// Runs the task and returns the exit code if this process is a child that was started for a `T`.
pub fn work_if_asked<T: Task>() -> Option<ExitCode> {
    if std::env::var(TASK_VARIABLE).ok()? != T::NAME {
        return None;
    }
    let work = || -> io::Result<()> {
        let (mut input, mut line, mut file) = (io::stdin().lock(), String::new(), Vec::new());
        input.read_line(&mut line)?;
        let (_memory_bytes, length, task): (u64, usize, T) = serde_json::from_str(&line)?;
        #[cfg(target_os = "linux")]
        for (resource, limit) in [(rlimit::Resource::DATA, _memory_bytes), (rlimit::Resource::CORE, 0)] {
            let limit = limit.min(resource.get_hard()?);
            resource.set(limit, limit)?;
        }
        // Lower the child's priority, so that the server's own requests come first.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(CHILD_NICENESS);
        // A vector that grows as it is filled would for a moment take up to three times the file.
        file.try_reserve_exact(length)?;
        input.read_to_end(&mut file)?;
        Ok(serde_json::to_writer(
            io::BufWriter::new(io::stdout()),
            &task.work(&file),
        )?)
    };
    Some(if work().is_ok() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
