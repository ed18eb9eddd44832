//! Accepts connections, rejects them before file descriptors run out, and drains them at shutdown.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    Router,
    body::HttpBody,
    extract::ConnectInfo,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    serve::Listener,
};
use futures_util::future::Either;
use hyper::{Request, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
};
use tokio::{net::TcpListener, sync::Notify};
use tower_service::Service;

use super::{node::Node, observe::Observer, socket::Socket};

/// How long requests in flight get to finish.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
/// The size limit for a request's headers, and for what is read ahead of its body.
const BUFFER_BYTES: usize = 64 * 1024;
/// This many connections past the cap are still answered, with a 503 or by `/healthz`. Any further one is closed.
const OVERFLOW: usize = 32;
/// When connections are scarce, one that has been idle this long is closed.
const CROWDED_IDLE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Activity {
    /// A request is being read or answered, or its answer is a stream.
    is_busy: AtomicBool,
    has_written: Arc<AtomicBool>,
}

impl Activity {
    /// Returns once the connection has been idle while the server is short of connections.
    async fn idle_while_crowded(&self, crowded: &Notify) {
        loop {
            crowded.notified().await;
            self.has_written.store(false, Relaxed);
            tokio::time::sleep(CROWDED_IDLE_TIMEOUT).await;
            if !self.is_busy.load(Relaxed) && !self.has_written.load(Relaxed) {
                return;
            }
        }
    }
}

fn server_full() -> Response {
    let headers = [(header::RETRY_AFTER, "1"), (header::CONNECTION, "close")];
    (
        StatusCode::SERVICE_UNAVAILABLE,
        headers,
        "This server has all the connections that it can take; try again shortly.\n",
    )
        .into_response()
}

pub(super) async fn serve(node: &Node, mut listener: TcpListener, routes: Router, observer: Arc<Observer>) {
    // This builds each handler's service once, not for each request.
    let routes: Router = routes.with_state(());
    let (limits, max_connections) = (&node.services.limits, node.max_connections);
    let (open, crowded, mut protocol) = (GracefulShutdown::new(), Arc::new(Notify::new()), http1::Builder::new());
    protocol.timer(TokioTimer::new()).max_buf_size(BUFFER_BYTES);
    let mut overflow_protocol = protocol.clone();
    overflow_protocol
        .header_read_timeout(CROWDED_IDLE_TIMEOUT)
        .keep_alive(false);
    protocol.header_read_timeout(Duration::from_secs(limits.header_seconds.into()));
    while let Some((stream, peer)) = node.shutdown.run_until_cancelled(Listener::accept(&mut listener)).await {
        let count = open.count();
        if count >= max_connections - max_connections / 8 {
            crowded.notify_waiters();
        }
        if count >= max_connections + OVERFLOW {
            continue;
        }
        // A notification is one small write, which must not wait for the next.
        let _ = stream.set_nodelay(true);
        let (routes, observer, activity) = (routes.clone(), observer.clone(), Arc::new(Activity::default()));
        let (is_past_cap, tracked) = (count >= max_connections, activity.clone());
        let service = service_fn(move |mut request: Request<Incoming>| {
            if is_past_cap && !request.uri().path().ends_with("/healthz") {
                return Either::Left(std::future::ready(Ok::<_, Infallible>(server_full())));
            }
            request.extensions_mut().insert(ConnectInfo(peer));
            let (observed, handling, tracked) =
                (observer.begin(&request), routes.clone().call(request), tracked.clone());
            tracked.is_busy.store(true, Relaxed);
            Either::Right(async move {
                let response = observed.finish(handling).await;
                tracked
                    .is_busy
                    .store(response.body().size_hint().exact().is_none(), Relaxed);
                Ok(response)
            })
        });
        let socket = TokioIo::new(Socket::new(stream, limits.body_time(), activity.has_written.clone()));
        let serving =
            open.watch(if is_past_cap { &overflow_protocol } else { &protocol }.serve_connection(socket, service));
        let crowded = crowded.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = serving => {}
                () = activity.idle_while_crowded(&crowded) => {}
            }
        });
    }
    drop(listener);
    let _ = tokio::time::timeout(DRAIN_TIMEOUT, open.shutdown()).await;
}
