//! Gives each request an id, a tracing span, a log line and a count in the metrics.

use std::{convert::Infallible, sync::Arc, time::Instant};

use axum::{
    extract::State,
    http::{HeaderMap, HeaderValue, Request, StatusCode, header},
    response::{IntoResponse, Response},
};
use opentelemetry::trace::SpanKind;
use prometheus_client::encoding::text::encode;
use tracing::{Instrument, Span};

use super::{metrics::Metrics, node::Node};
use crate::traces::{self, RemoteParent, SpanStart};
use crate::{
    auth::bearer,
    feed::FeedHealth,
    protocol::{Method, is_traceparent},
    store::digest,
    web::Site,
};

/// What follows one of these in a path is a credential, and is left out of the log.
const SECRET_AFTER: [&str; 3] = ["/setup/", "/invitation/", "/reset/"];
const MAX_LOGGED_PATH: usize = 200;

pub(super) struct Observer {
    pub site: Arc<Site>,
    pub metrics: Metrics,
}

/// A request in progress, which is logged and counted when its response begins.
pub(super) struct Observed {
    observer: Arc<Observer>,
    id: String,
    interface: &'static str,
    span: Span,
    traced: traces::Span,
    started: Instant,
}

impl Observer {
    pub fn begin<B>(self: &Arc<Self>, request: &Request<B>) -> Observed {
        let whole = request.uri().path();
        let path = whole
            .strip_prefix(self.site.root())
            .filter(|rest| rest.starts_with('/'))
            .unwrap_or(whole);
        let interface = match path.split('/').nth(1).unwrap_or_default() {
            "api" => "api",
            "oauth" | ".well-known" => "oauth",
            "healthz" | "readyz" | "metrics" => "health",
            _ if path.trim_end_matches('/').ends_with("/mcp") => "mcp",
            _ => "pages",
        };
        let end = SECRET_AFTER
            .iter()
            .find_map(|start| Some(path.find(start)? + start.len()))
            .unwrap_or(path.len());
        let path = &path[..path.floor_char_boundary(end.min(MAX_LOGGED_PATH))];
        let traceparent = request
            .headers()
            .get("traceparent")
            .and_then(|value| value.to_str().ok());
        let (id, traceparent) = (
            hex::encode(rand::random::<[u8; 8]>()),
            traceparent.filter(|text| is_traceparent(text)),
        );
        let span = tracing::info_span!("request", id, method = request.method().as_str(), path, traceparent);
        let traced = traces::Span::start(|| SpanStart {
            name: format!("{} {interface}", request.method()),
            kind: SpanKind::Server,
            parent: traceparent.map(|traceparent| RemoteParent {
                traceparent: traceparent.to_owned(),
                tracestate: request
                    .headers()
                    .get("tracestate")
                    .and_then(|value| Some(value.to_str().ok()?.to_owned())),
            }),
            attributes: vec![
                ("http.request.method", request.method().to_string()),
                ("url.path", path.to_owned()),
                ("lectern.request_id", id.clone()),
            ],
        });
        Observed {
            observer: self.clone(),
            id,
            traced,
            interface,
            span,
            started: Instant::now(),
        }
    }
}

impl Observed {
    /// Awaits the response, then logs and counts it. A stream is counted when it begins, not when it ends.
    pub async fn finish(self, handling: impl Future<Output = Result<Response, Infallible>>) -> Response {
        let Ok(mut response) = self.traced.around(handling).instrument(self.span.clone()).await;
        let (status, took) = (response.status().as_u16(), self.started.elapsed());
        self.traced.set_number("http.response.status_code", status.into());
        if status >= 500 {
            self.traced.fail("server_error");
        }
        let mcp_method = response.extensions().get().copied().map(Method::name);
        self.observer
            .metrics
            .count(self.interface, mcp_method.unwrap_or_default(), status, took);
        tracing::debug!(target: "lectern::requests", parent: &self.span, status, mcp_method, micros = took.as_micros() as u64, "answered");
        if let Ok(id) = HeaderValue::try_from(self.id) {
            response.headers_mut().insert("x-request-id", id);
        }
        response
    }
}

pub(super) async fn show(State((node, observer)): State<(Arc<Node>, Arc<Observer>)>, headers: HeaderMap) -> Response {
    let metrics = &observer.metrics;
    let Some(token) = &metrics.token else {
        return (
            StatusCode::NOT_FOUND,
            "Metrics are off. Set LECTERN_METRICS_TOKEN to turn them on",
        )
            .into_response();
    };
    // Compare hashes, so that the comparison's timing reveals nothing about the token.
    if bearer(&headers).map(digest) != Some(digest(token.expose())) {
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")]).into_response();
    }
    metrics
        .streams
        .set(node.endpoint.hub.open_streams().try_into().unwrap_or(i64::MAX));
    metrics
        .store_reachable
        .set((node.feed.sync().await == FeedHealth::Healthy).into());
    metrics.search_bytes.set(
        node.endpoint
            .handler
            .search_indexes
            .size()
            .try_into()
            .unwrap_or(i64::MAX),
    );
    metrics
        .dropped_calls
        .set(node.endpoint.handler.calls.dropped().try_into().unwrap_or(i64::MAX));
    let mut text = String::new();
    match encode(&mut text, &metrics.registry) {
        Ok(()) => (
            [(
                header::CONTENT_TYPE,
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
            )],
            text,
        )
            .into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
