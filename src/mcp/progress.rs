//! Runs a request as a stream of progress notifications and elicitations that ends with its result.

use std::time::Duration;

use futures_util::Stream;
use tokio::{
    sync::mpsc,
    time::{Instant, MissedTickBehavior, interval_at},
};

use crate::protocol::RequestId;

pub(super) const PROGRESS_EVERY: Duration = Duration::from_millis(250);

/// One output of a running request.
pub(super) enum Step<T> {
    /// A progress notification or an elicitation message.
    Message(String),
    Done(T),
}

/// Runs the work as a stream. It yields the messages that the work sends, a periodic progress notification if there is
/// a token, and finally the work's result.
pub(super) fn in_steps<T>(
    token: Option<RequestId>,
    sent: Option<mpsc::Receiver<String>>,
    work: impl Future<Output = T>,
) -> impl Stream<Item = Step<T>> {
    let mut timer = interval_at(Instant::now() + PROGRESS_EVERY, PROGRESS_EVERY);
    timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    futures_util::stream::unfold(Some((Box::pin(work), timer, token, sent, 0)), |state| async move {
        let (mut work, mut timer, token, mut sent, mut step) = state?;
        let message = tokio::select! {
            biased;
            Some(message) = async { sent.as_mut()?.recv().await } => message,
            result = &mut work => return Some((Step::Done(result), None)),
            _ = timer.tick(), if token.is_some() => {
                step += 1;
                token.as_ref()?.progress(step)
            }
        };
        Some((Step::Message(message), Some((work, timer, token, sent, step))))
    })
}
