//! The JSON format of all API errors, and how other errors are put in it.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    model::{fair::Busy, limits::Limits, reason::Reason, validation::ValidationError},
    service::ServiceError,
    store::StoreError,
};

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Failure")]
pub struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    error: Box<ErrorDetail>,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Serialize, JsonSchema)]
struct ErrorDetail {
    /// Follows from the status, and never changes.
    code: &'static str,
    /// Tells the failures of one status apart. None is ever renamed, but more may be added.
    reason: &'static str,
    message: String,
    /// The path of the field at fault, such as `arguments[1].name`.
    field: Option<String>,
    /// The item at fault, in an import.
    item: Option<String>,
    /// The file at fault, in an import of several.
    file: Option<String>,
}

impl ApiError {
    pub fn in_file(mut self, file: Option<String>) -> Self {
        self.error.file = file;
        self
    }

    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        let code = match reason.status() {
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
            status: StatusCode::from_u16(reason.status()).unwrap_or(StatusCode::SERVICE_UNAVAILABLE),
            error: Box::new(ErrorDetail {
                code,
                reason: reason.as_str(),
                message: Limits::with_flag(reason, message.into()),
                field: None,
                item: None,
                file: None,
            }),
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
    fn from(ValidationError { reason, field, message }: ValidationError) -> Self {
        let mut api_error = Self::new(reason, message);
        api_error.error.field = if field.is_empty() { None } else { Some(field) };
        api_error
    }
}

impl From<ServiceError> for ApiError {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::Invalid(problem) => problem.into(),
            ServiceError::InItem(item, inner) => {
                let mut api_error = Self::from(*inner);
                api_error.error.item = Some(item);
                api_error
            }
            ServiceError::Store(error) if !matches!(error, StoreError::WorkspaceGone) => {
                tracing::error!(%error, "cannot answer an API request");
                Self::new(Reason::Unavailable, "the store failed; the server's log says why")
            }
            other => Self::new(other.reason(), other.to_string()),
        }
    }
}
