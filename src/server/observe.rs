//! Gives each request an id, a tracing span, a log line and a count in the metrics.

use std::{convert::Infallible, sync::Arc, time::Instant};

use axum::{
    http::{HeaderValue, Request},
    response::Response,
};
use tracing::{Instrument, Span};

use super::metrics::Metrics;
use crate::{
    protocol::{Method, is_traceparent},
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
    door: &'static str,
    span: Span,
    started: Instant,
}

impl Observer {
    pub fn begin<B>(self: &Arc<Self>, request: &Request<B>) -> Observed {
        let whole = request.uri().path();
        let path = whole
            .strip_prefix(self.site.root())
            .filter(|rest| rest.starts_with('/'))
            .unwrap_or(whole);
        let door = match path.split('/').nth(1).unwrap_or_default() {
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
        Observed {
            observer: self.clone(),
            id,
            door,
            span,
            started: Instant::now(),
        }
    }
}

impl Observed {
    /// Awaits the response, then logs and counts it. A stream is counted when it begins, not when it ends.
    pub async fn finish(self, handling: impl Future<Output = Result<Response, Infallible>>) -> Response {
        let Ok(mut response) = handling.instrument(self.span.clone()).await;
        let (status, took) = (response.status().as_u16(), self.started.elapsed());
        let mcp_method = response.extensions().get().copied().map(Method::name);
        self.observer
            .metrics
            .count(self.door, mcp_method.unwrap_or_default(), status, took);
        tracing::debug!(target: "lectern::requests", parent: &self.span, status, mcp_method, micros = took.as_micros() as u64, "answered");
        if let Ok(id) = HeaderValue::try_from(self.id) {
            response.headers_mut().insert("x-request-id", id);
        }
        response
    }
}
