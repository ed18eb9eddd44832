//! Waits for another program's lock on a SQLite file until the call is stopped. SQLite's busy handler gets no state, so
//! the stop signal is kept in a thread-local.

use std::{
    cell::RefCell,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use crate::source::job::Signals;

const MAX_PAUSE_MS: u32 = 20;

thread_local!(static SIGNALS: RefCell<Option<Arc<Signals>>> = const { RefCell::new(None) });

/// Sets the signals that end this thread's waits for a lock from now on.
pub fn until_stopped(signals: Arc<Signals>) {
    SIGNALS.set(Some(signals));
}

/// SQLite's busy handler. It sleeps briefly, and returns whether to try the lock again.
pub fn keep_waiting(tries: i32) -> bool {
    std::thread::sleep(Duration::from_millis(
        tries.unsigned_abs().clamp(1, MAX_PAUSE_MS).into(),
    ));
    SIGNALS.with_borrow(|signals| {
        signals
            .as_ref()
            .is_some_and(|signals| !signals.stop.load(Ordering::Relaxed))
    })
}
