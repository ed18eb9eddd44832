//! The HTTP server: its wiring, middleware and shutdown.

mod blob_store;
mod connections;
mod hosts;
pub mod jobs;
mod metrics;
mod node;
mod observe;
mod prefix;
mod signal;
mod socket;

use std::sync::Arc;

use axum::{Json, Router, extract::State, http::StatusCode, middleware, response::IntoResponse, routing::get};
use serde_json::json;
use tokio::net::TcpListener;
use tower_http::validate_request::ValidateRequestHeaderLayer;

pub use self::{hosts::Hosts, node::Node, prefix::check as check_prefix};
use self::{hosts::Interface, metrics::Metrics, observe::Observer};
use crate::{
    admin, api,
    feed::FeedHealth,
    mcp, oauth,
    store::Secret,
    web::{self, App},
};

/// Serves until the node's shutdown token is cancelled.
pub async fn serve(node: Arc<Node>, listener: TcpListener, app: App, hosts: Hosts, metrics_token: Option<Secret>) {
    let observer = Arc::new(Observer {
        site: app.site.clone(),
        metrics: Metrics::new(metrics_token),
    });
    let mcp = mcp::routes(node.endpoint.clone(), app.site.clone());
    let mcp = match hosts.cors() {
        Some(cors) => mcp.layer(cors),
        None => mcp,
    };
    let hosts = Arc::new(hosts);
    let with_host_check = |interface, routes: Router| {
        routes.layer(ValidateRequestHeaderLayer::custom(hosts::HostCheck(
            hosts.clone(),
            interface,
        )))
    };
    let pages = web::protect(
        app.clone(),
        admin::public_pages(),
        admin::private_pages().merge(oauth::pages()),
    );
    let settling = |routes: Router| routes.layer(middleware::from_fn_with_state(node.clone(), settle));
    let routes = Router::new()
        // These routes skip the `Host` check: probes come by IP address, and learn nothing about any tenant.
        .route("/healthz", get(|| async { Json(json!({"status": "alive"})) }))
        .route("/readyz", get(readiness))
        .route(
            "/metrics",
            get(observe::show).with_state((node.clone(), observer.clone())),
        )
        .with_state(node.clone())
        .merge(with_host_check(Interface::Mcp, mcp))
        .merge(with_host_check(Interface::OAuth, settling(oauth::routes(app.clone()))))
        .merge(with_host_check(
            Interface::Api,
            settling(api::routes(app.clone(), node.endpoint.authenticator.clone())),
        ))
        .merge(with_host_check(Interface::Pages, settling(pages)));
    let routes = prefix::optional(routes, app.site);
    connections::serve(&node, listener, routes, observer).await;
}

/// Holds back the answer to a request that may have been an edit, until every node knows the store as it found it.
async fn settle(
    State(node): State<Arc<Node>>,
    request: axum::extract::Request,
    next: middleware::Next,
) -> axum::response::Response {
    let may_edit = !request.method().is_safe();
    let response = next.run(request).await;
    if may_edit {
        node.settle().await;
    }
    response
}

async fn readiness(State(node): State<Arc<Node>>) -> impl IntoResponse {
    let (code, status, detail) = match node.feed.sync().await {
        _ if node.shutdown.is_cancelled() => (StatusCode::SERVICE_UNAVAILABLE, "stopping", "the node is shutting down"),
        FeedHealth::Healthy => (StatusCode::OK, "ready", "the store is reachable"),
        FeedHealth::Degraded => (
            StatusCode::OK,
            "degraded",
            "the store is out of reach; reads are answered from memory",
        ),
        FeedHealth::Lost => (
            StatusCode::SERVICE_UNAVAILABLE,
            "unavailable",
            "the store has been out of reach for too long",
        ),
    };
    (code, Json(json!({"status": status, "detail": detail})))
}
