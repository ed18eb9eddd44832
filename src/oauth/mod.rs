//! The OAuth 2.1 interface, in which Lectern is the authorization server of its own workspaces.

mod authorize;
mod metadata;
mod reply;
mod tokens;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    routing::{get, post},
};
use tower_http::{
    cors::{AllowHeaders, CorsLayer},
    timeout::RequestBodyTimeoutLayer,
};

use self::reply::BODY_BYTES;
use crate::web::App;

const BODY_IDLE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(5);

/// Returns the routes that an app calls directly, without a browser session.
pub fn routes(app: App) -> Router {
    let (resource, server) = (
        app.site.well_known("oauth-protected-resource"),
        app.site.well_known("oauth-authorization-server"),
    );
    Router::new()
        .route(&format!("{resource}/w/{{workspace}}/mcp"), get(metadata::of_resource))
        .route(&format!("{resource}/w/{{workspace}}/mcp/"), get(metadata::of_resource))
        .route(&server, get(metadata::of_server))
        .route("/oauth/register", post(metadata::register))
        .route("/oauth/token", post(tokens::issue))
        .route("/oauth/revoke", post(tokens::revoke))
        .layer(DefaultBodyLimit::max(BODY_BYTES))
        .layer(RequestBodyTimeoutLayer::new(BODY_IDLE_TIMEOUT))
        // Mirror the requested headers, because a CORS wildcard does not cover `Authorization`.
        .layer(CorsLayer::permissive().allow_headers(AllowHeaders::mirror_request()))
        .with_state(app)
}

/// Returns the route of the consent page, which needs a sign-in.
pub fn pages() -> Router {
    Router::new().route("/oauth/authorize", get(authorize::ask).post(authorize::decide))
}
