//! Waits for the signal that tells the process to stop.

/// Returns a future that completes on SIGTERM or Ctrl-C. The SIGTERM handler is in place when this returns, not when
/// the future is first polled.
pub(super) fn stop_signal() -> impl Future<Output = ()> {
    #[cfg(unix)]
    let terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate());
    async move {
        #[cfg(unix)]
        if let Ok(mut terminate) = terminate {
            return tokio::select! {
                _ = terminate.recv() => {}
                _ = tokio::signal::ctrl_c() => {}
            };
        }
        let _ = tokio::signal::ctrl_c().await;
    }
}
