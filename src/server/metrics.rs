//! Serves `/metrics`. No label comes from a request's own text or names a workspace, so the number of series is
//! bounded.

use std::time::Duration;

use prometheus_client::{
    encoding::EncodeLabelSet,
    metrics::{
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::store::Secret;

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Labels {
    /// The interface that the request came through. The docs show this label under this name.
    door: &'static str,
    method: &'static str,
    status: u16,
}

pub(super) struct Metrics {
    pub(super) token: Option<Secret>,
    requests: Family<Labels, Histogram>,
    pub(super) streams: Gauge,
    pub(super) store_reachable: Gauge,
    pub(super) search_bytes: Gauge,
    pub(super) dropped_calls: Gauge,
    pub(super) registry: Registry,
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
        let search_bytes = Gauge::default();
        registry.register(
            "search_index_bytes",
            "Memory that search indexes hold",
            search_bytes.clone(),
        );
        let dropped_calls = Gauge::default();
        registry.register(
            "dropped_calls",
            "Calls that the record had no room for in memory, since the start",
            dropped_calls.clone(),
        );
        Self {
            token,
            requests,
            dropped_calls,
            streams,
            store_reachable,
            search_bytes,
            registry,
        }
    }

    pub fn count(&self, interface: &'static str, method: &'static str, status: u16, took: Duration) {
        if self.token.is_none() {
            return;
        }
        self.requests
            .get_or_create(&Labels {
                door: interface,
                method,
                status,
            })
            .observe(took.as_secs_f64());
    }
}
