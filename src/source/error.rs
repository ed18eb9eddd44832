//! Why a statement failed on a source.

use std::time::Duration;

use crate::net::HostError;

pub(super) const BAD_PASSWORD: &str = "it refused the user or the password";
pub(super) const NO_DATABASE: &str = "it has no database of that name for this user";
pub(super) const ONLY_READS: &str =
    "only reading is allowed here; a tool that changes rows must be marked as one (writes: true)";
pub(super) const ONLY_ROWS: &str = "only SELECT, INSERT, UPDATE and DELETE are allowed";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum SourceError {
    /// The database cannot be used. The message never holds the source's location, so it may go to a client.
    #[error("the database cannot be used: {0}")]
    Unreachable(String),
    #[error("{0}")]
    Rejected(String),
    /// A value does not fit the type that it is compared with or stored as.
    #[error("{0}")]
    Unfit(String),
    #[error("the query did not finish within its limit of {} ms", .0.as_millis())]
    TimedOut(Duration),
    #[error("the database did not confirm the change, which may or may not have been made; check before repeating it")]
    Unconfirmed,
}

impl From<&str> for SourceError {
    fn from(why: &str) -> Self {
        Self::Unreachable(why.to_owned())
    }
}

impl From<HostError> for SourceError {
    fn from(error: HostError) -> Self {
        Self::Unreachable(error.to_string())
    }
}

impl From<std::io::Error> for SourceError {
    fn from(error: std::io::Error) -> Self {
        Self::Unreachable(crate::net::explain(&error))
    }
}

pub(super) type Result<T> = std::result::Result<T, SourceError>;

/// Returns the error for a statement that does more than its item is allowed to.
pub(super) fn forbidden(writes: bool) -> SourceError {
    SourceError::Rejected(if writes { ONLY_ROWS } else { ONLY_READS }.to_owned())
}
