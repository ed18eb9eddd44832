//! Why a use case failed.

use super::concerns::Concerns;
use crate::{
    model::{fair::Busy, reason::Reason, timestamp::Timestamp, validation::ValidationError},
    store::StoreError,
};

/// Why a use case failed.
#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error("{1}")]
    Forbidden(Reason, String),
    /// The thing does not exist, or this actor may not see it.
    #[error("there is no {0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(ValidationError),
    /// An OAuth code or refresh token cannot be exchanged, for this reason.
    #[error("{0}")]
    InvalidGrant(std::borrow::Cow<'static, str>),
    #[error("resource is not the one that was allowed")]
    InvalidTarget,
    /// An error about one of several items, with that item's name.
    #[error("{0}: {1}")]
    InItem(String, Box<ServiceError>),
    /// Someone else has saved the item since the actor opened it.
    #[error("{author} saved another version in the meantime")]
    VersionConflict { author: String, version: i64 },
    /// What the actor read has changed since, so its fingerprint no longer matches.
    #[error("it has changed since it was read; read it again")]
    PreconditionFailed,
    /// Nothing was changed, because the actor has yet to accept these concerns.
    #[error("this needs to be confirmed")]
    Unconfirmed(Concerns),
    #[error("there have been too many attempts; try again in {} minutes", .0.time_left().as_secs() / 60 + 1)]
    Throttled(Timestamp),
    #[error(transparent)]
    Busy(#[from] Busy),
    #[error(transparent)]
    Store(StoreError),
}

impl ServiceError {
    pub fn reason(&self) -> Reason {
        match self {
            Self::Forbidden(reason, _) => *reason,
            Self::Invalid(problem) => problem.reason,
            Self::InItem(_, error) => error.reason(),
            Self::InvalidGrant(_) | Self::InvalidTarget => Reason::InvalidField,
            Self::NotFound(_) | Self::Store(StoreError::WorkspaceGone) => Reason::NotFound,
            Self::VersionConflict { .. } => Reason::VersionConflict,
            Self::PreconditionFailed => Reason::EtagMismatch,
            Self::Unconfirmed(_) => Reason::Unconfirmed,
            Self::Throttled(_) => Reason::TooManyAttempts,
            Self::Busy(_) => Reason::Busy,
            Self::Store(_) => Reason::Unavailable,
        }
    }

    /// Labels the error with the item that it is about. Store errors and requests for confirmation are about no one
    /// item, and stay as they are. A store error must stay recognisable so that its cause is not shown.
    pub(super) fn in_item(self, subject: &str) -> Self {
        if matches!(self, Self::Store(_) | Self::Unconfirmed(_)) {
            self
        } else {
            Self::InItem(subject.to_owned(), Box::new(self))
        }
    }
}

impl From<ValidationError> for ServiceError {
    fn from(problem: ValidationError) -> Self {
        Self::Invalid(problem)
    }
}

impl From<StoreError> for ServiceError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::OverQuota(message) => Reason::QuotaExceeded.at("", message).into(),
            other => Self::Store(other),
        }
    }
}

pub type Result<T> = std::result::Result<T, ServiceError>;
