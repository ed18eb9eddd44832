//! The token and revocation endpoints.

use std::collections::BTreeSet;

use axum::{
    body::Bytes,
    extract::{State, rejection::BytesRejection},
    http::{HeaderMap, StatusCode, header},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Value, json};
use url::form_urlencoded;

use super::reply::{self, OAuthError, Reply};
use crate::{auth::unverified_claims, model::auth::issuer::Claims, service::AssertionRequest};
use crate::{service::TokenRequest, web::App};

pub(super) const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

/// The form parameters of a token or revocation request. A repeated parameter is an error. `resource` may be repeated,
/// so it is read separately.
#[derive(Deserialize)]
struct TokenParameters {
    client_id: Option<String>,
    client_secret: Option<String>,
    grant_type: Option<String>,
    code: Option<String>,
    code_verifier: Option<String>,
    redirect_uri: Option<String>,
    refresh_token: Option<String>,
    token: Option<String>,
    assertion: Option<String>,
}

/// Returns a parameter's value. An empty parameter counts as absent.
pub(super) fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|text| !text.is_empty())
}

fn required<'a>(value: &'a Option<String>, name: &str) -> Result<&'a str, OAuthError> {
    given(value).ok_or_else(|| {
        OAuthError::new(
            "invalid_request",
            format!("{name} is missing from the form-encoded body"),
        )
    })
}

fn basic_credentials(headers: &HeaderMap) -> Option<(String, String)> {
    let (scheme, encoded) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = BASE64_STANDARD.decode(encoded.trim()).ok()?;
    if !scheme.eq_ignore_ascii_case("basic") {
        return None;
    }
    // Split at the last colon: not every client escapes an id that is a URL, and no secret has a colon.
    let (id, secret) = str::from_utf8(&pair).ok()?.rsplit_once(':')?;
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decoded(id), decoded(secret)))
}

/// Parses the body and authenticates the client. Returns the parameters and the client's id.
fn parse_and_authenticate(
    app: &App,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<(TokenParameters, String), OAuthError> {
    let parameters: TokenParameters =
        serde_urlencoded::from_bytes(body).map_err(|error| OAuthError::new("invalid_request", error.to_string()))?;
    let basic = basic_credentials(headers);
    let (id, secret) = match (&basic, given(&parameters.client_id), given(&parameters.client_secret)) {
        (Some((id, secret)), named, None) if named.is_none_or(|named| named == id) => {
            (id.as_str(), Some(secret.as_str()))
        }
        (Some(_), ..) => {
            return Err(OAuthError::new(
                "invalid_request",
                "authenticate the client in one way only",
            ));
        }
        (None, id, secret) => (id.unwrap_or_default(), secret),
    };
    if !app.clients.authenticate(id, secret) {
        return Err(OAuthError::new(
            "invalid_client",
            "the client is unknown, or its secret is wrong",
        ));
    }
    let id = id.to_owned();
    Ok((parameters, id))
}

/// Returns the workspace that the `resource` parameters name. RFC 8707 lets a client name several resources, but a
/// token is for one workspace.
pub(super) fn named_workspace(app: &App, encoded: &[u8]) -> Result<Option<String>, OAuthError> {
    let unknown = || {
        OAuthError::new(
            "invalid_target",
            format!("resource must be of the form {}", app.site.url("/w/WORKSPACE/mcp")),
        )
    };
    let resources = form_urlencoded::parse(encoded).filter(|(name, value)| name == "resource" && !value.is_empty());
    let named = resources.map(|(_, resource)| app.site.workspace_at(&resource).ok_or_else(unknown));
    let mut named: BTreeSet<String> = named.collect::<Result<_, _>>()?;
    if named.len() > 1 {
        return Err(OAuthError::new(
            "invalid_target",
            "a token is for one workspace, so ask for each by itself",
        ));
    }
    Ok(named.pop_first())
}

/// Returns the workspace that an assertion is for. If it names resources, the token must be for one of those.
fn asserted_workspace(app: &App, claims: &Claims, requested: Option<&str>) -> Result<Option<String>, OAuthError> {
    let resources = match claims.get("resource") {
        None => return Ok(requested.map(str::to_owned)),
        Some(Value::Array(resources)) => resources.as_slice(),
        Some(single) => std::slice::from_ref(single),
    };
    let named = resources
        .iter()
        .filter_map(|resource| app.site.workspace_at(resource.as_str()?));
    let mut named = BTreeSet::from_iter(named.filter(|name| requested.is_none_or(|requested| requested == name)));
    if named.len() != 1 {
        return Err(OAuthError::new(
            "invalid_target",
            "resource must be the MCP address of one workspace that the assertion names",
        ));
    }
    Ok(named.pop_first())
}

pub async fn issue(State(app): State<App>, headers: HeaderMap, body: Result<Bytes, BytesRejection>) -> Reply {
    let body = body?;
    let (params, client_id) = parse_and_authenticate(&app, &headers, &body)?;
    let workspace = named_workspace(&app, &body)?;
    let exchange = TokenRequest {
        client_id: &client_id,
        workspace: workspace.as_deref(),
        provider: app.single_sign_on.as_ref(),
    };
    let issued = match required(&params.grant_type, "grant_type")? {
        "authorization_code" => {
            let (code, verifier) = (
                required(&params.code, "code")?,
                required(&params.code_verifier, "code_verifier")?,
            );
            app.services
                .identity
                .exchange_code(&exchange, code, verifier, given(&params.redirect_uri))
                .await?
        }
        "refresh_token" => {
            app.services
                .identity
                .refresh(&exchange, required(&params.refresh_token, "refresh_token")?)
                .await?
        }
        JWT_BEARER => {
            let assertion = required(&params.assertion, "assertion")?;
            let claims = unverified_claims(assertion)
                .ok_or_else(|| OAuthError::new("invalid_grant", "the assertion is no JWT"))?;
            let workspace = asserted_workspace(&app, &claims, workspace.as_deref())?;
            let request = AssertionRequest {
                assertion,
                client_id: &client_id,
                client_name: &app.clients.name_of(&client_id),
                workspace: workspace.as_deref(),
                issuer: claims.get("iss").and_then(Value::as_str).unwrap_or_default(),
                server: &app.site.as_reached(&headers).url(""),
            };
            app.services.identity.exchange_assertion(&request).await?
        }
        _ => {
            let why = format!("grant_type is authorization_code, refresh_token or {JWT_BEARER}");
            return Err(OAuthError::new("unsupported_grant_type", why));
        }
    };
    let mut response = json!({
        "access_token": issued.access_token.expose(),
        "token_type": "Bearer",
        // Without it, a client would take it that it got whatever narrower scope it asked for.
        "scope": "mcp",
        "expires_in": issued.expires_in,
    });
    if let Some(token) = issued.refresh_token {
        response["refresh_token"] = token.expose().into();
    }
    Ok(reply::json(StatusCode::OK, response))
}

/// Revokes a token (RFC 7009).
pub async fn revoke(State(app): State<App>, headers: HeaderMap, body: Result<Bytes, BytesRejection>) -> Reply {
    let (params, client_id) = parse_and_authenticate(&app, &headers, &body?)?;
    app.services
        .identity
        .revoke_by_token(&client_id, required(&params.token, "token")?)
        .await?;
    Ok(reply::json(StatusCode::OK, json!({})))
}
