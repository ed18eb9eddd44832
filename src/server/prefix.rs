//! Handles the path prefix in `--public-url`. Some proxies pass it on and some strip it, so a request is served either
//! way.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    middleware,
};

use crate::{model::text::names, web::Site};

/// The first segments of Lectern's own routes. If a prefix started with one, there would be no telling whether a
/// request's path still has the prefix.
const FIRST_SEGMENTS: [&str; 17] = [
    "account",
    "api",
    "healthz",
    "installation",
    "invitation",
    "login",
    "logout",
    "mcp",
    "metrics",
    "oauth",
    "readyz",
    "reset",
    "setup",
    "static",
    "w",
    "workspaces",
    ".well-known",
];

/// Checks that the path of `--public-url` can serve as a prefix.
pub fn check(path: &str) -> Result<(), &'static str> {
    let segments: Vec<&str> = path.trim_end_matches('/').split('/').skip(1).collect();
    let is_plain =
        |segment: &&str| !segment.is_empty() && segment.chars().all(|c| names::is_name_char(c) || ".~".contains(c));
    match segments.first() {
        Some(first) if FIRST_SEGMENTS.contains(first) => {
            Err("its path starts like one of Lectern's own; choose another")
        }
        _ if !segments.iter().all(is_plain) => Err("its path may have letters, digits and - _ . ~"),
        _ => Ok(()),
    }
}

/// Makes the routes match both with and without the prefix.
pub(super) fn optional(routes: Router, site: Arc<Site>) -> Router {
    if site.root().is_empty() {
        return routes;
    }
    // A router's layers run after it has matched, so the prefix is stripped in an outer router.
    Router::new()
        .fallback_service(routes)
        .layer(middleware::map_request_with_state(site, strip))
}

async fn strip(State(site): State<Arc<Site>>, mut request: Request) -> Request {
    let rest = request
        .uri()
        .path_and_query()
        .and_then(|whole| whole.as_str().strip_prefix(site.root()));
    let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']));
    if let Some(Ok(uri)) = rest.map(|rest| format!("/{}", rest.strip_prefix('/').unwrap_or(rest)).parse()) {
        *request.uri_mut() = uri;
    }
    request
}
