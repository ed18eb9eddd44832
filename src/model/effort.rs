//! Work that is nearly always quick, but whose cost a tenant can drive up.

/// This many steps take roughly a millisecond, which is short enough to run on an async worker.
const QUICK_STEPS: usize = 200_000;

/// Runs `work`, which takes at most the given number of steps. If that could be slow, the thread's other tasks are
/// first handed to another thread.
pub fn without_stalling<T>(max_steps: usize, work: impl FnOnce() -> T) -> T {
    if max_steps <= QUICK_STEPS {
        work()
    } else {
        tokio::task::block_in_place(work)
    }
}
