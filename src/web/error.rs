//! The errors of page handlers, and how other errors are turned into them.

use std::sync::LazyLock;

use axum::{
    Extension,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use regex::Regex;

use crate::{
    model::{fair::Busy, validation::ValidationError},
    service::ServiceError,
    store::StoreError,
};

pub type PageResult = Result<Response, PageError>;

/// An error that replaces the requested page. The middleware renders it as an error page.
#[derive(Clone, Debug)]
pub struct PageError {
    pub status: StatusCode,
    pub message: String,
    /// The path of a page that the person can open after signing in another way.
    pub after_signing_in: Option<String>,
}

impl PageError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            after_signing_in: None,
        }
    }

    pub fn no_such_page() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "There is no such page, or it is not yours to see.",
        )
    }

    /// Returns a generic server error. The cause goes to the log, not to the page.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!(%cause, "cannot make a page");
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "Lectern could not do this just now. Go back and try again.",
        )
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}

impl From<ServiceError> for PageError {
    fn from(error: ServiceError) -> Self {
        let status = match StatusCode::from_u16(error.reason().status()) {
            // A browser sends no `If-Match`, so a page calls it a conflict.
            Ok(StatusCode::PRECONDITION_FAILED) => StatusCode::CONFLICT,
            status => status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
        };
        match error {
            ServiceError::Store(error) => error.into(),
            ServiceError::Invalid(problem) => Self::new(status, sentence(&problem.message)),
            other => Self::new(status, sentence(&other.to_string())),
        }
    }
}

impl From<Busy> for PageError {
    fn from(busy: Busy) -> Self {
        ServiceError::from(busy).into()
    }
}

impl From<StoreError> for PageError {
    fn from(error: StoreError) -> Self {
        if matches!(error, StoreError::WorkspaceGone) {
            Self::no_such_page()
        } else {
            Self::internal(error)
        }
    }
}

impl From<tower_sessions::session::Error> for PageError {
    fn from(error: tower_sessions::session::Error) -> Self {
        Self::internal(error)
    }
}

/// Separates validation errors, which are shown beside a form's field, from errors that need a page of their own.
pub fn split_invalid<T>(result: Result<T, ServiceError>) -> Result<Result<T, ValidationError>, PageError> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(ServiceError::Invalid(problem)) => Ok(Err(problem)),
        Err(other) => Err(other.into()),
    }
}

/// Turns an error message into a sentence for a page. Messages start in lower case, to follow a colon. One that was
/// written for an MCP client, as a preview shows it, may name a flag in brackets.
pub fn sentence(message: &str) -> String {
    static FLAGS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" \(--[a-z][-a-z ]*\)").expect("a valid pattern"));
    let message = FLAGS.replace_all(message, "");
    let mut characters = message.chars();
    let first = characters.next().into_iter().flat_map(char::to_uppercase);
    first
        .chain(characters)
        .chain((!message.ends_with(['.', '?'])).then_some('.'))
        .collect()
}
