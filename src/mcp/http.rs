//! The Streamable HTTP transport: authenticates a request, reads its body and serves the stateless revision. Requests
//! of the revisions with a handshake are passed on to the session code.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    body::Body,
    extract::{ConnectInfo, RawPathParams, Request as HttpRequest, State},
    http::{HeaderMap, Method as Verb, StatusCode, Uri, header, request::Parts},
    response::{IntoResponse, Response},
    routing::any,
};
use futures_util::{FutureExt, StreamExt, stream};
use serde_json::Value;

use super::{
    call::{Call, Endpoint, declared_revision},
    headers,
    reply::{self, not_allowed},
    session::SessionRequest,
};
use crate::{
    auth::{Admission, AuthError, Credential, bearer},
    model::{fair::Party, limits::size},
    protocol::{Filter, Message, Method, Outcome, Request, RequestId, Revision, RpcError, read_json},
    subscriptions::StreamEvent,
    traffic::{self, BodyError},
    web::Site,
};

const TIME_TO_SEND_BODY: Duration = Duration::from_secs(30);
const TIME_TO_FIND_ID: Duration = Duration::from_secs(2);
const MAX_REJECTED_BODY_BYTES: usize = 16 * 1024;

pub fn routes(endpoint: Arc<Endpoint>, site: Arc<Site>) -> Router {
    let misplaced = || async {
        reply::rejection(&RpcError::Refused(
            404,
            "Each workspace has its own MCP address, of the form /w/WORKSPACE/mcp".to_owned(),
        ))
    };
    Router::new()
        .route("/w/{workspace}/mcp", any(handle))
        .route("/w/{workspace}/mcp/", any(handle))
        .route("/mcp", any(misplaced))
        .route("/mcp/", any(misplaced))
        .with_state((endpoint, site))
}

async fn handle(
    State((endpoint, site)): State<(Arc<Endpoint>, Arc<Site>)>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    path: RawPathParams,
    request: HttpRequest,
) -> Response {
    let workspace = path.iter().next().map_or("", |(_, name)| name);
    let served = serve(endpoint, &site, peer, workspace, request).await;
    served.unwrap_or_else(|error| reply::rejection(&error))
}

/// Takes one MCP request through all of its stages. An `Err` is an error from before the request's id was known.
async fn serve(
    endpoint: Arc<Endpoint>,
    site: &Arc<Site>,
    peer: SocketAddr,
    workspace: &str,
    request: HttpRequest,
) -> Result<Response, RpcError> {
    let (
        Parts {
            method: verb,
            uri,
            headers,
            ..
        },
        body,
    ) = request.into_parts();

    // 1. Wait for the feed, then authenticate the caller and apply the rate limits.
    let credential = Credential::new(workspace, bearer(&headers), || {
        site.as_reached(&headers).endpoint(workspace)
    });
    let address = site.client_address(peer, &headers);
    let admission = match endpoint.authenticator.admit(credential, Some(address)).await {
        Ok(admission) => admission,
        Err(error) => return Ok(Box::pin(unauthorized(error, site, workspace, &uri, &headers, body)).await),
    };
    if verb != Verb::POST {
        return Box::pin(get_or_delete(endpoint, admission, &verb, &headers)).await;
    }

    // 2. Read the body, within the workspace's share of memory, and parse it.
    let permits = admission.permits.clone();
    let request = match read_body(&endpoint, &admission, &headers, body).await? {
        Value::Array(batch) => return Box::pin(serve_batch(endpoint, admission, &headers, batch)).await,
        value => match Message::from_value(value) {
            Ok(Message::Request(request)) => request,
            Ok(other) => return Box::pin(serve_notification(endpoint, admission, &headers, other)).await,
            Err((id, error)) => return Ok(reply::error(&error, id.as_ref(), Revision::LATEST)),
        },
    };
    let (id, method) = (request.id.clone(), Method::parse(&request.method));
    record_trace(&request, &headers);

    // 3. Find the client's revision, and answer in it. Both ways lead to `Call::round`, which calls the handler.
    let (revision, answered) = match stateless_revision(&headers, &request) {
        Ok(Some(revision)) => (
            revision,
            stateless(&endpoint, &admission, revision, request, headers).await,
        ),
        Ok(None) => (
            Revision::Nov2025,
            Box::pin(SessionRequest::request(endpoint, admission, &headers, request)).await,
        ),
        Err(error) => (Revision::LATEST, Err(error)),
    };

    // 4. Send the response, which counts against the workspace's share until the client has taken it.
    let sent = match answered {
        Ok(response) => permits.send(response).await.map_err(RpcError::from),
        Err(error) => Err(error),
    };
    let response = sent.unwrap_or_else(|error| reply::error(&error, Some(&id), revision));
    // The method is attached to the response for the metrics.
    Ok((method.map(Extension), response).into_response())
}

/// Builds the response to a request that was not admitted.
async fn unauthorized(
    error: AuthError,
    site: &Arc<Site>,
    workspace: &str,
    uri: &Uri,
    headers: &HeaderMap,
    body: Body,
) -> Response {
    // An unknown caller's body is not read. For other callers, find the request id, because clients show an error only
    // if it carries their id.
    let id = if error == AuthError::Unknown {
        None
    } else {
        read_request_id(headers, body).await
    };
    reply::unauthorized(&error, id.as_ref(), || {
        // The metadata's `resource` has to be the very address that the client used.
        let slash = if uri.path().ends_with('/') { "/" } else { "" };
        let code = match bearer(headers) {
            None | Some("") => "",
            Some(_) if error == AuthError::NoCollections => ", error=\"insufficient_scope\"",
            Some(_) => ", error=\"invalid_token\"",
        };
        let metadata = site.as_reached(headers).resource_metadata(workspace);
        format!("Bearer resource_metadata=\"{metadata}{slash}\"{code}")
    })
}

/// Reads the request id from the body of a rejected request, if the body is small and arrives quickly.
async fn read_request_id(headers: &HeaderMap, body: Body) -> Option<RequestId> {
    if traffic::declared_length(headers).is_some_and(|length| length > MAX_REJECTED_BODY_BYTES) {
        traffic::discard(headers, body.into_data_stream());
        return None;
    }
    let bytes = tokio::time::timeout(TIME_TO_FIND_ID, axum::body::to_bytes(body, MAX_REJECTED_BODY_BYTES))
        .await
        .ok()?
        .ok()?;
    RequestId::from_value(read_json(&bytes).ok()?.get("id")?)
}

async fn get_or_delete(
    endpoint: Arc<Endpoint>,
    admission: Admission,
    verb: &Verb,
    headers: &HeaderMap,
) -> Result<Response, RpcError> {
    match *verb {
        Verb::GET | Verb::DELETE => SessionRequest::get_or_delete(endpoint, admission, verb, headers).await,
        _ => Ok(not_allowed()),
    }
}

async fn read_body(
    endpoint: &Endpoint,
    admission: &Admission,
    headers: &HeaderMap,
    body: Body,
) -> Result<Value, RpcError> {
    let (limit, time) = (
        endpoint.limits.max_request_bytes,
        TIME_TO_SEND_BODY.min(endpoint.limits.body_time()),
    );
    let explain = |why: BodyError| match why {
        BodyError::TooLarge => RpcError::Refused(
            413,
            format!(
                "The request is larger than the limit of {} (--max-request-bytes)",
                size(limit)
            ),
        ),
        BodyError::TooSlow => RpcError::Refused(408, "The request body took too long to arrive".to_owned()),
        BodyError::Cut => RpcError::Parse(why.to_string()),
        BodyError::Busy(busy) => busy.into(),
        BodyError::Disk => RpcError::Refused(why.reason().status(), why.to_string()),
    };
    let party = Party::Workspace(admission.caller.workspace);
    let received = endpoint.traffic.receive(party, (headers, body), limit, time).await;
    let (bytes, permit) = received.map_err(explain)?;
    admission.permits.keep_for_body(permit);
    let media_type = headers
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.to_str().ok()?.split(';').next());
    if !media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json")) {
        return Err(RpcError::Refused(415, "Send Content-Type: application/json".to_owned()));
    }
    read_json(&bytes)
}

async fn serve_batch(
    endpoint: Arc<Endpoint>,
    admission: Admission,
    headers: &HeaderMap,
    batch: Vec<Value>,
) -> Result<Response, RpcError> {
    let permits = admission.permits.clone();
    let session = SessionRequest::find(endpoint, admission, headers).await?;
    Ok(permits.send(session.batch(batch).await?).await?)
}

/// Serves a message that gets no JSON-RPC response. Only the revisions with a handshake act on one.
async fn serve_notification(
    endpoint: Arc<Endpoint>,
    admission: Admission,
    headers: &HeaderMap,
    message: Message,
) -> Result<Response, RpcError> {
    if names_stateless_revision(headers) {
        return Ok(StatusCode::ACCEPTED.into_response());
    }
    let session = SessionRequest::find(endpoint, admission, headers).await?;
    session.notified(message).await
}

/// Adds the trace context from the request's metadata to the log, unless a header has given one.
fn record_trace(request: &Request, headers: &HeaderMap) {
    if let Some(traceparent) = request.traceparent()
        && !headers.contains_key("traceparent")
    {
        tracing::Span::current().record("traceparent", traceparent);
    }
}

/// A repeated header counts as none here. It is rejected further on, where the error can carry the request id.
fn names_stateless_revision(headers: &HeaderMap) -> bool {
    let header = headers::single(headers, headers::VERSION).ok().flatten();
    header.and_then(Revision::parse).is_some_and(Revision::is_stateless)
}

/// Returns the request's stateless revision, or `None` if its revision has a handshake.
fn stateless_revision(headers: &HeaderMap, request: &Request) -> Result<Option<Revision>, RpcError> {
    let header = headers::single(headers, headers::VERSION)?;
    let claims_stateless = names_stateless_revision(headers) && request.method != "initialize";
    if !request.has_metadata() && !claims_stateless {
        return Ok(None);
    }
    headers::compare(headers::VERSION, header, request.declared_version()?)?;
    Ok(Some(declared_revision(request)?).filter(|revision| revision.is_stateless()))
}

/// Serves a request of the stateless revision. If the client disconnects, the response's future is dropped, and with it
/// the query.
async fn stateless(
    endpoint: &Arc<Endpoint>,
    admission: &Admission,
    revision: Revision,
    request: Request,
    headers: HeaderMap,
) -> Result<Response, RpcError> {
    headers::check_standard(&headers, &request)?;
    let call = Call {
        mirrors: Some(headers),
        ..Call::new(endpoint, admission, revision, request)?
    };
    if call.method == Method::Listen {
        return Box::pin(listen(call)).await;
    }
    let (id, progress_token) = (call.request.id.clone(), call.request.progress_token());
    if progress_token.is_some() {
        // Sending progress fixes the HTTP status at 200, so load the catalog first, while a failure can still set it.
        endpoint.handler.begin(admission, revision, false).await?;
    }
    Ok(reply::run_and_respond(id, revision, progress_token, None, Box::pin(call.answer().map(Some))).await)
}

async fn listen(
    Call {
        endpoint,
        admission,
        revision,
        mut request,
        ..
    }: Call,
) -> Result<Response, RpcError> {
    let filter: Filter = request.take("notifications")?;
    let subscription = endpoint.hub.listen(admission, &filter, None)?;
    subscription.settle().await;
    let acknowledgement = stream::iter([filter.acknowledgement(&request.id)]);
    let notifications = stream::unfold(Some((subscription, request.id)), move |state| async move {
        let (subscription, id) = state?;
        match subscription.next().await {
            StreamEvent::Notification(notification) => Some((notification.render(Some(&id)), Some((subscription, id)))),
            StreamEvent::ShuttingDown => Some((Outcome::ListenEnded.response(&id, revision), None)),
            // When the stream ends without a result, the client reconnects and then learns the reason.
            StreamEvent::Closed => None,
        }
    });
    Ok(reply::events(acknowledgement.chain(notifications)))
}
