//! Runs one database's work on blocking threads, on as few as keep it moving.
//!
//! Waking a thread costs more than a quick query does. So work joins the queue of a thread that is awake, and gets one
//! of its own only if that thread has not come to it soon.

use std::{collections::VecDeque, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// Queued work that has not started after this long gets a thread of its own.
const MAX_QUEUE_WAIT: Duration = Duration::from_millis(1);

type Work = Box<dyn FnOnce() + Send>;

#[derive(Clone, Default)]
pub struct WorkerQueue(Arc<Mutex<Queue>>);

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Work>,
    started: u64,
    /// All work with a lower number than this has started, or has a thread on its way.
    assigned: u64,
    threads: usize,
}

/// When dropped, this starts a thread for the work with this number and for all waiting before it, since each thread
/// takes from the queue's front. It does so even if the request was cancelled, since work keeps its permits until it
/// has run.
struct SpawnOnDrop<'a>(&'a WorkerQueue, u64);

impl Drop for SpawnOnDrop<'_> {
    fn drop(&mut self) {
        let Self(workers, number) = *self;
        let mut queue = workers.0.lock();
        let missing_threads = (queue.started.max(queue.assigned)..=number).count();
        queue.assigned = queue.assigned.max(number + 1);
        queue.threads += missing_threads;
        drop(queue);
        (0..missing_threads).for_each(|_| workers.add_thread());
    }
}

impl WorkerQueue {
    /// Runs the work on a blocking thread. Returns `None` if it panicked.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let (sender, mut done) = oneshot::channel();
        let (number, needs_thread) = {
            let mut queue = self.0.lock();
            let (number, needs_thread) = (queue.started + queue.waiting.len() as u64, queue.threads == 0);
            queue.waiting.push_back(Box::new(move || drop(sender.send(work()))));
            queue.threads += usize::from(needs_thread);
            (number, needs_thread)
        };
        if needs_thread {
            self.add_thread();
        } else {
            let _spawn_on_drop = SpawnOnDrop(self, number);
            if let Ok(result) = tokio::time::timeout(MAX_QUEUE_WAIT, &mut done).await {
                return result.ok();
            }
        }
        done.await.ok()
    }

    fn add_thread(&self) {
        let workers = self.clone();
        tokio::task::spawn_blocking(move || {
            while let Some(work) = workers.next() {
                let _ = std::panic::catch_unwind(AssertUnwindSafe(work));
            }
        });
    }

    /// Takes the next work from the queue. If there is none, the calling thread is no longer counted and must exit.
    fn next(&self) -> Option<Work> {
        let mut queue = self.0.lock();
        let work = queue.waiting.pop_front();
        match work {
            Some(_) => queue.started += 1,
            None => queue.threads -= 1,
        }
        work
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn work_does_not_wait_behind_any_that_is_stuck() {
        let (workers, (done, ran)) = (WorkerQueue::default(), mpsc::channel());
        let stuck = || {
            let (release, released) = mpsc::channel::<()>();
            (release, Box::pin(workers.run(move || released.recv())))
        };
        let ((_first, mut running), (_second, mut waiting)) = (stuck(), stuck());
        let mut cancelled = Box::pin(workers.run(move || done.send(())));
        let _ = (
            running.as_mut().now_or_never(),
            waiting.as_mut().now_or_never(),
            cancelled.as_mut().now_or_never(),
        );
        drop(cancelled);
        ran.recv_timeout(Duration::from_secs(30)).unwrap();
    }
}
