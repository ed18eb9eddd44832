//! Serves `/metrics`. No label comes from a request's own text or names a workspace, so the number of series is
//! bounded.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use prometheus_client::{
    encoding::{EncodeLabelSet, text::encode},
    metrics::{
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::{node::Node, observe::Observer};
use crate::{
    auth::bearer,
    feed::Health,
    store::{Secret, digest},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Labels {
    door: &'static str,
    method: &'static str,
    status: u16,
}

pub(super) struct Metrics {
    token: Option<Secret>,
    requests: Family<Labels, Histogram>,
    streams: Gauge,
    store_reachable: Gauge,
    registry: Registry,
}

impl Metrics {
    pub fn new(token: Option<Secret>) -> Self {
        let requests =
            Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(exponential_buckets(0.0001, 4.0, 10)));
        let (streams, store_reachable, mut registry) =
            (Gauge::default(), Gauge::default(), Registry::with_prefix("lectern"));
        registry.register(
            "request_duration_seconds",
            "Time until a response begins",
            requests.clone(),
        );
        registry.register(
            "open_streams",
            "Streams of notifications that are open",
            streams.clone(),
        );
        registry.register("store_reachable", "1 while the store answers", store_reachable.clone());
        Self {
            token,
            requests,
            streams,
            store_reachable,
            registry,
        }
    }

    pub fn count(&self, door: &'static str, method: &'static str, status: u16, took: Duration) {
        self.requests
            .get_or_create(&Labels { door, method, status })
            .observe(took.as_secs_f64());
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
        .set((node.feed.sync().await == Health::Healthy).into());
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
