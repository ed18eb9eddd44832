//! The JSON format of all API errors, and how other errors map to HTTP statuses.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    model::{fair::Busy, validation::ValidationError},
    service::ServiceError,
    store::StoreError,
};

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Failure")]
pub struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    error: ErrorDetail,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Serialize, JsonSchema)]
struct ErrorDetail {
    /// Follows from the status, and never changes.
    code: &'static str,
    message: String,
    /// The path of the field at fault, such as `arguments[1].name`.
    field: Option<String>,
    /// The item at fault, in an import.
    item: Option<String>,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let code = match status.as_u16() {
            400 => "malformed",
            401 => "unauthenticated",
            403 => "forbidden",
            404 => "not_found",
            405 => "method_not_allowed",
            408 => "too_slow",
            412 => "changed",
            413 => "too_large",
            422 => "invalid",
            428 => "if_match_needed",
            429 => "too_many_requests",
            _ => "unavailable",
        };
        Self {
            status,
            error: ErrorDetail {
                code,
                message: message.into(),
                field: None,
                item: None,
            },
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let header = match self.status {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "1")]),
            _ => None,
        };
        (self.status, header, Json(self)).into_response()
    }
}

impl From<Busy> for ApiError {
    fn from(busy: Busy) -> Self {
        ServiceError::from(busy).into()
    }
}

impl From<ValidationError> for ApiError {
    fn from(ValidationError { field, message }: ValidationError) -> Self {
        let mut failure = Self::new(StatusCode::UNPROCESSABLE_ENTITY, message);
        failure.error.field = if field.is_empty() { None } else { Some(field) };
        failure
    }
}

impl From<ServiceError> for ApiError {
    fn from(error: ServiceError) -> Self {
        let status = match error {
            ServiceError::Invalid(problem) => return problem.into(),
            ServiceError::InItem(item, inner) => {
                let mut failure = Self::from(*inner);
                failure.error.item = Some(item);
                return failure;
            }
            ServiceError::Forbidden(_) => StatusCode::FORBIDDEN,
            ServiceError::NotFound(_) | ServiceError::Store(StoreError::WorkspaceGone) => StatusCode::NOT_FOUND,
            ServiceError::Overtaken { .. } | ServiceError::Stale | ServiceError::Unconfirmed(_) => {
                StatusCode::PRECONDITION_FAILED
            }
            ServiceError::Throttled(_) | ServiceError::Busy(_) => StatusCode::TOO_MANY_REQUESTS,
            ServiceError::Store(error) => {
                tracing::error!(%error, "cannot answer an API request");
                return Self::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the store failed; the server's log says why",
                );
            }
        };
        Self::new(status, error.to_string())
    }
}
