//! Turns the MySQL driver's errors into messages.

use std::time::Duration;

use mysql_async::{DriverError, Error};

use crate::{
    net::{BAD_CERTIFICATE, NO_TLS},
    source::error::{BAD_PASSWORD, NO_DATABASE, SourceError, forbidden},
};

pub(super) const SYNTAX_ERROR: u16 = 1064;

pub(super) fn explain(error: Error, time: Duration) -> SourceError {
    let unreachable = |why: &str| SourceError::Unreachable(why.to_owned());
    match error {
        Error::Server(error) => match error.code {
            1044 | 1049 => unreachable(NO_DATABASE),
            1045 | 1698 => unreachable(BAD_PASSWORD),
            1130 => unreachable("it lets no user in from this machine"),
            3159 => unreachable("it takes only connections with TLS"),
            1040 | 1203 | 1226 => unreachable("it has too many connections"),
            1053 | 1927 => unreachable("it closed the connection"),
            // These name the user and the host.
            1142 | 1143 | 1227 | 1370 => {
                SourceError::Rejected("the source's user lacks a right that this needs".to_owned())
            }
            1792 => forbidden(false),
            1969 | 3024 => SourceError::TimedOut(time),
            _ => SourceError::Rejected(error.message),
        },
        _ if is_too_large(&error) => SourceError::Rejected(
            "its values, or a row, take more than twice the limits (--max-query-bytes and --max-request-bytes)"
                .to_owned(),
        ),
        Error::Io(mysql_async::IoError::Io(error)) => error.into(),
        Error::Io(_) => unreachable(BAD_CERTIFICATE),
        Error::Driver(DriverError::NoClientSslFlagFromServer) => unreachable(NO_TLS),
        Error::Driver(DriverError::ConnectionClosed) => unreachable("it closed the connection"),
        Error::Driver(error) => SourceError::Rejected(error.to_string()),
        Error::Other(_) | Error::Url(_) => unreachable("it answered in a way that makes no sense"),
    }
}

/// Recognises an oversized packet by its message, because the driver does not export that error's type.
pub(super) fn is_too_large(error: &Error) -> bool {
    matches!(error, Error::Io(_)) && error.to_string().contains("max_allowed_packet")
}
