//! A parsed MCP request on either transport, and its dispatch to the handler.

use std::sync::Arc;

use axum::http::HeaderMap;
use futures_util::FutureExt;
use opentelemetry::trace::SpanKind;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::headers;
use crate::traces::{RemoteParent, Span, SpanStart};
use crate::{
    auth::{Admission, AuthError, Authenticator},
    handler::McpHandler,
    model::{item::kind::Kind, limits::Limits},
    protocol::{Method, Outcome, Request, RequestId, Revision, RpcError},
    subscriptions::{Hub, Sessions},
    traffic::Traffic,
};

pub(super) const MAX_BATCH: usize = 100;

/// The services that both MCP transports share.
pub struct Endpoint {
    pub authenticator: Arc<Authenticator>,
    pub handler: Arc<McpHandler>,
    pub hub: Arc<Hub>,
    pub sessions: Sessions,
    pub traffic: Arc<Traffic>,
    pub limits: Arc<Limits>,
}

/// A request that is ready to be answered, on either transport.
#[derive(Clone)]
pub(super) struct Call {
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) admission: Admission,
    pub(super) revision: Revision,
    pub(super) method: Method,
    pub(super) request: Request,
    /// The HTTP headers, in the revision that requires them to mirror a tool's arguments.
    pub(super) mirrors: Option<HeaderMap>,
    /// The channel for elicitation requests, in the 2025 revisions.
    pub(super) channel: Option<ElicitationChannel>,
    /// The name that the client gave itself in its handshake, in the 2025 revisions.
    pub(super) app: Option<Arc<str>>,
}

impl Call {
    pub(super) fn new(
        endpoint: &Arc<Endpoint>,
        admission: &Admission,
        revision: Revision,
        request: Request,
    ) -> Result<Self, RpcError> {
        let method = Method::parse(&request.method).filter(|method| revision.has_method(*method));
        let method = method.ok_or_else(|| RpcError::MethodNotFound(request.method.clone()))?;
        Ok(Self {
            endpoint: endpoint.clone(),
            admission: admission.clone(),
            revision,
            method,
            request,
            mirrors: None,
            channel: None,
            app: None,
        })
    }

    /// Answers every method that needs nothing of the transport.
    ///
    /// A future is as large as its largest branch and is copied several times on its way, so here and below a large
    /// branch is boxed.
    pub(super) async fn answer(mut self) -> Result<Outcome, RpcError> {
        match self
            .channel
            .take()
            .filter(|_| self.method.may_ask() && !self.revision.is_stateless())
        {
            Some(channel) => Box::pin(self.answer_with_elicitation(channel)).await,
            None => {
                let accepts_forms = self.revision.is_stateless() && self.request.accepts_forms();
                self.round(accepts_forms).await
            }
        }
    }

    /// Answers the request once, within a span of its trace. The outcome may be an elicitation that needs another round.
    pub(super) fn round(self, accepts_forms: bool) -> impl Future<Output = Result<Outcome, RpcError>> {
        let span = Span::start(|| self.span_start());
        span.around(self.dispatch(accepts_forms))
            .inspect(move |outcome| match outcome {
                Ok(Outcome::Tool(result)) if result.is_error => span.fail("tool_error"),
                Ok(_) => {}
                Err(_) => span.fail("rpc_error"),
            })
    }

    /// The names are those of OpenTelemetry's conventions for MCP.
    fn span_start(&self) -> SpanStart {
        let (request, method) = (&self.request, self.method.name());
        let key = if self.method == Method::Get {
            "gen_ai.prompt.name"
        } else {
            "gen_ai.tool.name"
        };
        let item = request
            .item_name()
            .filter(|_| matches!(self.method, Method::Get | Method::Call));
        let attributes = [
            ("mcp.method.name", method),
            ("mcp.protocol.version", self.revision.as_str()),
            ("lectern.workspace", self.admission.caller.workspace_name()),
        ];
        SpanStart {
            name: item.map_or_else(|| method.to_owned(), |item| format!("{method} {item}")),
            kind: SpanKind::Server,
            parent: request.traceparent().map(|traceparent| RemoteParent {
                traceparent: traceparent.to_owned(),
                tracestate: request.tracestate().map(str::to_owned),
            }),
            attributes: attributes
                .into_iter()
                .chain(item.map(|item| (key, item)))
                .map(|(key, value)| (key, value.to_owned()))
                .collect(),
        }
    }

    async fn dispatch(self, accepts_forms: bool) -> Result<Outcome, RpcError> {
        let Self {
            endpoint,
            admission,
            revision,
            method,
            mut request,
            mirrors,
            app,
            ..
        } = self;
        let context = endpoint
            .handler
            .begin(&admission, revision, accepts_forms)
            .await?
            .for_app(app.or_else(|| request.app()));
        match method {
            Method::Discover | Method::Initialize => Ok(context.server()),
            Method::List(kind) => {
                context
                    .list(kind, request.take::<Option<String>>("cursor")?.as_deref())
                    .await
            }
            Method::Read => Box::pin(context.read(&request.take::<String>("uri")?)).await,
            Method::ReadDirectory => {
                let (uri, cursor) = (
                    request.take::<String>("uri")?,
                    request.take::<Option<String>>("cursor")?,
                );
                context.read_directory(&uri, cursor.as_deref())
            }
            Method::GetSkill => context.get_skill(&request.take::<String>("uri")?),
            Method::Get => Box::pin(context.get(&request.take_invocation()?)).await,
            Method::Call => {
                let mut invocation = request.take_invocation()?;
                let tool = context
                    .item(Kind::Tool, &invocation.name)
                    .and_then(|item| item.as_tool());
                if let (Some(headers), Some(tool)) = (mirrors, tool) {
                    tool.aliases.resolve(&mut invocation.arguments);
                    headers::check_parameters(&headers, &tool.headers, &invocation.arguments)?;
                }
                Box::pin(context.call(&invocation)).await
            }
            Method::Complete => Box::pin(context.complete(&request.take_completion()?)).await,
            // Lectern sends no log messages, at any level.
            Method::Ping | Method::SetLevel => Ok(Outcome::Empty),
            Method::Listen | Method::Subscribe | Method::Unsubscribe => Err(RpcError::MethodNotFound(request.method)),
        }
    }
}

pub(super) fn response(result: Result<Outcome, RpcError>, id: &RequestId, revision: Revision) -> String {
    result.map_or_else(
        |error| error.response(Some(id), revision),
        |outcome| outcome.response(id, revision),
    )
}

/// Returns the revision that a request's metadata names.
pub(super) fn declared_revision(request: &Request) -> Result<Revision, RpcError> {
    let version = request.declared_version()?;
    Revision::parse(version).ok_or_else(|| RpcError::UnsupportedVersion(version.to_owned()))
}

pub(super) fn check_batch(length: usize, revision: Revision) -> Result<(), RpcError> {
    match length {
        _ if !revision.has_batches() => Err(RpcError::InvalidRequest(format!(
            "MCP {} has no batches",
            revision.as_str()
        ))),
        1..=MAX_BATCH => Ok(()),
        _ => Err(RpcError::InvalidRequest(format!(
            "a batch holds 1 to {MAX_BATCH} messages"
        ))),
    }
}

impl From<&AuthError> for RpcError {
    fn from(auth_error: &AuthError) -> Self {
        match auth_error {
            AuthError::Unknown => Self::Refused(
                401,
                "Sign in with OAuth, or send a valid token for this workspace as Authorization: Bearer TOKEN"
                    .to_owned(),
            ),
            AuthError::NoCollections => {
                Self::Refused(403, "This token names none of the workspace's collections".to_owned())
            }
            AuthError::Suspended => Self::Refused(
                403,
                "This workspace is suspended; ask the operator of this server".to_owned(),
            ),
            AuthError::TooFast { limit, .. } => Self::Refused(429, format!("Too many requests: this is past {limit}")),
            AuthError::IssuerUnreachable => Self::Refused(
                503,
                "Lectern cannot fetch the keys of this token's issuer; try again shortly".to_owned(),
            ),
            AuthError::Unavailable => Self::Unavailable,
        }
    }
}

/// The channel for sending elicitation requests to a client that can show forms.
#[derive(Clone)]
pub(super) struct ElicitationChannel {
    pub output: mpsc::Sender<String>,
    /// Only this session can answer.
    pub session: String,
    /// This is cancelled when no answer can arrive any more.
    pub ended: CancellationToken,
}
