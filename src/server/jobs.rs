//! Supervises background work that must go on for as long as the node does.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures_util::FutureExt;

const PAUSE: Duration = Duration::from_secs(1);

/// Runs the work in a task of its own, and starts it again if it panics.
pub(super) fn supervise<Work>(name: &'static str, start: impl Fn() -> Work + Send + 'static)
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
            tokio::time::sleep(PAUSE).await;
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
