//! The OAuth discovery documents and dynamic client registration.

use axum::{
    body::Bytes,
    extract::{Path, State, rejection::BytesRejection},
    http::{HeaderMap, StatusCode, Uri},
    response::Response,
};
use serde_json::json;

use super::reply::{self, OAuthError, Reply};
use super::tokens::JWT_BEARER;
use crate::{
    auth::{Clients, Registration},
    model::timestamp::Timestamp,
    web::App,
};

const GRANT_TYPES: [&str; 3] = ["authorization_code", "refresh_token", JWT_BEARER];

/// Serves protected resource metadata (RFC 9728). Every name gets a document, so it does not reveal which workspaces
/// exist.
pub async fn of_resource(State(app): State<App>, Path(workspace): Path<String>, uri: Uri, headers: HeaderMap) -> Reply {
    let (site, issuer) = (
        app.site.as_reached(&headers),
        app.services.workspaces.issuer_of(&workspace).await?,
    );
    let slash = if uri.path().ends_with('/') { "/" } else { "" };
    let mut document = json!({
        "resource": format!("{}{slash}", site.endpoint(&workspace)),
        "authorization_servers": [issuer.as_ref().map_or_else(|| site.url(""), |issuer| issuer.url.clone())],
        "bearer_methods_supported": ["header"],
    });
    if let Some(issuer) = issuer.filter(|issuer| !issuer.scopes.is_empty()) {
        document["scopes_supported"] = issuer.scopes.into();
    }
    Ok(reply::json(StatusCode::OK, document))
}

/// Serves authorization server metadata (RFC 8414).
pub async fn of_server(State(App { site, clients, .. }): State<App>, headers: HeaderMap) -> Response {
    let site = site.as_reached(&headers);
    let document = json!({
        "issuer": site.url(""),
        "authorization_endpoint": site.url("/oauth/authorize"),
        "token_endpoint": site.url("/oauth/token"),
        "registration_endpoint": site.url("/oauth/register"),
        "revocation_endpoint": site.url("/oauth/revoke"),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "authorization_grant_profiles_supported": ["urn:ietf:params:oauth:grant-profile:id-jag"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": Clients::AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": Clients::AUTH_METHODS,
        "authorization_response_iss_parameter_supported": true,
        "client_id_metadata_document_supported": clients.takes_documents,
    });
    reply::json(StatusCode::OK, document)
}

/// Registers a client (RFC 7591).
pub async fn register(State(app): State<App>, body: Result<Bytes, BytesRejection>) -> Reply {
    let registration = serde_json::from_slice::<Registration>(&body?);
    let registration = registration.map_err(|error| OAuthError::new("invalid_client_metadata", error.to_string()))?;
    let registered = app
        .clients
        .register(registration)
        .map_err(|(code, why)| OAuthError::new(code, why))?;
    let mut response = json!({
        "client_id": registered.client.id,
        "client_id_issued_at": Timestamp::now().0 / 1000,
        "client_name": registered.client.name,
        "redirect_uris": registered.client.callbacks,
        "token_endpoint_auth_method": registered.auth_method,
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
    });
    if let Some(secret) = registered.secret {
        (response["client_secret"], response["client_secret_expires_at"]) = (secret.expose().into(), 0.into());
    }
    Ok(reply::json(StatusCode::CREATED, response))
}
