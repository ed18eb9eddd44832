//! The Streamable HTTP transport: authenticates a request, reads its body and serves the stateless revision. Requests
//! of the revisions with a handshake are passed on to the session code.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    body::Body,
    extract::{ConnectInfo, RawPathParams, Request as HttpRequest, State},
    http::{HeaderMap, Method as Verb, StatusCode, header},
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
    let (parts, body) = request.into_parts();
    let workspace = path.iter().next().map_or("", |(_, name)| name);
    let token = bearer(&parts.headers);
    let credential = Credential::new(workspace, token, || site.as_reached(&parts.headers).endpoint(workspace));
    let admission = match endpoint
        .authenticator
        .admit(credential, Some(site.client_address(peer, &parts.headers)))
        .await
    {
        Ok(admission) => admission,
        Err(auth_error) => {
            // An unknown caller's body is not read. For other callers, find the request id, because clients show an
            // error only if it carries their id.
            let id = if auth_error == AuthError::Unknown {
                None
            } else {
                Box::pin(read_request_id(&parts.headers, body)).await
            };
            return reply::unauthorized(&auth_error, id.as_ref(), || {
                // The metadata's `resource` has to be the very address that the client used.
                let slash = if parts.uri.path().ends_with('/') { "/" } else { "" };
                let error = match token {
                    None | Some("") => "",
                    Some(_) if auth_error == AuthError::NoCollections => ", error=\"insufficient_scope\"",
                    Some(_) => ", error=\"invalid_token\"",
                };
                format!(
                    "Bearer resource_metadata=\"{}{slash}\"{error}",
                    site.as_reached(&parts.headers).resource_metadata(workspace)
                )
            });
        }
    };
    let result = match parts.method {
        Verb::POST => post(endpoint, admission, parts.headers, body).await,
        Verb::GET | Verb::DELETE => {
            Box::pin(SessionRequest::get_or_delete(
                endpoint,
                admission,
                &parts.method,
                &parts.headers,
            ))
            .await
        }
        _ => Ok(not_allowed()),
    };
    result.unwrap_or_else(|error| reply::rejection(&error))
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

async fn post(
    endpoint: Arc<Endpoint>,
    admission: Admission,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, RpcError> {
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
    let (party, permits) = (Party::Workspace(admission.caller.workspace), admission.permits.clone());
    let (bytes, permit) = endpoint
        .traffic
        .receive(party, (&headers, body), limit, time)
        .await
        .map_err(explain)?;
    permits.keep_for_body(permit);
    let media_type = headers
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.to_str().ok()?.split(';').next());
    if !media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json")) {
        return Err(RpcError::Refused(415, "Send Content-Type: application/json".to_owned()));
    }
    let message = match read_json(&bytes)? {
        Value::Array(batch) => {
            let answers = Box::pin(async {
                SessionRequest::find(endpoint, admission, &headers)
                    .await?
                    .batch(batch)
                    .await
            });
            return Ok(permits.send(answers.await?).await?);
        }
        value => Message::from_value(value),
    };
    // A repeated header is rejected further on, where the error can carry the request id.
    let header_revision = headers::single(&headers, headers::VERSION)
        .ok()
        .flatten()
        .and_then(Revision::parse);
    let request = match message {
        Ok(Message::Request(request)) => request,
        Ok(_) if header_revision.is_some_and(Revision::is_stateless) => return Ok(StatusCode::ACCEPTED.into_response()),
        Ok(other) => {
            return Box::pin(async {
                SessionRequest::find(endpoint, admission, &headers)
                    .await?
                    .notified(other)
                    .await
            })
            .await;
        }
        Err((id, error)) => return Ok(reply::error(&error, id.as_ref(), Revision::LATEST)),
    };
    let (id, method) = (request.id.clone(), Method::parse(&request.method));
    if let Some(traceparent) = request.traceparent()
        && !headers.contains_key("traceparent")
    {
        tracing::Span::current().record("traceparent", traceparent);
    }
    let (revision, result) = match stateless_revision(&headers, &request, header_revision) {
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
    let result = match result {
        Ok(response) => permits.send(response).await.map_err(RpcError::from),
        refused => refused,
    };
    // The method is attached to the response for the metrics.
    Ok((
        method.map(Extension),
        result.unwrap_or_else(|error| reply::error(&error, Some(&id), revision)),
    )
        .into_response())
}

/// Returns the request's stateless revision, or `None` if its revision has a handshake.
fn stateless_revision(
    headers: &HeaderMap,
    request: &Request,
    header_revision: Option<Revision>,
) -> Result<Option<Revision>, RpcError> {
    let header = headers::single(headers, headers::VERSION)?;
    let claims_stateless = header_revision.is_some_and(Revision::is_stateless) && request.method != "initialize";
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
    Ok(reply::to_work(id, revision, progress_token, None, Box::pin(call.answer().map(Some))).await)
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
