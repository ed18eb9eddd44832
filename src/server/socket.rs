//! Limits the number of client connections, and detects a client that has stopped reading.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::{Instant, Sleep, sleep_until},
};

/// Each connection has buffers and a task, so their number is capped even where open files are unlimited.
const MAX_CONNECTIONS: u64 = 20_000;
/// A quarter of the open-file limit, up to this many, is reserved for the store, the sources and the bodies on disk.
const MAX_RESERVED_FILES: u64 = 2048;
const MAX_STALL: Duration = Duration::from_secs(30);

/// Raises the limit on open files as far as the system allows. Returns how many connections fit in it.
pub(super) fn raise_limit() -> usize {
    let wanted = MAX_CONNECTIONS + MAX_RESERVED_FILES;
    #[cfg(target_os = "linux")]
    let wanted = rlimit::increase_nofile_limit(wanted).map_or(1024, |files| files.min(wanted));
    (wanted - (wanted / 4).min(MAX_RESERVED_FILES)) as usize
}

/// A TCP stream whose writes fail once the client has read nothing for a while, or has held up one response too long.
pub(super) struct Socket {
    stream: TcpStream,
    response_timeout: Duration,
    /// The time at which a write first blocked since the last flush.
    behind_since: Option<Instant>,
    stall: Option<Pin<Box<Sleep>>>,
    /// Every write sets this flag. The check for idle connections clears it, and looks again later.
    has_written: Arc<AtomicBool>,
}

impl Socket {
    pub fn new(stream: TcpStream, response_timeout: Duration, has_written: Arc<AtomicBool>) -> Self {
        Self {
            stream,
            response_timeout,
            behind_since: None,
            stall: None,
            has_written,
        }
    }

    fn watch(&mut self, context: &mut Context<'_>, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        self.has_written.store(true, Relaxed);
        if written.is_ready() {
            self.stall = None;
            return written;
        }
        let now = Instant::now();
        let deadline = (*self.behind_since.get_or_insert(now) + self.response_timeout).min(now + MAX_STALL);
        ready!(
            self.stall
                .get_or_insert_with(|| Box::pin(sleep_until(deadline)))
                .as_mut()
                .poll(context)
        );
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, into)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.watch(context, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, parts);
        self.watch(context, written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    /// The server flushes when it has written all that it has, so the time limit for a response starts afresh.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.behind_since = None;
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
