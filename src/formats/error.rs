//! The errors that the readers of several formats share.

use crate::model::{reason::Reason, validation::ValidationError};

pub(super) fn damaged() -> ValidationError {
    Reason::UnreadableFile
        .error("the file is damaged, or is not what its name says; open it, save it anew and choose it again")
}

pub(super) fn needs_password() -> ValidationError {
    Reason::UnreadableFile.error("the file needs a password; save a copy without one")
}

pub(super) fn unpacks_too_large() -> ValidationError {
    Reason::LimitExceeded.error("the file unpacks to more than can be read; split it up")
}

pub(super) fn unreadable(error: std::io::Error) -> ValidationError {
    Reason::UnreadableFile.error(format!("the file cannot be read: {}", error.kind()))
}
