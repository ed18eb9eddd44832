//! Turns MCP messages into HTTP responses.

use std::{convert::Infallible, time::Duration};

use axum::{
    body::Body,
    http::{HeaderValue, StatusCode, header},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::{Stream, StreamExt, future::BoxFuture, stream};
use tokio::sync::mpsc;

use super::{
    call::response,
    progress::{Step, in_steps},
};
use crate::{
    auth::AuthError,
    protocol::{Outcome, RequestId, Revision, RpcError},
};

const KEEP_ALIVE: Duration = Duration::from_secs(5);

pub fn json(status: u16, body: impl Into<Body>) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let headers = [
        (header::CONTENT_TYPE, HeaderValue::from_static("application/json")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ];
    (status, headers, body.into()).into_response()
}

pub fn error(error: &RpcError, id: Option<&RequestId>, revision: Revision) -> Response {
    let mut response = json(error.http_status(revision), error.response(id, revision));
    if response.status() == StatusCode::TOO_MANY_REQUESTS {
        response
            .headers_mut()
            .insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}

/// Builds the error response for a request that was rejected before its id or revision was known.
pub fn rejection(cause: &RpcError) -> Response {
    error(cause, None, Revision::LATEST)
}

/// Builds the response for a request that was not admitted. `challenge` makes the `WWW-Authenticate` header.
pub fn unauthorized(auth_error: &AuthError, id: Option<&RequestId>, challenge: impl FnOnce() -> String) -> Response {
    let header = match auth_error {
        AuthError::Unknown | AuthError::NoCollections => Some((header::WWW_AUTHENTICATE, challenge())),
        // A challenge would send the person to sign in again, which cannot help.
        AuthError::Suspended => None,
        AuthError::TooFast { retry_after, .. } => Some((header::RETRY_AFTER, (retry_after.as_secs() + 1).to_string())),
        AuthError::Unavailable | AuthError::IssuerUnreachable => Some((header::RETRY_AFTER, 1.to_string())),
    };
    (
        header.map(|header| [header]),
        error(&auth_error.into(), id, Revision::LATEST),
    )
        .into_response()
}

pub fn events(messages: impl Stream<Item = String> + Send + 'static) -> Response {
    let events = messages.map(|message| Ok::<_, Infallible>(Event::default().data(message)));
    let headers = [("x-accel-buffering", "no"), ("cache-control", "no-store, no-transform")];
    (
        headers,
        Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE)),
    )
        .into_response()
}

/// Runs the work and responds with plain JSON, or with an event stream if there is an elicitation or progress to send
/// first. Work that returns `None` was cancelled, and gets no JSON-RPC response.
pub async fn run_and_respond(
    id: RequestId,
    revision: Revision,
    progress_token: Option<RequestId>,
    questions: Option<mpsc::Receiver<String>>,
    work: BoxFuture<'static, Option<Result<Outcome, RpcError>>>,
) -> Response {
    let done = match (progress_token, questions) {
        (None, None) => work.await,
        (token, questions) => {
            let mut steps = Box::pin(in_steps(token, questions, work));
            match steps.next().await {
                Some(Step::Done(done)) => done,
                first => {
                    return events(stream::iter(first).chain(steps).filter_map(move |step| {
                        std::future::ready(match step {
                            Step::Message(message) => Some(message),
                            Step::Done(done) => done.map(|result| response(result, &id, revision)),
                        })
                    }));
                }
            }
        }
    };
    match done {
        Some(Ok(outcome)) => json(200, outcome.response_bytes(&id, revision)),
        Some(Err(cause)) => error(&cause, Some(&id), revision),
        None => events(stream::empty()),
    }
}

pub(super) fn not_allowed() -> Response {
    let error = RpcError::Refused(
        405,
        "This is an MCP endpoint: give its address to an MCP client, which sends POST".to_owned(),
    );
    ([(header::ALLOW, "POST")], rejection(&error)).into_response()
}
