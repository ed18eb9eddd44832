//! The JSON responses and errors of the OAuth endpoints.

use axum::{
    Json,
    extract::rejection::BytesRejection,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use crate::{model::limits::size, service::ServiceError};

pub(super) const BODY_BYTES: usize = 16 * 1024;

pub type Reply = Result<Response, OAuthError>;

/// An error in the form of RFC 6749.
#[derive(Debug)]
pub struct OAuthError {
    status: StatusCode,
    pub code: String,
    pub description: String,
}

pub fn json(status: StatusCode, body: Value) -> Response {
    (
        status,
        [(header::CACHE_CONTROL, "no-store"), (header::PRAGMA, "no-cache")],
        Json(body),
    )
        .into_response()
}

impl OAuthError {
    pub fn new(code: &str, description: impl AsRef<str>) -> Self {
        let status = match code {
            "invalid_client" => StatusCode::UNAUTHORIZED,
            "temporarily_unavailable" => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        // RFC 6749 allows only printable ASCII in a description, without double quotes and backslashes.
        let sanitised = description.as_ref().chars().map(|c| match c {
            '"' | '\\' => '\'',
            ' '..='~' => c,
            _ => '?',
        });
        Self {
            status,
            code: code.to_owned(),
            description: sanitised.collect(),
        }
    }
}

impl IntoResponse for OAuthError {
    fn into_response(self) -> Response {
        let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"Lectern\"")];
        let body = json!({"error": self.code, "error_description": self.description});
        (
            (self.status == StatusCode::UNAUTHORIZED).then_some(challenge),
            json(self.status, body),
        )
            .into_response()
    }
}

/// An app discards its tokens on `invalid_grant`, so temporary errors get a different code.
impl From<ServiceError> for OAuthError {
    fn from(error: ServiceError) -> Self {
        let temporary = |why: String| Self::new("temporarily_unavailable", why);
        match error {
            ServiceError::InvalidGrant(why) => Self::new("invalid_grant", why),
            ServiceError::InvalidTarget => Self::new("invalid_target", error.to_string()),
            ServiceError::Throttled(_) => Self {
                status: StatusCode::TOO_MANY_REQUESTS,
                ..temporary(error.to_string())
            },
            ServiceError::Store(error) => {
                tracing::error!(%error, "cannot answer an OAuth request");
                temporary("Lectern cannot reach its store; try again shortly".to_owned())
            }
            other => temporary(other.to_string()),
        }
    }
}

impl From<BytesRejection> for OAuthError {
    fn from(rejection: BytesRejection) -> Self {
        let why = format!("send a whole body of at most {}", size(BODY_BYTES));
        Self {
            status: rejection.status(),
            ..Self::new("invalid_request", why)
        }
    }
}
