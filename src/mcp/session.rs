//! Streamable HTTP for the revisions that have a handshake.

use std::sync::Arc;

use axum::{
    http::{HeaderMap, Method as Verb, StatusCode},
    response::{IntoResponse, Response},
};
use futures_util::stream;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{
    call::{Call, ElicitationChannel, Endpoint, check_batch, declared_revision, response},
    headers,
    reply::{self, not_allowed},
};
use crate::traces::Span;
use crate::{
    auth::Admission,
    model::workspace::change::SessionEvent,
    protocol::{Filter, Message, Method, Outcome, Request, Revision, RpcError},
    subscriptions::{Session, StreamEvent},
};

/// An HTTP request of a revision that has a handshake. It is served even if it names no session.
#[derive(Clone)]
pub struct SessionRequest {
    endpoint: Arc<Endpoint>,
    admission: Admission,
    revision: Revision,
    session: Option<Session>,
}

impl SessionRequest {
    pub async fn find(endpoint: Arc<Endpoint>, admission: Admission, headers: &HeaderMap) -> Result<Self, RpcError> {
        let parse_revision = |text| Revision::parse(text).ok_or_else(|| RpcError::UnsupportedVersion(text.to_owned()));
        let header_revision = headers::single(headers, headers::VERSION)?
            .map(parse_revision)
            .transpose()?;
        let session = match headers::single(headers, headers::SESSION)? {
            Some(id) if !header_revision.is_some_and(Revision::is_stateless) => {
                Some(endpoint.sessions.find(&admission, id).await?)
            }
            _ => None,
        };
        // 2025-03-26 is the last revision without the header.
        let revision = header_revision
            .or(session.as_ref().map(|session| session.revision))
            .unwrap_or(Revision::Mar2025);
        Ok(Self {
            endpoint,
            admission,
            revision,
            session,
        })
    }

    pub async fn request(
        endpoint: Arc<Endpoint>,
        admission: Admission,
        headers: &HeaderMap,
        mut request: Request,
    ) -> Result<Response, RpcError> {
        let id = request.id.clone();
        if Method::parse(&request.method) == Some(Method::Initialize) {
            let revision = Revision::agreed(&request.take::<String>("protocolVersion")?);
            let (accepts_forms, app) = (revision.has_forms() && request.accepts_forms(), request.app());
            let outcome = Call::new(&endpoint, &admission, revision, request)?.answer().await?;
            // Without the store there can be no session, but the client can still be served.
            let session = if admission.degraded {
                None
            } else {
                Some(
                    endpoint
                        .sessions
                        .open(&admission.caller, revision, accepts_forms, app)
                        .await?,
                )
            };
            let header = session.map(|id| [(headers::SESSION, id)]);
            return Ok((header, reply::json(200, outcome.response(&id, revision))).into_response());
        }
        let this = Self::find(endpoint, admission, headers).await?;
        let may_ask = this.revision.has_forms() && Method::parse(&request.method).is_some_and(Method::may_ask);
        let (channel, questions) = this
            .session
            .as_ref()
            .filter(|session| may_ask && session.accepts_forms)
            .map(|session| {
                let (output, questions) = mpsc::channel(1);
                (
                    ElicitationChannel {
                        output,
                        session: session.key.clone(),
                        ended: CancellationToken::new(),
                    },
                    questions,
                )
            })
            .unzip();
        Ok(reply::run_and_respond(
            id,
            this.revision,
            request.progress_token(),
            questions,
            Box::pin(this.detached(request, channel)),
        )
        .await)
    }

    /// Answers the request in a task of its own, because in these revisions a disconnect does not cancel it. Returns
    /// `None` if the client cancelled it.
    async fn detached(
        self,
        request: Request,
        channel: Option<ElicitationChannel>,
    ) -> Option<Result<Outcome, RpcError>> {
        let task = tokio::spawn(Span::current().around(async move {
            let (workspace, id) = (self.admission.caller.workspace, request.id.to_string());
            self.endpoint
                .hub
                .calls
                .run(workspace, &self.scope(), &id, self.answer(request, channel))
                .await
        }));
        task.await
            .unwrap_or_else(|error| Some(Err(RpcError::Internal(error.to_string()))))
    }

    /// Returns the scope within which request ids are unique: the session, or else the account.
    fn scope(&self) -> String {
        self.session.as_ref().map_or_else(
            || format!("{:?}", self.admission.account),
            |session| session.key.clone(),
        )
    }

    async fn answer(&self, request: Request, channel: Option<ElicitationChannel>) -> Result<Outcome, RpcError> {
        if request.has_metadata() && declared_revision(&request)?.is_stateless() {
            return Err(RpcError::InvalidRequest(format!(
                "MCP {} has no batches",
                Revision::LATEST.as_str()
            )));
        }
        let mut call = Call::new(&self.endpoint, &self.admission, self.revision, request)?;
        let event = match call.method {
            Method::Subscribe => SessionEvent::Subscribed,
            Method::Unsubscribe => SessionEvent::Unsubscribed,
            Method::Initialize => {
                return Err(RpcError::InvalidRequest(
                    "initialize cannot be part of a batch".to_owned(),
                ));
            }
            _ => {
                let app = self.session.as_ref().and_then(|session| session.app.clone());
                return Call { channel, app, ..call }.answer().await;
            }
        };
        let session_required = || {
            RpcError::InvalidParams(format!(
                "A subscription belongs to a session: send {}",
                headers::SESSION
            ))
        };
        let session = self.session.as_ref().ok_or_else(session_required)?;
        let uri: String = call.request.take("uri")?;
        self.endpoint
            .sessions
            .record(&self.admission.caller, session, event(uri.clone()))
            .await?;
        if call.method == Method::Subscribe {
            self.endpoint
                .hub
                .expect_watching(self.admission.caller.clone(), uri)
                .await;
        }
        Ok(Outcome::Empty)
    }

    /// Handles a message that gets no JSON-RPC response, such as a cancellation or the answer to an elicitation.
    pub async fn notified(&self, message: Message) -> Result<Response, RpcError> {
        let caller = &self.admission.caller;
        let hub = &self.endpoint.hub;
        match (message, &self.session) {
            (Message::Cancelled(id), session) => {
                if !hub.calls.cancel(caller.workspace, &self.scope(), &id.to_string())
                    && let Some(session) = session
                {
                    self.endpoint
                        .sessions
                        .record(caller, session, SessionEvent::Cancelled(id.to_string()))
                        .await?;
                }
            }
            (Message::Answer(id, answer), Some(session)) => {
                hub.pass_answer(caller.workspace, &session.key, id, answer).await?
            }
            _ => {}
        }
        Ok(StatusCode::ACCEPTED.into_response())
    }

    pub async fn batch(self, batch: Vec<Value>) -> Result<Response, RpcError> {
        check_batch(batch.len(), self.revision)?;
        let mut responses: Vec<String> = Vec::new();
        let mut bytes_left = self.endpoint.limits.max_answer_bytes;
        for (index, value) in batch.into_iter().enumerate() {
            // The first message was counted against the rate limit on admission.
            let charged = if index == 0 {
                Ok(())
            } else {
                self.endpoint.authenticator.admit_again(&self.admission).await
            };
            let text = match (Message::from_value(value), charged) {
                (Err((id, error)), _) => Some(error.response(id.as_ref(), self.revision)),
                (Ok(Message::Request(request)), charged) => {
                    let id = request.id.clone();
                    let done = match charged {
                        Err(auth_error) => Some(Err(RpcError::from(&auth_error))),
                        Ok(()) if bytes_left == 0 => Some(Err(RpcError::InvalidRequest(
                            "the batch's answers are past --max-answer-bytes, or past what the server has room for"
                                .to_owned(),
                        ))),
                        Ok(()) => self.clone().detached(request, None).await,
                    };
                    done.map(|result| response(result, &id, self.revision))
                }
                (Ok(other), Ok(())) => self.notified(other).await.map(|_| None)?,
                (Ok(_), Err(_)) => None,
            };
            bytes_left = bytes_left.saturating_sub(text.as_ref().map_or(0, String::len));
            responses.extend(text);
            if self
                .admission
                .permits
                .cover(responses.iter().map(String::len).sum())
                .is_err()
            {
                bytes_left = 0;
            }
        }
        if responses.is_empty() {
            return Ok(StatusCode::ACCEPTED.into_response());
        }
        Ok(reply::json(200, format!("[{}]", responses.join(","))))
    }

    pub async fn get_or_delete(
        endpoint: Arc<Endpoint>,
        admission: Admission,
        verb: &Verb,
        headers: &HeaderMap,
    ) -> Result<Response, RpcError> {
        let this = Self::find(endpoint, admission, headers).await?;
        let accept = headers
            .get("accept")
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default();
        match &this.session {
            _ if this.revision.is_stateless() => Ok(not_allowed()),
            _ if verb == Verb::GET && accept.contains("text/event-stream") => this.stream().await,
            Some(session) if verb == Verb::DELETE => {
                this.endpoint
                    .sessions
                    .record(&this.admission.caller, session, SessionEvent::Ended)
                    .await?;
                Ok(StatusCode::OK.into_response())
            }
            _ => Ok(not_allowed()),
        }
    }

    async fn stream(self) -> Result<Response, RpcError> {
        let Self {
            endpoint,
            admission,
            session,
            ..
        } = &self;
        let subscription = endpoint
            .hub
            .listen(admission.clone(), &Filter::all_lists(), session.as_ref())?;
        // Load the stored subscriptions after listening has begun, so that one made meanwhile arrives either here or
        // through the feed.
        if let Some(session) = session {
            subscription.watch(endpoint.sessions.subscriptions(&admission.caller, session).await?)?;
        }
        subscription.replace_older_streams().await;
        subscription.settle().await;
        let renewal = tokio::time::interval(endpoint.sessions.idle_time() / 3);
        Ok(reply::events(stream::unfold(
            (self, subscription, renewal),
            |(this, subscription, mut renewal)| async move {
                loop {
                    let next_event = tokio::select! {
                        next_event = subscription.next() => next_event,
                        _ = renewal.tick() => if this.keep_session().await { continue } else { StreamEvent::Closed },
                    };
                    let StreamEvent::Notification(notification) = next_event else {
                        return None;
                    };
                    return Some((notification.render(None), (this, subscription, renewal)));
                }
            },
        )))
    }

    /// Renews the session, since an open stream counts as use. Returns `false` if the session is gone anyway.
    async fn keep_session(&self) -> bool {
        let Some(session) = &self.session else { return true };
        let renewed = Box::pin(self.endpoint.sessions.renew(&self.admission, session.key.clone())).await;
        !matches!(renewed, Err(RpcError::Refused(..)))
    }
}
